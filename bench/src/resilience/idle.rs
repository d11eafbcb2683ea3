//! `skidway-bench idle`: what a cluster with many partitions uses while nobody writes.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result};
use bytesize::MIB;
use clap::{Args, value_parser};
use skidway_storage::batch::{Builder, Codec};

use super::{NODES, connect, create_topic, settle};
use crate::options::Page;
use crate::report::{Samples, Table, grouped};
use crate::rig::rivals::{self, Rivals};
use crate::rig::{self, Rig, Subject};
use crate::wait;
use crate::wall_clock::now_ms;

const SECTION: &str = "idle";
const TOPIC_PARTITIONS: i32 = 100;

#[derive(Args, Debug)]
pub struct Options {
    /// Each has 100 partitions, with a replica on every node
    #[arg(long, default_value_t = 30, value_parser = value_parser!(u32).range(1..=1000))]
    topics: u32,
    /// How long the nodes get to finish with the writes, checkpoints included
    #[arg(long, default_value = "100s", value_parser = humantime::parse_duration)]
    settle: Duration,
    /// How long they are then watched for
    #[arg(long, default_value = "30s", value_parser = humantime::parse_duration)]
    window: Duration,
    #[command(flatten)]
    rig: rig::Options,
    #[command(flatten)]
    rivals: rivals::Options,
    #[command(flatten)]
    page: Page,
}

pub fn run(options: &Options) -> Result<()> {
    options.page.check(&[SECTION])?;
    let (rig, rivals) = (Rig::new(&options.rig)?, Rivals::new(&options.rivals)?);
    let mut rows = BTreeMap::<_, [Samples; 2]>::new();
    for round in 1..=options.rig.rounds {
        for contender in rivals.order(round) {
            let subject = rivals.start(&rig, contender, NODES, &[], &[])?;
            let task = format!("round {round}, {}", contender.name());
            rig.progress.begin(task.clone());
            let [cpu, memory] = rows.entry(contender).or_default();
            (options.fill(&subject).and_then(|()| options.watch(&subject, cpu, memory)))
                .with_context(|| format!("{task} failed. {}", subject.last_words()))?;
        }
    }
    drop(rig);

    let partitions = grouped(u64::from(options.topics) * TOPIC_PARTITIONS as u64);
    let title = format!("Each of three idle nodes, with {partitions} partitions on all three");
    let mut table = Table::new(&title, ["Broker", "% of a CPU", "Resident MiB"]);
    for (contender, [cpu, memory]) in &rows {
        table.rows.push(vec![contender.name().into(), cpu.into(), memory.into()]);
    }
    options.page.show(SECTION, &table)
}

impl Options {
    /// Puts a record in every partition, so that each has been used.
    fn fill(&self, subject: &Subject) -> Result<()> {
        let mut cluster = connect(subject)?;
        let batch = Builder::new(Codec::None).record(now_ms()?, None, Some(b"idle")).build();
        for name in (0..self.topics).map(|number| format!("idle-{number}")) {
            create_topic(subject, &name, TOPIC_PARTITIONS)?;
            let partitions = cluster.topic(&name)?.each_partition();
            let mut left: BTreeMap<_, _> = partitions.map(|it| (it, batch.clone())).collect();
            wait::until(&format!("{name} to take writes"), crate::broker::PATIENCE, || {
                let answers = cluster.produce(&left);
                left.retain(|partition, _| answers[partition].is_err());
                Ok(left.is_empty().then_some(()))
            })?;
        }
        settle(subject)
    }

    fn watch(&self, subject: &Subject, cpu: &mut Samples, memory: &mut Samples) -> Result<()> {
        let processes = Vec::from_iter(subject.nodes.iter().map(|node| node.process.proc()));
        wait::pause(self.settle)?;
        let before = processes.iter().map(|node| node.cpu_time()).collect::<Result<Vec<_>>>()?;
        wait::pause(self.window)?;
        for (node, before) in processes.iter().zip(before) {
            cpu.add((node.cpu_time()? - before).div_duration_f64(self.window) * 100.0);
            memory.add(node.rss_bytes()? as f64 / MIB as f64);
        }
        Ok(())
    }
}
