//! FindCoordinator, and what only a new broker, or one with tight limits, can show.

use anyhow::Result;
use kafka_protocol::messages::{
    FindCoordinatorRequest, GroupId, ListGroupsRequest, OffsetFetchRequest,
};
use skidway_client::request;

use super::group_admin::{delete, delete_offsets};
use super::member::{
    JOIN, LEAVE, Member, SYNC, State, await_state, describe, fetch, note_group, pair,
};
use super::text;
use crate::differential::probe::{Probe, versions};

scenarios!(
    coordinators: finding,
    own_broker { "group.max.size" = "2", "group.min.session.timeout.ms" = "1" },
);

const GROUP: i8 = 0;
const TRANSACTION: i8 = 1;
const SHARE: i8 = 2;
/// Only ever the time that a silent member is given, so a slow machine changes nothing.
const BRIEF_MS: i32 = 100;

fn find(version: i16, kind: i8, key: &str) -> FindCoordinatorRequest {
    let request = FindCoordinatorRequest::default().with_key_type(kind);
    match version {
        ..4 => request.with_key(text(key)),
        4.. => request.with_coordinator_keys(vec![text(key)]),
    }
}

fn find_all(probe: &mut Probe, label: &str, kind: i8, key: &str) -> Result<()> {
    // Version 0 finds only groups.
    let mut versions = versions::<FindCoordinatorRequest>().skip(usize::from(kind != GROUP));
    versions.try_for_each(|version| probe.ask_at(label, [version], &find(version, kind, key)))
}

/// From version 4, Kafka gives some errors no message.
fn note_code(probe: &mut Probe, label: &str, kind: i8, key: &str) -> Result<()> {
    probe.ask_about(label, 6, &find(6, kind, key), |response| response.coordinators[0].error_code)
}

fn finding(probe: &mut Probe) -> Result<()> {
    let group = probe.group("g")?;
    find_all(probe, "a group", GROUP, &group)?;
    find_all(probe, "an empty id", GROUP, "")?;
    probe.ask_at("a share group without a partition", 1..=3, &find(3, SHARE, "g"))?;
    note_code(probe, "a share group without a partition", SHARE, "g")?;
    find_all(probe, "an unknown kind", 3, "g")?;
    find_all(probe, "a negative kind", -1, "g")?;
    let keys = |keys: &[&str]| {
        FindCoordinatorRequest::default()
            .with_coordinator_keys(keys.iter().copied().map(text).collect())
    };
    probe.ask_at("no keys", 4..=6, &keys(&[]))?;
    probe.ask_at("several, and a repeat", 4..=6, &keys(&["z", "é ☃", "a", "z"]))?;
    note_group(probe, "finding makes no group", &group)
}

/// One scenario, since a Kafka takes seconds to start.
fn own_broker(probe: &mut Probe) -> Result<()> {
    before_the_topic(probe)?;
    full_groups(probe)?;
    silent_members(probe)?;
    slow_members(probe)?;
    note_code(probe, "the first to look for a transaction's coordinator", TRANSACTION, "t")?;
    probe.ask("deleting the offsets topic", &request::delete_topic(6, "__consumer_offsets"))
}

fn before_the_topic(probe: &mut Probe) -> Result<()> {
    let topic = probe.topic("t", 1, &[])?;
    let a = Member::of(&GroupId(text("early")), "a");
    probe.ask_all("too early to join", &a.join_request())?;
    probe.ask_all("too early to sync", &a.sync(&[]))?;
    probe.ask_all("too early for a heartbeat", &a.heartbeat())?;
    for version in 0..=LEAVE {
        probe.ask_at("too early to leave", [version], &a.with_id("nobody").leave(version))?;
    }
    probe.ask_all("too early to commit", &a.commit_one(&topic, 1))?;
    for version in versions::<OffsetFetchRequest>() {
        let request = fetch(version, &a.group, Some(&[(&topic, &[0])]));
        probe.ask_at("too early to fetch offsets", [version], &request)?;
    }
    probe.ask_all("too early to describe", &describe(&[&a.group]))?;
    probe.ask_all("too early to list", &ListGroupsRequest::default())?;
    probe.ask_all("too early to delete", &delete(&[&a.group]))?;
    probe.ask("too early to delete offsets", &delete_offsets(&a.group, &[(&topic, &[0])]))?;

    let offsets = request::metadata(&["__consumer_offsets"]).with_allow_auto_topic_creation(false);
    probe.ask_about("none of that made the topic", 13, &offsets, |response| response.topics)?;
    probe.ask("the first to look for a coordinator", &find(6, GROUP, "early"))
}

