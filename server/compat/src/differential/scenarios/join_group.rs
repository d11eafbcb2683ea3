//! JoinGroup, by dynamic members.

use anyhow::Result;
use bytes::Bytes;
use kafka_protocol::messages::JoinGroupRequest;

use super::member::{
    JOIN, LEAVE, Member, State, await_state, note_group, pair, protocol, subscription,
};
use super::text;
use crate::differential::probe::{Probe, versions};

scenarios!(
    join_group: every_version, bad_requests, strangers, rejoining_alone, rejoining_a_pair,
    newcomers, invitations, mismatches, voting, protocol_types, odd_metadata,
);

fn every_version(probe: &mut Probe) -> Result<()> {
    for version in versions::<JoinGroupRequest>() {
        let mut a = Member::first(probe, &format!("v{version}"))?;
        a.join(probe, "without an id", version)?;
        a.join(probe, "with the id", version)?;

        let mut b = Member::of(&a.group, "b");
        if version >= 4 {
            b.join(probe, "another without an id", version)?;
        }
        let joining = b.start_join(probe, version)?;
        await_state(probe, &a.group, "PreparingRebalance", 2)?;
        let leading = a.start_join(probe, version)?;
        b.finish_join(probe, "the follower", joining)?;
        a.finish_join(probe, "the leader", leading)?;
    }
    let a = Member::first(probe, "ids")?;
    probe.ask("a dynamic member's id", &a.join_request())?;
    probe.ask(
        "a static member's id",
        &a.with_instance("i").join_request().with_reason(Some(text("why"))),
    )
}

fn bad_requests(probe: &mut Probe) -> Result<()> {
    let a = Member::first(probe, "g")?;
    let nameless = Member { group: text(""), ..a.clone() };
    for (who, member) in [("no id", a.clone()), ("an id", a.with_id("nobody"))] {
        let request = member.join_request();
        probe.ask_all(&format!("no group id, {who}"), &request.clone().with_group_id(text("")))?;
        for session_ms in [-1, 0, 5999, 1_800_001] {
            let request = request.clone().with_session_timeout_ms(session_ms);
            probe.ask_all(&format!("a session of {session_ms}, {who}"), &request)?;
        }
    }
    probe.ask("no group id and no session", &nameless.join_request().with_session_timeout_ms(0))?;
    note_group(probe, "those make no group", &a.group)?;

    probe.ask_all("no protocol type", &a.of_type("").join_request())?;
    probe.ask_all("no protocols", &a.speaking(&[]).join_request())?;
    note_group(probe, "after those", &a.group)?;

    for (session_ms, rebalance_ms) in [(6000, 600_000), (1_800_000, i32::MAX)] {
        let label = format!("timeouts of {session_ms} and {rebalance_ms}");
        let mut member = Member { session_ms, rebalance_ms, ..Member::first(probe, &label)? };
        member.join(probe, &label, 3)?;
    }
    for rebalance_ms in [-1, 0] {
        let label = format!("a rebalance timeout of {rebalance_ms}");
        let mut member = Member { rebalance_ms, ..Member::first(probe, &label)? };
        member.join(probe, &label, 3)?;
        await_state(probe, &member.group, "Empty", 0)?;
    }
    Ok(())
}

fn strangers(probe: &mut Probe) -> Result<()> {
    for state in State::ALL {
        let a = Member::first(probe, &format!("{state:?}"))?.alone(probe, state)?;
        let stranger = a.with_id("nobody");
        probe.ask_all(&format!("{state:?}: an unknown id"), &stranger.join_request())?;
        let request = stranger.with_instance("i").join_request();
        probe.ask_at(&format!("{state:?}: and an unknown instance"), 5..=JOIN, &request)?;
        probe.ask_all(
            &format!("{state:?}: and no protocols"),
            &stranger.speaking(&[]).join_request(),
        )?;
        note_group(probe, &format!("{state:?}: afterwards"), &a.group)?;
    }
    Ok(())
}

