//! The names of objects. Clusters may share a bucket, and no topic has an earlier one's id. Two imports
//! of one Kafka cluster have the same cluster id and topic ids, so only the store id keeps them apart.
//!
//! ```text
//! <cluster id>/store-<store id>/
//!     marker
//!     <topic id>/<partition>/<start, 20 digits>-<leader epoch>-<generation>-<attempt>/
//!         index.skidway
//!         <part, 5 digits>.log
//! ```

use skidway_cluster::{ClusterId, Image, SegmentName, StoreId, TopicId};
use skidway_storage::PartitionId;

#[derive(Clone, Copy)]
pub struct Keys {
    pub cluster: ClusterId,
    pub store: StoreId,
}

impl Keys {
    /// `None` until the cluster has adopted a store.
    pub fn of(image: &Image) -> Option<Self> {
        Some(Self { cluster: image.cluster_id()?, store: image.remote_logs().store()? })
    }

    pub fn root(self) -> String {
        format!("{}/store-{}", self.cluster, self.store)
    }

    pub fn marker(self) -> String {
        format!("{}/marker", self.root())
    }

    pub fn topic(self, topic: TopicId) -> String {
        format!("{}/{topic}", self.root())
    }

    pub fn partition(self, id: PartitionId) -> String {
        format!("{}/{}", self.topic(TopicId(id.topic)), id.index)
    }

    pub fn segment(self, id: PartitionId, name: SegmentName) -> String {
        format!("{}/{}", self.partition(id), spell(name))
    }

    pub fn index(self, id: PartitionId, name: SegmentName) -> String {
        format!("{}/index.skidway", self.segment(id, name))
    }

    pub fn part(self, id: PartitionId, name: SegmentName, part: u32) -> String {
        format!("{}/{part:05}.log", self.segment(id, name))
    }
}

fn spell(SegmentName { start, leader_epoch, generation, attempt }: SegmentName) -> String {
    format!("{start:020}-{leader_epoch}-{generation}-{attempt:016x}")
}

/// `None` for anything that an upload would not have called a segment's directory.
pub fn parse_segment(text: &str) -> Option<SegmentName> {
    let mut fields = text.split('-');
    let name = SegmentName {
        start: fields.next()?.parse().ok()?,
        leader_epoch: fields.next()?.parse().ok()?,
        generation: fields.next()?.parse().ok()?,
        attempt: u64::from_str_radix(fields.next()?, 16).ok()?,
    };
    (spell(name) == text).then_some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_name_of_ours_is_taken_for_a_segment() {
        let name = SegmentName { start: 70, leader_epoch: 3, generation: 12, attempt: 0xbeef };
        let ours = "00000000000000000070-3-12-000000000000beef";
        assert_eq!((&*spell(name), parse_segment(ours)), (ours, Some(name)));
        for other in ["", "backup", "70-3-12-beef", &format!("{ours}-copy"), &ours.to_uppercase()] {
            assert_eq!(parse_segment(other), None, "{other}");
        }
    }
}
