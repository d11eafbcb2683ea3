//! Offsets, administration and records of groups that use the consumer protocol.

use anyhow::Result;
use kafka_protocol::messages::ListGroupsRequest;

use super::consumer::{Consumer, describe, known_topic, note_group};
use super::group_admin::{delete, delete_offsets};
use super::member::{
    self, FETCH, LEAVE, Member, State, fetch, note_offsets, offset_at, offsets_in, settle,
};
use super::offsets_topic::Tail;
use super::text;
use crate::differential::probe::Probe;

scenarios!(consumer_admin: describing, commits, deleting, removing_members, records);

fn describing(probe: &mut Probe) -> Result<()> {
    let (group, topic) = (probe.group("g")?, known_topic(probe, "t", 2)?);
    Consumer::of(&group, "a", &[&topic]).with_instance("i").joined(probe)?;
    let classic = Member::first(probe, "classic")?.alone(probe, State::Stable)?.group;
    let missing = probe.group("missing")?;
    settle(probe, &group)?;
    settle(probe, &classic)?;
    let request = describe(&[&group, &classic, &missing, &text("")]);
    probe.ask_all("each kind", &request)?;
    probe.ask_all("with operations", &request.with_include_authorized_operations(true))?;
    probe.ask_all("no groups", &describe(&[]))?;
    probe.ask_all("as a classic group", &member::describe(&[&group]))?;
    for (state, kind) in [("stable", "Consumer"), ("Stable", "classic"), ("Empty", "consumer")] {
        let request = ListGroupsRequest::default()
            .with_states_filter(vec![text(state)])
            .with_types_filter(vec![text(kind)]);
        probe.ask_about(&format!("{state} {kind} groups"), 5, &request, |mut response| {
            response.groups.retain(|listed| listed.group_id == group);
            response
        })?;
    }
    Ok(())
}

fn commits(probe: &mut Probe) -> Result<()> {
    let (group, topic) = (probe.group("g")?, known_topic(probe, "t", 2)?);
    let mut a = Consumer::of(&group, "a", &[&topic]).joined(probe)?;
    let first = a.as_member();
    probe.ask_all("a commit", &first.commit_one(&topic, 1))?;
    let b = Consumer::of(&group, "b", &[&topic]).joined(probe)?;
    a.unnoted(probe)?;
    a.unnoted(probe)?;

    let now = a.as_member();
    let outsider = now.with_id("").in_generation(-1);
    let callers = [
        ("the member", now.clone()),
        ("an epoch ago", first.clone()),
        ("before it joined", first.in_generation(first.generation - 1)),
        ("an epoch ahead", now.in_generation(now.generation + 1)),
        ("with no epoch", now.in_generation(-1)),
        ("a stranger", now.with_id("c")),
        ("an outsider", outsider.clone()),
    ];
    for (offset, (who, caller)) in (2..).zip(callers) {
        for (what, partitions) in [("kept", &[0][..]), ("lost", &[1]), ("both", &[0, 1])] {
            let offsets = offsets_in(&topic, partitions.iter().map(|&it| offset_at(it, offset)));
            probe.ask(&format!("{who} commits {what}"), &caller.commit(vec![offsets]))?;
        }
        let mut request = fetch(FETCH, &group, None);
        request.groups[0].member_id = Some(caller.id).filter(|id| !id.is_empty());
        request.groups[0].member_epoch = caller.generation;
        probe.ask(&format!("{who} fetches"), &request)?;
    }
    for member in [a, b] {
        probe.unnoted(&member.bare().with_member_epoch(-1))?;
    }
    probe.ask("a member that has left", &now.commit_one(&topic, 20))?;
    probe.ask_all("an outsider, once it is empty", &outsider.commit_one(&topic, 21))?;
    note_offsets(probe, "in the end", &group)
}

fn deleting(probe: &mut Probe) -> Result<()> {
    let (group, t, u) =
        (probe.group("g")?, known_topic(probe, "t", 1)?, known_topic(probe, "u", 1)?);
    let a = Consumer::of(&group, "a", &[&t]).joined(probe)?;
    for topic in [&t, &u] {
        probe.unnoted(&a.as_member().commit_one(topic, 1))?;
    }
    probe.ask("offsets, with a member", &delete_offsets(&group, &[(&t, &[0]), (&u, &[0])]))?;
    probe.ask("the group, with a member", &delete(&[&group]))?;
    note_offsets(probe, "what is left", &group)?;
    probe.unnoted(&a.bare().with_member_epoch(-1))?;
    probe.ask("the group, empty", &delete(&[&group]))?;
    note_offsets(probe, "nothing is left", &group)?;
    note_group(probe, "gone", &group)
}

/// As `Admin.removeMembersFromConsumerGroup` does.
fn removing_members(probe: &mut Probe) -> Result<()> {
    let (group, topic) = (probe.group("g")?, known_topic(probe, "t", 2)?);
    let a = Consumer::of(&group, "a", &[&topic]).joined(probe)?.as_member();
    Consumer::of(&group, "b", &[&topic]).with_instance("i").joined(probe)?;
    probe.ask("a classic heartbeat", &a.heartbeat())?;
    probe.ask("a classic sync", &a.sync(&[]))?;
    probe.ask("a stranger", &a.with_id("c").leave(LEAVE))?;
    probe.ask("the wrong id", &a.with_instance("i").leave(LEAVE))?;
    probe.ask("by instance id", &a.with_id("").with_instance("i").leave(LEAVE))?;
    probe.ask("by id", &a.leave(LEAVE))?;
    note_group(probe, "afterwards", &group)
}

/// The topic is missing at first, since two brokers' fingerprints of a topic differ.
fn records(probe: &mut Probe) -> Result<()> {
    let (group, topic) = (probe.group("g")?, known_topic(probe, "t", 2)?);
    let missing = probe.missing_topic("missing");
    let mut tail = Tail::of(probe, &group)?;
    let a = Consumer::of(&group, "a", &[&missing]).with(|beat| beat.with_rack_id(Some(text("r"))));
    let a = a.joined(probe)?;
    tail.note(probe, "a join")?;
    probe.unnoted(&a.full())?;
    tail.note(probe, "a heartbeat")?;
    probe.unnoted(&a.bare().with_member_epoch(-1))?;
    tail.note(probe, "a leave")?;

    let mut a = Consumer::of(&group, "a", &[&topic]).with_instance("i").joined(probe)?;
    let b = Consumer::of(&group, "b", &[&topic]).joined(probe)?;
    tail.read(probe)?;
    a.unnoted(probe)?;
    tail.note(probe, "told to let go")?;
    a.unnoted(probe)?;
    tail.note(probe, "it has")?;
    probe.unnoted(&a.bare().with_member_epoch(-2))?;
    tail.note(probe, "a static member stops")?;
    let next = Consumer::of(&group, "next", &[&topic]).with_instance("i").joined(probe)?;
    tail.note(probe, "and is back")?;

    for member in [b, next] {
        probe.unnoted(&member.bare().with_member_epoch(-1))?;
    }
    tail.read(probe)?;
    probe.unnoted(&delete(&[&group]))?;
    tail.note(probe, "deleted")?;

    Consumer::of(&group, "a", &[&missing]).joined(probe)?;
    let mut classic = Member::of(&group, "c").with_id("c");
    tail.read(probe)?;
    classic.join(probe, "a classic member joins", member::JOIN)?;
    let profile = tail.read(probe)?.into_iter().next();
    probe.note("its profile", 0, &profile);
    Ok(())
}
