//! Real clients write and read records, which are also checked as the broker holds them.
//!
//! Records pass to and from a client as lines of tab-separated fields: partition, offset, key,
//! value and headers. `NULL` stands for a null key or value, and headers read `a=1,b=2`.

use std::fs::File;
use std::io::Write;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use skidway_bench::{Broker, Process, topic};
use skidway_client::{Connection, Topic, request};
use skidway_storage::batch::{self, Builder, Codec, Record};
use tempfile::NamedTempFile;

use crate::Test;
use crate::batches::now_ms;
use crate::rig::{Rig, with_log};

const JAVA_CLIENT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/clients/Client.java");
const PYTHON_CLIENT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/clients/client.py");

const PATIENCE: Duration = Duration::from_secs(120);
const PARTITIONS: i32 = 3;
/// With the longest values, more than one fetch's worth in each partition.
const RECORDS_PER_PARTITION: i64 = 500;
const NULL: &str = "NULL";

/// The same on every record, as kcat demands. librdkafka leaves a batch uncompressed unless that
/// makes it smaller, so one is long enough for any record to shrink on its own.
fn headers() -> [(&'static str, String); 2] {
    [("from", "compat".to_owned()), ("padding", "-".repeat(300))]
}

#[derive(Debug)]
struct Line {
    partition: i32,
    offset: i64,
    key: Option<String>,
    value: Option<String>,
}

impl Line {
    fn text(&self) -> String {
        let [key, value] = [&self.key, &self.value].map(|field| field.as_deref().unwrap_or(NULL));
        let headers = headers().map(|(name, value)| format!("{name}={value}")).join(",");
        format!("{}\t{}\t{key}\t{value}\t{headers}", self.partition, self.offset)
    }
}

/// Keys and values of many sizes, some null and some larger than any codec's block.
fn sample(partitions: i32) -> Vec<Line> {
    let mut random = fastrand::Rng::with_seed(0);
    let mut line = |partition, offset| {
        let repeats = if offset % 100 == 50 { 25_000 } else { random.usize(1..100) };
        let word: String = (0..8).map(|_| random.alphanumeric()).collect();
        let key = (offset % 7 != 3).then(|| format!("clé-{partition}-{offset}"));
        let value = (offset % 7 != 5).then(|| format!("{word} ").repeat(repeats));
        Line { partition, offset, key, value }
    };
    let places = (0..partitions).flat_map(|p| (0..RECORDS_PER_PARTITION).map(move |o| (p, o)));
    places.map(|(partition, offset)| line(partition, offset)).collect()
}

#[derive(Clone, Copy, Debug)]
enum Client {
    Kcat,
    Java,
    ConfluentKafka,
}

/// One client, pointed at one topic.
struct Session<'a> {
    rig: &'a Rig,
    broker: &'a Broker,
    client: Client,
    topic: Topic,
}

