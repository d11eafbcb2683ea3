//! What a client cannot make a coordinator hold.

use std::collections::BTreeMap;

use kafka_protocol::ResponseError::{GroupMaxSizeReached, InvalidCommitOffsetSize};
use skidway_coordinator::{
    CommitOffset, Join, MAX_COMMIT_BYTES, MAX_COORDINATOR_BYTES, MAX_GROUP_BYTES, MemberRef,
};

use crate::desk::{Desk, newcomer, outsider};

const LONGEST_TEXT: usize = i16::MAX as usize;

#[test]
fn a_group_takes_no_more_members_than_it_has_bytes_for() {
    let mut desk = Desk::new();
    let mut large = newcomer();
    large.protocols[0].metadata = vec![0; MAX_GROUP_BYTES / 3].into();
    let tickets = [(); 3].map(|()| desk.join(large.clone()));
    assert_eq!(desk.joined(tickets[2]).unwrap().error, Some(GroupMaxSizeReached));
    assert_eq!(desk.state(), Some(("PreparingRebalance", 2)));
}

#[test]
fn ids_that_are_never_used_fill_a_group_and_then_lapse() {
    let mut desk = Desk::new();
    let refused = (0..100_000).find(|_| {
        let ticket = desk.join(Join { takes_id_first: true, ..newcomer() });
        desk.joined(ticket).unwrap().error == Some(GroupMaxSizeReached)
    });
    assert!(refused > Some(10_000), "{refused:?}");
    desk.wait(crate::desk::SESSION_MS);
    assert!(desk.coordinator.bytes() < 2048, "only the empty group is left");
    desk.wait(desk.settings.offsets_retention_check_interval_ms);
    assert_eq!(desk.coordinator.bytes(), 0);
}

#[test]
fn an_oversized_assignment_is_refused_and_not_recorded() {
    let mut desk = Desk::new();
    let ticket = desk.join(newcomer());
    let leader = MemberRef { id: desk.joined(ticket).unwrap().member_id, instance_id: None };
    let recorded = desk.log.len();
    let ticket = desk.sync(
        &leader,
        1,
        BTreeMap::from([(leader.id.clone(), vec![0; MAX_GROUP_BYTES + 1].into())]),
    );
    assert_eq!(desk.synced(ticket), Some(Err(GroupMaxSizeReached)));
    assert_eq!(desk.log.len(), recorded);
}

#[test]
fn the_longest_texts_are_recorded_and_read_back() {
    let mut desk = Desk::new();
    let long = "\u{e9}".repeat(LONGEST_TEXT / 2) + "x";
    desk.group = long.as_str().into();
    let mut join =
        Join { client_id: long.as_str().into(), protocol_type: long.as_str().into(), ..newcomer() };
    join.member.instance_id = Some(long.as_str().into());
    let member = desk.found(join);
    desk.restart();
    assert_eq!(desk.heartbeat(&member, 1), Ok(()));
}

#[test]
fn a_long_group_id_cannot_multiply_a_commit() {
    let mut desk = Desk::new();
    desk.group = "g".repeat(LONGEST_TEXT).into();
    let offsets = vec![desk.offset("a", 0, 1); MAX_COMMIT_BYTES / LONGEST_TEXT];
    assert_eq!(desk.commit_all(outsider(), offsets), Err(InvalidCommitOffsetSize));
    assert_eq!(desk.log, []);
}

#[test]
fn a_full_coordinator_takes_nothing_new_but_lets_its_groups_move_on() {
    let mut desk = Desk::new();
    let heavy = CommitOffset { metadata: "m".repeat(4096).into(), ..desk.offset("a", 0, 1) };
    let ticket = desk.join(newcomer());
    let leader = MemberRef { id: desk.joined(ticket).unwrap().member_id, instance_id: None };
    let early = std::mem::replace(&mut desk.group, "light".into());
    desk.commit_all(outsider(), vec![desk.offset("a", 0, 1)]).unwrap();
    let refused = (0..100_000).find(|group| {
        desk.group = group.to_string().into();
        desk.log.clear();
        desk.commit_all(outsider(), vec![heavy.clone()]) == Ok(vec![Err(InvalidCommitOffsetSize)])
    });
    assert!(refused.is_some() && desk.coordinator.bytes() < MAX_COORDINATOR_BYTES + 4096);

    // What it has may not grow either.
    desk.group = early;
    let assignments = BTreeMap::from([(leader.id.clone(), vec![0; 8192].into())]);
    let ticket = desk.sync(&leader, 1, assignments);
    assert_eq!(desk.synced(ticket), Some(Err(GroupMaxSizeReached)));
    desk.group = "light".into();
    assert_eq!(
        desk.commit_all(outsider(), vec![heavy.clone()]),
        Ok(vec![Err(InvalidCommitOffsetSize)])
    );

    desk.group = "0".into();
    assert_eq!(
        desk.commit_all(outsider(), vec![CommitOffset { offset: 2, ..heavy.clone() }]),
        Ok(vec![Ok(())])
    );
    desk.run(|it, now, group| it.delete_group(now, group)).unwrap();
    desk.group = "x".into();
    assert_eq!(desk.commit_all(outsider(), vec![heavy]), Ok(vec![Ok(())]));
}
