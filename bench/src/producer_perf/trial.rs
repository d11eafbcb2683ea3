//! One run of `ProducerPerformance` against one broker. The warm-up counts toward no figure.

use std::io::Write;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytesize::GIB;
use skidway_client::Connection;
use tempfile::NamedTempFile;

use super::Options;
use crate::{Broker, Kafka, Process, topic, wait};

const TOPIC: &str = "producer-perf";
const PATIENCE: Duration = Duration::from_secs(60 * 60);
/// More than a codec's window, so that a record seldom meets its own copy.
const PAYLOAD_BYTES: u32 = 8 << 20;

#[derive(Debug)]
pub(super) struct Trial {
    pub(super) mib_per_second: f64,
    pub(super) cpu_seconds_per_gib: f64,
}

#[derive(Debug)]
pub(super) struct Load<'a> {
    kafka: &'a Kafka,
    options: &'a Options,
    cpu: usize,
    payloads: NamedTempFile,
}

impl<'a> Load<'a> {
    /// Without a file of payloads, the tool spends its CPU on random numbers.
    pub(super) fn prepare(kafka: &'a Kafka, options: &'a Options, cpu: usize) -> Result<Self> {
        let mut random = fastrand::Rng::with_seed(0);
        let mut text = String::new();
        for _ in 0..PAYLOAD_BYTES / (options.record_size + 1) {
            text.extend((0..options.record_size).map(|_| random.alphanumeric()));
            text.push('\n');
        }
        let mut payloads = NamedTempFile::new()?;
        payloads.write_all(text.as_bytes())?;
        Ok(Self { kafka, options, cpu, payloads })
    }

    pub(super) fn drive(&self, broker: &Broker) -> Result<Trial> {
        let &Options { mib, warm_up_mib, record_size, partitions, .. } = self.options;
        let records_in = |mib| (u64::from(mib) << 20) / u64::from(record_size);
        let (warm_up, total) = (records_in(warm_up_mib), records_in(warm_up_mib) + records_in(mib));

        let mut connection = Connection::connect(broker.address())?;
        let topic = topic::create(&mut connection, TOPIC, partitions, &[])?;
        let mut stored = || {
            topic::records(&mut connection, &topic, 0..partitions)?
                .context("a partition is offline")
        };
        let mut producer = self.spawn(broker, warm_up, total)?;

        let stored_at_start = wait::until("the warm-up to end", PATIENCE, || {
            let running = producer.ensure_running();
            let stored = stored()?;
            if stored >= warm_up { Ok(Some(stored)) } else { running.map(|()| None) }
        })?;
        let cpu_at_start = broker.process.proc().cpu_time()?;
        producer.wait(PATIENCE)?;
        let cpu = broker.process.proc().cpu_time()? - cpu_at_start;

        // The tool exits with success even when the broker refuses records.
        let stored_at_end = stored()?;
        ensure!(stored_at_end == total, "sent {total} records, but {stored_at_end} are stored");
        ensure!(stored_at_start < total, "the trial was too short to measure; raise --mib");
        let gib = ((total - stored_at_start) * u64::from(record_size)) as f64 / GIB as f64;
        let output = producer.stdout()?;
        Ok(Trial {
            mib_per_second: steady_mib_per_second(&output)
                .with_context(|| format!("ProducerPerformance gave no result:\n{output}"))?,
            cpu_seconds_per_gib: cpu.as_secs_f64() / gib,
        })
    }

    fn spawn(&self, broker: &Broker, warm_up: u64, total: u64) -> Result<Process> {
        let mut tool = self.kafka.tool("ProducerPerformance");
        tool.args(["--bootstrap-server", &broker.address().to_string(), "--topic", TOPIC])
            .args(["--num-records", &total.to_string(), "--warmup-records", &warm_up.to_string()])
            .args(["--throughput", "-1", "--payload-file"])
            .arg(self.payloads.path());
        if !self.options.producer_property.is_empty() {
            tool.arg("--command-property").args(&self.options.producer_property);
        }
        Process::spawn("ProducerPerformance", &mut tool, Some(self.cpu))
    }
}

/// The tool's "MB" is 2^20 bytes.
fn steady_mib_per_second(output: &str) -> Option<f64> {
    let summary = output.lines().rfind(|line| line.contains("steady state records sent"))?;
    let (rate, _) = summary.split_once('(')?.1.split_once(" MB/sec)")?;
    rate.parse().ok()
}
