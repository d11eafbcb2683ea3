//! Members with a `group.instance.id`, which take over from their former selves.

use anyhow::Result;
use kafka_protocol::messages::SyncGroupRequest;

use super::member::{JOIN, LEAVE, Member, SYNC, State, await_state, note_group, subscription};
use crate::differential::probe::Probe;

scenarios!(
    static_members: joining, takeover_alone, takeover_in_a_pair, takeover_with_changes,
    takeover_in_a_rebalance, fencing, removal,
);

fn first(probe: &mut Probe, group: &str) -> Result<Member> {
    Ok(Member::first(probe, group)?.with_instance("ia"))
}

fn pair(probe: &mut Probe, group: &str, state: State) -> Result<[Member; 2]> {
    let leader = first(probe, group)?;
    let follower = Member::of(&leader.group, "b").with_instance("ib");
    leader.leading(probe, follower, state)
}

fn joining(probe: &mut Probe) -> Result<()> {
    for version in 5..=JOIN {
        let mut a = first(probe, &format!("v{version}"))?;
        a.join(probe, "needs no id first", version)?;
        let mut b = Member::of(&a.group, "b");
        let joining = b.arrive(probe, 2)?;
        a.join(probe, "beside a dynamic member", version)?;
        b.finish_join(probe, "the dynamic member", joining)?;
        a.without_instance().join(probe, "by its id alone", version)?;
        a.without_instance().join(probe, "in a version without instances", 4)?;
    }
    let mut a = Member::first(probe, "empty")?.with_instance("");
    a.join(probe, "an empty instance id", JOIN)?;
    let mut a = first(probe, "back")?.alone(probe, State::Empty)?.restarted("a2");
    a.join(probe, "after leaving", JOIN)
}

fn takeover_alone(probe: &mut Probe) -> Result<()> {
    for state in State::WITH_MEMBERS {
        for version in 5..=JOIN {
            let a = first(probe, &format!("{state:?} v{version}"))?.alone(probe, state)?;
            let mut heir = a.restarted("a2");
            heir.join(probe, &format!("{state:?}"), version)?;
            if version == JOIN {
                note_group(probe, &format!("{state:?}: afterwards"), &a.group)?;
                probe.ask(&format!("{state:?}: syncing"), &heir.sync(&[&heir]))?;
            }
        }
    }
    Ok(())
}

fn takeover_in_a_pair(probe: &mut Probe) -> Result<()> {
    for version in 5..=JOIN {
        let [a, b] = pair(probe, &format!("v{version}"), State::Stable)?;
        let [mut a, mut b] = [a.restarted("a2"), b.restarted("b2")];
        b.join(probe, "of the follower", version)?;
        probe.ask("which keeps its assignment", &b.sync(&[]))?;
        a.join(probe, "of the leader", version)?;
        probe.ask("which cannot change its own", &a.sync(&[&a]))?;
        b.join(probe, "the follower learns of the leader", version)?;
        probe.ask("no rebalance has begun", &b.heartbeat())?;
    }
    Ok(())
}

fn takeover_with_changes(probe: &mut Probe) -> Result<()> {
    let [a, b] = pair(probe, "metadata", State::Stable)?;
    b.restarted("b2").with_metadata(subscription(&["new"])).join(probe, "new metadata", JOIN)?;
    a.restarted("a2").with_metadata(subscription(&["too"])).join(probe, "the leader's", JOIN)?;
    b.restarted("b3").speaking(&["other", "range"]).join(probe, "a protocol that loses", JOIN)?;
    b.restarted("b4").speaking(&["other"]).join(probe, "no protocol in common", JOIN)?;
    b.restarted("b5").of_type("connect").join(probe, "another type", JOIN)?;
    note_group(probe, "afterwards", &a.group)?;

    let a = first(probe, "protocol")?.alone(probe, State::Stable)?;
    a.restarted("a2").speaking(&["other"]).join(probe, "alone, with another protocol", JOIN)?;
    a.restarted("a3").speaking(&["other", "range"]).join(probe, "with a protocol that wins", JOIN)
}

