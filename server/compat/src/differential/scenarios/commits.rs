//! OffsetCommit and OffsetFetch.

use anyhow::Result;
use kafka_protocol::messages::{OffsetCommitRequest, OffsetFetchRequest};
use skidway_client::{Topic, request};

use super::member::{FETCH, Member, State, fetch, note_group, note_offsets, offset_at, offsets_in};
use super::text;
use crate::differential::probe::{Probe, versions};

scenarios!(
    commits: every_version, committers, unknown_partitions, values, metadata, repeats,
    empty_requests, fetching, several_groups, pipelining, deleted_topic,
);

/// A consumer that assigns itself partitions.
fn simple(probe: &mut Probe, group: &str) -> Result<Member> {
    Member::first(probe, group)
}

fn fetch_all(
    probe: &mut Probe,
    label: &str,
    member: &Member,
    topics: Option<&[(&Topic, &[i32])]>,
) -> Result<()> {
    // Version 1 cannot ask for every topic.
    let mut versions = versions::<OffsetFetchRequest>().skip(usize::from(topics.is_none()));
    versions.try_for_each(|version| {
        probe.ask_at(label, [version], &fetch(version, &member.group, topics))
    })
}

fn every_version(probe: &mut Probe) -> Result<()> {
    let topic = probe.topic("t", 2, &[])?;
    let a = simple(probe, "g")?;
    let offset =
        offset_at(0, 5).with_committed_leader_epoch(3).with_committed_metadata(Some(text("m")));
    for version in versions::<OffsetCommitRequest>() {
        let offset = offset.clone().with_committed_offset(version.into());
        let request =
            a.commit(vec![offsets_in(&topic, [offset])]).with_retention_time_ms(3_600_000);
        probe.ask_at("a commit", [version], &request)?;
        note_offsets(probe, &format!("after version {version}"), &a.group)?;
    }
    fetch_all(probe, "both partitions", &a, Some(&[(&topic, &[0, 1])]))?;
    fetch_all(probe, "every topic", &a, None)?;
    note_group(probe, "the group", &a.group)
}

fn committers(probe: &mut Probe) -> Result<()> {
    let topic = probe.topic("t", 1, &[])?;
    for state in State::ALL {
        let a = Member::first(probe, &format!("{state:?}"))?.alone(probe, state)?;
        // Those that would make a missing group come last.
        let committers = [
            ("the member", a.clone()),
            ("an old generation", a.in_generation(0)),
            ("a later generation", a.in_generation(a.generation + 1)),
            ("an unknown id", a.with_id("nobody")),
            ("no id", a.with_id("")),
            ("the member in generation -1", a.in_generation(-1)),
            ("an unknown id in generation -1", a.with_id("nobody").in_generation(-1)),
            ("generation -2", a.with_id("").in_generation(-2)),
            ("a simple consumer", a.with_id("").in_generation(-1)),
        ];
        for (offset, (who, member)) in (1..).zip(committers) {
            probe.ask_all(&format!("{state:?}: {who}"), &member.commit_one(&topic, offset))?;
            note_offsets(probe, &format!("{state:?}: after {who}"), &a.group)?;
        }
        fetch_all(probe, &format!("{state:?}: fetching"), &a, Some(&[(&topic, &[0])]))?;
        note_group(probe, &format!("{state:?}: afterwards"), &a.group)?;
    }

    let a = simple(probe, "joined")?;
    probe.ask("a simple consumer's group", &a.commit_one(&topic, 1))?;
    probe.ask_all("has no generation", &a.in_generation(0).commit_one(&topic, 2))?;
    let a = a.alone(probe, State::Stable)?;
    note_offsets(probe, "and keeps its offsets when joined", &a.group)
}

fn unknown_partitions(probe: &mut Probe) -> Result<()> {
    let (topic, missing) = (probe.topic("t", 1, &[])?, probe.missing_topic("missing"));
    let a = simple(probe, "g")?;
    let at = |topic: &Topic, partition| offsets_in(topic, [offset_at(partition, 1)]);
    let unknown = vec![at(&missing, 0), at(&Topic::named("a/b"), 0), at(&Topic::named(""), 0)];
    probe.ask_all("unknown topics", &a.commit(unknown.clone()))?;
    let beyond = offsets_in(&topic, [offset_at(1, 1), offset_at(-1, 1)]);
    probe.ask_all("unknown partitions", &a.commit(vec![beyond]))?;
    probe.ask("only those, from a stranger", &a.in_generation(1).commit(unknown))?;
    note_group(probe, "those make no group", &a.group)?;

    let mixed = vec![offsets_in(&topic, [offset_at(0, 1), offset_at(1, 1)]), at(&missing, 0)];
    probe.ask_all(
        "beside a known one, from a stranger",
        &a.in_generation(1).commit(mixed.clone()),
    )?;
    probe.ask_all("beside a known one", &a.commit(mixed))?;
    probe.ask("an internal topic", &a.commit(vec![at(&Topic::named("__consumer_offsets"), 0)]))?;
    note_offsets(probe, "afterwards", &a.group)
}

