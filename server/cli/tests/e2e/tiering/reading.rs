//! What consumers see of records that are only in the store.

use std::time::{Duration, Instant};

use skidway_client::DEFAULT_TIMEOUT;
use skidway_client::configs::{Edit, Resource};
use skidway_client::request::{self, EARLIEST, MAX_TIMESTAMP};
use skidway_storage::batch::Codec;

use super::{BATCH_BYTES, NAME, NOTHING_LOCAL, start_with};
use crate::retention::delete_before;
use crate::rig::store::{EARLIEST_LOCAL, LATEST_TIERED, Store, TIERED};
use crate::rig::{KIB, MIB, batches, files, http, start, wait_until};
use crate::transactions::read_committed;

const DOWNLOADED: &str = r#"skidway_tiering_bytes_total{operation="get"}"#;

#[test]
fn a_consumer_reads_across_both_tiers_before_and_after_a_kill() {
    let store = Store::new();
    let (broker, mut client) = start_with(&store);
    let (topic, mut sent) = client.create_mostly_remote();
    let dir = files::partition_dir(&broker.setup().log_dir(), &topic, 0);
    wait_until("the files are gone", || files::segments(&dir).len() <= 1);
    let remote = store.objects(".log").into_iter().flat_map(|part| files::batches_in(&part));
    batches::assert_same(&Vec::from_iter(remote), &sent[..9]);
    client.assert_log(&topic, 0, &sent);
    let size = r#"kafka_server_brokertopicmetrics_remotelogsizebytes{topic="events"}"#;
    http::wait_for(&broker, size, 9 * sent[0].len());

    let (_broker, mut client) = start(broker.kill().cores(1));
    client.wait_until_served(&topic, 1);
    let ends = [EARLIEST, EARLIEST_LOCAL, LATEST_TIERED].map(|it| client.offset_at(&topic, it));
    assert_eq!(ends, [Ok(0), Ok(9), Ok(8)]);
    sent.extend(client.fill(&topic, 0, 6, BATCH_BYTES));
    client.wait_for_offset(&topic, EARLIEST_LOCAL, 15);
    client.assert_log(&topic, 0, &sent);

    // The kill began an epoch at offset 11, and both sides of that are in the store by now.
    assert_eq!(client.list_offset(&topic, 0, EARLIEST).leader_epoch, 0);
    let ended = client.ask(&request::offset_for_leader_epoch(&topic, 0, 0));
    assert_eq!(ended.topics[0].partitions[0].end_offset, 11);
    assert_eq!(client.produce_in_full(&topic, 0, &sent[0]).log_start_offset, 0);
}

#[test]
fn times_are_found_in_the_store_as_they_would_be_locally() {
    let store = Store::new();
    let (_broker, mut client) = start_with(&store);
    let settings = [TIERED, ("retention.ms", "-1"), ("internal.segment.bytes", "220")];
    let [tiered, local] = [(NAME, &settings[..]), ("local", &settings[1..])]
        .map(|(name, settings)| client.create(name, 1, settings));
    for times in [[20, 90, 40], [30, 10, 50], [60, 80, 55], [5, 5, 5], [70, 80, 75]] {
        for topic in [&tiered, &local] {
            client.produce(topic, 0, &batches::timed(Codec::None, &times)).unwrap();
        }
    }
    client.change_topic(&[("local.retention.bytes", "1")]).unwrap();
    client.wait_for_offset(&tiered, EARLIEST_LOCAL, 12);

    for start in [0, 2, 4, 8, 13] {
        assert_eq!(
            [&tiered, &local].map(|it| delete_before(&mut client, it, start)),
            [Ok(start); 2]
        );
        for time in (0..=95).step_by(5).chain([EARLIEST, MAX_TIMESTAMP]) {
            let [found, expected] = [&tiered, &local].map(|it| client.list_offset(it, 0, time));
            assert_eq!(found, expected, "at time {time}, from offset {start}");
        }
    }
}

#[test]
fn an_open_transaction_stays_local_and_an_aborted_one_stays_hidden() {
    let store = Store::new();
    let (broker, mut client) = start_with(&store);
    let topic = client.create(NAME, 1, &[TIERED, NOTHING_LOCAL]);
    let [mut long, mut short] = ["long", "short"].map(|id| client.transactor(id, DEFAULT_TIMEOUT));
    let lag = r#"kafka_server_brokertopicmetrics_remotecopylagbytes{topic="events"}"#;
    client.write(&long, &topic, &[0], "aborted late");
    wait_until("it is sealed, apart from its marker", || http::metric(&broker, lag) > 0.0);
    for (value, commits) in [("first", true), ("aborted", false), ("second", true)] {
        client.write(&short, &topic, &[0], value);
        client.end(&mut short, commits);
    }
    assert_eq!((client.offset_at(&topic, LATEST_TIERED), store.objects("")), (Ok(-1), vec![]));

    client.end(&mut long, false);
    client.wait_for_offset(&topic, EARLIEST_LOCAL, 8);
    assert_eq!(read_committed(&broker, 2), "first\nsecond\n");
}

#[test]
fn reads_are_ranged_prefetched_and_cached_under_the_budget() {
    let store = Store::new();
    let (broker, mut client) = start_with(&store);
    let topic = client.create(NAME, 1, &[TIERED]);
    // Eight to a block, and two blocks to a part.
    let sent = client.fill(&topic, 0, 32, 512 * KIB);
    client.change_topic(&[NOTHING_LOCAL]).unwrap();
    client.wait_for_offset(&topic, EARLIEST_LOCAL, 32);
    assert_eq!(store.objects(".log").len(), 2);

    let blocks = |broker: &_| http::metric(broker, DOWNLOADED) as usize / (4 * MIB);
    let (broker, mut client) =
        start(broker.terminate().set("skidway.tiering.prefetch.bytes", 8 * MIB));
    batches::assert_same(&batches::fetched(&client.fetch(&topic, 0, 9)), &sent[9..10]);
    wait_until("the next block is on hand", || blocks(&broker) == 2);
    client.assert_log(&topic, 0, &sent);
    client.fetch(&topic, 0, 0);
    assert_eq!(blocks(&broker), 4);

    let (broker, mut client) = start(broker.terminate().set("skidway.tiering.cache.bytes", MIB));
    client.assert_log(&topic, 0, &sent);
    client.fetch(&topic, 0, 0);
    assert!(blocks(&broker) > 4);
}

#[test]
fn uploads_and_downloads_keep_to_their_rates() {
    let store = Store::new();
    let (_broker, mut client) = start_with(&store);
    let rates = ["copy", "fetch"].map(|it| format!("remote.log.manager.{it}.max.bytes.per.second"));
    client
        .change(Resource::all_brokers(), &rates.each_ref().map(|it| Edit::Set(it, "18000")))
        .unwrap();

    let began = Instant::now();
    let (topic, sent) = client.create_mostly_remote();
    let (uploaded, least) = (Instant::now(), Duration::from_millis(500));
    client.assert_log(&topic, 0, &sent);
    assert!(uploaded - began > least && uploaded.elapsed() > least);
}
