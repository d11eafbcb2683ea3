//! The replicas that are open on this broker.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use skidway_cluster::Topic;
use skidway_storage::{PartitionId, Runtime};

use super::STEP;
use crate::core::Core;
use crate::node::Node;
use crate::runtime::give_way;
use crate::view::Place;

#[derive(Clone)]
pub(crate) struct PartitionSurvey {
    /// As the metadata has it, with its name, and each partition's leader and in-sync set.
    pub(crate) topic: Arc<Topic>,
    pub(crate) index: i32,
    pub(crate) core: usize,
    /// By place in `log.dirs`.
    pub(crate) dir: usize,
    /// It may be in the object store.
    pub(crate) start_offset: i64,
    /// After the last stored record.
    pub(crate) end_offset: i64,
    pub(crate) high_watermark: i64,
    pub(crate) size_bytes: u64,
    pub(crate) segments: usize,
    pub(crate) is_damaged: bool,
    /// Stored, so perhaps acknowledged, and not yet synced.
    pub(crate) unsynced_bytes: u64,
    /// Of the oldest of those, or zero.
    pub(crate) unsynced_age: Duration,
    /// Of the oldest open transaction, if it leads and has one.
    pub(crate) transaction_age: Option<Duration>,
    /// If it leads, and is tiered.
    pub(crate) tier: Option<skidway_tiering::Status>,
}

/// Those of one topic or of all, in order of topic name and index.
pub(crate) async fn partitions(node: &Node, only: Option<&str>) -> Vec<PartitionSurvey> {
    let view = node.view.borrow().clone();
    let topics = match only {
        Some(name) => Vec::from_iter(view.image.topic(name)),
        None => view.image.topics().collect(),
    };
    let (mut by_core, mut order) = (vec![Vec::new(); node.cores.len()], Vec::new());
    for topic in topics {
        for (index, slot) in (0..).zip(view.slots_of(topic.id)) {
            if let Some(place) = slot.place() {
                by_core[place.core.0].push((topic.clone(), index, place));
                order.push(place.core.0);
            }
        }
    }
    let asked = node.cores.iter().zip(by_core).map(|(core, wanted)| {
        // Made here, so that the core neither allocates nor frees it.
        let mut found = Vec::with_capacity(wanted.len());
        core.ask(async move |core| {
            for step in wanted.chunks(STEP) {
                found.extend(
                    step.iter().map(|(topic, index, at)| survey(&core, topic, *index, *at)),
                );
                give_way().await;
            }
            (found, wanted)
        })
    });
    let answers = join_all(asked).await.into_iter();
    let mut found = Vec::from_iter(answers.map(|it| it.unwrap_or_default().0.into_iter()));
    order.into_iter().filter_map(|core| found[core].next()?).collect()
}

/// `None` if it has been deleted meanwhile, or its directory has failed.
pub(super) fn survey(
    core: &Core,
    topic: &Arc<Topic>,
    index: i32,
    place: Place,
) -> Option<PartitionSurvey> {
    let replica = core.replica(PartitionId { topic: topic.id.0, index }).ok()?;
    let (log, is_leader) = (replica.log(), replica.term().is_ok());
    let (unsynced_bytes, unsynced_age) = log.at_risk();
    let age = |since_ms: i64| {
        Duration::from_millis(core.executor.wall_clock_ms().saturating_sub(since_ms).max(0) as u64)
    };
    Some(PartitionSurvey {
        topic: topic.clone(),
        index,
        core: place.core.0,
        dir: place.dir,
        start_offset: replica.whole_log().start_offset().0,
        end_offset: log.stored_offset().0,
        high_watermark: log.high_watermark().0,
        size_bytes: log.size_bytes(),
        segments: log.segment_count(),
        is_damaged: !log.damage().is_empty(),
        unsynced_bytes,
        unsynced_age,
        transaction_age: log.open_since_ms().filter(|_| is_leader).map(age),
        tier: replica.tier_status(),
    })
}
