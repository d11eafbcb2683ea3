//! ConsumerGroupHeartbeat.

use anyhow::Result;
use kafka_protocol::messages::ConsumerGroupHeartbeatRequest as Beat;
use kafka_protocol::messages::consumer_group_heartbeat_request::TopicPartitions;
use skidway_client::request;

use super::consumer::{BEAT, Consumer, describe, known_topic, note_group};
use super::create_partitions::{growing, to};
use super::member::{Member, State};
use super::text;
use crate::differential::probe::Probe;

scenarios!(
    consumer_heartbeat: refusals, ids, handing_over, epochs, subscriptions, topics, patterns,
    static_members, revocation_timeout,
    own_broker {
        "group.consumer.max.size" = "1",
        "group.consumer.assignors" = "range",
        "group.consumer.migration.policy" = "disabled",
    },
);

fn refusals(probe: &mut Probe) -> Result<()> {
    let group = probe.group("g")?;
    let join = || Consumer::of(&group, "a", &[]).full();
    let owned = vec![TopicPartitions::default().with_partitions(vec![0])];
    let cases = [
        ("no group id", join().with_group_id(text(""))),
        ("a blank group id", join().with_group_id(text(" "))),
        ("an empty instance id", join().with_instance_id(Some(text("")))),
        ("an empty rack", join().with_rack_id(Some(text("")))),
        ("no rebalance timeout", join().with_rebalance_timeout_ms(-1)),
        ("no subscription", join().with_subscribed_topic_names(None)),
        ("no list of partitions", join().with_topic_partitions(None)),
        ("joining with partitions", join().with_topic_partitions(Some(owned))),
        ("an unknown assignor", join().with_server_assignor(Some(text("Range")))),
        ("epoch -3", join().with_member_epoch(-3)),
        ("epoch -2 with no instance id", join().with_member_epoch(-2)),
        ("staying with no id", join().with_member_epoch(1).with_member_id(text(""))),
        ("leaving with no id", join().with_member_epoch(-1).with_member_id(text(""))),
        ("staying in no group", join().with_member_epoch(1)),
        ("leaving no group", join().with_member_epoch(-1)),
    ];
    for (label, request) in cases {
        probe.ask_all(label, &request)?;
    }
    probe.ask("a bad pattern", &join().with_subscribed_topic_regex(Some(text("["))))?;
    note_group(probe, "none of them made a group", &group)
}

fn ids(probe: &mut Probe) -> Result<()> {
    let nameless = Consumer::of(&probe.group("g")?, "", &[]).full();
    probe.ask("no id", &nameless)?;
    let response = probe.unnoted_at(0, &nameless)?;
    let id = response.member_id.clone().unwrap_or_default();
    probe.alias(&id, "given");
    probe.note_response::<Beat>("an id is given", 0, &response);
    probe.note("its length", 0, &id.len());
    probe.ask_at("an id is taken", [0], &nameless.with_member_id(text("own")))
}

fn handing_over(probe: &mut Probe) -> Result<()> {
    let (group, topic) = (probe.group("g")?, known_topic(probe, "t", 3)?);
    let [mut a, mut b] = ["a", "b"].map(|id| Consumer::of(&group, id, &[&topic]));
    a.beat(probe, "a joins")?;
    probe.ask_all("a has nothing to say", &a.bare())?;
    probe.ask_all("a says all", &a.full())?;
    b.beat(probe, "b joins")?;
    note_group(probe, "b waits", &group)?;
    probe.ask("a is told to let go", &a.bare())?;
    probe.ask("a is not told twice", &a.bare())?;
    probe.ask("a still has all", &a.full())?;
    b.beat(probe, "b gets nothing")?;
    note_group(probe, "a is letting go", &group)?;
    a.owned[0].partitions = vec![0, 1];
    a.beat(probe, "a has let go")?;
    b.beat(probe, "b gets its share")?;
    note_group(probe, "stable", &group)?;
    probe.ask("a leaves", &a.bare().with_member_epoch(-1))?;
    probe.ask("a leaves again", &a.bare().with_member_epoch(-1))?;
    note_group(probe, "not yet assigned", &group)?;
    b.beat(probe, "b gets all")?;
    probe.ask("b leaves", &b.bare().with_member_epoch(-1))?;
    note_group(probe, "empty", &group)
}

fn epochs(probe: &mut Probe) -> Result<()> {
    let (group, topic) = (probe.group("g")?, known_topic(probe, "t", 2)?);
    let mut a = Consumer::of(&group, "a", &[&topic]).joined(probe)?;
    let with_all = a.clone();
    Consumer::of(&group, "b", &[&topic]).joined(probe)?;
    a.unnoted(probe)?;
    let behind = a.clone();
    a.beat(probe, "a moves on")?;
    probe.ask("it missed that", &behind.full())?;
    probe.ask("and does not say what it has", &behind.bare())?;
    probe.ask("and has too much", &with_all.full())?;
    probe.ask("two behind", &a.full().with_member_epoch(a.epoch - 2))?;
    probe.ask("ahead", &a.full().with_member_epoch(a.epoch + 1))?;
    probe.ask("a stranger", &a.full().with_member_id(text("c")))?;
    probe.ask("joining again", &a.joining)?;
    note_group(probe, "afterwards", &group)
}

