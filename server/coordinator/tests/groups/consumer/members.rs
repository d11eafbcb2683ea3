//! Members come, go, stall and restart.

use kafka_protocol::ResponseError::{
    FencedInstanceId, FencedMemberEpoch, NonEmptyGroup, StaleMemberEpoch, UnknownMemberId,
    UnreleasedInstanceId,
};
use skidway_coordinator::Heartbeat;

use super::client::Consumer;
use crate::desk::{Desk, REBALANCE_MS};

/// Of topic `a`. The first has been told to let go of half, and has not yet said that it has.
fn handing_over(desk: &mut Desk) -> [Consumer; 2] {
    let [mut x, y] = ["x", "y"].map(|id| Consumer::new(id, &["a"]).joined(desk));
    assert_eq!(x.beat(desk).unwrap(), "a0123");
    [x, y]
}

#[test]
fn a_partition_moves_only_once_its_owner_has_let_go() {
    let desk = &mut Desk::new();
    let [mut x, mut y] = handing_over(desk);
    assert_eq!(y.beat(desk).unwrap(), "");
    desk.beat(Heartbeat { owned: None, ..x.next.clone() }).unwrap();
    desk.beat(Heartbeat { owned: Some(desk.partitions("a")), ..x.next.clone() }).unwrap();
    assert_eq!(y.beat(desk).unwrap(), "");
    assert_eq!(desk.listed(), Some(("consumer", "Reconciling")));

    assert_eq!(x.beat(desk).unwrap(), "a0123");
    assert_eq!(y.beat(desk).unwrap(), "a4567");
    assert_eq!(desk.listed(), Some(("consumer", "Stable")));

    x.leave(desk, -1).unwrap();
    assert_eq!(desk.listed(), Some(("consumer", "Assigning")));
    assert_eq!(y.beat(desk).unwrap(), "a01234567");
}

#[test]
fn heartbeats_and_restarts_of_a_stable_group_write_nothing() {
    let desk = &mut Desk::new();
    let mut x = Consumer::new("x", &["a"]).with_pattern("b").joined(desk);
    let recorded = desk.log.len();
    desk.create_topic("unrelated");
    x.beat(desk).unwrap();
    desk.restart();
    x.beat(desk).unwrap();
    assert_eq!(desk.log.len(), recorded);
}

#[test]
fn a_member_that_will_not_let_go_is_dropped_even_across_a_restart() {
    let desk = &mut Desk::new();
    let [x, mut y] = handing_over(desk);
    desk.restart();
    let clinging = Heartbeat { owned: None, ..x.next };
    desk.wait(REBALANCE_MS - 1);
    desk.beat(clinging.clone()).unwrap();
    assert_eq!(y.beat(desk).unwrap(), "");
    desk.wait(1);
    assert_eq!(desk.beat(clinging), Err(UnknownMemberId));
    assert_eq!(y.beat(desk).unwrap(), "a01234567");
}

#[test]
fn a_silent_member_lasts_one_session() {
    let desk = &mut Desk::new();
    let session_ms = desk.settings.consumer_session_timeout_ms.into();
    let [mut x, mut y] = ["x", "y"].map(|id| Consumer::new(id, &["a"]).joined(desk));
    desk.wait(session_ms - 1000);
    assert_eq!(y.beat(desk).unwrap(), "");
    desk.wait(1000);
    assert_eq!(y.beat(desk).unwrap(), "a01234567");
    assert_eq!(x.beat(desk), Err(UnknownMemberId));
    desk.wait(session_ms);
    assert_eq!(desk.listed(), Some(("consumer", "Empty")));
}

