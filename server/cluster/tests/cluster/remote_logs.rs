//! What leaders may record of the object store, and what takes it away again.

use std::sync::Arc;

use skidway_cluster::{
    AdoptStore, AlterRemoteLog, Alteration, ForgetRemoteTopic, Image, MAX_REMOTE_SEGMENTS,
    MAX_SEGMENT_EPOCHS, Owner, Record, RemoteLogChange, RemoteSegment, SegmentName, Snapshot,
    StoreId,
};

use crate::controller::*;
use crate::transcript::Story;

fn set_tiered(story: &mut Story, value: &str) {
    story.controller.set(Owner::Topic("t".into()), "remote.storage.enable", value);
}

fn opened() -> Story {
    let mut story = Story::new("12", 1);
    set_tiered(&mut story, "true");
    story.alter(Alteration::Fence { generation: 0 });
    story
}

impl Story {
    /// As the present leader would send it.
    fn request(&self, alteration: Alteration) -> AlterRemoteLog {
        let (leader, leader_epoch) =
            (self.partition().leader.unwrap(), self.partition().leader_epoch);
        AlterRemoteLog { topic: self.topic, index: 0, leader, leader_epoch, alteration }
    }

    fn alter(&mut self, alteration: Alteration) {
        self.controller.run(self.request(alteration));
    }

    /// As an upload that begins now would name it.
    fn segment(&self, start: i64, end: i64) -> RemoteSegment {
        let generation =
            self.controller.image.remote_logs().get(self.topic, 0).unwrap().generation();
        let leader_epoch = self.partition().leader_epoch;
        let name = SegmentName { start, leader_epoch, generation, attempt: fastrand::u64(..) };
        let epochs = vec![(leader_epoch, start)];
        RemoteSegment { name, end, bytes: 100, max_timestamp: 7, latest_ms: 7, epochs }
    }

    fn upload(&self, start: i64, end: i64) -> AlterRemoteLog {
        self.request(Alteration::Add(Arc::new(self.segment(start, end))))
    }

    fn add(&mut self, start: i64, end: i64) {
        self.controller.run(self.upload(start, end));
    }

    fn recorded(&self) -> Vec<(i64, i64)> {
        let remote = self.controller.image.remote_logs().get(self.topic, 0).unwrap();
        assert_eq!(remote.bytes(), 100 * remote.segment_count() as u64);
        remote.segments().map(|it| (it.name.start, it.end)).collect()
    }
}

#[test]
fn an_upload_is_recorded_once_and_overlaps_no_other() {
    let mut story = opened();
    let (first, rival) = (story.upload(0, 10), story.upload(10, 12));
    [first.clone(), first, rival].into_iter().for_each(|it| story.controller.run(it));
    [(5, 20), (10, 10), (10, 20)].into_iter().for_each(|(start, end)| story.add(start, end));
    assert_eq!(story.recorded(), [(0, 10), (10, 20)]);

    let epochs = vec![(0, 20); MAX_SEGMENT_EPOCHS + 1];
    story.alter(Alteration::Add(Arc::new(RemoteSegment { epochs, ..story.segment(20, 30) })));
    assert_eq!(story.recorded().len(), 2);
}

#[test]
fn an_upload_that_was_under_way_is_refused_after_an_election_a_fence_or_a_switch_off() {
    let interruptions: [fn(&mut Story); 3] = [
        |story| _ = story.play("fence 1 => leader 2 isr 2"),
        |story| story.alter(Alteration::Fence { generation: 1 }),
        |story| ["false", "true"].into_iter().for_each(|value| set_tiered(story, value)),
    ];
    for interrupt in interruptions {
        let mut story = opened();
        let late = story.upload(0, 10);
        interrupt(&mut story);
        story.controller.run(late);
        story.add(0, 7);
        assert_eq!(story.recorded(), [(0, 7)]);
    }
}

