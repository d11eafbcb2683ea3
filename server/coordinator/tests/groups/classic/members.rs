//! What only the passing of time, or a restart, shows of a group's members.

use std::collections::BTreeMap;

use kafka_protocol::ResponseError::{
    FencedInstanceId, MemberIdRequired, RebalanceInProgress, UnknownMemberId,
};
use skidway_coordinator::{Join, MemberRef, partition_for};

use crate::desk::{Desk, REBALANCE_MS, SESSION_MS, instance, join, newcomer};

/// Heartbeats for this long, and gives the last answer.
fn keep_alive(
    desk: &mut Desk,
    member: &MemberRef,
    generation: i32,
    ms: i64,
) -> skidway_coordinator::Result<()> {
    let mut last = Ok(());
    for _ in 0..ms / 1000 {
        desk.wait(1000);
        last = desk.heartbeat(member, generation);
    }
    last
}

#[test]
fn a_session_lasts_from_the_last_heartbeat() {
    let mut desk = Desk::new();
    let member = desk.found(newcomer());
    assert_eq!(keep_alive(&mut desk, &member, 1, 5 * SESSION_MS), Ok(()));
    desk.wait(SESSION_MS - 1);
    assert_eq!(desk.state(), Some(("Stable", 1)));
    desk.wait(50);
    assert_eq!(desk.state(), Some(("Empty", 0)));
    assert_eq!(desk.heartbeat(&member, 1), Err(UnknownMemberId));
}

#[test]
fn an_empty_group_waits_for_as_long_as_members_keep_arriving() {
    let mut desk = Desk::with(|settings| settings.initial_rebalance_delay_ms = 3000);
    let first = desk.join(newcomer());
    desk.wait(2000);
    desk.join(newcomer());
    desk.wait(3999);
    assert_eq!(desk.joined(first), None);
    desk.wait(1);
    assert_eq!(desk.joined(first).unwrap().members.len(), 2);
}

#[test]
fn arrivals_cannot_put_off_the_first_generation_past_the_rebalance_timeout() {
    let mut desk = Desk::with(|settings| settings.initial_rebalance_delay_ms = 3000);
    let first = desk.join(newcomer());
    while desk.joined(first).is_none() {
        desk.join(newcomer());
        desk.wait(1000);
    }
    assert_eq!(desk.ms, REBALANCE_MS);
}

#[test]
fn a_member_that_heartbeats_but_does_not_rejoin_is_dropped_at_the_rebalance_timeout() {
    let mut desk = Desk::new();
    let stuck = desk.found(newcomer());
    let waiting = desk.join(newcomer());
    assert_eq!(keep_alive(&mut desk, &stuck, 1, REBALANCE_MS - 1000), Err(RebalanceInProgress));
    assert_eq!(desk.joined(waiting), None, "and its own session does not end while it waits");
    assert_eq!(keep_alive(&mut desk, &stuck, 1, 2000), Err(UnknownMemberId));
    let joined = desk.joined(waiting).unwrap();
    assert_eq!((joined.generation, joined.leader, joined.members.len()), (2, joined.member_id, 1));
}

#[test]
fn a_leader_that_heartbeats_but_never_assigns_is_dropped() {
    let mut desk = Desk::new();
    let leader = desk.found(newcomer());
    let follower = desk.join(newcomer());
    desk.join(join(&leader));
    let follower = MemberRef { id: desk.joined(follower).unwrap().member_id, instance_id: None };
    let waiting = desk.sync(&follower, 2, BTreeMap::new());
    assert_eq!(keep_alive(&mut desk, &leader, 2, REBALANCE_MS + 1000), Err(UnknownMemberId));
    assert_eq!(desk.synced(waiting), Some(Err(RebalanceInProgress)));
    assert_eq!(desk.state(), Some(("PreparingRebalance", 1)));
}

#[test]
fn an_id_that_is_never_used_holds_up_a_rebalance_for_one_session() {
    let mut desk = Desk::new();
    let member = desk.found(newcomer());
    let given = desk.join(Join { takes_id_first: true, ..newcomer() });
    assert_eq!(desk.joined(given).unwrap().error, Some(MemberIdRequired));
    let rejoined = desk.join(join(&member));
    desk.wait(SESSION_MS - 1);
    assert_eq!(desk.joined(rejoined), None);
    desk.wait(50);
    assert_eq!(desk.joined(rejoined).unwrap().generation, 2);
}

#[test]
fn a_stable_group_carries_on_after_a_restart_with_whole_sessions() {
    let mut desk = Desk::new();
    let member = desk.found(newcomer());
    let before = desk.coordinator.describe_classic("g");
    desk.wait(SESSION_MS - 1);
    desk.restart();
    assert_eq!(desk.coordinator.describe_classic("g"), before);
    desk.wait(SESSION_MS - 1);
    assert_eq!(desk.heartbeat(&member, 1), Ok(()));
    desk.restart();
    desk.wait(SESSION_MS);
    assert_eq!(desk.state(), Some(("Empty", 0)));
}

#[test]
fn a_replaced_static_member_stays_fenced_after_a_restart() {
    let mut desk = Desk::new();
    let old = desk.found(instance("i"));
    let ticket = desk.join(instance("i"));
    let new = MemberRef { id: desk.joined(ticket).unwrap().member_id, ..old.clone() };
    desk.restart();
    assert_eq!(desk.heartbeat(&old, 1), Err(FencedInstanceId));
    let ticket = desk.sync(&new, 1, BTreeMap::new());
    assert_eq!(desk.synced(ticket).unwrap().unwrap().assignment, "all");
}

#[test]
fn a_group_has_the_partition_that_kafka_gives_it() {
    // Java's hashes of these are 3556498, -907987551, the least integer, and 1772899.
    let groups = ["test", "schema", "polygenelubricants", "\u{1f600}"];
    assert_eq!(groups.map(|group| partition_for(group, 50)), [48, 1, 0, 49]);
}
