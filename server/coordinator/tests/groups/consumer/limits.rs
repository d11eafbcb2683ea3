//! What members cannot make a coordinator hold, or do.

use kafka_protocol::ResponseError::GroupMaxSizeReached;
use skidway_coordinator::{Entry, Loader, MAX_GROUP_BYTES};

use super::client::Consumer;
use crate::desk::{Desk, newcomer};

#[test]
fn a_full_group_takes_back_only_its_own() {
    let desk = &mut Desk::with(|settings| settings.consumer_max_size = 1);
    let x = Consumer::new("x", &["a"]).with_instance("i").joined(desk);
    assert_eq!(Consumer::new("y", &["a"]).beat(desk), Err(GroupMaxSizeReached));
    let ticket = desk.join(newcomer());
    assert_eq!(desk.joined(ticket).unwrap().error, Some(GroupMaxSizeReached));
    x.leave(desk, -2).unwrap();
    assert_eq!(Consumer::new("z", &["a"]).with_instance("i").beat(desk).unwrap(), "a01234567");
}

#[test]
fn subscriptions_are_limited_in_bytes_and_in_patterns() {
    let desk = &mut Desk::new();
    let names = (0..MAX_GROUP_BYTES / 30_000 + 1).map(|index| format!("{index:30000}").into());
    let mut large = Consumer::new("x", &[]).with(|beat| beat.topics = Some(names.collect()));
    assert_eq!(large.beat(desk), Err(GroupMaxSizeReached));
    assert_eq!(desk.listed(), None);

    let mut join = |id: usize, pattern: usize| {
        Consumer::new(&id.to_string(), &[]).with_pattern(&pattern.to_string()).beat(desk)
    };
    assert_eq!((0..100).find(|&id| join(id, id) == Err(GroupMaxSizeReached)), Some(64));
    assert_eq!(join(64, 0).unwrap(), "");
}

#[test]
fn the_longest_texts_are_recorded_and_read_back() {
    let desk = &mut Desk::new();
    let long = "x".repeat(i16::MAX as usize);
    desk.group = long.as_str().into();
    Consumer::new(&long, &[&long]).with_instance(&long).joined(desk);
    let before = desk.described();
    desk.restart();
    assert!(before.is_some() && desk.described() == before);
}

#[test]
fn members_that_arrive_together_share_assignments() {
    const MEMBERS: usize = 1000;
    let desk = &mut Desk::new();
    desk.grow_topic("a", 3 * MEMBERS - 8);
    let ids = (0..MEMBERS).map(|index| index.to_string());
    let mut members = Vec::from_iter(ids.map(|id| Consumer::new(&id, &["a"]).joined(desk)));
    desk.wait(1000);
    for _ in 0..3 {
        members.iter_mut().for_each(|member| drop(member.beat(desk).unwrap()));
    }
    assert!(members.iter().all(|member| member.owned().len() == 3));
    assert!(desk.log.len() < 10 * MEMBERS, "{} records", desk.log.len());
}

#[test]
fn a_damaged_record_is_an_error_or_some_group_and_never_a_panic() {
    let desk = &mut Desk::new();
    let mut x = Consumer::new("x", &["a"]).with_pattern("b").joined(desk);
    desk.join(newcomer());
    x.beat(desk).unwrap();
    let mut refused = 0;
    for Entry { key, value, .. } in &desk.log {
        let value = value.as_deref().unwrap();
        let replay =
            |value| Loader::default().replay(Entry { key: &key[..], value, topic_id: None });
        assert_eq!(replay(Some(value)), Ok(()));
        for at in 0..value.len() {
            assert!(replay(Some(&value[..at])).is_err());
            let mut flipped = value.to_vec();
            flipped[at] ^= 0xff;
            let entry = Entry { key: &key[..], value: Some(&flipped[..]), topic_id: None };
            refused += usize::from(Loader::default().replay(entry).is_err());
        }
    }
    assert!(refused > 0);
}
