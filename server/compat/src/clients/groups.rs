//! Members join and leave a group. Every record must reach the owner of its partition, once.

use anyhow::{Context, Result, ensure};
use skidway_bench::{Broker, topic};

use super::team::Team;
use super::{Client, Protocol, Session};
use crate::group::Description;
use crate::rig::{Rig, with_log};

const PARTITIONS: i32 = 6;

/// A group with no members yet, and its topic of the same name.
fn team<'a>(rig: &'a Rig, broker: &Broker, name: &str) -> Result<Team<'a>> {
    let mut team = Team::new(rig, broker.address(), name, name);
    team.create_topic(name, PARTITIONS)?;
    Ok(team)
}

/// Some clients fall back on another protocol without a word.
pub(crate) fn expect_protocol(group: &Description, protocol: Protocol) -> Result<()> {
    let actual = match (group.broker_assigns, group.assignor.as_str()) {
        (true, _) => Protocol::Consumer,
        (false, "cooperative-sticky") => Protocol::Cooperative,
        (false, _) => Protocol::Eager,
    };
    ensure!(actual == protocol, "expected the {} protocol in {group:?}", protocol.name());
    Ok(())
}

pub(super) fn rebalances_and_resumes(session: &Session<'_>, protocol: Protocol) -> Result<()> {
    let mut team = team(session.rig, session.broker, &session.name)?;
    team.write()?;
    team.join("first", session.client, protocol)?;
    team.share_a_round()?;

    team.join("second", session.client, protocol)?;
    expect_protocol(&team.share_a_round()?, protocol)?;

    team.leave("first")?;
    team.share_a_round()?;
    team.leave("second")?;

    team.write()?;
    team.join("successor", session.client, protocol)?;
    team.share_a_round()?;
    team.leave("successor")
}

/// The broker matches the pattern, against topics that come later too.
pub(super) fn subscribes_by_pattern(session: &Session<'_>) -> Result<()> {
    let name = &session.name;
    let pattern = format!(r"^{name}-\d+");
    let mut team = Team::new(session.rig, session.broker.address(), name, &pattern);
    team.create_topic(&format!("{name}-1"), 2)?;
    team.create_topic(&format!("{name}-22"), 1)?;
    topic::create(&mut session.connect()?, &format!("{name}-other"), 1, &[])?;
    team.join("reader", session.client, Protocol::Consumer)?;
    expect_protocol(&team.share_a_round()?, Protocol::Consumer)?;

    team.create_topic(&format!("{name}-333"), 2)?;
    team.share_a_round()?;
    team.leave("reader")
}

/// A rolling upgrade to the consumer protocol, and a rolling return.
pub(super) fn migrates_between_protocols(session: &Session<'_>) -> Result<()> {
    use Protocol::{Consumer, Cooperative, Eager};
    let mut team = team(session.rig, session.broker, &session.name)?;
    team.join("old", session.client, Eager)?;
    expect_protocol(&team.share_a_round()?, Eager)?;

    team.join("new", session.client, Consumer)?;
    expect_protocol(&team.share_a_round()?, Consumer)?;
    team.leave("old")?;
    expect_protocol(&team.share_a_round()?, Consumer)?;

    team.join("reverted", session.client, Cooperative)?;
    expect_protocol(&team.share_a_round()?, Consumer)?;
    team.leave("new")?;
    expect_protocol(&team.share_a_round()?, Cooperative)?;
    team.leave("reverted")
}

/// After kill -9, members keep their ids, partitions and offsets, and can still rebalance.
pub(super) fn outlive_a_crash(rig: &Rig) -> Result<()> {
    let mut broker = rig.start_subject(&[])?;
    let outcome = crash_under_groups(rig, &mut broker);
    with_log(&broker, outcome)
}

fn crash_under_groups(rig: &Rig, broker: &mut Broker) -> Result<()> {
    let mut teams = Vec::new();
    for protocol in [Protocol::Eager, Protocol::Consumer] {
        let mut team = team(rig, broker, protocol.name())?;
        team.join("java", Client::Java, protocol)?;
        team.join("confluent-kafka", Client::ConfluentKafka, protocol)?;
        let before = team.share_a_round()?;
        teams.push((team, before));
    }

    broker.crash_and_restart()?;
    for (mut team, before) in teams {
        let after = team.share_a_round().context("after the crash")?;
        ensure!(after == before, "the crash changed {before:#?} into {after:#?}");
        team.leave("java")?;
        team.share_a_round()?;
        team.leave("confluent-kafka")?;
    }
    Ok(())
}