fn subscriptions(probe: &mut Probe) -> Result<()> {
    let (group, t, u) =
        (probe.group("g")?, known_topic(probe, "t", 1)?, known_topic(probe, "u", 2)?);
    let missing = probe.missing_topic("missing");
    let mut a = Consumer::of(&group, "a", &[]);
    a.beat(probe, "to nothing")?;
    for (label, topics) in [
        ("to a missing topic", &[&missing][..]),
        ("to one", &[&t]),
        ("to two, one of them twice", &[&u, &t, &u]),
        ("to the other", &[&u]),
    ] {
        let names = topics.iter().map(|topic| topic.name.clone());
        probe.ask(label, &a.full().with_subscribed_topic_names(Some(names.collect())))?;
        a.joining.subscribed_topic_names = None;
        a.unnoted(probe)?;
        note_group(probe, &format!("subscribed {label}"), &group)?;
    }
    Consumer::of(&group, "idle", &[]).beat(probe, "another, to nothing")?;
    note_group(probe, "with that one", &group)?;

    let group = probe.group("h")?;
    let mut a = Consumer::of(&group, "a", &[&u]).with(|beat| beat.with_server_assignor(None));
    a.beat(probe, "no assignor")?;
    probe.ask("a rack", &a.bare().with_rack_id(Some(text("r"))))?;
    note_group(probe, "with a rack", &group)?;
    probe.ask("an assignor", &a.full().with_server_assignor(Some(text("range"))))?;
    note_group(probe, "with an assignor", &group)
}

fn topics(probe: &mut Probe) -> Result<()> {
    let (group, later) = (probe.group("g")?, probe.missing_topic("t"));
    let mut a = Consumer::of(&group, "a", &[&later]).joined(probe)?;
    let topic = probe.topic("t", 1, &[])?;
    a.await_partitions(probe, 1)?;
    note_group(probe, "created", &group)?;
    probe.unnoted(&growing([to(&topic.name, 3)]))?;
    a.await_partitions(probe, 3)?;
    note_group(probe, "grown", &group)?;
    probe.unnoted(&request::delete_topic(6, &topic.name))?;
    a.await_partitions(probe, 0)?;
    note_group(probe, "deleted", &group)
}

/// Kafka matches in the background, and spends an epoch on that or not. So epochs are left out.
fn patterns(probe: &mut Probe) -> Result<()> {
    let named = known_topic(probe, "named", 1)?;
    for name in ["a1", "a22", "b1"] {
        known_topic(probe, name, 1)?;
    }
    let prefix = probe.name("");
    for (pattern, count) in [(r"a\d", 2), (r"a\d+", 3), (r"(?i)[AB]1|named", 3), (r"\pL{1,2}1", 3)]
    {
        let group = probe.group(&format!("g{pattern}"))?;
        let source = format!(r"\Q{prefix}\E(?:{pattern})");
        let mut a = Consumer::of(&group, "a", &[&named])
            .with(|beat| beat.with_subscribed_topic_regex(Some(text(&source))));
        a.await_partitions(probe, count)?;
        probe.ask_about(pattern, BEAT, &a.full(), |response| response.assignment)?;
        let without = a.full().with_subscribed_topic_regex(Some(text("")));
        probe.ask_about(&format!("{pattern} is dropped"), BEAT, &without, |it| it.assignment)?;
    }
    Ok(())
}

fn static_members(probe: &mut Probe) -> Result<()> {
    let (group, topic) = (probe.group("g")?, known_topic(probe, "t", 2)?);
    let [mut a, mut next] =
        ["a", "next"].map(|id| Consumer::of(&group, id, &[&topic]).with_instance("i"));
    a.beat(probe, "it joins")?;
    next.beat(probe, "its instance id is taken")?;
    probe.ask("another id", &a.bare().with_member_id(text("x")))?;
    probe.ask("another instance id", &a.bare().with_instance_id(Some(text("j"))))?;
    probe.ask("another id stops", &a.bare().with_member_id(text("x")).with_member_epoch(-2))?;
    probe.ask("it stops", &a.bare().with_member_epoch(-2))?;
    probe.ask("it stops again", &a.bare().with_member_epoch(-2))?;
    probe.ask("it carries on", &a.full())?;
    note_group(probe, "while it is away", &group)?;
    next.beat(probe, "its next process")?;
    probe.ask("the last process", &a.full())?;
    note_group(probe, "taken over", &group)?;
    probe.ask("it joins again under one id", &next.joining)?;
    probe.ask("it leaves for good", &next.bare().with_member_epoch(-1))?;
    note_group(probe, "empty", &group)
}

fn revocation_timeout(probe: &mut Probe) -> Result<()> {
    let (group, topic) = (probe.group("g")?, known_topic(probe, "t", 2)?);
    let a = Consumer::of(&group, "a", &[&topic]).with(|beat| beat.with_rebalance_timeout_ms(1));
    let a = a.joined(probe)?;
    let mut b = Consumer::of(&group, "b", &[&topic]).joined(probe)?;
    probe.ask("a is told to let go", &a.bare())?;
    probe.until("a to be dropped", &describe(&[&group]), |it| it.groups[0].members.len() == 1)?;
    probe.ask("a is too late", &a.bare())?;
    b.beat(probe, "b gets all")
}

fn own_broker(probe: &mut Probe) -> Result<()> {
    let group = probe.group("g")?;
    let a = Consumer::of(&group, "a", &[]).with(|beat| beat.with_server_assignor(None));
    probe.ask("uniform", &a.full().with_server_assignor(Some(text("uniform"))))?;
    let a = a.joined(probe)?;
    Consumer::of(&group, "b", &[]).beat(probe, "a second member")?;
    probe.ask("the first again", &a.joining)?;
    note_group(probe, "full", &group)?;

    let classic = Member::first(probe, "classic")?.alone(probe, State::Stable)?;
    Consumer::of(&classic.group, "b", &[]).beat(probe, "an upgrade")
}