fn values(probe: &mut Probe) -> Result<()> {
    let topic = probe.topic("t", 1, &[])?;
    let a = simple(probe, "g")?;
    for (offset, epoch) in [(i64::MAX, i32::MAX), (0, 0), (-1, 1), (i64::MIN, -2)] {
        let label = format!("offset {offset} in epoch {epoch}");
        let offset = offset_at(0, offset).with_committed_leader_epoch(epoch);
        probe.ask(&label, &a.commit(vec![offsets_in(&topic, [offset])]))?;
        note_offsets(probe, &format!("{label}: fetched"), &a.group)?;
    }
    for retention_ms in [i64::MAX, i64::MIN] {
        let request = a.commit_one(&topic, 1).with_retention_time_ms(retention_ms);
        probe.ask_at(&format!("kept for {retention_ms}"), 2..=4, &request)?;
    }
    Ok(())
}

fn metadata(probe: &mut Probe) -> Result<()> {
    let topic = probe.topic("t", 2, &[])?;
    let a = simple(probe, "g")?;
    let with = |metadata: Option<String>| {
        offset_at(0, 1).with_committed_metadata(metadata.map(Into::into))
    };
    for (label, metadata) in [
        ("4096 bytes", Some("x".repeat(4096))),
        ("null", None),
        ("4097 bytes", Some("x".repeat(4097))),
        ("4096 letters of three bytes", Some("☃".repeat(4096))),
        ("2049 letters of four bytes", Some("🦀".repeat(2049))),
        ("empty", Some(String::new())),
    ] {
        probe.ask_all(
            label,
            &a.commit(vec![offsets_in(&topic, [with(metadata), offset_at(1, 1)])]),
        )?;
        probe.ask_about(
            &format!("{label}: its length"),
            FETCH,
            &fetch(FETCH, &a.group, Some(&[(&topic, &[0])])),
            |response| {
                response.groups[0].topics[0].partitions[0]
                    .metadata
                    .as_ref()
                    .map(|metadata| metadata.len())
            },
        )?;
    }

    let longest = |length| a.commit(vec![offsets_in(&topic, [with(Some("x".repeat(length)))])]);
    probe.ask("the longest string", &longest(i16::MAX as usize))?;
    probe.ask("one byte more", &longest(i16::MAX as usize + 1))?;

    let b = simple(probe, "refused")?;
    let too_large = vec![offsets_in(&topic, [with(Some("x".repeat(4097)))])];
    probe.ask("too large, from a stranger", &b.in_generation(1).commit(too_large.clone()))?;
    probe.ask("too large, and nothing else", &b.commit(too_large))?;
    note_group(probe, "the group of that", &b.group)
}

fn repeats(probe: &mut Probe) -> Result<()> {
    let (topic, missing) = (probe.topic("t", 2, &[])?, probe.missing_topic("missing"));
    let a = simple(probe, "g")?;
    let at = |topic, partition, offset| offsets_in(topic, [offset_at(partition, offset)]);
    for (label, topics) in [
        ("a partition twice", vec![offsets_in(&topic, [offset_at(0, 2), offset_at(0, 1)])]),
        ("a topic twice", vec![at(&topic, 0, 4), at(&topic, 1, 4), at(&topic, 0, 3)]),
        ("a missing topic twice", vec![at(&missing, 0, 5), at(&missing, 0, 5)]),
        (
            "twice, beside a missing one",
            vec![at(&topic, 0, 6), at(&missing, 0, 6), at(&topic, 1, 6)],
        ),
    ] {
        probe.ask_all(label, &a.commit(topics))?;
        note_offsets(probe, &format!("after {label}"), &a.group)?;
    }
    fetch_all(probe, "fetching a partition twice", &a, Some(&[(&topic, &[0, 0])]))?;
    fetch_all(probe, "fetching a topic twice", &a, Some(&[(&topic, &[0]), (&topic, &[1, 0])]))
}

fn empty_requests(probe: &mut Probe) -> Result<()> {
    let (topic, missing) = (probe.topic("t", 1, &[])?, probe.missing_topic("missing"));
    let a = simple(probe, "g")?;
    probe.ask_all("no topics", &a.commit(Vec::new()))?;
    probe.ask_all(
        "no partitions",
        &a.commit(vec![offsets_in(&topic, []), offsets_in(&missing, [])]),
    )?;
    note_group(probe, "those make no group", &a.group)?;
    probe.ask("a commit", &a.commit_one(&topic, 1))?;
    fetch_all(probe, "fetching no topics", &a, Some(&[]))?;
    fetch_all(probe, "fetching no partitions", &a, Some(&[(&topic, &[])]))?;
    probe.ask_at("fetching for no groups", 8..=FETCH, &OffsetFetchRequest::default())
}

