//! DescribeGroups, ListGroups, DeleteGroups and OffsetDelete.

use anyhow::Result;
use kafka_protocol::messages::offset_delete_request::{
    OffsetDeleteRequestPartition, OffsetDeleteRequestTopic,
};
use kafka_protocol::messages::{
    DeleteGroupsRequest, GroupId, ListGroupsRequest, OffsetCommitRequest, OffsetDeleteRequest,
    OffsetFetchRequest,
};
use skidway_client::Topic;

use super::member::{
    JOIN, LEAVE, Member, State, describe, fetch, note_group, note_offsets, offset_at, offsets_in,
    settle, subscription,
};
use super::text;
use crate::differential::probe::{Probe, versions};

scenarios!(
    group_admin: describing, listing, deleting, deleting_offsets, subscribed_offsets,
    odd_offset_deletions, empty_id,
);

pub(super) fn delete(groups: &[&GroupId]) -> DeleteGroupsRequest {
    DeleteGroupsRequest::default().with_groups_names(groups.iter().copied().cloned().collect())
}

pub(super) fn delete_offsets(group: &GroupId, topics: &[(&Topic, &[i32])]) -> OffsetDeleteRequest {
    let partition =
        |&index: &i32| OffsetDeleteRequestPartition::default().with_partition_index(index);
    let topic = |&(topic, partitions): &(&Topic, &[i32])| {
        OffsetDeleteRequestTopic::default()
            .with_name(topic.name.clone())
            .with_partitions(partitions.iter().map(partition).collect())
    };
    OffsetDeleteRequest::default()
        .with_group_id(group.clone())
        .with_topics(topics.iter().map(topic).collect())
}

fn describing(probe: &mut Probe) -> Result<()> {
    let mut groups = Vec::new();
    for state in State::ALL {
        let group = Member::first(probe, &format!("{state:?}"))?.alone(probe, state)?.group;
        settle(probe, &group)?;
        probe.ask_all(&format!("{state:?}"), &describe(&[&group]))?;
        let request = describe(&[&group]).with_include_authorized_operations(true);
        probe.ask_at(&format!("{state:?}, with operations"), 3..=6, &request)?;
        groups.push(group);
    }
    probe.ask("all at once", &describe(&Vec::from_iter(&groups)))?;
    probe.ask_all("repeats", &describe(&[&groups[0], &groups[2], &groups[0], &groups[2]]))?;
    probe.ask_all("no groups", &describe(&[]))?;

    let a = Member::first(probe, "static")?.with_instance("i");
    let b = Member::of(&a.group, "b");
    let [a, _] = a.leading(probe, b, State::Stable)?;
    probe.ask_all("a static and a dynamic member", &describe(&[&a.group]))
}

fn listing(probe: &mut Probe) -> Result<()> {
    let topic = probe.topic("t", 1, &[])?;
    for state in State::ALL {
        let a = Member::first(probe, &format!("{state:?}"))?.alone(probe, state)?;
        settle(probe, &a.group)?;
    }
    Member::first(probe, "connect")?.of_type("connect").alone(probe, State::Stable)?;
    let simple = Member::first(probe, "simple")?;
    probe.unnoted(&simple.commit_one(&topic, 1))?;

    let ours = probe.name("");
    let mut list = |first, states: &[&str], types: &[&str]| {
        let [states_filter, types_filter] =
            [states, types].map(|names| names.iter().copied().map(text).collect());
        let request = ListGroupsRequest::default()
            .with_states_filter(states_filter)
            .with_types_filter(types_filter);
        (first..=5).try_for_each(|version| {
            probe.ask_about(
                &format!("states {states:?}, types {types:?}"),
                version,
                &request,
                |mut response| {
                    response.groups.retain(|group| group.group_id.starts_with(&ours));
                    response
                },
            )
        })
    };
    list(0, &[], &[])?;
    for states in [
        &["Empty"][..],
        &["PreparingRebalance", "CompletingRebalance"],
        &["sTABLE", "Stable"],
        &[" Stable "],
        &["Dead", "Assigning", "Reconciling"],
        &["nonsense"],
        &["", "Stable"],
    ] {
        list(4, states, &[])?;
    }
    for types in [
        &["classic"][..],
        &["CLASSIC", "share"],
        &[" classic "],
        &["consumer"],
        &["nonsense"],
        &[""],
    ] {
        list(5, &["Stable"], types)?;
    }
    Ok(())
}

fn deleting(probe: &mut Probe) -> Result<()> {
    let topic = probe.topic("t", 1, &[])?;
    for state in State::ALL {
        for version in versions::<DeleteGroupsRequest>() {
            let a = Member::first(probe, &format!("{state:?} v{version}"))?;
            if state != State::Missing {
                probe.unnoted(&a.commit_one(&topic, 1))?;
            }
            let mut a = a.alone(probe, state)?;
            probe.ask_at(&format!("{state:?}"), [version], &delete(&[&a.group]))?;
            if version == 0 {
                note_group(probe, &format!("{state:?}: afterwards"), &a.group)?;
                note_offsets(probe, &format!("{state:?}: its offsets"), &a.group)?;
                a.join(probe, &format!("{state:?}: its member joins"), JOIN)?;
            }
        }
    }

    let empty = Member::first(probe, "empty")?.alone(probe, State::Empty)?.group;
    let stable = Member::first(probe, "stable")?.alone(probe, State::Stable)?.group;
    let missing = probe.group("missing")?;
    probe.ask_all("no groups", &delete(&[]))?;
    probe.ask("each twice", &delete(&[&empty, &stable, &missing, &empty, &stable, &missing]))?;
    Member::of(&empty, "b").join(probe, "generations start afresh", 3)
}