fn rejoining_alone(probe: &mut Probe) -> Result<()> {
    type Change = fn(&Member) -> Member;
    let changes: [(&str, Change); 6] = [
        ("unchanged", Member::clone),
        ("new metadata", |a| a.with_metadata(subscription(&["new"]))),
        ("another protocol too", |a| {
            let protocols = [&a.protocols[..], &[protocol("other", Bytes::new())]].concat();
            Member { protocols, ..a.clone() }
        }),
        ("another protocol instead", |a| a.speaking(&["other"])),
        ("another type", |a| a.of_type("connect")),
        ("an instance id", |a| a.with_instance("i")),
    ];
    for state in State::ALL {
        for (change, apply) in changes {
            let label = format!("{state:?} {change}");
            let a = Member::first(probe, &label)?.alone(probe, state)?;
            apply(&a).join(probe, &label, JOIN)?;
            note_group(probe, &format!("{label}, afterwards"), &a.group)?;
        }
    }
    Ok(())
}

fn rejoining_a_pair(probe: &mut Probe) -> Result<()> {
    for state in [State::Completing, State::Stable] {
        let [mut a, mut b] = pair(probe, &format!("{state:?}"), state)?;
        for version in versions::<JoinGroupRequest>() {
            b.join(probe, &format!("{state:?}: the follower, unchanged"), version)?;
        }
        b.session_ms += 1;
        b.join(probe, &format!("{state:?}: the follower, with another timeout"), JOIN)?;
        if state == State::Completing {
            for version in versions::<JoinGroupRequest>() {
                a.join(probe, &format!("{state:?}: the leader, unchanged"), version)?;
            }
        }

        b = b.with_metadata(subscription(&["new"]));
        let joining = b.start_join(probe, JOIN)?;
        await_state(probe, &a.group, "PreparingRebalance", 2)?;
        note_group(probe, &format!("{state:?}: the follower has changed"), &a.group)?;
        a.join(probe, &format!("{state:?}: the leader follows suit"), JOIN)?;
        b.finish_join(probe, &format!("{state:?}: the changed follower"), joining)?;
    }

    let [mut a, mut b] = pair(probe, "leader", State::Stable)?;
    let joining = a.start_join(probe, JOIN)?;
    await_state(probe, &a.group, "PreparingRebalance", 2)?;
    b.join(probe, "the follower of an unchanged leader", JOIN)?;
    a.finish_join(probe, "the unchanged leader", joining)?;

    let mut a =
        Member::first(probe, "order")?.speaking(&["x", "y"]).alone(probe, State::Completing)?;
    a = a.speaking(&["y", "x"]);
    a.join(probe, "the same protocols in another order", JOIN)
}

fn newcomers(probe: &mut Probe) -> Result<()> {
    for state in State::WITH_MEMBERS {
        let mut a = Member::first(probe, &format!("{state:?}"))?.alone(probe, state)?;
        let [mut b, mut c] = ["b", "c"].map(|name| Member::of(&a.group, name));
        let (second, third) = (b.arrive(probe, 2)?, c.arrive(probe, 3)?);
        note_group(probe, &format!("{state:?}: two wait"), &a.group)?;
        probe.ask(
            &format!("{state:?}: a heartbeat from one who waits"),
            &b.in_generation(1).heartbeat(),
        )?;
        a.join(probe, &format!("{state:?}: the leader"), JOIN)?;
        b.finish_join(probe, &format!("{state:?}: the second"), second)?;
        c.finish_join(probe, &format!("{state:?}: the third"), third)?;
        note_group(probe, &format!("{state:?}: all have joined"), &a.group)?;
    }
    let a = Member::first(probe, "again")?.alone(probe, State::Empty)?;
    Member::of(&a.group, "b").of_type("connect").speaking(&["other"]).join(
        probe,
        "an empty group takes any type",
        3,
    )
}

/// An id that has been handed out holds up a rebalance, but starts none.
fn invitations(probe: &mut Probe) -> Result<()> {
    for (label, comes) in [("comes", true), ("leaves", false)] {
        let mut a = Member::first(probe, label)?.alone(probe, State::Stable)?;
        let mut b = Member::of(&a.group, "b");
        b.invite(probe)?;
        note_group(probe, "one is invited", &a.group)?;
        let joining = a.start_join(probe, JOIN)?;
        await_state(probe, &a.group, "PreparingRebalance", 1)?;
        if comes {
            b.join(probe, "the invited one comes", JOIN)?;
        } else {
            probe.ask("the invited one leaves", &b.leave(LEAVE))?;
            b.join(probe, "and then comes", JOIN)?;
        }
        a.finish_join(probe, &format!("the leader, when the other {label}"), joining)?;
    }

    let mut a = Member::first(probe, "first")?;
    Member::of(&a.group, "b").invite(probe)?;
    a.invite(probe)?;
    a.join(probe, "but not a group's first rebalance", JOIN)
}