fn full_groups(probe: &mut Probe) -> Result<()> {
    for state in [State::Completing, State::Stable] {
        let [a, mut b] = pair(probe, &format!("{state:?}"), state)?;
        let c = Member::of(&a.group, "c");
        probe.ask_all(&format!("{state:?} and full"), &c.join_request())?;
        probe.ask(
            &format!("{state:?} and full, an unknown id"),
            &c.with_id("nobody").join_request(),
        )?;
        probe.ask(&format!("{state:?} and full, another type"), &c.of_type("sr").join_request())?;
        b.join(probe, &format!("{state:?} and full, a member"), JOIN)?;
    }

    let a = Member::first(probe, "takeover")?;
    let b = Member::of(&a.group, "b").with_instance("i");
    let [_, b] = a.leading(probe, b, State::Stable)?;
    b.restarted("b2").join(probe, "a takeover in a full group", JOIN)?;

    let mut a = Member::first(probe, "race")?.alone(probe, State::Stable)?;
    let [mut b, mut c] = ["b", "c"].map(|name| Member::of(&a.group, name));
    let _joining = (b.arrive(probe, 2)?, c.arrive(probe, 3)?);
    a.join(probe, "a member that newcomers have crowded out", JOIN)?;
    probe.ask("its heartbeat", &a.heartbeat())
}

fn silent_members(probe: &mut Probe) -> Result<()> {
    for (label, instance) in [("dynamic", None), ("static", Some(text("i")))] {
        let mut a = Member { session_ms: BRIEF_MS, instance, ..Member::first(probe, label)? };
        a.join(
            probe,
            &format!("a {label} member joins"),
            if a.instance.is_some() { JOIN } else { 3 },
        )?;
        await_state(probe, &a.group, "Empty", 0)?;
        probe.ask(&format!("the {label} member is too late"), &a.heartbeat())?;
        Member::of(&a.group, "b").join(probe, &format!("after the {label} member"), 3)?;
    }

    let mut a = Member::first(probe, "invited")?.alone(probe, State::Stable)?;
    let mut b = Member { session_ms: BRIEF_MS, ..Member::of(&a.group, "b") };
    b.invite(probe)?;
    a.join(probe, "an invitation lapses", JOIN)?;
    b.join(probe, "and is used too late", JOIN)
}

/// A group waits as long as its most patient member, so haste counts only once all have it.
fn slow_members(probe: &mut Probe) -> Result<()> {
    let hasty = |member: Member| Member { rebalance_ms: BRIEF_MS, ..member };

    let mut a = hasty(Member::first(probe, "unsynced")?);
    a.join(probe, "a leader that will not sync", 3)?;
    await_state(probe, &a.group, "Empty", 0)?;
    probe.ask_at("syncs too late", [SYNC], &a.sync(&[&a]))?;

    for (label, instance) in [("dynamic", None), ("static", Some(text("i")))] {
        let a = Member::first(probe, &format!("absent {label}"))?;
        let b = hasty(Member { instance, ..Member::of(&a.group, "b") });
        let [a, _] = a.leading(probe, b, State::Stable)?;
        hasty(a).join(probe, &format!("a {label} member does not rejoin"), JOIN)?;
    }
    Ok(())
}
