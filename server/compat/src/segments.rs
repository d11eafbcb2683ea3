//! Kafka's `DumpLogSegments` reads the files that the broker leaves after a clean stop.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use kafka_protocol::messages::FetchRequest;
use kafka_protocol::protocol::Message;
use skidway_bench::{Broker, Kafka, Process, topic, wait};
use skidway_client::{Connection, request};
use skidway_storage::batch::{Builder, Codec, batches};

use crate::Test;
use crate::batches::now_ms;
use crate::rig::{PATIENCE, Rig, with_log};

/// The least that Kafka allows.
const SEGMENT_BYTES: usize = 1 << 20;
/// Enough to roll twice, since random values do not compress.
const LOG_BYTES: usize = SEGMENT_BYTES * 5 / 2;
const RECORDS_PER_BATCH: usize = 3;

/// What is written to one topic, and how it must be stored.
struct Load {
    topic: &'static str,
    setting: (&'static str, &'static str),
    /// The batches take turns at these.
    value_bytes: &'static [usize],
    sent: Codec,
    stored: Codec,
}

/// Small appends reach a segment through the journal, and large ones directly.
const SMALL: &[usize] = &[300, 1000];
const LARGE: &[usize] = &[100_000];
const MIXED: &[usize] = &[1, 700, 40_000, 10, 5000];

const LOADS: [Load; 9] = {
    use Codec::{Gzip, Lz4, None, Snappy, Zstd};
    const fn load(
        topic: &'static str,
        setting: (&'static str, &'static str),
        value_bytes: &'static [usize],
        sent: Codec,
        stored: Codec,
    ) -> Load {
        Load { topic, setting, value_bytes, sent, stored }
    }
    [
        load("small", ("flush.messages", "1"), SMALL, None, None),
        load("large", ("flush.messages", "1"), LARGE, None, None),
        load("timed", ("flush.ms", "1000"), MIXED, Lz4, Lz4),
        load("stamped", ("message.timestamp.type", "LogAppendTime"), MIXED, None, None),
        load("to-none", ("compression.type", "uncompressed"), MIXED, Zstd, None),
        load("to-gzip", ("compression.type", "gzip"), MIXED, None, Gzip),
        load("to-snappy", ("compression.type", "snappy"), MIXED, Lz4, Snappy),
        load("to-lz4", ("compression.type", "lz4"), MIXED, Snappy, Lz4),
        load("to-zstd", ("compression.type", "zstd"), MIXED, Gzip, Zstd),
    ]
};

pub(crate) fn tests() -> impl Iterator<Item = Test> {
    let test: Test = ("segments::kafkas_tool_finds_them_valid".into(), Box::new(write_and_dump));
    let compacted: Test =
        ("segments::kafkas_tool_finds_compacted_ones_valid".into(), Box::new(compact_and_dump));
    [test, compacted].into_iter()
}

fn write_and_dump(rig: &Rig) -> Result<()> {
    let mut broker = rig.start_subject(&[])?;
    let written = with_log(&broker, LOADS.iter().map(|load| load.write(&broker)).collect());
    let written: Vec<usize> = written?;
    broker.stop()?;

    let mut indexes = Vec::new();
    for (load, batches) in LOADS.iter().zip(written) {
        let logs = segments_in(&broker.log_dir().join(format!("{}-0", load.topic)))?;
        ensure!(logs.len() >= 3, "{} has only {} segments", load.topic, logs.len());
        let output = dump(&rig.kafka, "--deep-iteration", &logs)?;
        load.check(&output, batches).with_context(|| format!("in the topic {}", load.topic))?;
        indexes.extend(
            logs.iter().flat_map(|log| ["index", "timeindex"].map(|kind| log.with_extension(kind))),
        );
    }
    check_indexes(&rig.kafka, &indexes)
}

