//! The decisions, over seeded logs. The replication crate's simulation runs them among faults.

use std::sync::Arc;

use fastrand::Rng;
use skidway_cluster::{
    AlterRemoteLog, Alteration, Command, Image, NodeId, Partition, Record, RemoteLog,
    RemoteLogChange, RemoteSegment, SegmentName, Topic, TopicId,
};
use skidway_replication::{find, find_remote};
use skidway_storage::{LeaderEpoch, Offset, PartitionId, Retention, Span};
use skidway_tiering::plan::{Fate, Local, Sealing, fate};
use uuid::Uuid;

const SEEDS: u64 = 200;
const ID: PartitionId = PartitionId { topic: Uuid::from_u128(1), index: 0 };
const TOPIC: TopicId = TopicId(ID.topic);
const END: i64 = 300;

/// Each record takes a byte, and its time is its offset.
fn replica(random: &mut Rng) -> Local {
    let mut bounds = Vec::from_iter((0..END).filter(|&at| at == 0 || random.u8(..20) == 0));
    bounds.push(END);
    let span = |pair: &[i64]| Span {
        offsets: Offset(pair[0])..Offset(pair[1]),
        bytes: (pair[1] - pair[0]) as u64,
        latest_ms: pair[1] - 1,
        appended_ms: pair[1] - 1,
        is_sealed: pair[1] < END,
    };
    let (stable, spans) = (random.i64(0..END), bounds.windows(2).map(span).collect());
    let (stable, committed) = (Offset(stable), Offset(random.i64(stable..=END)));
    let epochs = vec![(LeaderEpoch(0), Offset(0))];
    let (start, deleted_before) = (Offset(0), Offset(0));
    Local { start, deleted_before, stable, committed, spans, epochs, damage: Vec::new() }
}

fn partition(leader_epoch: i32) -> Partition {
    Partition { leader: Some(NodeId(1)), leader_epoch, ..Partition::default() }
}

fn opened() -> Image {
    let settings = [("remote.storage.enable".into(), "true".into())].into();
    let topic = Topic { name: "t".into(), id: TOPIC, settings, partitions: vec![partition(0)] };
    let image = Image::default().replay(&[Record::TopicCreated(Arc::new(topic))]).unwrap();
    after(&image, 0, Alteration::Fence { generation: 0 })
}

fn after(image: &Image, leader_epoch: i32, alteration: Alteration) -> Image {
    let command =
        AlterRemoteLog { topic: TOPIC, index: 0, leader: NodeId(1), leader_epoch, alteration };
    image.replay(&command.decide(image).records).unwrap()
}

fn remote(image: &Image) -> &RemoteLog {
    find_remote(image, ID).unwrap()
}

fn upload(image: &Image, start: i64, end: i64, attempt: u64) -> Arc<RemoteSegment> {
    let (leader_epoch, generation) =
        (find(image, ID).unwrap().1.leader_epoch, remote(image).generation());
    let name = SegmentName { start, leader_epoch, generation, attempt };
    let (bytes, latest_ms, epochs) = ((end - start) as u64, end - 1, vec![(0, start)]);
    Arc::new(RemoteSegment { name, end, bytes, max_timestamp: latest_ms, latest_ms, epochs })
}

/// Replicas that roll at different offsets take turns to upload a segment.
fn uploaded(random: &mut Rng) -> Image {
    let mut image = opened();
    for _ in 0..random.usize(..30) {
        let leader = replica(random);
        let Some(Span { offsets, .. }) = leader.next_upload(remote(&image)) else { continue };
        assert_eq!(offsets.start.0, remote(&image).end(), "a gap or a double");
        assert!(offsets.end <= leader.stable && offsets.end.0 < END, "it is unstable, or active");
        image =
            after(&image, 0, Alteration::Add(upload(&image, offsets.start.0, offsets.end.0, 0)));
        assert_eq!(remote(&image).end(), offsets.end.0);
    }
    image
}

fn retention(random: &mut Rng) -> Retention {
    let ms = random.bool().then(|| random.i64(0..END));
    Retention { ms, bytes: random.bool().then(|| random.u64(..END as u64)) }
}