#[test]
fn a_member_may_miss_one_reply_if_it_has_nothing_that_it_should_not() {
    let desk = &mut Desk::new();
    let [mut x, _] = handing_over(desk);
    let mut behind = x.clone();
    x.beat(desk).unwrap();
    for owned in [None, Some(desk.partitions("a"))] {
        assert_eq!(desk.beat(Heartbeat { owned, ..behind.next.clone() }), Err(FencedMemberEpoch));
    }
    assert_eq!(behind.beat(desk).unwrap(), "a0123");
    assert_eq!(behind.next.epoch, x.next.epoch);
    x.next.epoch += 1;
    assert_eq!(x.beat(desk), Err(FencedMemberEpoch));
    assert_eq!(Consumer::new("x", &["a"]).beat(desk).unwrap(), "a0123");
}

#[test]
fn a_late_commit_counts_only_for_partitions_held_ever_since() {
    let desk = &mut Desk::new();
    let [mut x, y] = handing_over(desk);
    let late = x.clone();
    assert_eq!(late.commit(desk, "a", 7), Ok(()));
    x.beat(desk).unwrap();
    assert_eq!([0, 7].map(|it| late.commit(desk, "a", it)), [Ok(()), Err(StaleMemberEpoch)]);
    y.leave(desk, -1).unwrap();
    assert_eq!(x.beat(desk).unwrap(), "a01234567");
    desk.restart();
    assert_eq!([0, 7].map(|it| late.commit(desk, "a", it)), [Ok(()), Err(StaleMemberEpoch)]);
    assert_eq!(y.commit(desk, "a", 7), Err(UnknownMemberId));
}

#[test]
fn a_static_member_restarts_without_disturbing_the_rest() {
    let desk = &mut Desk::new();
    let mut x = Consumer::new("x", &["a"]).with_instance("i").joined(desk);
    let mut y = Consumer::new("y", &["a"]).joined(desk);
    x.beat(desk).and_then(|_| x.beat(desk)).unwrap();
    let mut next = Consumer::new("z", &["a"]).with_instance("i");
    assert_eq!(next.beat(desk), Err(UnreleasedInstanceId));

    x.leave(desk, -2).unwrap();
    desk.compact();
    desk.restart();
    assert_eq!(y.beat(desk).unwrap(), "a4567");
    let impostor = Consumer::new("y", &["a"]).with_instance("i").beat(desk);
    assert_eq!(impostor, Err(UnreleasedInstanceId));
    assert_eq!(next.beat(desk).unwrap(), "a0123");
    assert_eq!(next.next.epoch, y.next.epoch);
    assert_eq!(x.beat(desk), Err(FencedInstanceId));
}

#[test]
fn the_assignor_is_the_one_that_most_members_ask_for() {
    let desk = &mut Desk::new();
    let mut assignor_after = |id, wish: Option<&str>| {
        Consumer::new(id, &["a"]).with(|beat| beat.assignor = wish.map(Into::into)).joined(desk);
        desk.described().unwrap().assignor.to_string()
    };
    assert_eq!(assignor_after("w", None), "uniform");
    assert_eq!(assignor_after("x", Some("range")), "range");
    assert_eq!(assignor_after("y", Some("uniform")), "uniform");
    assert_eq!(assignor_after("z", Some("range")), "range");
}

#[test]
fn offsets_expire_once_unread_and_then_nothing_is_left_of_the_group() {
    let desk = &mut Desk::with(|settings| settings.consumer_session_timeout_ms = i32::MAX);
    desk.create_topic("c");
    let x = Consumer::new("x", &["a"]).with_pattern("b").joined(desk);
    ["a", "b", "c"].into_iter().for_each(|topic| x.commit(desk, topic, 0).unwrap());
    desk.wait(desk.settings.offsets_retention_ms);
    assert_eq!(desk.committed(), [("a".into(), 0, 1), ("b".into(), 0, 1)]);
    assert_eq!(desk.run(|it, now, group| it.delete_group(now, group)), Err(NonEmptyGroup));

    x.leave(desk, -1).unwrap();
    desk.wait(desk.settings.offsets_retention_check_interval_ms);
    desk.compact();
    assert_eq!((desk.listed(), desk.log.len(), desk.coordinator.bytes()), (None, 0, 0));
}
