//! One replica, down to its segments.

use skidway_storage::{Marks, PartitionId, SegmentStatus};

use super::partitions::{PartitionSurvey, survey};
use crate::node::Node;

const MAX_PAGE: usize = 1000;

pub(crate) struct LogSurvey {
    /// Its `segments` counts them all.
    pub(crate) partition: PartitionSurvey,
    pub(crate) marks: Marks,
    /// The page that was asked for, oldest first.
    pub(crate) segments: Vec<SegmentStatus>,
}

/// Passes over the `skip` oldest segments, and gives up to `limit` and at most [`MAX_PAGE`].
/// `None` unless the partition is open on this broker.
pub(crate) async fn segments(
    node: &Node,
    topic: &str,
    index: i32,
    skip: usize,
    limit: usize,
) -> Option<LogSurvey> {
    let view = node.view.borrow().clone();
    let topic = view.image.topic(topic)?.clone();
    let place = view.slots_of(topic.id).get(usize::try_from(index).ok()?)?.place()?;
    let asked = node.cores[place.core.0].ask(async move |core| {
        let log = core.replica(PartitionId { topic: topic.id.0, index }).ok()?.log();
        Some(LogSurvey {
            partition: survey(&core, &topic, index, place)?,
            marks: log.marks(),
            segments: log.segments(skip, limit.min(MAX_PAGE)),
        })
    });
    asked.await.ok()?
}
