//! A client takes a topic through its whole life, and the broker is asked after each step.

use anyhow::{Result, ensure};

use super::Session;
use crate::inspect::{wait_for_partitions, wait_for_setting};
use crate::rig::refusal;

const RETENTION: &str = "retention.ms";

pub(super) fn administers_a_topic(session: &Session<'_>) -> Result<()> {
    let (program, broker, topic) = (session.program(), session.broker, &session.name);
    let expect = |partitions: usize, retention: &str| {
        wait_for_partitions(broker, topic, partitions)?;
        wait_for_setting(broker, topic, RETENTION, retention)?;
        let seen = program.run("describe", &[RETENTION])?;
        ensure!(seen == format!("{partitions} {retention}\n"), "the client describes it as {seen}");
        Ok(())
    };

    program.run("create", &["2", RETENTION, "1000000"])?;
    expect(2, "1000000")?;
    refusal(program.run("create", &["3", RETENTION, "5"]), "already exists")?;

    program.run("grow", &["5"])?;
    program.run("configure", &[RETENTION, "2000000"])?;
    refusal(program.run("configure", &[RETENTION, "soon"]), "nvalid")?;
    expect(5, "2000000")?;

    program.run("delete", &[])?;
    wait_for_partitions(broker, topic, 0)
}
