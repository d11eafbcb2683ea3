//! A group changes protocol, empty or under its members.

use kafka_protocol::ResponseError::{
    GroupIdNotFound, InconsistentGroupProtocol, InvalidRegularExpression, RebalanceInProgress,
};
use skidway_config::MigrationPolicy;
use skidway_coordinator::{MemberRef, Partitions};

use super::client::Consumer;
use crate::desk::{Desk, REBALANCE_MS, SESSION_MS, newcomer, outsider};

/// A cooperative member of the classic protocol.
#[derive(Default)]
struct Classic {
    member: MemberRef,
    generation: i32,
    owned: Partitions,
}

impl Classic {
    /// Joins and syncs, and gives what it then owns. If it leads, it takes all.
    fn rejoin(&mut self, desk: &mut Desk) -> String {
        let ticket = desk.join(desk.join_owning(&self.member, &self.owned));
        let joined = desk.joined(ticket).unwrap();
        (self.member.id, self.generation) = (joined.member_id, joined.generation);
        let all = [(self.member.id.clone(), desk.assignment(&desk.partitions("a")))];
        let ticket = desk.sync(&self.member, self.generation, all.into());
        self.owned = desk.assigned_in(desk.synced(ticket).unwrap().unwrap().assignment);
        desk.spell(&self.owned)
    }

    fn is_called(&self, desk: &mut Desk) -> bool {
        desk.heartbeat(&self.member, self.generation) == Err(RebalanceInProgress)
    }
}

/// A classic group that a member of the consumer protocol has joined, once it is stable again.
fn mixed(desk: &mut Desk) -> (Classic, Consumer) {
    let mut old = Classic::default();
    old.rejoin(desk);
    let mut new = Consumer::new("new", &["a"]).joined(desk);
    assert!(old.is_called(desk));
    assert_eq!(old.rejoin(desk), "a0123");
    assert_eq!(new.beat(desk).unwrap(), "", "the other has not said that it has let go");
    assert_eq!(old.rejoin(desk), "a0123");
    assert_eq!(new.beat(desk).unwrap(), "a4567");
    assert_eq!((old.is_called(desk), desk.listed()), (false, Some(("consumer", "Stable"))));
    (old, new)
}

#[test]
fn an_empty_group_changes_either_way_and_keeps_its_offsets() {
    let never = MigrationPolicy { upgrade: false, downgrade: false };
    let desk = &mut Desk::with(|settings| settings.consumer_migration_policy = never);
    desk.commit(outsider(), "a", 0, 5).unwrap();
    for compacts in [false, true] {
        let restart = |desk: &mut Desk| {
            if compacts {
                desk.compact();
            }
            desk.restart();
            desk.listed().unwrap()
        };
        let new = Consumer::new("new", &["a"]).joined(desk);
        assert_eq!(restart(desk), ("consumer", "Stable"));
        let ticket = desk.join(newcomer());
        assert_eq!(desk.joined(ticket).unwrap().error, Some(InconsistentGroupProtocol));
        new.leave(desk, -1).unwrap();

        let mut old = Classic::default();
        old.rejoin(desk);
        assert_eq!(restart(desk), ("classic", "Stable"));
        assert_eq!(Consumer::new("new", &["a"]).beat(desk), Err(GroupIdNotFound));
        desk.leave(&old.member).unwrap();
    }
    assert_eq!(desk.committed(), [("a".into(), 0, 5)]);
}

#[test]
fn the_last_new_member_to_leave_makes_the_group_classic_again() {
    let desk = &mut Desk::new();
    let (mut old, new) = mixed(desk);
    new.leave(desk, -1).unwrap();
    assert_eq!(desk.listed(), Some(("classic", "PreparingRebalance")));
    assert!(old.is_called(desk));
    assert_eq!(old.rejoin(desk), "a01234567");
}

#[test]
fn a_crash_just_after_a_downgrade_leaves_no_partition_unread() {
    let desk = &mut Desk::with(|settings| settings.consumer_session_timeout_ms = SESSION_MS as i32);
    let (mut old, new) = mixed(desk);
    new.leave(desk, -1).unwrap();
    desk.restart();
    desk.wait(SESSION_MS - 1);
    assert!(!old.is_called(desk));
    desk.wait(1);
    assert!(old.is_called(desk));
    assert_eq!(old.rejoin(desk), "a01234567");
}

#[test]
fn without_downgrades_classic_members_carry_on_and_follow_topics() {
    let desk = &mut Desk::with(|settings| settings.consumer_migration_policy.downgrade = false);
    let (mut old, new) = mixed(desk);
    new.leave(desk, -1).unwrap();
    assert_eq!(old.rejoin(desk), "a01234567");
    desk.grow_topic("a", 1);
    assert!(old.is_called(desk));
    assert_eq!(old.rejoin(desk), "a012345678");
    assert_eq!(desk.listed(), Some(("consumer", "Stable")));
}

#[test]
fn a_classic_member_that_will_not_rejoin_is_dropped() {
    let desk = &mut Desk::new();
    let mut old = Classic::default();
    old.rejoin(desk);
    let mut new = Consumer::new("new", &["a"]).joined(desk);
    for _ in 0..REBALANCE_MS / 1000 {
        assert!(old.is_called(desk));
        desk.wait(1000);
    }
    assert_eq!(new.beat(desk).unwrap(), "a01234567");
}

#[test]
fn an_upgrade_answers_those_that_wait_and_a_refused_one_changes_nothing() {
    let desk = &mut Desk::new();
    Classic::default().rejoin(desk);
    let waiting = desk.join(newcomer());
    let refused = Consumer::new("new", &[]).with_pattern("(").beat(desk);
    assert_eq!((refused, desk.joined(waiting)), (Err(InvalidRegularExpression), None));
    Consumer::new("new", &["a"]).joined(desk);
    assert_eq!(desk.joined(waiting).unwrap().error, Some(RebalanceInProgress));
}