#[test]
fn a_deletion_drops_whole_segments_never_goes_back_and_spoils_no_upload() {
    let mut story = opened();
    [(0, 10), (10, 20)].into_iter().for_each(|(start, end)| story.add(start, end));
    let under_way = story.upload(20, 30);
    [15, 3].into_iter().for_each(|start| story.alter(Alteration::DeleteBefore(start)));
    assert_eq!(story.recorded(), [(10, 20)]);

    story.alter(Alteration::DeleteBefore(25));
    story.controller.run(under_way);
    assert_eq!(story.recorded(), [(20, 30)]);
    assert_eq!(story.controller.image.remote_logs().get(story.topic, 0).unwrap().start(), 25);
}

#[test]
fn a_topic_that_is_not_tiered_records_nothing() {
    let mut story = Story::new("12", 1);
    story.alter(Alteration::Fence { generation: 0 });
    assert!(story.controller.image.remote_logs().get(story.topic, 0).is_none());

    let mut story = opened();
    story.add(0, 10);
    set_tiered(&mut story, "false");
    story.add(10, 20);
    assert_eq!(story.recorded(), []);
}

#[test]
fn only_the_first_store_is_adopted() {
    let mut story = opened();
    [7, 8].into_iter().for_each(|id| story.controller.run(AdoptStore(StoreId(id))));
    assert_eq!(story.controller.image.remote_logs().store(), Some(StoreId(7)));
}

#[test]
fn where_the_store_ended_at_a_switch_off_is_remembered_until_the_replicas_are_aligned() {
    let mut story = opened();
    for (start, end) in [(0, 10), (5, 20)] {
        story.add(start, end);
        ["false", "true"].into_iter().for_each(|value| set_tiered(&mut story, value));
    }
    // The first is a late report of the earlier switch-off.
    for (discarded_before, left) in [(10, 20), (20, 0)] {
        story.alter(Alteration::Aligned { discarded_before });
        let remote = story.controller.image.remote_logs().get(story.topic, 0).unwrap();
        assert_eq!(remote.discarded_before(), left);
    }
}

#[test]
fn segments_and_a_deleted_topics_removal_outlast_a_snapshot() {
    let assert_restores = |image: &Image| {
        let stored = serde_json::to_string(&image.snapshot()).unwrap();
        let snapshot: Snapshot = serde_json::from_str(&stored).unwrap();
        assert_eq!(&Image::restore(&snapshot).unwrap(), image);
        assert_eq!(snapshot.records.iter().map(Record::weight).sum::<usize>(), image.weight());
    };
    let mut story = opened();
    [(0, 10), (10, 20)].into_iter().for_each(|(start, end)| story.add(start, end));
    story.alter(Alteration::DeleteBefore(4));
    story.controller.run(AdoptStore(StoreId(u64::MAX)));
    assert_restores(&story.controller.image);
    set_tiered(&mut story, "false");
    assert_restores(&story.controller.image);

    let Story { mut controller, topic, .. } = story;
    controller.delete([by_name("t")]);
    assert_restores(&controller.image);
    assert_eq!(Vec::from_iter(controller.image.remote_logs().removals()), [topic]);
    controller.run(ForgetRemoteTopic(topic));
    assert_eq!(controller.image.remote_logs().count(), 0);
}

#[test]
fn a_full_cluster_records_no_more_until_some_have_expired() {
    let (mut story, end) = (opened(), MAX_REMOTE_SEGMENTS as i64);
    let any = RemoteSegment { epochs: Vec::new(), ..story.segment(0, 1) };
    let added = (1..=end).map(|end| Arc::new(RemoteSegment { end, ..any.clone() })).collect();
    let (topic, image) = (story.topic, &mut story.controller.image);
    let change = RemoteLogChange {
        topic,
        index: 0,
        start: 0,
        generation: 2,
        discarded_before: 0,
        empties: false,
        added,
    };
    *image = image.replay(&[Record::RemoteLogChanged(change)]).unwrap();

    let remote_end =
        |story: &Story| story.controller.image.remote_logs().get(topic, 0).unwrap().end();
    story.add(end, end + 1);
    assert_eq!(remote_end(&story), end);
    story.alter(Alteration::DeleteBefore(1));
    story.add(end, end + 1);
    assert_eq!(remote_end(&story), end + 1);
}