type Check = fn(&Session<'_>, Codec) -> Result<()>;

pub(crate) fn tests() -> impl Iterator<Item = Test> {
    let clients = [
        ("kcat", Client::Kcat),
        ("java", Client::Java),
        ("confluent_kafka", Client::ConfluentKafka),
    ];
    let checks: [(&str, Check, &[Codec]); 3] = [
        ("round_trips", round_trips, &Codec::ALL),
        ("reads_what_the_broker_compressed", reads_what_the_broker_compressed, &Codec::ALL[1..]),
        ("creates_a_topic_by_writing", creates_a_topic_by_writing, &[Codec::None]),
    ];
    let mut tests = Vec::<Test>::new();
    for (client_name, client) in clients {
        for (check_name, check, codecs) in checks {
            for &codec in codecs {
                let name = format!("clients::{client_name}::{check_name}::{codec}");
                let topic = Topic::named(&name.replace("::", "."));
                let test = move |rig: &Rig| {
                    let broker = rig.subject()?;
                    with_log(broker, check(&Session { rig, broker, client, topic }, codec))
                };
                tests.push((name, Box::new(test)));
            }
        }
    }
    tests.into_iter()
}

fn round_trips(session: &Session<'_>, codec: Codec) -> Result<()> {
    let lines = sample(PARTITIONS);
    topic::create(&mut session.connect()?, &session.topic.name, PARTITIONS, &[])?;
    session.produce(codec, &lines)?;
    expect(&lines, session.stored(PARTITIONS, codec)?).context("as stored")?;
    expect(&lines, session.consume()?).context("as consumed")
}

fn reads_what_the_broker_compressed(session: &Session<'_>, codec: Codec) -> Result<()> {
    let (lines, headers) = (sample(1), headers());
    let mut connection = session.connect()?;
    let settings = [("compression.type", &*codec.to_string())];
    let topic = topic::create(&mut connection, &session.topic.name, 1, &settings)?;
    for lines in lines.chunks(100) {
        let batch = lines.iter().fold(Builder::new(Codec::None), |batch, line| {
            let [key, value] =
                [&line.key, &line.value].map(|field| field.as_deref().map(str::as_bytes));
            let headers =
                headers.iter().map(|(name, value)| (name.as_bytes(), Some(value.as_bytes())));
            batch.record_with_headers(now_ms(), key, value, headers)
        });
        topic::append(&mut connection, &topic, 0, batch.build())?;
    }
    expect(&lines, session.stored(1, codec)?).context("as stored")?;
    expect(&lines, session.consume()?).context("as consumed")
}

fn creates_a_topic_by_writing(session: &Session<'_>, codec: Codec) -> Result<()> {
    let lines = sample(1);
    session.produce(codec, &lines)?;
    expect(&lines, session.stored(1, codec)?)
}

/// Partitions may interleave in `actual`, but each must be in order.
fn expect(lines: &[Line], mut actual: Vec<String>) -> Result<()> {
    actual.sort_by_cached_key(|line| line.split('\t').next().map(str::to_owned));
    for (expected, actual) in lines.iter().map(Line::text).zip(&actual) {
        ensure!(expected == *actual, "expected {expected:.100}\n but got {actual:.100}");
    }
    ensure!(actual.len() == lines.len(), "got {} records of {}", actual.len(), lines.len());
    Ok(())
}

impl Session<'_> {
    fn connect(&self) -> Result<Connection> {
        Ok(Connection::connect(self.broker.address())?)
    }

    fn command(&self, verb: &str) -> Command {
        let (broker, topic) = (self.broker.address().to_string(), self.topic.name.as_str());
        let (mut command, arguments) = match self.client {
            Client::Kcat => (Command::new("kcat"), vec!["-b", &broker, "-t", topic, "-Z"]),
            Client::Java => (self.rig.kafka.java(), vec![JAVA_CLIENT, verb, &broker, topic]),
            Client::ConfluentKafka => {
                (Command::new("python3"), vec![PYTHON_CLIENT, verb, &broker, topic])
            }
        };
        command.args(arguments);
        command
    }

    fn run(&self, command: &mut Command, input: impl Iterator<Item = String>) -> Result<String> {
        let mut file = NamedTempFile::new()?;
        file.write_all(input.map(|line| line + "\n").collect::<String>().as_bytes())?;
        command.stdin(File::open(&file)?).env("PYTHONUTF8", "1");
        let mut process = Process::spawn(&format!("{:?}", self.client), command, None)?;
        process.wait(PATIENCE)?;
        process.stdout()
    }

    fn produce(&self, codec: Codec, lines: &[Line]) -> Result<()> {
        let codec = codec.to_string();
        let Client::Kcat = self.client else {
            return self
                .run(self.command("produce").arg(codec), lines.iter().map(Line::text))
                .map(drop);
        };
        // kcat writes to one partition a run, and takes an empty field for null.
        for lines in lines.chunk_by(|a, b| a.partition == b.partition) {
            let mut kcat = self.command("produce");
            kcat.args(["-P", "-K", "\t", "-z", &codec, "-p", &lines[0].partition.to_string()]);
            kcat.args(headers().map(|(name, value)| format!("-H{name}={value}")));
            let fields = |line: &Line| {
                [&line.key, &line.value].map(|field| field.clone().unwrap_or_default()).join("\t")
            };
            self.run(&mut kcat, lines.iter().map(fields))?;
        }
        Ok(())
    }

    fn consume(&self) -> Result<Vec<String>> {
        let mut command = self.command("consume");
        if let Client::Kcat = self.client {
            command.args(["-C", "-e", "-X", "check.crcs=true", "-f", r"%p\t%o\t%k\t%s\t%h\n"]);
        }
        Ok(self.run(&mut command, [].into_iter())?.lines().map(str::to_owned).collect())
    }

    /// Fetches every batch with no client in between, and checks that each is in `codec`.
    fn stored(&self, partitions: i32, codec: Codec) -> Result<Vec<String>> {
        let mut connection = self.connect()?;
        let mut lines = Vec::new();
        for partition in 0..partitions {
            let mut offset = 0;
            loop {
                let response =
                    connection.call(12, &request::fetch(&self.topic, [(partition, offset)]))?;
                let fetched = &response.responses[0].partitions[0];
                ensure!(fetched.error_code == 0, "Fetch gave error {}", fetched.error_code);
                if offset == fetched.high_watermark {
                    break;
                }
                let from = offset;
                // Kafka ends a full response with part of a batch.
                for batch in
                    batch::batches(fetched.records.as_deref().unwrap_or_default()).flatten()
                {
                    let found = batch.header().codec();
                    ensure!(found == codec, "the batch at {offset} has codec {found}, not {codec}");
                    batch.verify_crc()?;
                    batch.for_each_record(|record| lines.push(text_of(partition, record)))?;
                    offset = batch.header().next_offset().0;
                }
                ensure!(offset > from, "Fetch gave no batch at {from}, below the high watermark");
            }
        }
        Ok(lines)
    }
}

fn text_of(partition: i32, Record { offset, key, value, headers, .. }: Record<'_>) -> String {
    let text =
        |field: Option<&[u8]>| field.map_or(NULL.into(), String::from_utf8_lossy).into_owned();
    let headers: Vec<_> =
        headers.map(|(name, value)| [text(Some(name)), text(value)].join("=")).collect();
    format!("{partition}\t{offset}\t{}\t{}\t{}", text(key), text(value), headers.join(","))
}
