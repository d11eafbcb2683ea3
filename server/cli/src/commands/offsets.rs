//! Offset lookups that are of use only if every partition answers.

use anyhow::{Context, Result};
use skidway_client::cluster::{Isolation, Offsets};
use skidway_client::{Cluster, TopicPartition};

/// See [`Cluster::list_offsets`].
pub(super) fn at<'a>(
    cluster: &mut Cluster,
    partitions: impl IntoIterator<Item = &'a TopicPartition>,
    timestamp: i64,
    isolation: Isolation,
) -> Result<Offsets> {
    let mut offsets = Offsets::new();
    for (partition, offset) in cluster.list_offsets(partitions, timestamp, isolation) {
        let offset = offset.with_context(|| format!("cannot find an offset in {partition}"))?;
        offsets.insert(partition, offset);
    }
    Ok(offsets)
}