fn mismatches(probe: &mut Probe) -> Result<()> {
    for state in State::WITH_MEMBERS {
        let a = Member::first(probe, &format!("{state:?}"))?.alone(probe, state)?;
        let b = Member::of(&a.group, "b");
        for (label, b) in [
            ("another type", b.of_type("connect")),
            ("the type in capitals", b.of_type("CONSUMER")),
            ("other protocols", b.speaking(&["sticky", "RANGE"])),
            ("no protocols", b.speaking(&[])),
        ] {
            probe.ask_all(&format!("{state:?}: {label}"), &b.join_request())?;
        }
        note_group(probe, &format!("{state:?}: afterwards"), &a.group)?;
    }

    let a = Member::first(probe, "shared")?.speaking(&["x", "y"]);
    let b = Member::of(&a.group, "b").speaking(&["y", "z"]);
    let [a, b] = a.leading(probe, b, State::Stable)?;
    probe.ask(
        "one in common with each",
        &Member::of(&a.group, "c").speaking(&["x", "z"]).join_request(),
    )?;
    probe.ask("a member drops the shared one", &b.speaking(&["z"]).join_request())?;
    probe.ask("and takes one that the other has", &b.speaking(&["x"]).join_request())
}

/// Ties are left out, since Kafka breaks them by the order of a hash table.
fn voting(probe: &mut Probe) -> Result<()> {
    let cases: [(&str, [&[&str]; 3]); 4] = [
        ("the leader is outvoted", [&["x", "y"], &["y", "x"], &["y", "x"]]),
        ("the leader wins", [&["y", "x"], &["x", "y"], &["y", "x"]]),
        ("one has a veto", [&["x", "y"], &["x", "y"], &["y"]]),
        ("second choices count", [&["x", "y"], &["p", "y", "x"], &["q", "y", "x"]]),
    ];
    for (label, [first, second, third]) in cases {
        let mut a = Member::first(probe, label)?.speaking(first).alone(probe, State::Stable)?;
        let mut b = Member::of(&a.group, "b").speaking(second);
        let mut c = Member::of(&a.group, "c").speaking(third);
        let (second, third) = (b.arrive(probe, 2)?, c.arrive(probe, 3)?);
        a.join(probe, label, JOIN)?;
        b.finish_join(probe, &format!("{label}: the second"), second)?;
        c.finish_join(probe, &format!("{label}: the third"), third)?;
    }
    Ok(())
}

fn protocol_types(probe: &mut Probe) -> Result<()> {
    for (kind, name, metadata) in
        [("connect", "sessioned", "\0\x02url"), ("sr", "v0", "{\"port\":1}"), ("é ☃", "", "")]
    {
        let mut a = Member::first(probe, kind)?.of_type(kind);
        a.protocols = vec![protocol(name, metadata.into())];
        a.invite(probe)?;
        a.join(probe, &format!("{kind}: joining"), JOIN)?;
        probe.ask(&format!("{kind}: syncing"), &a.sync(&[&a]))?;
        note_group(probe, &format!("{kind}: stable"), &a.group)?;
        probe.ask(&format!("{kind}: leaving"), &a.leave(LEAVE))?;
        note_group(probe, &format!("{kind}: empty"), &a.group)?;
    }
    Ok(())
}

fn odd_metadata(probe: &mut Probe) -> Result<()> {
    let range = |metadata: &'static [u8]| protocol("range", metadata.into());
    for (label, protocols) in [
        ("none", vec![range(b"")]),
        ("no subscription", vec![range(b"\0\0junk")]),
        ("a negative version", vec![range(b"\xff\xff\0\0\0\0\xff\xff\xff\xff")]),
        ("100 kB", vec![protocol("range", vec![0; 100_000].into())]),
    ] {
        let mut a = Member { protocols, ..Member::first(probe, label)? };
        a.join(probe, label, 3)?;
        probe.ask(&format!("{label}: syncing"), &a.sync(&[&a]))?;
        note_group(probe, &format!("{label}: afterwards"), &a.group)?;
    }
    Ok(())
}
