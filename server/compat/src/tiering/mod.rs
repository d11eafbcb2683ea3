//! Tiered storage on a real S3 server, read by kcat. Kafka needs a plug-in for that, so these run
//! Skidway even as a control.

mod relay;
mod site;

use anyhow::{Context, Result, ensure};
use kafka_protocol::ResponseError::KafkaStorageError;
use skidway_bench::{Process, topic};
use skidway_client::{Connection, Topic, request};
use skidway_storage::batch::Codec;

use self::relay::Fault;
use self::site::{EARLIEST_LOCAL, LATEST_TIERED, LOCAL_RECORDS, Site, TOPIC, record};
use crate::Test;
use crate::batches::{at_times, now_ms};
use crate::rig::{PATIENCE, Rig, eventually, run};

const UP: &str = "skidway_tiering_store_up";
const CONSUME: &str = "-C -q -u -o beginning -X check.crcs=true -X fetch.error.backoff.ms=50";

type Check = fn(&Rig) -> Result<()>;

const CHECKS: [(&str, Check); 2] = [
    ("ten_times_local_retention_is_read_across_a_failover_and_an_outage", failover_and_outage),
    (
        "a_store_that_garbles_or_stalls_loses_nothing_and_holds_up_only_cold_reads",
        garbles_and_stalls,
    ),
];

pub(crate) fn tests() -> impl Iterator<Item = Test> {
    CHECKS
        .into_iter()
        .map(|(name, check)| -> Test { (format!("tiering::{name}"), Box::new(check)) })
}

fn check_records(output: &str, count: i64) -> Result<()> {
    let lines = output.lines().count();
    ensure!(
        output == (0..count).map(record).collect::<String>(),
        "{lines} records of {count} differ"
    );
    Ok(())
}

/// One consumer is under way while the store is down, and while its leader is killed in mid-upload.
fn failover_and_outage(rig: &Rig) -> Result<()> {
    let mut site = Site::start(rig, 3, &[])?;
    let [early, middle, end] = [10, 12, 14].map(|times| times * LOCAL_RECORDS);
    site.write(0..early)?;
    site.wait_for_release(early)?;
    site.relay.set(Fault::StallIndexes);
    site.write(early..middle)?;
    eventually("an upload to be half done", || Ok(site.relay.strikes()), |&count| count > 0)?;

    let (leader, local_start) = site.offset_at(EARLIEST_LOCAL)?;
    let bytes_at = |offset| Ok(site.fetch(leader, offset)?.records.unwrap_or_default().len());
    // So the consumer gets its first records, from the cache, and is then caught among the cold ones.
    eventually("a cold read", || bytes_at(0), |&bytes| bytes > 0)?;
    site.relay.set(Fault::Refuse);
    let mut consumer =
        Process::spawn("kcat", &mut site.kcat(&format!("{CONSUME} -c {end}")), None)?;
    eventually("the metric to show it", || site.metric(leader, UP), |&up| up == 0.0)?;
    let cold = || Ok(site.fetch(leader, early / 2)?.error_code);
    eventually("a retriable error", cold, |&code| code == KafkaStorageError.code())?;
    eventually("a local read", || bytes_at(middle - 1), |&bytes| bytes > 0)?;

    site.cluster.kill(leader);
    site.write(middle..end)?;
    let read = consumer.stdout()?.lines().count() as i64;
    ensure!(read < local_start, "the consumer read {read} records with no store");
    site.relay.set(Fault::None);
    consumer.wait(PATIENCE)?;
    check_records(&consumer.stdout()?, end)?;

    // The next leader has gone on from where the store ended.
    site.wait_for_release(end)?;
    ensure!(site.wait_for_no_orphan()? >= 12, "the store has too few segments");
    site.check_logs_for_keys()?;
    site.connect()?.delete_topic(TOPIC)?;
    eventually("the objects to go", || site.store.objects(), Vec::is_empty).map(drop)
}

fn garbles_and_stalls(rig: &Rig) -> Result<()> {
    let site = Site::start(rig, 1, &[("skidway.tiering.timeout.ms", "2000")])?;
    let [early, end] = [4, 6].map(|times| times * LOCAL_RECORDS);
    site.relay.set(Fault::Garble);
    site.write(0..early)?;
    let is_noticed = |log: &String| log.contains("it reads back as other bytes");
    eventually("a garbled upload to be noticed", || Ok(site.cluster.stderr(1)), is_noticed)?;
    let ends = [site.offset_at(LATEST_TIERED)?.1, site.offset_at(EARLIEST_LOCAL)?.1];
    ensure!(ends == [-1, 0], "garbled records were recorded or released: {ends:?}");
    site.relay.set(Fault::None);
    site.wait_for_release(early)?;

    site.relay.set(Fault::Stall);
    site.write(early..end)?;
    // An answer for the local records does not wait for the cold ones that are asked for with them.
    let mut broker = Connection::connect(site.cluster.address(1))?;
    let hot = topic::create(&mut broker, "hot", 1, &[])?;
    topic::append(&mut broker, &hot, 0, at_times(Codec::None, &[now_ms()]))?;
    let mut mixed = request::fetch(&Topic::named(TOPIC), [(0, 0)]).with_max_wait_ms(i32::MAX);
    mixed.topics.extend(request::fetch(&hot, [(0, 0)]).topics);
    let answers = broker.call(12, &mixed.with_min_bytes(1))?.responses.into_iter();
    let answers = answers.flat_map(|topic| topic.partitions);
    let answers =
        Vec::from_iter(answers.map(|it| (it.error_code, it.records.unwrap_or_default().len())));
    ensure!(matches!(answers[..], [(0, 0), (0, 1..)]), "a mixed fetch gave {answers:?}");
    let cold = || Ok(site.fetch(1, 0)?.error_code);
    eventually("a retriable error", cold, |&code| code == KafkaStorageError.code())?;
    eventually("the metric to show it", || site.metric(1, UP), |&up| up == 0.0)?;

    site.relay.set(Fault::None);
    site.wait_for_release(end)?;
    check_records(&run("kcat", &mut site.kcat(&format!("{CONSUME} -e")), "")?, end)?;
    site.wait_for_no_orphan().context("garbled uploads stay")?;
    site.check_logs_for_keys()
}
