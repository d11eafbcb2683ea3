//! SyncGroup, Heartbeat and LeaveGroup, by dynamic members.

use anyhow::Result;
use kafka_protocol::messages::{LeaveGroupRequest, SyncGroupRequest};

use super::member::{JOIN, LEAVE, Member, SYNC, State, assignment, await_state, note_group, pair};
use super::text;
use crate::differential::probe::{Probe, versions};

scenarios!(
    membership: impostors, syncing, sync_protocols, assignments, interrupted_syncs, leaving,
    leaving_a_pair, leaving_together,
);

fn impostors(probe: &mut Probe) -> Result<()> {
    for state in State::ALL {
        let a = Member::first(probe, &format!("{state:?}"))?.alone(probe, state)?;
        probe.ask_all(&format!("{state:?}: the member's heartbeat"), &a.heartbeat())?;
        let strangers = [
            ("an unknown id", a.with_id("nobody")),
            ("no id", a.with_id("")),
            ("no group id", Member { group: text(""), ..a.clone() }),
        ];
        for (who, member) in &strangers {
            for version in versions::<LeaveGroupRequest>() {
                probe.ask_at(
                    &format!("{state:?}: leaving with {who}"),
                    [version],
                    &member.leave(version),
                )?;
            }
        }
        let confused = [
            ("an old generation", a.in_generation(a.generation - 1)),
            ("a later generation", a.in_generation(a.generation + 1)),
            ("generation -1", a.in_generation(-1)),
            ("a wrong id and generation", a.with_id("nobody").in_generation(9)),
        ];
        for (who, member) in strangers.iter().chain(&confused) {
            probe.ask_all(&format!("{state:?}: a heartbeat with {who}"), &member.heartbeat())?;
            probe.ask_all(&format!("{state:?}: a sync with {who}"), &member.sync(&[&a]))?;
        }
        note_group(probe, &format!("{state:?}: afterwards"), &a.group)?;
        probe.ask_all(&format!("{state:?}: the member's sync"), &a.sync(&[&a]))?;
    }
    Ok(())
}

fn syncing(probe: &mut Probe) -> Result<()> {
    for version in versions::<SyncGroupRequest>() {
        let [a, b] = pair(probe, &format!("v{version}"), State::Completing)?;
        let waiting = probe.park(version, &b.sync(&[]))?;
        probe.ask("a heartbeat meanwhile", &b.heartbeat())?;
        probe.ask_at("the leader", [version], &a.sync(&[&a, &b]))?;
        probe.note_response::<SyncGroupRequest>("the follower", version, &waiting.wait()?);
        probe.ask_at("the follower again", [version], &b.sync(&[]))?;
        probe.ask_at("the leader changes its mind", [version], &a.sync(&[&b]))?;
    }
    Ok(())
}

fn sync_protocols(probe: &mut Probe) -> Result<()> {
    for state in State::ALL {
        let a = Member::first(probe, &format!("{state:?}"))?.alone(probe, state)?;
        let (request, other) = (a.sync(&[&a]), Some(text("other")));
        for (label, request) in [
            ("another type", request.clone().with_protocol_type(other.clone())),
            ("another protocol", request.clone().with_protocol_name(other.clone())),
            (
                "and another generation",
                request.clone().with_protocol_name(other).with_generation_id(9),
            ),
            ("no type", request.clone().with_protocol_type(None)),
            ("no protocol", request.clone().with_protocol_name(None)),
            ("no protocol or group id", request.with_protocol_name(None).with_group_id(text(""))),
        ] {
            probe.ask(&format!("{state:?}: {label}"), &request)?;
        }
    }
    Ok(())
}

fn assignments(probe: &mut Probe) -> Result<()> {
    for (label, shares) in [
        ("none", &[][..]),
        ("only the follower's", &[(1, "x")]),
        ("a stranger's too", &[(0, "x"), (1, "y"), (2, "z")]),
        ("two each", &[(0, "w"), (1, "x"), (0, "y"), (1, "z")]),
    ] {
        let [a, b] = pair(probe, label, State::Completing)?;
        let ids = [&*a.id, &*b.id, "nobody"];
        let shares = shares.iter().map(|&(member, share)| assignment(ids[member], share)).collect();
        probe.ask(label, &a.sync(&[]).with_assignments(shares))?;
        probe.ask(&format!("{label}: the follower"), &b.sync(&[]))?;
        note_group(probe, &format!("{label}: afterwards"), &a.group)?;
    }

    let [a, b] = pair(probe, "follower", State::Completing)?;
    let waiting = probe.park(SYNC, &b.sync(&[&b]))?;
    probe.ask("the leader assigns nothing", &a.sync(&[]))?;
    probe.note_response::<SyncGroupRequest>("a follower assigned itself", SYNC, &waiting.wait()?);

    let mut a = Member::first(probe, "next")?.alone(probe, State::Stable)?;
    a.join(probe, "a new generation", JOIN)?;
    probe.ask("forgets the old assignment", &a.sync(&[]))
}