/// The batches are thinned, emptied, dropped and given delete horizons.
fn compact_and_dump(rig: &Rig) -> Result<()> {
    let mut broker = rig.start_subject(&[("log.cleaner.backoff.ms", "50")])?;
    let live = with_log(&broker, write_and_await_compaction(&broker))?;
    broker.stop()?;

    let logs = segments_in(&broker.log_dir().join("compacted-0"))?;
    let (output, report) = run_tool(&rig.kafka, "--deep-iteration", &logs)?;
    let is_about_gaps =
        |line: &str| line.starts_with("Non-consecutive") || line.contains(" is followed by ");
    ensure!(report.lines().all(is_about_gaps), "DumpLogSegments says:\n{report:.2000}");
    let offset = |line: &str| line.strip_prefix("| offset: ")?.split(' ').next()?.parse().ok();
    let found: Vec<i64> = output.lines().filter_map(offset).collect();
    ensure!(found == live, "the tool lists {found:?}, not {live:?}");
    for line in output.lines().filter(|line| line.starts_with("baseOffset:")) {
        ensure!(line.ends_with("isvalid: true"), "{line}");
    }
    let codecs = Codec::ALL.map(|codec| format!("compresscodec: {codec}"));
    for expected in
        codecs.iter().map(String::as_str).chain([" count: 0 ", "deleteHorizonMs: OptionalLong["])
    {
        ensure!(output.contains(expected), "no batch has {expected:?}");
    }
    let indexes =
        logs.iter().flat_map(|log| ["index", "timeindex"].map(|kind| log.with_extension(kind)));
    check_indexes(&rig.kafka, &Vec::from_iter(indexes))
}

/// Returns the offsets of the records that stay.
fn write_and_await_compaction(broker: &Broker) -> Result<Vec<i64>> {
    let mut connection = Connection::connect(broker.address())?;
    let settings = [("cleanup.policy", "compact"), ("max.compaction.lag.ms", "1")];
    let topic = topic::create(&mut connection, "compacted", 1, &settings)?;
    let (mut random, mut latest, mut offset) = (fastrand::Rng::with_seed(0), HashMap::new(), 0);
    let start = now_ms() - 60_000;
    for producer in 0..200 {
        let mut batch = Builder::new(Codec::ALL[producer % 5]);
        if producer % 3 == 0 {
            batch = batch.producer(producer as i64, 0, 0);
        }
        for _ in 0..RECORDS_PER_BATCH {
            let (key, mut value) = (random.u8(..150), vec![0; 500]);
            random.fill(&mut value);
            let value = Some(&value[..]).filter(|_| random.u8(..5) > 0);
            batch = batch.record(start + offset - random.i64(0..20), Some(&[key]), value);
            latest.insert(key, offset);
            offset += 1;
        }
        topic::append(&mut connection, &topic, 0, batch.build())?;
    }
    wait::until("the log to be compacted", PATIENCE, || {
        let (mut next, mut records) = (0, 0);
        while next < offset {
            let fetch = request::fetch(&topic, [(0, next)]);
            let mut response = connection.call(FetchRequest::VERSIONS.max, &fetch)?;
            let bytes =
                response.responses.remove(0).partitions.remove(0).records.unwrap_or_default();
            ensure!(!bytes.is_empty(), "a reader is stuck at offset {next}");
            for header in batches(&bytes).flatten().map(|batch| *batch.header()) {
                (next, records) = (header.next_offset().0, records + header.record_count as usize);
            }
        }
        Ok((records == latest.len()).then_some(()))
    })?;
    let mut live = Vec::from_iter(latest.into_values());
    live.sort_unstable();
    Ok(live)
}

impl Load {
    /// Returns the number of batches.
    fn write(&self, broker: &Broker) -> Result<usize> {
        let mut connection = Connection::connect(broker.address())?;
        let settings = [self.setting, ("segment.bytes", &SEGMENT_BYTES.to_string())];
        let topic = topic::create(&mut connection, self.topic, 1, &settings)?;
        let mut random = fastrand::Rng::with_seed(0);
        let (start, mut batches, mut bytes) = (now_ms(), 0, 0);
        while bytes < LOG_BYTES {
            let mut value = vec![0; self.value_bytes[batches % self.value_bytes.len()]];
            let sequence = i32::try_from(batches * RECORDS_PER_BATCH)?;
            let mut batch = Builder::new(self.sent).producer(1, 0, sequence);
            for _ in 0..RECORDS_PER_BATCH {
                random.fill(&mut value);
                // Times rise only on the whole, which the time index must cope with.
                let time = start + i64::from(sequence) - random.i64(0..20);
                batch = batch.record(time, Some(b"key"), Some(&value));
                bytes += value.len();
            }
            topic::append(&mut connection, &topic, 0, batch.build())?;
            batches += 1;
        }
        Ok(batches)
    }