fn fetching(probe: &mut Probe) -> Result<()> {
    let (topic, other) = (probe.topic("t", 2, &[])?, probe.topic("u", 1, &[])?);
    let (missing, invalid) = (probe.missing_topic("missing"), Topic::named("a/b"));
    let asked: &[(_, &[_])] = &[(&topic, &[0, 1, 2, -1]), (&missing, &[0]), (&invalid, &[0])];
    let a = simple(probe, "g")?;
    fetch_all(probe, "a missing group", &a, Some(asked))?;
    fetch_all(probe, "all of a missing group", &a, None)?;
    note_group(probe, "it is still missing", &a.group)?;

    let offsets = [&topic, &other].map(|topic| offsets_in(topic, [offset_at(0, 7)]));
    probe.ask("a commit", &a.commit(offsets.into()))?;
    fetch_all(probe, "known and unknown", &a, Some(asked))?;
    fetch_all(probe, "two topics", &a, None)?;
    for version in 7..=FETCH {
        probe.ask_at(
            "stable",
            [version],
            &fetch(version, &a.group, None).with_require_stable(true),
        )?;
    }

    let a = a.alone(probe, State::Stable)?;
    for (label, id, epoch) in [("a stranger", Some("nobody"), 9), ("an epoch alone", None, 9)] {
        let mut request = fetch(FETCH, &a.group, None);
        (request.groups[0].member_id, request.groups[0].member_epoch) = (id.map(text), epoch);
        probe.ask(label, &request)?;
    }
    Ok(())
}

fn several_groups(probe: &mut Probe) -> Result<()> {
    let topic = probe.topic("t", 1, &[])?;
    let mut groups = Vec::new();
    for offset in 0..4 {
        let a = simple(probe, &format!("g{offset}"))?;
        probe.unnoted(&a.commit_one(&topic, offset))?;
        groups.extend(fetch(FETCH, &a.group, None).groups);
    }
    groups.extend(fetch(FETCH, &probe.group("missing")?, Some(&[(&topic, &[0])])).groups);
    let request = OffsetFetchRequest::default();
    probe.ask_at("five groups", 8..=FETCH, &request.clone().with_groups(groups.clone()))?;
    probe.ask_at("a group twice", 8..=FETCH, &request.with_groups(vec![groups[0].clone(); 2]))
}

fn pipelining(probe: &mut Probe) -> Result<()> {
    let topic = probe.topic("t", 1, &[])?;
    let a = simple(probe, "g")?;
    let commits = [
        a.commit_one(&topic, 3),
        a.commit_one(&topic, 2),
        a.in_generation(1).commit_one(&topic, 1),
    ];
    let commits: Vec<_> =
        commits.iter().map(|commit| probe.send(9, commit)).collect::<Result<_>>()?;
    let last = probe.send(FETCH, &fetch(FETCH, &a.group, None))?;
    commits.into_iter().try_for_each(|commit| probe.receive("a commit", 9, commit))?;
    probe.receive("the fetch behind them", FETCH, last)
}

fn deleted_topic(probe: &mut Probe) -> Result<()> {
    let (doomed, kept) = (probe.topic("doomed", 1, &[])?, probe.topic("kept", 1, &[])?);
    let both = [&doomed, &kept].map(|topic| offsets_in(topic, [offset_at(0, 1)]));
    let active = Member::first(probe, "active")?.alone(probe, State::Stable)?;
    let (idle, bereft) = (simple(probe, "idle")?, simple(probe, "bereft")?);
    probe.ask("a member commits", &active.commit(both.to_vec()))?;
    probe.ask("a simple consumer commits", &idle.commit(both.to_vec()))?;
    probe.ask("another has only that topic", &bereft.commit_one(&doomed, 1))?;

    probe.ask("deleting it", &request::delete_topic(6, &doomed.name))?;
    probe.await_topic(&doomed.name, false)?;
    for member in [&active, &idle, &bereft] {
        probe.until("the offsets to go", &fetch(FETCH, &member.group, None), |response| {
            response.groups[0].topics.iter().all(|topic| topic.name != doomed.name)
        })?;
        note_offsets(probe, "what is left", &member.group)?;
    }
    note_group(probe, "a group with nothing left", &bereft.group)?;
    probe.ask("committing to it", &idle.commit_one(&doomed, 2))?;

    let reborn = probe.topic("doomed", 1, &[])?;
    fetch_all(probe, "a new topic of that name", &idle, Some(&[(&reborn, &[0])]))?;
    probe.ask("committing to that", &idle.commit_one(&reborn, 3))?;
    note_offsets(probe, "in the end", &idle.group)
}
