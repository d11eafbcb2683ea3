//! Incremental fetches, which name and return only the partitions that changed.

use std::collections::BTreeSet;

use kafka_protocol::ResponseError::{FetchSessionIdNotFound, InvalidFetchSessionEpoch};
use kafka_protocol::messages::FetchRequest;
use kafka_protocol::messages::fetch_request::ForgottenTopic;
use kafka_protocol::messages::fetch_response::PartitionData;
use skidway_client::{Topic, request};

use crate::fetch::until_woken;
use crate::rig::batches::{assert_same, fetched};
use crate::rig::{Client, newest, outcome, setup, start};

pub(crate) const OPENING_EPOCH: i32 = 0;
const CLOSING_EPOCH: i32 = -1;

pub(crate) struct Session {
    topic: Topic,
    id: i32,
    epoch: i32,
}

impl Session {
    /// Opens a session at offset 0 of the first `partitions`.
    pub(crate) fn open(client: &mut Client, version: i16, topic: &Topic, partitions: i32) -> Self {
        let request = request::fetch(topic, (0..partitions).map(|partition| (partition, 0)));
        let response = client.call(version, &request.with_session_epoch(OPENING_EPOCH)).unwrap();
        let id = response.session_id;
        assert_ne!(id, 0, "the broker declined the session");
        assert_eq!(Client::partitions(response).len(), partitions as usize);
        Self { topic: topic.clone(), id, epoch: OPENING_EPOCH }
    }

    /// The next request, which adds or moves these partitions.
    pub(crate) fn next(&mut self, moved: &[(i32, i64)]) -> FetchRequest {
        self.epoch += 1;
        let mut request = request::fetch(&self.topic, moved.iter().copied());
        request.topics.retain(|topic| !topic.partitions.is_empty());
        request.with_session_id(self.id).with_session_epoch(self.epoch)
    }
}

fn indexes(partitions: &[PartitionData]) -> Vec<i32> {
    partitions.iter().map(|data| data.partition_index).collect()
}

#[test]
fn a_session_returns_only_what_changed_by_name_and_by_id() {
    let (_broker, mut client) = start(setup());
    for version in [7, 12, newest::<FetchRequest>()] {
        let topic = client.create(&format!("events-{version}"), 4, &[]);
        let mut session = Session::open(&mut client, version, &topic, 4);
        let mut fetch = |client: &mut Client, moved: &[(i32, i64)]| {
            let response = client.call(version, &session.next(moved)).unwrap();
            assert_eq!(response.session_id, session.id);
            Client::partitions(response)
        };
        assert!(indexes(&fetch(&mut client, &[])).is_empty());

        let sent = client.fill(&topic, 2, 1, 10);
        // Until the consumer moves on, it is offered the same records.
        for _ in 0..2 {
            let changed = fetch(&mut client, &[]);
            assert_eq!(indexes(&changed), [2]);
            assert_same(&fetched(&changed[0]), &sent);
        }
        assert!(indexes(&fetch(&mut client, &[(2, 1)])).is_empty());
    }
}

#[test]
fn partitions_join_and_leave_a_session() {
    let (_broker, mut client) = start(setup());
    let topic = client.create("events", 3, &[]);
    let mut session = Session::open(&mut client, newest::<FetchRequest>(), &topic, 2);
    assert_eq!(indexes(&client.fetch_all(&session.next(&[(2, 0)]))), [2], "even with no records");

    for partition in 0..3 {
        client.fill(&topic, partition, 1, 10);
    }
    let forgotten = ForgottenTopic::default().with_topic_id(topic.id).with_partitions(vec![1]);
    let request = session.next(&[]).with_forgotten_topics_data(vec![forgotten]);
    assert_eq!(indexes(&client.fetch_all(&request)), [0, 2]);
}

#[test]
fn a_long_poll_waits_on_partitions_that_the_request_does_not_name() {
    let (broker, mut producer) = start(setup());
    let topic = producer.create("events", 4, &[]);
    let mut consumer = Client::of(&broker);
    let mut session = Session::open(&mut consumer, newest::<FetchRequest>(), &topic, 4);
    for (partition, moved) in [(0, &[][..]), (1, &[(0, 1)])] {
        let waiting = consumer.post(&until_woken(session.next(moved)));
        consumer.assert_silent();
        producer.fill(&topic, partition, 1, 10);
        assert_eq!(indexes(&Client::partitions(consumer.answer(waiting))), [partition]);
    }
}

#[test]
fn under_a_tight_limit_each_partition_gets_its_turn() {
    let (_broker, mut client) = start(setup());
    let topic = client.create("events", 4, &[]);
    let mut session = Session::open(&mut client, newest::<FetchRequest>(), &topic, 4);
    for partition in 0..4 {
        client.fill(&topic, partition, 1, 100);
    }
    let mut served = BTreeSet::new();
    for _ in 0..4 {
        let mut data = client.fetch_all(&session.next(&[]).with_max_bytes(1));
        data.retain(|data| !fetched(data).is_empty());
        served.extend(indexes(&data));
    }
    assert_eq!(served, BTreeSet::from([0, 1, 2, 3]));
}

#[test]
fn a_wrong_epoch_or_an_unknown_session_is_reported() {
    let (_broker, mut client) = start(setup());
    let topic = client.create("events", 1, &[]);
    let mut session = Session::open(&mut client, newest::<FetchRequest>(), &topic, 1);
    let request = session.next(&[]);

    let skipped = client.ask(&request.clone().with_session_epoch(5));
    assert_eq!(outcome(skipped.error_code), Err(InvalidFetchSessionEpoch));
    let stranger = client.ask(&request.with_session_id(session.id ^ 0x5555));
    assert_eq!(outcome(stranger.error_code), Err(FetchSessionIdNotFound));
}

#[test]
fn closing_a_session_answers_in_full_and_forgets_it() {
    let (_broker, mut client) = start(setup());
    let topic = client.create("events", 2, &[]);
    let mut session = Session::open(&mut client, newest::<FetchRequest>(), &topic, 2);

    let last = request::fetch(&topic, [(0, 0), (1, 0)]).with_session_id(session.id);
    let response = client.ask(&last.with_session_epoch(CLOSING_EPOCH));
    assert_eq!(response.session_id, 0);
    assert_eq!(indexes(&Client::partitions(response)), [0, 1]);
    assert_eq!(outcome(client.ask(&session.next(&[])).error_code), Err(FetchSessionIdNotFound));
}

#[test]
fn on_a_new_connection_a_session_carries_on_or_is_reported_lost() {
    let (broker, mut client) = start(setup());
    let topic = client.create("events", 2, &[]);
    let mut session = Session::open(&mut client, newest::<FetchRequest>(), &topic, 2);
    client.fill(&topic, 1, 1, 10);

    let response = Client::of(&broker).ask(&session.next(&[]));
    if outcome(response.error_code) != Err(FetchSessionIdNotFound) {
        assert_eq!(indexes(&Client::partitions(response)), [1]);
    }
}