/// The first offset that these limits want kept, when the time is `END`.
fn wanted_from(Retention { ms, bytes }: Retention) -> i64 {
    ms.map_or(0, |ms| END - ms).max(bytes.map_or(0, |bytes| END - bytes as i64))
}

fn for_each_seed(check: impl Fn(&mut Rng)) {
    for seed in 0..SEEDS {
        println!("seed {seed}");
        check(&mut Rng::with_seed(seed));
    }
}

#[test]
fn a_replica_releases_just_the_segments_that_are_recorded_committed_and_past_local_retention() {
    for_each_seed(|random| {
        let (image, local, limits) = (uploaded(random), replica(random), retention(random));
        let most = remote(&image).end().min(local.committed.0).min(wanted_from(limits));
        let ends = local.spans.iter().map(|span| span.offsets.end);
        let expected = ends.filter(|end| end.0 <= most).max().unwrap_or_default();
        assert_eq!(local.releasable(remote(&image), limits, END), expected);
    });
}

#[test]
fn retention_takes_nothing_that_a_limit_wants_kept_and_leaves_at_most_two_segments_more() {
    for_each_seed(|random| {
        let (image, local, limits) = (uploaded(random), replica(random), retention(random));
        let start = local.expired_before(remote(&image), limits, END).unwrap_or_default().0;
        let most = wanted_from(limits).min(local.committed.0);
        let sizes = local
            .spans
            .iter()
            .map(|it| it.bytes)
            .chain(remote(&image).segments().map(|it| it.bytes));
        assert!(
            (most - 2 * sizes.max().unwrap() as i64..=most).contains(&start),
            "{start} of {most}"
        );
    });
}

#[test]
fn damaged_or_differing_records_are_released_at_once_if_the_store_has_them() {
    let image = opened();
    let image = after(&image, 0, Alteration::Add(upload(&image, 0, 100, 0)));
    let local = Local { committed: Offset(END), ..replica(&mut Rng::with_seed(0)) };
    let releasable = |local: Local| local.releasable(remote(&image), Retention::default(), END).0;
    assert_eq!(releasable(local.clone()), 0);
    let damage = vec![Offset(10)..Offset(20), Offset(90)..Offset(101)];
    assert_eq!(releasable(Local { damage, ..local.clone() }), 20);
    let epochs = vec![(LeaderEpoch(0), Offset(0)), (LeaderEpoch(2), Offset(99))];
    assert_eq!(releasable(Local { epochs, ..local }), 100);
}

#[test]
fn an_upload_waits_for_damage_inside_it_and_for_no_other() {
    let local = replica(&mut Rng::with_seed(0));
    let span = Span { offsets: Offset(10)..Offset(20), ..local.spans[0].clone() };
    for (start, end, waits) in [(0, 10, false), (5, 11, true), (19, 30, true), (20, 30, false)] {
        let damage = Offset(start)..Offset(end);
        let local = Local { damage: vec![damage.clone()], ..local.clone() };
        assert_eq!(local.damage_in(&span), waits.then_some(damage));
    }
}

#[test]
fn records_are_lost_if_neither_deleted_nor_in_either_tier_even_before_the_first_upload() {
    let empty = opened();
    let begun = after(&empty, 0, Alteration::Add(upload(&empty, 0, 40, 0)));
    for (image, deleted_before, start, lost) in [
        (&empty, 0, 0, None),
        (&empty, 0, 50, Some(0)),
        (&empty, 20, 50, Some(20)),
        (&empty, 50, 50, None),
        (&begun, 0, 40, None),
        (&begun, 0, 50, Some(40)),
    ] {
        let (start, deleted_before) = (Offset(start), Offset(deleted_before));
        let local = Local { start, deleted_before, ..replica(&mut Rng::with_seed(0)) };
        assert_eq!(local.lost_from(remote(image)), lost.map(Offset));
    }
}

