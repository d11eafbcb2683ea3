//! `skidway-bench failover`: how long writes stop when a node is killed.
//!
//! The writer is Kafka's Java producer, idempotent and with its default timings. Each round kills
//! the controller and then each of the other nodes, and brings one back before the next goes.

use std::collections::BTreeMap;
use std::io::Write;
use std::ops::Range;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::{Args, value_parser};
use tempfile::NamedTempFile;

use super::acks::Acks;
use super::{NODES, connect, create_topic, settle};
use crate::broker::PATIENCE;
use crate::options::Page;
use crate::report::{Samples, Table};
use crate::rig::rivals::{self, Rivals};
use crate::rig::{self, Rig, Subject};
use crate::wall_clock::now_ms;
use crate::{Jvm, Kafka, Process, wait};

const SECTION: &str = "failover";
const TOPIC: &str = "failover";
const PARTITIONS: i32 = 12;
/// The tool turns retries off, and with them idempotence. These are the producer's own defaults.
const PRODUCER: &str = "enable.idempotence=true\nretries=2147483647\n";
const EVENTS: [&str; 3] = ["The controller is killed", "Another node is killed", "A node returns"];

#[derive(Args, Debug)]
pub struct Options {
    /// Records a second
    #[arg(long, default_value_t = 1000, value_parser = value_parser!(u32).range(100..=10_000))]
    rate: u32,
    #[command(flatten)]
    rig: rig::Options,
    #[command(flatten)]
    rivals: rivals::Options,
    #[command(flatten)]
    page: Page,
}

/// One of [`EVENTS`], and from when until when it lasted.
type Episode = (usize, Range<u64>);

pub fn run(options: &Options) -> Result<()> {
    options.page.check(&[SECTION])?;
    let (rig, rivals) = (Rig::new(&options.rig)?, Rivals::new(&options.rivals)?);
    let tools = Kafka::fetch(Jvm::Light)?;
    let mut rows = BTreeMap::<_, [Samples; EVENTS.len()]>::new();
    for round in 1..=options.rig.rounds {
        for contender in rivals.order(round) {
            let mut subject = rivals.start(&rig, contender, NODES, &[], &[])?;
            let task = format!("round {round}, {}", contender.name());
            rig.progress.begin(task.clone());
            let silences = options.trial(&rig, &tools, &mut subject);
            let silences =
                silences.with_context(|| format!("{task} failed. {}", subject.last_words()))?;
            rig.progress.note(&format!("{:.1?}", Vec::from_iter(silences.iter().map(|it| it.1))));
            for (event, silence) in silences {
                rows.entry(contender).or_default()[event].add(silence.as_secs_f64());
            }
        }
    }
    drop(rig);

    let title = "The longest that a partition took no write, in seconds";
    let mut table = Table::new(title, ["Broker"].into_iter().chain(EVENTS));
    for (contender, silences) in &rows {
        let label = [contender.name().into()].into_iter();
        table.rows.push(label.chain(silences.iter().map(Into::into)).collect());
    }
    options.page.show(SECTION, &table)
}

impl Options {
    fn trial(
        &self,
        rig: &Rig,
        tools: &Kafka,
        subject: &mut Subject,
    ) -> Result<Vec<(usize, Duration)>> {
        let topic = create_topic(subject, TOPIC, PARTITIONS)?;
        settle(subject)?;
        let mut settings = NamedTempFile::new()?;
        settings.write_all(PRODUCER.as_bytes())?;
        let mut command = tools.tool("VerifiableProducer");
        command.args(["--bootstrap-server", &subject.bootstrap().join(","), "--topic", TOPIC]);
        command.args(["--throughput", &self.rate.to_string(), "--repeating-keys", "100"]);
        command.arg("--command-config").arg(settings.path());
        let mut producer = Process::spawn("the producer", &mut command, Some(rig.load_cpu))?;

        let episodes = kill_each(subject, &mut producer)?;
        producer.terminate(PATIENCE)?;
        let acks = Acks::parse(&producer.stdout()?)?;
        acks.verify(&subject.nodes, &topic)?;
        Ok(episodes.iter().map(|(event, span)| (*event, acks.longest_silence(span))).collect())
    }
}

fn kill_each(subject: &mut Subject, producer: &mut Process) -> Result<Vec<Episode>> {
    await_writes(producer)?;
    let controller =
        |subject: &Subject| anyhow::Ok(connect(subject)?.quorum()?.leader as usize - 1);
    let first = controller(subject)?;
    let mut episodes = Vec::new();
    for node in (first..first + NODES).map(|node| node % NODES) {
        let event = usize::from(node != controller(subject)?);
        let killed = now_ms()?.cast_unsigned();
        subject.nodes[node].crash()?;
        let recovered = await_writes(producer)?;
        subject.nodes[node].restart()?;
        settle(subject)?;
        episodes.extend([(event, killed..recovered), (2, recovered..await_writes(producer)?)]);
    }
    Ok(episodes)
}

/// Gives a time by which every partition has taken writes that were sent after the call.
fn await_writes(producer: &mut Process) -> Result<u64> {
    // Answers may be on their way from a node that has just gone.
    let since = now_ms()?.cast_unsigned() + 1000;
    wait::until("writes to every partition", PATIENCE, || {
        // Reading all of its output again takes time from the producer.
        wait::pause(Duration::from_secs(2))?;
        producer.ensure_running()?;
        let taking = Acks::parse(&producer.stdout()?)?.partitions_after(since);
        Ok((taking == PARTITIONS as usize).then_some(()))
    })?;
    now_ms().map(i64::cast_unsigned)
}