fn interrupted_syncs(probe: &mut Probe) -> Result<()> {
    for version in versions::<SyncGroupRequest>() {
        let [a, b] = pair(probe, &format!("v{version}"), State::Completing)?;
        let waiting = probe.park(version, &b.sync(&[]))?;
        let _joining = Member::of(&a.group, "c").arrive(probe, 3)?;
        probe.note_response::<SyncGroupRequest>("by a newcomer", version, &waiting.wait()?);
        probe.ask_at("the leader is too late", [version], &a.sync(&[&a, &b]))?;
    }
    let [a, b] = pair(probe, "leaving", State::Completing)?;
    let waiting = probe.park(SYNC, &b.sync(&[]))?;
    probe.ask("the leader leaves", &a.leave(LEAVE))?;
    probe.note_response::<SyncGroupRequest>("by that", SYNC, &waiting.wait()?);
    Ok(())
}

fn leaving(probe: &mut Probe) -> Result<()> {
    for state in State::ALL {
        for version in versions::<LeaveGroupRequest>() {
            let a = Member::first(probe, &format!("{state:?} v{version}"))?.alone(probe, state)?;
            probe.ask_at(&format!("{state:?}"), [version], &a.leave(version))?;
            if version == LEAVE {
                note_group(probe, &format!("{state:?}: afterwards"), &a.group)?;
                probe.ask(&format!("{state:?}: again"), &a.leave(version))?;
                Member::of(&a.group, "b").join(
                    probe,
                    &format!("{state:?}: the next to join"),
                    3,
                )?;
            }
        }
    }
    Ok(())
}

fn leaving_a_pair(probe: &mut Probe) -> Result<()> {
    for state in [State::Completing, State::Stable] {
        for (who, leaver) in [("leader", 0), ("follower", 1)] {
            let label = format!("{state:?} {who}");
            let mut members = pair(probe, &label, state)?;
            probe.ask(&label, &members[leaver].leave(LEAVE))?;
            let other = &mut members[1 - leaver];
            note_group(probe, &format!("{label}: afterwards"), &other.group)?;
            probe.ask(&format!("{label}: the other's heartbeat"), &other.heartbeat())?;
            other.join(probe, &format!("{label}: the other rejoins"), JOIN)?;
        }
    }

    let a = Member::first(probe, "awaited")?.alone(probe, State::Stable)?;
    let mut b = Member::of(&a.group, "b");
    let joining = b.arrive(probe, 2)?;
    probe.ask("the awaited leader leaves", &a.leave(LEAVE))?;
    b.finish_join(probe, "the one who waited for it", joining)?;

    for version in [0, 6, JOIN] {
        let mut c = Member::of(&a.group, "c");
        c.invite(probe)?;
        let joining = c.start_join(probe, version)?;
        await_state(probe, &a.group, "PreparingRebalance", 2)?;
        probe.ask("leaving while joining", &c.leave(LEAVE))?;
        c.finish_join(probe, "that join", joining)?;
    }
    Ok(())
}

fn leaving_together(probe: &mut Probe) -> Result<()> {
    for version in 3..=LEAVE {
        let [a, b] = pair(probe, &format!("v{version}"), State::Stable)?;
        let request = a.leave(version);
        probe.ask_at("nobody", [version], &request.clone().with_members(Vec::new()))?;
        let members = [&b, &a.with_id("nobody"), &b, &a].map(Member::identity);
        let members = members.map(|member| member.with_reason(Some(text("why"))));
        probe.ask_at(
            "both, a stranger and a repeat",
            [version],
            &request.with_members(members.into()),
        )?;
        note_group(probe, "afterwards", &a.group)?;
    }
    let missing = Member::first(probe, "missing")?;
    probe.ask("nobody, from no group", &missing.leave(LEAVE).with_members(Vec::new()))
}
