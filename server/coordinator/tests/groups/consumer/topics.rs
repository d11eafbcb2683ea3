//! Subscriptions follow the cluster's topics.

use kafka_protocol::ResponseError::{GroupSubscribedToTopic, InvalidRegularExpression};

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