fn deleting_offsets(probe: &mut Probe) -> Result<()> {
    let (read, unread) = (probe.topic("read", 2, &[])?, probe.topic("unread", 2, &[])?);
    let offsets =
        [&read, &unread].map(|topic| offsets_in(topic, [offset_at(0, 1), offset_at(1, 1)]));
    for kind in ["consumer", "connect"] {
        for state in State::ALL {
            let label = format!("{kind} {state:?}");
            let a = Member::first(probe, &label)?
                .of_type(kind)
                .with_metadata(subscription(&[&read.name]));
            if state != State::Missing {
                probe.unnoted(&a.commit(offsets.to_vec()))?;
            }
            let a = a.alone(probe, state)?;
            probe.ask(&label, &delete_offsets(&a.group, &[(&read, &[0]), (&unread, &[0])]))?;
            note_offsets(probe, &format!("{label}: what is left"), &a.group)?;
        }
    }
    Ok(())
}

/// Which topics a group counts as reading.
fn subscribed_offsets(probe: &mut Probe) -> Result<()> {
    let (t, u) = (probe.topic("t", 1, &[])?, probe.topic("u", 1, &[])?);
    let ask = |probe: &mut Probe, label: &str, member: &Member| {
        probe.ask(label, &delete_offsets(&member.group, &[(&t, &[0]), (&u, &[0])]))
    };
    let of_t = subscription(&[&t.name]);
    for (label, metadata) in [
        ("no metadata", Vec::new()),
        ("no topics", subscription(&[]).into()),
        ("a later version", [&[0, 99], &of_t[2..], b"more"].concat()),
    ] {
        let a = Member::first(probe, label)?
            .with_metadata(metadata.into())
            .alone(probe, State::Stable)?;
        ask(probe, label, &a)?;
    }

    let mut a =
        Member::first(probe, "changing")?.with_metadata(of_t).alone(probe, State::Stable)?;
    let mut b = Member::of(&a.group, "b").with_metadata(subscription(&[&u.name]));
    let joining = b.arrive(probe, 2)?;
    ask(probe, "a reader of the other is joining", &a)?;
    a.join(probe, "the leader", JOIN)?;
    b.finish_join(probe, "the follower", joining)?;
    ask(probe, "it has joined", &a)?;
    probe.unnoted(&b.leave(LEAVE))?;
    ask(probe, "it has left", &a)?;
    a.join(probe, "the leader again", JOIN)?;
    ask(probe, "a generation later", &a)
}

fn odd_offset_deletions(probe: &mut Probe) -> Result<()> {
    let (topic, missing) = (probe.topic("t", 3, &[])?, probe.missing_topic("missing"));
    let a = Member::first(probe, "g")?;
    let busy = Member::first(probe, "busy")?.of_type("connect").alone(probe, State::Stable)?;
    let nowhere = probe.group("missing")?;
    probe.unnoted(&a.commit(vec![offsets_in(&topic, [offset_at(0, 1), offset_at(1, 1)])]))?;
    let cases: [(&str, &[(_, &[_])]); 7] = [
        ("no topics", &[]),
        ("no partitions", &[(&topic, &[]), (&missing, &[])]),
        ("nothing committed", &[(&topic, &[2])]),
        ("an unknown topic", &[(&missing, &[0]), (&Topic::named("a/b"), &[0])]),
        ("unknown partitions, and a known one", &[(&topic, &[3, -1, 2])]),
        ("a partition twice", &[(&topic, &[0, 0])]),
        ("a topic twice", &[(&topic, &[0]), (&topic, &[1])]),
    ];
    for (label, topics) in cases {
        probe.ask(label, &delete_offsets(&a.group, topics))?;
        probe.ask(&format!("{label}, of a missing group"), &delete_offsets(&nowhere, topics))?;
        probe.ask(&format!("{label}, of a busy group"), &delete_offsets(&busy.group, topics))?;
    }
    note_offsets(probe, "what is left", &a.group)?;
    note_group(probe, "the group", &a.group)
}

/// Old simple consumers commit under the empty group id. No other scenario may.
fn empty_id(probe: &mut Probe) -> Result<()> {
    let topic = probe.topic("t", 1, &[])?;
    probe.await_coordinators()?;
    let a = Member::of(&text(""), "a");
    probe.ask_all("describing it at first", &describe(&[&a.group]))?;
    probe.ask_all("deleting it at first", &delete(&[&a.group]))?;
    probe.ask_at("committing", versions::<OffsetCommitRequest>(), &a.commit_one(&topic, 1))?;
    for version in versions::<OffsetFetchRequest>() {
        probe.ask_at("fetching", [version], &fetch(version, &a.group, Some(&[(&topic, &[0])])))?;
    }
    probe.ask_all("describing", &describe(&[&a.group]))?;
    probe.ask("deleting an offset", &delete_offsets(&a.group, &[(&topic, &[0])]))?;
    probe.ask("deleting", &delete(&[&a.group]))?;
    note_offsets(probe, "afterwards", &a.group)
}
