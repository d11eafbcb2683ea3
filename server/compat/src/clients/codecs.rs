//! Clients write and read records in each codec, which are also checked as the broker holds them.

use anyhow::{Context, Result, ensure};
use skidway_bench::topic;
use skidway_client::{Topic, request};
use skidway_storage::batch::{self, Codec};

use super::Session;
use super::line::{self, Line, expect};
use crate::group::Group;

const PARTITIONS: i32 = 3;
/// With the longest values, more than one fetch's worth in each partition.
const RECORDS_PER_PARTITION: i64 = 500;

pub(super) fn round_trips(session: &Session<'_>, codec: Codec) -> Result<()> {
    let lines = sample(PARTITIONS);
    topic::create(&mut session.connect()?, &session.name, PARTITIONS, &[])?;
    session.program().produce(codec, &lines)?;
    expect(&lines, stored(session, PARTITIONS, codec)?).context("as stored")?;
    expect(&lines, consumed(session, PARTITIONS)?).context("as consumed")
}

pub(super) fn reads_what_the_broker_compressed(session: &Session<'_>, codec: Codec) -> Result<()> {
    let lines = sample(1);
    let mut connection = session.connect()?;
    let settings = [("compression.type", &*codec.to_string())];
    let topic = topic::create(&mut connection, &session.name, 1, &settings)?;
    for lines in lines.chunks(100) {
        topic::append(&mut connection, &topic, 0, line::batch(lines))?;
    }
    expect(&lines, stored(session, 1, codec)?).context("as stored")?;
    expect(&lines, consumed(session, 1)?).context("as consumed")
}

pub(super) fn creates_a_topic_by_writing(session: &Session<'_>) -> Result<()> {
    let lines = sample(1);
    session.program().produce(Codec::None, &lines)?;
    expect(&lines, stored(session, 1, Codec::None)?)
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

fn consumed(session: &Session<'_>, partitions: i32) -> Result<Vec<String>> {
    let (name, protocol) = (&session.name, session.client.protocols()[0]);
    let mut reader = session.program().consume(name, "reader", protocol)?;
    let ends = (0..partitions).map(|partition| ((name.clone(), partition), RECORDS_PER_PARTITION));
    Group::new(session.broker.address(), name)
        .wait_for_commits(&ends.collect(), || reader.ensure_running())?;
    reader.leave()
}

/// Fetches every batch with no client in between, and checks that each is in `codec`.
fn stored(session: &Session<'_>, partitions: i32, codec: Codec) -> Result<Vec<String>> {
    let (mut connection, topic) = (session.connect()?, Topic::named(&session.name));
    let mut lines = Vec::new();
    for partition in 0..partitions {
        let mut offset = 0;
        loop {
            let response = connection.call(12, &request::fetch(&topic, [(partition, offset)]))?;
            let fetched = &response.responses[0].partitions[0];
            ensure!(fetched.error_code == 0, "Fetch gave error {}", fetched.error_code);
            if offset == fetched.high_watermark {
                break;
            }
            let from = offset;
            // Kafka ends a full response with part of a batch.
            for batch in batch::batches(fetched.records.as_deref().unwrap_or_default()).flatten() {
                let found = batch.header().codec();
                ensure!(found == codec, "the batch at {offset} has codec {found}, not {codec}");
                batch.verify_crc()?;
                batch.for_each_record(|record| lines.push(line::of_record(partition, record)))?;
                offset = batch.header().next_offset().0;
            }
            ensure!(offset > from, "Fetch gave no batch at {from}, below the high watermark");
        }
    }
    Ok(lines)
}
