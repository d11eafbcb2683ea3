//! Groups that change between the classic and the consumer protocol.

use anyhow::Result;
use bytes::{BufMut, Bytes};
use skidway_client::Topic;

use super::consumer::{Consumer, known_topic, note_group};
use super::member::{self, JOIN, LEAVE, Member, State, note_offsets, subscription};
use crate::differential::probe::Probe;

scenarios!(migration: empty_groups, there_and_back, classic_joins, refusals);

/// What a leader sends to give a member these partitions.
fn share(topic: &Topic, partitions: &[i32], user_data: &[u8]) -> Bytes {
    let mut bytes = Vec::new();
    bytes.put_i16(0);
    bytes.put_i32(1);
    bytes.put_i16(topic.name.len() as i16);
    bytes.put_slice(topic.name.as_bytes());
    bytes.put_i32(partitions.len() as i32);
    partitions.iter().for_each(|&index| bytes.put_i32(index));
    bytes.put_i32(user_data.len() as i32);
    bytes.put_slice(user_data);
    bytes.into()
}

/// The only member of a stable classic group. It is static, so that `range` ranks it first.
fn reader(probe: &mut Probe, group: &str, topic: &Topic, share: Bytes) -> Result<Member> {
    let a = Member::first(probe, group)?.with_instance("i");
    let a = a.with_metadata(subscription(&[&topic.name])).alone(probe, State::Completing)?;
    let mut sync = a.sync(&[&a]);
    sync.assignments[0].assignment = share;
    probe.unnoted(&sync)?;
    Ok(a)
}

fn empty_groups(probe: &mut Probe) -> Result<()> {
    let topic = known_topic(probe, "t", 1)?;
    let classic = Member::first(probe, "g")?.alone(probe, State::Empty)?;
    let group = &classic.group;
    probe.unnoted(&classic.with_id("").in_generation(-1).commit_one(&topic, 5))?;
    let mut a = Consumer::of(group, "a", &[&topic]);
    probe.ask("staying in a classic group", &a.full().with_member_epoch(1))?;
    a.beat(probe, "joining it")?;
    note_offsets(probe, "as a consumer group", group)?;
    probe.unnoted(&a.bare().with_member_epoch(-1))?;
    probe.ask("an old member's heartbeat", &classic.heartbeat())?;
    classic.clone().join(probe, "an old member's join", JOIN)?;
    let mut b = Member::of(group, "b").of_type("connect");
    b.invite(probe)?;
    b.join(probe, "a new member's", JOIN)?;
    note_group(probe, "it is no consumer group", group)?;
    note_offsets(probe, "as a classic group", group)
}

fn there_and_back(probe: &mut Probe) -> Result<()> {
    let topic = known_topic(probe, "t", 2)?;
    let mut a = reader(probe, "g", &topic, share(&topic, &[0, 1], b""))?;
    let group = a.group.clone();
    let mut b = Consumer::of(&group, "b", &[&topic]);
    b.beat(probe, "b joins")?;
    note_group(probe, "upgraded", &group)?;
    probe.ask("a commits", &a.commit_one(&topic, 1))?;
    probe.ask_at("at an old version", [7], &a.commit_one(&topic, 1))?;
    probe.ask("in another generation", &a.in_generation(9).commit_one(&topic, 1))?;
    probe.ask("a's heartbeat", &a.heartbeat())?;
    probe.ask("a's early sync", &a.sync(&[]))?;
    a.join(probe, "a joins again", JOIN)?;
    probe.ask_all("a syncs", &a.sync(&[]).with_group_instance_id(None))?;
    probe.ask("a is content", &a.heartbeat())?;
    b.beat(probe, "b gets its share")?;
    note_group(probe, "stable", &group)?;

    probe.ask("b leaves", &b.bare().with_member_epoch(-1))?;
    member::note_group(probe, "downgraded", &group)?;
    probe.ask("a is called back", &a.heartbeat())?;
    a.join(probe, "a leads again", JOIN)
}

fn classic_joins(probe: &mut Probe) -> Result<()> {
    let (group, topic) = (probe.group("g")?, known_topic(probe, "t", 2)?);
    let mut a = Consumer::of(&group, "a", &[&topic]).with_instance("i").joined(probe)?;
    let mut b = Member::of(&group, "b").with_metadata(subscription(&[&topic.name]));
    b.of_type("connect").join(probe, "another type", JOIN)?;
    b.join(probe, "it is given an id", JOIN)?;
    b.join(probe, "it joins", JOIN)?;
    probe.ask("it gets nothing yet", &b.sync(&[]))?;
    probe.ask("and waits", &b.heartbeat())?;
    probe.ask("the wrong protocol", &b.speaking(&["other"]).sync(&[]))?;
    probe.ask("the wrong generation", &b.in_generation(1).heartbeat())?;
    Member::of(&group, "c").speaking(&["other"]).join(probe, "no protocol in common", JOIN)?;
    a.await_partitions(probe, 1)?;
    probe.ask("its share is free", &b.heartbeat())?;
    b.join(probe, "it joins again", JOIN)?;
    probe.ask("it gets its share", &b.sync(&[]))?;
    note_group(probe, "mixed", &group)?;
    probe.ask("it leaves", &b.leave(LEAVE))?;
    a.beat(probe, "the other gets all")?;

    let mut next = b.with_instance("i").restarted("next");
    next.join(probe, "the last of its kind is replaced", JOIN)?;
    probe.ask("its successor syncs", &next.sync(&[]))?;
    member::note_group(probe, "which makes it classic", &group)
}

fn refusals(probe: &mut Probe) -> Result<()> {
    let topic = known_topic(probe, "t", 1)?;
    let custom = reader(probe, "custom", &topic, share(&topic, &[0], b"data"))?;
    let garbled = reader(probe, "garbled", &topic, Bytes::from_static(b"x"))?;
    let connect =
        Member::first(probe, "connect")?.of_type("connect").alone(probe, State::Stable)?;
    for (label, member) in [("custom", custom), ("garbled", garbled), ("connect", connect)] {
        Consumer::of(&member.group, "b", &[&topic]).beat(probe, label)?;
        probe.ask(&format!("{label} carries on"), &member.heartbeat())?;
    }
    Ok(())
}
