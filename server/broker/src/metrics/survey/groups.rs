//! The groups that this broker coordinates, and how far behind they are.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use rustc_hash::FxHashMap;
use skidway_cluster::{Image, NodeId};
use skidway_coordinator::{Bookmark, Coordinator, Listing, Sighting, Text};
use skidway_storage::PartitionId;

use super::STEP;
use crate::core::Core;
use crate::node::Node;
use crate::runtime::{give_way, yield_if_needed};

/// The most groups and offsets in one survey, over all cores.
const MAX_SIGHTINGS: usize = 200_000;

/// How many partitions one question to a leader names.
const PARTITIONS_PER_QUESTION: usize = 1024;

const PATIENCE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Groups {
    /// In order of id.
    pub(crate) groups: Vec<GroupSurvey>,
    /// Those past the limit on a survey.
    pub(crate) omitted_offsets: usize,
}

pub(crate) struct GroupSurvey {
    /// Its `id`, `state`, `kind` and `protocol_type`. Clients choose the first and the last.
    pub(crate) listing: Listing,
    pub(crate) members: usize,
    /// In order of topic name and partition.
    pub(crate) offsets: Vec<OffsetSurvey>,
}

pub(crate) struct OffsetSurvey {
    pub(crate) topic: Text,
    pub(crate) partition: i32,
    pub(crate) committed: i64,
    /// `None` if the partition's leader did not say.
    pub(crate) high_watermark: Option<i64>,
}

impl OffsetSurvey {
    pub(crate) fn lag(&self) -> Option<i64> {
        let end = self.high_watermark.filter(|_| self.committed >= 0)?;
        Some((end - self.committed).max(0))
    }
}

/// It asks other brokers about the partitions that they lead, and waits for them up to [`PATIENCE`].
pub(crate) async fn groups(node: &Node) -> Groups {
    let (mut all, mut room) = (Groups::default(), MAX_SIGHTINGS);
    for core in &node.cores {
        let asked = core.ask(async move |core| sight(&core, room).await);
        let (pages, omitted) = asked.await.unwrap_or_default();
        all.omitted_offsets += omitted;
        for sighting in pages.into_iter().flatten() {
            room = room.saturating_sub(1);
            match (sighting, all.groups.last_mut()) {
                (Sighting::Group { listing, members }, _) => {
                    all.groups.push(GroupSurvey { listing, members, offsets: Vec::new() });
                }
                (Sighting::Offset { topic, partition, committed }, Some(group)) => {
                    let offset = OffsetSurvey { topic, partition, committed, high_watermark: None };
                    group.offsets.push(offset);
                }
                (Sighting::Offset { .. }, None) => {}
            }
        }
    }
    all.groups.sort_unstable_by(|one, other| one.listing.id.cmp(&other.listing.id));

    let image = node.view.borrow().image.clone();
    let offsets = all.groups.iter().flat_map(|group| &group.offsets);
    let wanted = Vec::from_iter(offsets.filter_map(|offset| locate(&image, offset)));
    let ends = high_watermarks(node, wanted).await;
    for offset in all.groups.iter_mut().flat_map(|group| &mut group.offsets) {
        offset.high_watermark = locate(&image, offset).and_then(|(_, id)| ends.get(&id).copied());
    }
    all
}

/// Keeps up to about `room` sightings, and counts the offsets after those.
async fn sight(core: &Core, mut room: usize) -> (Vec<Vec<Sighting>>, usize) {
    let (mut pages, mut omitted) = (Vec::new(), 0);
    for coordinator in core.hosting.running::<Coordinator>() {
        let mut next = Some(Bookmark::default());
        while let Some(from) = next.take()
            && let Some((page, rest)) = coordinator.peek(|it, now| it.survey(now, from, STEP))
        {
            next = rest;
            if room == 0 {
                omitted += page.iter().filter(|it| matches!(it, Sighting::Offset { .. })).count();
            } else {
                room = room.saturating_sub(page.len());
                pages.push(page);
            }
            if next.is_some() {
                give_way().await;
            }
        }
        yield_if_needed().await;
    }
    (pages, omitted)
}

/// Its partition, after that one's leader.
fn locate(image: &Image, offset: &OffsetSurvey) -> Option<(NodeId, PartitionId)> {
    let topic = image.topic(&offset.topic)?;
    let leader = topic.partitions.get(usize::try_from(offset.partition).ok()?)?.leader?;
    Some((leader, PartitionId { topic: topic.id.0, index: offset.partition }))
}

async fn high_watermarks(
    node: &Node,
    wanted: Vec<(NodeId, PartitionId)>,
) -> FxHashMap<PartitionId, i64> {
    let mut by_leader = BTreeMap::<_, BTreeSet<_>>::new();
    for (leader, id) in wanted {
        by_leader.entry(leader).or_default().insert(id);
    }
    let asked = by_leader.into_iter().enumerate().map(|(turn, (leader, ids))| {
        let ids = Vec::from_iter(ids);
        node.cores[turn % node.cores.len()].ask(async move |core| {
            let (deadline, mut ends) = (Instant::now() + PATIENCE, Vec::new());
            for some in ids.chunks(PARTITIONS_PER_QUESTION) {
                let left = deadline.saturating_duration_since(Instant::now());
                let Some(answer) = core.hosting.high_watermarks(leader, some, left).await else {
                    break;
                };
                ends.extend(some.iter().zip(answer).filter_map(|(&id, end)| Some((id, end?))));
            }
            ends
        })
    });
    join_all(asked).await.into_iter().flatten().flatten().collect()
}
