//! Offsets that are committed in transactions.

use anyhow::Result;
use kafka_protocol::messages::{GroupId, TxnOffsetCommitRequest};
use skidway_client::{Topic, Transactor};

use super::consumer::{Consumer, known_topic};
use super::member::{FETCH, Member, State, fetch, note_group, note_offsets};
use super::transactor::{Protocol, TIMEOUT_MS, end, initialized};
use crate::differential::probe::{Probe, versions};

scenarios!(transaction_offsets: pending, overlapping, committers, refusals);

fn note_both(probe: &mut Probe, label: &str, group: &GroupId, topic: &Topic) -> Result<()> {
    note_offsets(probe, label, group)?;
    for version in [7, FETCH] {
        for topics in [None, Some(&[(topic, &[0, 1][..])][..])] {
            let request = fetch(version, group, topics).with_require_stable(true);
            probe.ask_at(
                &format!("{label}, stable, {} named", topics.map_or(0, <[_]>::len)),
                [version],
                &request,
            )?;
        }
    }
    Ok(())
}

fn as_member(request: TxnOffsetCommitRequest, member: &Member) -> TxnOffsetCommitRequest {
    let request = request.with_member_id(member.id.clone()).with_generation_id(member.generation);
    request.with_group_instance_id(member.instance.clone())
}

fn pending(probe: &mut Probe) -> Result<()> {
    let (topic, group) = (probe.topic("t", 2, &[])?, probe.group("g")?);
    let mut it = initialized(probe, "a", TIMEOUT_MS)?;
    for version in versions::<TxnOffsetCommitRequest>() {
        let protocol = if version == Protocol::Second.version() {
            Protocol::Second
        } else {
            Protocol::Classic
        };
        for commits in [true, false] {
            let label = format!("version {version}, commits {commits}");
            if protocol == Protocol::Classic {
                probe.unnoted(&it.add_offsets(&group))?;
            }
            let offset = i64::from(10 * version + i16::from(commits));
            probe.ask_at(&label, [version], &it.commit_offset(&group, &topic, 0, offset))?;
            note_both(probe, &format!("{label}: open"), &group, &topic)?;
            end(probe, &mut it, protocol, commits)?;
            note_both(probe, &format!("{label}: ended"), &group, &topic)?;
        }
    }
    note_group(probe, "the group", &group)
}

fn overlapping(probe: &mut Probe) -> Result<()> {
    let (topic, member) = (probe.topic("t", 2, &[])?, Member::first(probe, "g")?);
    let group = &member.group;
    let [mut a, mut b] =
        [initialized(probe, "a", TIMEOUT_MS)?, initialized(probe, "b", TIMEOUT_MS)?];
    let send = |probe: &mut Probe, it: &Transactor, offset| {
        probe.ask(&format!("sending {offset}"), &it.commit_offset(group, &topic, 0, offset))
    };
    send(probe, &a, 1)?;
    probe.unnoted(&member.commit_one(&topic, 2))?;
    end(probe, &mut a, Protocol::Second, true)?;
    note_both(probe, "a plain commit came later", group, &topic)?;

    send(probe, &a, 3)?;
    send(probe, &b, 4)?;
    end(probe, &mut b, Protocol::Second, true)?;
    end(probe, &mut a, Protocol::Second, true)?;
    note_both(probe, "the earlier transaction committed last", group, &topic)?;

    send(probe, &a, 5)?;
    send(probe, &b, 6)?;
    end(probe, &mut b, Protocol::Second, false)?;
    note_both(probe, "the later one aborted", group, &topic)?;
    end(probe, &mut a, Protocol::Second, true)?;
    note_both(probe, "and the earlier committed", group, &topic)
}

fn committers(probe: &mut Probe) -> Result<()> {
    let (topic, it) = (known_topic(probe, "t", 1)?, initialized(probe, "a", TIMEOUT_MS)?);
    let mut members = Vec::new();
    for state in State::ALL {
        members.push((
            format!("{state:?}"),
            Member::first(probe, &format!("{state:?}"))?.alone(probe, state)?,
        ));
    }
    let mut consumer = Consumer::of(&probe.group("consumers")?, "c", &[&topic]).joined(probe)?;
    consumer.await_partitions(probe, 1)?;
    members.push(("Consumer".into(), consumer.as_member()));
    for (state, a) in members {
        // Those that would make a missing group come last.
        let committers = [
            ("an old generation", a.in_generation(0)),
            ("a later generation", a.in_generation(a.generation + 2)),
            ("an unknown id", a.with_id("nobody").in_generation(1)),
            ("the member", a.clone()),
            ("an unknown id in generation -1", a.with_id("nobody").in_generation(-1)),
            ("no member", a.with_id("").in_generation(-1)),
        ];
        for (who, member) in committers {
            let request = as_member(it.commit_offset(&a.group, &topic, 0, 1), &member);
            probe.ask(&format!("{state}: {who}"), &request)?;
        }
    }
    Ok(())
}

fn refusals(probe: &mut Probe) -> Result<()> {
    let (topic, group) = (probe.topic("t", 1, &[])?, probe.group("g")?);
    let it = initialized(probe, "a", TIMEOUT_MS)?;
    probe.ask_at("not added", 0..=4, &it.commit_offset(&group, &topic, 0, 1))?;
    probe.ask_all("fenced", &it.in_epoch(0).commit_offset(&group, &topic, 0, 1))?;
    probe.ask("a missing partition", &it.commit_offset(&group, &topic, 1, 1))?;
    note_group(probe, "afterwards", &group)
}
