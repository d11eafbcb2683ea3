//! Transactions on one real broker, through waits, kills and timeouts.

use std::time::Duration;

use kafka_protocol::ResponseError::{InvalidProducerEpoch, InvalidTopicException};
use kafka_protocol::messages::{GroupId, OffsetFetchRequest};
use skidway_client::{DEFAULT_TIMEOUT, Topic, Transactor, request};
use skidway_harness::Broker;
use skidway_storage::batch::{Builder, Codec};

use crate::rig::batches::{self, now_ms};
use crate::rig::{Client, Finished, Outcome, http, outcome, setup, skidway, start, wait_until};

const AGE: &str = "skidway_oldest_open_transaction_age_seconds";
const READ_COMMITTED: i8 = 1;

impl Client {
    pub(crate) fn transactor(&mut self, id: &str, timeout: Duration) -> Transactor {
        let new = Transactor::named(id);
        self.ask(&new.find_coordinator());
        let given = self.ask(&new.init(timeout.as_millis() as i32));
        assert_eq!(outcome(given.error_code), Ok(()));
        Transactor { producer_id: given.producer_id, epoch: given.producer_epoch, ..new }
    }

    /// The first batch of a transaction, to each of these partitions.
    pub(crate) fn write(
        &mut self,
        it: &Transactor,
        topic: &Topic,
        partitions: &[i32],
        value: &str,
    ) -> Vec<Outcome<i64>> {
        let batch =
            Builder::new(Codec::None).producer(it.producer_id.0, it.epoch, 0).transactional();
        let batch = batch.record(now_ms(), None, Some(value.as_bytes())).build();
        Self::base_offsets(
            self.ask(&it.produce(topic, partitions.iter().map(|&index| (index, batch.clone())))),
        )
    }

    pub(crate) fn end(&mut self, it: &mut Transactor, commits: bool) {
        let ended = self.ask(&it.end(commits));
        assert_eq!(outcome(ended.error_code), Ok(()));
        it.epoch = ended.producer_epoch;
    }

    fn stable_offset(&mut self, topic: &Topic, partition: i32) -> i64 {
        self.fetch(topic, partition, 0).last_stable_offset
    }
}

pub(crate) fn read_committed(broker: &Broker, count: usize) -> String {
    let mut command = skidway();
    command.args(["consume", "--topic", "events", "--partition", "0", "--from-beginning"]);
    command.args(["--isolation-level", "read_committed", "--max-messages", &count.to_string()]);
    let finished =
        Finished::running(command.args(["--bootstrap-server", &broker.address().to_string()]));
    assert_eq!(finished.code, Some(0), "{finished:?}");
    finished.stdout
}

#[test]
fn a_waiting_reader_is_woken_by_the_marker_and_not_before() {
    let (broker, mut client) = start(setup());
    let (topic, mut it) =
        (client.create("events", 1, &[]), client.transactor("a", DEFAULT_TIMEOUT));
    let fetch = request::fetch(&topic, [(0, 0)]).with_isolation_level(READ_COMMITTED);
    let mut reader = Client::of(&broker);
    let waiting = reader.post(&fetch.with_min_bytes(1).with_max_wait_ms(i32::MAX));
    assert_eq!(client.write(&it, &topic, &[0], "one"), [Ok(0)]);
    client.fill(&topic, 0, 1, 10);
    reader.assert_silent();
    client.end(&mut it, true);
    let data = Client::partitions(reader.answer(waiting)).remove(0);
    assert_eq!((data.last_stable_offset, batches::fetched(&data).len()), (3, 3));
}

#[test]
fn one_transaction_follows_another_with_no_retry() {
    let (broker, mut client) = start(setup());
    let (topic, mut it) =
        (client.create("events", 4, &[]), client.transactor("a", DEFAULT_TIMEOUT));
    for number in 0..30 {
        assert_eq!(
            client.write(&it, &topic, &[0, 1, 2, 3], &number.to_string()),
            [Ok(2 * number); 4]
        );
        client.end(&mut it, number % 10 == 9);
    }
    assert_eq!(read_committed(&broker, 3), "9\n19\n29\n");
}

#[test]
fn an_open_transaction_and_its_offsets_outlast_a_kill_and_show_their_age() {
    let (broker, mut client) = start(setup().set("log.flush.interval.ms", 60_000));
    let (topic, mut it) =
        (client.create("events", 2, &[]), client.transactor("a", 10 * DEFAULT_TIMEOUT));
    let group = GroupId("readers".into());
    client.write(&it, &topic, &[0, 1], "aborted");
    client.end(&mut it, false);
    assert_eq!(client.write(&it, &topic, &[0, 1], "committed"), [Ok(2); 2]);
    client.ask(&it.add_offsets(&group));
    assert_eq!(
        client.ask(&it.commit_offset(&group, &topic, 0, 42)).topics[0].partitions[0].error_code,
        0
    );

    let (broker, mut client) = start(broker.kill().cores(1));
    client.wait_until_served(&topic, 2);
    wait_until("the transaction has an age", || http::metric(&broker, AGE) > 0.0);
    assert!(http::metric(&broker, AGE) < 600.0);
    let fetch = OffsetFetchRequest::default().with_group_id(group).with_topics(None);
    assert_eq!(
        (client.stable_offset(&topic, 1), client.call(7, &fetch).unwrap().topics.len()),
        (2, 0)
    );
    client.end(&mut it, true);
    wait_until("the offset counts", || !client.call(7, &fetch).unwrap().topics.is_empty());
    assert_eq!(client.call(7, &fetch).unwrap().topics[0].partitions[0].committed_offset, 42);
    assert_eq!(read_committed(&broker, 1), "committed\n");
    wait_until("no transaction is open", || http::metric(&broker, AGE) == 0.0);
}

#[test]
fn a_transaction_times_out_after_a_kill_though_nobody_asks() {
    let (broker, mut client) = start(setup());
    let (topic, it) =
        (client.create("events", 1, &[]), client.transactor("a", Duration::from_secs(3)));
    assert_eq!(client.write(&it, &topic, &[0], "left"), [Ok(0)]);
    let (_broker, mut client) = start(broker.kill());
    wait_until("it is aborted", || client.stable_offset(&topic, 0) == 2);
    assert_eq!(client.write(&it, &topic, &[0], "late"), [Err(InvalidProducerEpoch)]);
}

#[test]
fn a_transaction_ends_though_one_of_its_topics_is_deleted() {
    let (_broker, mut client) = start(setup());
    let [kept, deleted] = ["kept", "deleted"].map(|name| client.create(name, 1, &[]));
    let mut it = client.transactor("a", DEFAULT_TIMEOUT);
    client.write(&it, &kept, &[0], "one");
    client.write(&it, &deleted, &[0], "one");
    client.delete(&deleted);
    client.end(&mut it, true);
    assert_eq!(client.write(&it, &kept, &[0], "two"), [Ok(2)]);
}

#[test]
fn only_coordinators_write_to_their_topic() {
    let (_broker, mut client) = start(setup());
    let it = client.transactor("a", DEFAULT_TIMEOUT);
    let topic = Topic {
        id: client.describe("__transaction_state").topic_id,
        ..Topic::named("__transaction_state")
    };
    assert_eq!(client.produce(&topic, 0, &batches::sized(10)), Err(InvalidTopicException));
    let written = client.ask(&it.abort_in(&topic, 0, 0));
    assert_eq!(
        outcome(written.markers[0].topics[0].partitions[0].error_code),
        Err(InvalidTopicException)
    );
}