fn takeover_in_a_rebalance(probe: &mut Probe) -> Result<()> {
    for version in 5..=JOIN {
        let [mut a, b] = pair(probe, &format!("joining v{version}"), State::Stable)?;
        let mut b = b.with_metadata(subscription(&["new"]));
        let fenced = b.start_join(probe, version)?;
        await_state(probe, &a.group, "PreparingRebalance", 2)?;
        let mut heir = b.restarted("b2");
        let joining = heir.start_join(probe, version)?;
        b.finish_join(probe, "the join that was waiting", fenced)?;
        let leading = a.start_join(probe, version)?;
        heir.finish_join(probe, "its heir", joining)?;
        a.finish_join(probe, "the leader", leading)?;
    }

    let [mut a, b] = pair(probe, "syncing", State::Completing)?;
    let fenced = probe.park(SYNC, &b.sync(&[]))?;
    let mut heir = b.restarted("b2");
    let joining = heir.arrive(probe, 2)?;
    probe.note_response::<SyncGroupRequest>("the sync that was waiting", SYNC, &fenced.wait()?);
    probe.ask("the leader is too late", &a.sync(&[&a, &b]))?;
    let leading = a.start_join(probe, JOIN)?;
    heir.finish_join(probe, "the heir of that sync", joining)?;
    a.finish_join(probe, "the leader again", leading)
}

fn fencing(probe: &mut Probe) -> Result<()> {
    let topic = probe.topic("t", 1, &[])?;
    for state in [State::Empty, State::Preparing, State::Completing, State::Stable] {
        let a = first(probe, &format!("{state:?}"))?.alone(probe, state)?;
        for (who, member) in [
            ("a former id", a.with_id("former")),
            ("a former id and generation", a.with_id("former").in_generation(0)),
            ("another instance", a.with_instance("other")),
        ] {
            let label = |request| format!("{state:?}: {request} with {who}");
            probe.ask_at(&label("a join"), 5..=JOIN, &member.join_request())?;
            probe.ask_at(&label("a sync"), 3..=SYNC, &member.sync(&[&a]))?;
            probe.ask_at(&label("a heartbeat"), 3..=4, &member.heartbeat())?;
            probe.ask_at(&label("a commit"), 7..=9, &member.commit_one(&topic, 1))?;
            probe.ask_at(&label("leaving"), 3..=LEAVE, &member.leave(LEAVE))?;
        }
        for (who, member) in [
            ("both ids", a.clone()),
            ("no instance", a.without_instance()),
            ("only the instance", a.with_id("")),
            ("only the instance, in no generation", a.with_id("").in_generation(-1)),
        ] {
            probe.ask(&format!("{state:?}: a heartbeat with {who}"), &member.heartbeat())?;
            probe.ask(&format!("{state:?}: a commit with {who}"), &member.commit_one(&topic, 1))?;
        }
    }

    let [a, b] = pair(probe, "real", State::Stable)?;
    b.restarted("b2").join(probe, "a takeover", JOIN)?;
    probe.ask("fences the old id", &b.heartbeat())?;
    probe.ask("which is unknown by itself", &b.without_instance().heartbeat())?;
    probe.ask("a member with another's instance", &a.with_instance("ib").heartbeat())
}

fn removal(probe: &mut Probe) -> Result<()> {
    type Naming = fn(&Member) -> Member;
    let namings: [(&str, Naming); 3] = [
        ("both ids", Member::clone),
        ("instance", |b| b.with_id("")),
        ("id", Member::without_instance),
    ];
    for (label, naming) in namings {
        let [a, b] = pair(probe, label, State::Stable)?;
        probe.ask_at(&format!("by {label}, then again"), 3..=LEAVE, &naming(&b).leave(LEAVE))?;
        note_group(probe, &format!("by {label}: afterwards"), &a.group)?;
        probe.ask(&format!("by {label}: its heartbeat"), &b.heartbeat())?;
    }

    let a = first(probe, "joining")?.alone(probe, State::Stable)?;
    let mut b = Member::of(&a.group, "b").with_instance("ib");
    let joining = b.arrive(probe, 2)?;
    note_group(probe, "one waits to join", &a.group)?;
    probe.ask("and is removed", &b.leave(LEAVE))?;
    b.finish_join(probe, "its join", joining)
}
