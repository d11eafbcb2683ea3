//! Subscriptions follow the cluster's topics.

use std::sync::Arc;

use kafka_protocol::ResponseError::{GroupSubscribedToTopic, InvalidRegularExpression};
use skidway_cluster::Record;
use skidway_cluster::acl::{Acl, AclChange, Operation, PatternType, Permission, ResourceType};
use skidway_coordinator::Viewer;

use super::client::Consumer;
use crate::desk::Desk;

#[test]
fn names_and_patterns_follow_topics_that_come_grow_and_go() {
    for restarts in [false, true] {
        for subscriber in
            [Consumer::new("x", &["c"]), Consumer::new("x", &[]).with_pattern("[c-e]")]
        {
            let desk = &mut Desk::new();
            let mut x = subscriber.joined(desk);
            let mut beat = |desk: &mut Desk| {
                if restarts {
                    desk.restart();
                }
                x.beat(desk).unwrap()
            };
            desk.create_topic("c");
            desk.create_topic("cc");
            assert_eq!(beat(desk), "c01234567");
            desk.grow_topic("c", 1);
            assert_eq!(beat(desk), "c012345678");
            desk.delete_topic("c");
            desk.create_topic("c");
            assert_eq!([beat(desk), beat(desk)], ["", "c01234567"]);
            desk.delete_topic("c");
            assert_eq!(beat(desk), "");
        }
    }
}

#[test]
fn a_pattern_is_changed_or_dropped_and_a_bad_one_changes_nothing() {
    let desk = &mut Desk::new();
    assert_eq!(Consumer::new("x", &[]).with_pattern("(").beat(desk), Err(InvalidRegularExpression));
    assert_eq!((desk.listed(), desk.log.len()), (None, 0));

    let x = Consumer::new("x", &["a"]).with_pattern(".").joined(desk);
    assert_eq!(desk.spell(x.owned()), "a01234567 b01234567");
    assert_eq!(x.clone().with_pattern("(").beat(desk), Err(InvalidRegularExpression));
    let forget = |desk: &mut Desk| {
        desk.run(|it, now, group| it.delete_offsets(now, group, vec![("b".into(), vec![0])]))
            .unwrap()[0]
    };
    assert_eq!(forget(desk), Err(GroupSubscribedToTopic));
    assert_eq!(x.with_pattern("").beat(desk).unwrap(), "a01234567");
    assert_eq!(forget(desk), Ok(()));
}

#[test]
fn a_pattern_finds_only_what_its_member_may_describe() {
    let acl = |principal: &str, name: &str| {
        Arc::new(Acl {
            principal: principal.into(),
            resource_type: ResourceType::Topic,
            pattern_type: PatternType::Literal,
            name: name.into(),
            host: "10.0.0.1".into(),
            operation: Operation::Read,
            permission: Permission::Allow,
        })
    };
    let change = |desk: &mut Desk, change| {
        desk.image = desk.image.replay(&[Record::AclChanged(change)]).unwrap();
    };
    let member = |id, principal: &str| {
        let (principal, address) = (principal.into(), [10, 0, 0, 1].into());
        let viewer = Viewer { principal, address, is_allowed_without_acls: false };
        Consumer::new(id, &[]).with_pattern(".").with(|beat| beat.viewer = Some(viewer))
    };
    let desk = &mut Desk::new();
    change(desk, AclChange::Added(acl("User:x", "a")));
    change(desk, AclChange::Added(acl("User:y", "b")));
    let (mut x, mut y) = (member("x", "User:x").joined(desk), member("y", "User:y").joined(desk));
    assert_eq!([x.beat(desk).unwrap(), y.beat(desk).unwrap()], ["a01234567", "b01234567"]);

    desk.restart();
    let epoch = x.next.epoch;
    assert_eq!((x.beat(desk).unwrap(), x.next.epoch), ("a01234567".into(), epoch));

    change(desk, AclChange::Removed(acl("User:y", "b")));
    change(desk, AclChange::Added(acl("User:x", "b")));
    assert_eq!([y.beat(desk).unwrap(), y.beat(desk).unwrap()], ["", ""]);
    assert_eq!(x.beat(desk).unwrap(), "a01234567 b01234567");
}