    /// The tool must list every batch and record, in order, and say nothing else.
    fn check(&self, output: &str, batches_written: usize) -> Result<()> {
        let (mut batches, mut records) = (0, 0);
        for line in output.lines() {
            let words: Vec<_> = line.split(' ').collect();
            let fields: HashMap<_, _> = words.windows(2).map(|pair| (pair[0], pair[1])).collect();
            let has = |name, value: String| fields.get(name) == Some(&&*value);
            let sound = match words[0] {
                "Dumping" => true,
                "Log" => has("offset:", records.to_string()),
                "baseOffset:" => {
                    batches += 1;
                    has("baseOffset:", records.to_string())
                        && has("compresscodec:", self.stored.to_string())
                        && has("isvalid:", "true".into())
                }
                "|" => {
                    records += 1;
                    has("offset:", (records - 1).to_string())
                }
                _ => false,
            };
            ensure!(sound, "after {records} records, the tool says: {line}");
        }
        let written = (batches_written, batches_written * RECORDS_PER_BATCH);
        ensure!(
            (batches, records) == written,
            "found {batches} batches and {records} records, not {written:?}"
        );
        Ok(())
    }
}

fn check_indexes(kafka: &Kafka, indexes: &[PathBuf]) -> Result<()> {
    // While it lists the entries, the tool checks each against the log.
    let listing = dump(kafka, "--deep-iteration", indexes)?;
    let sanity = dump(kafka, "--index-sanity-check", indexes)?;
    let reports = listing.split("Dumping ").zip(sanity.split("Dumping ")).skip(1);
    ensure!(reports.clone().count() == indexes.len(), "the tool skipped an index:\n{sanity}");

    for (index, (listing, sanity)) in indexes.iter().zip(reports) {
        // A short last segment needs no entry, but a full one is not indexed without.
        let is_full = fs::metadata(index.with_extension("log"))?.len() > SEGMENT_BYTES as u64 / 2;
        let entries = listing.lines().filter(|line| line.contains("offset: ")).count();
        let entry_bytes = if index.extension() == Some("index".as_ref()) { 8 } else { 12 };
        let size = fs::metadata(index)?.len();
        if size != entry_bytes * entries as u64 || is_full && entries == 0 {
            bail!("{} takes {size} bytes and has {entries} entries", index.display());
        }
        ensure!(entries == 0 || sanity.contains("passed sanity check"), "{sanity}");
    }
    Ok(())
}

/// The `.log` files in a partition's directory, oldest first.
fn segments_in(dir: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(dir).with_context(|| format!("cannot list {}", dir.display()))?;
    let mut files = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    files.retain(|file| file.extension() == Some("log".as_ref()));
    files.sort();
    Ok(files)
}

/// Fails if the tool reports any mismatch.
fn dump(kafka: &Kafka, option: &str, files: &[PathBuf]) -> Result<String> {
    let (output, report) = run_tool(kafka, option, files)?;
    // It reports a gap after offset -1 in every segment but the first, Kafka's own included.
    let spurious = ["Non-consecutive offsets in ", "  -1 is followed by "];
    let sound = report.lines().all(|line| spurious.iter().any(|start| line.starts_with(start)));
    ensure!(sound, "DumpLogSegments says:\n{report:.2000}");
    Ok(output)
}

/// The tool exits with success whatever it finds, and reports mismatches on standard error.
fn run_tool(kafka: &Kafka, option: &str, files: &[PathBuf]) -> Result<(String, String)> {
    let files: Vec<_> = files.iter().map(|file| file.to_string_lossy()).collect();
    let mut tool = kafka.tool("DumpLogSegments");
    let mut tool =
        Process::spawn("DumpLogSegments", tool.args([option, "--files", &files.join(",")]), None)?;
    tool.wait(PATIENCE)?;
    Ok((tool.stdout()?, tool.stderr()?))
}