#[test]
fn a_switch_off_costs_only_what_some_replica_had_released_and_the_store_has_not_again() {
    let (start, generation, discarded_before, added) = (0, 5, 100, Vec::new());
    let (topic, index, empties) = (TOPIC, 0, true);
    let change =
        RemoteLogChange { topic, index, start, generation, discarded_before, empties, added };
    let off = opened().replay(&[Record::RemoteLogChanged(change)]).unwrap();
    let on_again = after(&off, 0, Alteration::Add(upload(&off, 60, 120, 0)));
    for (image, start, other_start, committed, gone) in [
        (&off, 60, 0, END, 60),
        (&off, 150, 0, END, 100),
        (&on_again, 120, 0, END, 60),
        (&off, 0, 90, END, 90),
        (&off, 0, 90, 70, 70),
        (&off, 0, 150, END, 100),
        (&on_again, 0, 120, END, 60),
    ] {
        let (start, committed) = (Offset(start), Offset(committed));
        let local = Local { start, committed, ..replica(&mut Rng::with_seed(0)) };
        assert_eq!(local.discarded_before(remote(image), Offset(other_start)), Offset(gone));
    }
}

#[test]
fn an_active_segment_is_sealed_early_only_once_it_is_old_by_the_clock_or_of_some_size() {
    let by_time = |ms| Retention { ms: Some(ms), bytes: None };
    let by_size = |bytes| Retention { ms: None, bytes: Some(bytes) };
    let now_ms = 10_000;
    for (retention, bytes, records_age_ms, open_ms, is_sealed) in [
        (by_time(500), 1, 501, 501, true),
        (by_time(500), 1, 500, 9_000, false),
        // A backfill.
        (by_time(500), 700, 9_000, 500, false),
        (by_time(0), 1, 9_000, 100, false),
        (by_time(0), 1, 1, 101, true),
        (by_size(0), 99, 9_000, 9_000, false),
        (by_size(0), 100, 0, 0, true),
        (by_size(1), 700, 0, 0, false),
    ] {
        let (offsets, latest_ms) = (Offset(0)..Offset(1), now_ms - records_age_ms);
        let span = Span { offsets, bytes, latest_ms, appended_ms: now_ms, is_sealed: false };
        let local = Local { spans: vec![span], ..replica(&mut Rng::with_seed(0)) };
        let begun_ms = now_ms - open_ms;
        let sealing = Sealing { retention, segment_bytes: 800, begun_ms, least_open_ms: 100 };
        let is_overdue = local.is_active_overdue(&RemoteLog::default(), sealing, now_ms);
        assert_eq!(is_overdue, is_sealed, "{sealing:?} of {:?}", local.spans);
    }
}

/// Requests to record an upload come late, twice or never, among elections, fences and deletions.
#[test]
fn what_any_image_calls_an_orphan_no_later_image_records() {
    for_each_seed(|random| {
        let (mut image, mut uploads, mut condemned) = (opened(), Vec::new(), Vec::new());
        for attempt in 0..60 {
            let (epoch, end) = (find(&image, ID).unwrap().1.leader_epoch, remote(&image).end());
            uploads.push(upload(&image, end, end + random.i64(1..9), attempt));
            image = match random.u8(..8) {
                0 => {
                    let partitions = vec![(0, partition(epoch + 1))];
                    image.replay(&[Record::PartitionsChanged { topic: TOPIC, partitions }]).unwrap()
                }
                1 => after(&image, epoch, Alteration::Fence { generation: random.u64(..=attempt) }),
                2 => after(&image, epoch, Alteration::DeleteBefore(random.i64(0..end + 3))),
                _ => {
                    let late = uploads[uploads.len().saturating_sub(random.usize(1..5))].clone();
                    after(&image, late.name.leader_epoch, Alteration::Add(late))
                }
            };
            assert!(!condemned.iter().any(|&name| remote(&image).contains(name)));
            let names = uploads.iter().map(|it| it.name);
            condemned = names
                .filter(|&name| fate(&image, ID, name) == Fate::Orphaned)
                .chain(condemned)
                .collect();
            condemned.sort();
            condemned.dedup();
        }
        assert!(!condemned.is_empty());
        assert_eq!(fate(&Image::default(), ID, uploads[0].name), Fate::Undecided);
    });
}
