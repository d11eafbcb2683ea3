//! A connection that speaks the newest versions, returns a broker's error codes as values, and
//! panics on any other failure.

use std::ops::{Deref, DerefMut, RangeInclusive};
use std::time::Duration;

use bytes::Bytes;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::fetch_response::PartitionData;
use kafka_protocol::messages::list_offsets_response::ListOffsetsPartitionResponse;
use kafka_protocol::messages::metadata_response::MetadataResponseTopic;
use kafka_protocol::messages::produce_response::PartitionProduceResponse;
use kafka_protocol::messages::{
    ApiVersionsRequest, DeleteTopicsRequest, FetchRequest, FetchResponse, InitProducerIdResponse,
    MetadataRequest, ProduceResponse,
};
use kafka_protocol::protocol::Request;
use skidway_client::{Connection, DEFAULT_TIMEOUT, Error, Pending, Topic, request};
use skidway_harness::Broker;
use skidway_storage::batch::Codec;

use super::{batches, wait_until};

/// How long to watch for something that must not happen. A slow broker passes such a check.
const QUIET: Duration = Duration::from_millis(150);

pub(crate) type Outcome<T> = Result<T, ResponseError>;

pub(crate) fn outcome(error_code: i16) -> Outcome<()> {
    ResponseError::try_from_code(error_code).map_or(Ok(()), Err)
}

pub(crate) fn versions<R: Request>() -> RangeInclusive<i16> {
    R::VERSIONS.min..=R::VERSIONS.max
}

pub(crate) fn newest<R: Request>() -> i16 {
    R::VERSIONS.max
}

/// Dereferences to its connection, for older versions and raw bytes.
pub(crate) struct Client(pub(crate) Connection);

impl Client {
    pub(crate) fn of(broker: &Broker) -> Self {
        Self(Connection::connect(broker.address()).unwrap())
    }

    #[track_caller]
    pub(crate) fn ask<R: Request>(&mut self, request: &R) -> R::Response {
        self.call(newest::<R>(), request).unwrap()
    }

    /// Sends a request and leaves its response for [`Self::answer`].
    #[track_caller]
    pub(crate) fn post<R: Request>(&mut self, request: &R) -> Pending<R> {
        self.send(newest::<R>(), request).unwrap()
    }

    #[track_caller]
    pub(crate) fn answer<R: Request>(&mut self, pending: Pending<R>) -> R::Response {
        self.receive(pending).unwrap()
    }

    /// Creates a topic, and waits until each of its partitions is served.
    #[track_caller]
    pub(crate) fn create(&mut self, name: &str, count: i32, settings: &[(&str, &str)]) -> Topic {
        let created = self.ask(&request::create_topic(name, count, settings)).topics.remove(0);
        assert_eq!(outcome(created.error_code), Ok(()), "{:?}", created.error_message);
        let topic = Topic { name: created.name, id: created.topic_id };
        self.wait_until_served(&topic, count);
        topic
    }

    #[track_caller]
    pub(crate) fn wait_until_served(&mut self, topic: &Topic, partitions: i32) {
        let request = request::fetch(topic, (0..partitions).map(|partition| (partition, 0)));
        wait_until("every partition is served", || {
            self.fetch_all(&request).iter().all(|partition| partition.error_code == 0)
        });
    }

    /// Deletes a topic, and waits until it is no longer listed.
    #[track_caller]
    pub(crate) fn delete(&mut self, topic: &Topic) {
        let request = request::delete_topic(newest::<DeleteTopicsRequest>(), &topic.name);
        assert_eq!(outcome(self.ask(&request).responses[0].error_code), Ok(()));
        wait_until("the topic is gone", || self.describe(&topic.name).error_code != 0);
    }

    /// Never creates the topic.
    #[track_caller]
    pub(crate) fn describe(&mut self, name: &str) -> MetadataResponseTopic {
        self.ask(&request::metadata(&[name]).with_allow_auto_topic_creation(false)).topics.remove(0)
    }

    /// Sorted.
    #[track_caller]
    pub(crate) fn topic_names(&mut self) -> Vec<String> {
        let topics = self.ask(&MetadataRequest::default().with_topics(None)).topics;
        let mut names: Vec<_> = topics.into_iter().map(|t| t.name.unwrap().to_string()).collect();
        names.sort();
        names
    }

    #[track_caller]
    pub(crate) fn producer_id(&mut self) -> i64 {
        let mut response = InitProducerIdResponse::default();
        // A broker that is reserving more ids may ask the client to try again.
        wait_until("the broker has ids to give", || {
            response = self.ask(&request::init_producer_id());
            outcome(response.error_code) != Err(ResponseError::CoordinatorLoadInProgress)
        });
        assert_eq!((outcome(response.error_code), response.producer_epoch), (Ok(()), 0));
        response.producer_id.0
    }

    #[track_caller]
    pub(crate) fn produce_in_full(
        &mut self,
        topic: &Topic,
        partition: i32,
        batch: &Bytes,
    ) -> PartitionProduceResponse {
        let mut response = self.ask(&request::produce(topic, [(partition, batch.clone())]));
        response.responses.remove(0).partition_responses.remove(0)
    }

    /// Returns the batch's base offset.
    #[track_caller]
    pub(crate) fn produce(&mut self, topic: &Topic, partition: i32, batch: &Bytes) -> Outcome<i64> {
        Self::base_offset(&self.produce_in_full(topic, partition, batch))
    }

    /// The base offsets in a response about one topic, in the order of their partitions.
    pub(crate) fn base_offsets(mut response: ProduceResponse) -> Vec<Outcome<i64>> {
        let mut partitions = response.responses.remove(0).partition_responses;
        partitions.sort_by_key(|partition| partition.index);
        partitions.iter().map(Self::base_offset).collect()
    }

    fn base_offset(response: &PartitionProduceResponse) -> Outcome<i64> {
        outcome(response.error_code).map(|()| response.base_offset)
    }

    /// Appends `count` batches of one record of `bytes` each, and returns them.
    #[track_caller]
    pub(crate) fn fill(
        &mut self,
        topic: &Topic,
        partition: i32,
        count: usize,
        bytes: usize,
    ) -> Vec<Bytes> {
        let sent: Vec<_> = (0..count).map(|_| batches::sized(bytes)).collect();
        for batch in &sent {
            self.produce(topic, partition, batch).unwrap();
        }
        sent
    }

    /// The partitions in a response, in the order of their numbers.
    #[track_caller]
    pub(crate) fn partitions(response: FetchResponse) -> Vec<PartitionData> {
        assert_eq!(outcome(response.error_code), Ok(()));
        let mut all: Vec<_> = response.responses.into_iter().flat_map(|t| t.partitions).collect();
        all.sort_by_key(|partition| partition.partition_index);
        all
    }

    #[track_caller]
    pub(crate) fn fetch_all(&mut self, request: &FetchRequest) -> Vec<PartitionData> {
        Self::partitions(self.ask(request))
    }

    #[track_caller]
    pub(crate) fn fetch(&mut self, topic: &Topic, partition: i32, offset: i64) -> PartitionData {
        self.fetch_all(&request::fetch(topic, [(partition, offset)])).remove(0)
    }

    /// Every batch of a partition, checked to have sound CRCs and no gap between offsets.
    #[track_caller]
    pub(crate) fn read_log(&mut self, topic: &Topic, partition: i32) -> Vec<Bytes> {
        let (mut log, mut next) = (Vec::new(), 0);
        loop {
            let data = self.fetch(topic, partition, next);
            let fetched = batches::fetched(&data);
            assert!(next == data.high_watermark || !fetched.is_empty(), "stuck at offset {next}");
            for batch in fetched {
                let header = batches::header(&batch);
                assert_eq!(header.base_offset.0, next, "in partition {partition}");
                next = header.next_offset().0;
                log.push(batch);
            }
            assert!(next <= data.high_watermark, "records were served past the high watermark");
            if next == data.high_watermark {
                return log;
            }
        }
    }

    /// Asserts that a partition holds exactly these batches.
    #[track_caller]
    pub(crate) fn assert_log(&mut self, topic: &Topic, partition: i32, sent: &[Bytes]) {
        batches::assert_same(&self.read_log(topic, partition), sent);
    }

    #[track_caller]
    pub(crate) fn list_offset(
        &mut self,
        topic: &Topic,
        partition: i32,
        timestamp: i64,
    ) -> ListOffsetsPartitionResponse {
        let mut response = self.ask(&request::list_offsets(topic, partition, timestamp));
        response.topics.remove(0).partitions.remove(0)
    }

    #[track_caller]
    pub(crate) fn end_offset(&mut self, topic: &Topic, partition: i32) -> i64 {
        let latest = self.list_offset(topic, partition, request::LATEST);
        outcome(latest.error_code).map(|()| latest.offset).unwrap()
    }

    /// Asserts that a new record can be written and read back.
    #[track_caller]
    pub(crate) fn assert_round_trip(&mut self, topic: &Topic, partition: i32) {
        let batch = batches::of(Codec::None, &["round trip"]);
        let offset = self.produce(topic, partition, &batch).unwrap();
        batches::assert_same(&batches::fetched(&self.fetch(topic, partition, offset)), &[batch]);
    }

    pub(crate) fn is_served(&mut self) -> bool {
        self.call(0, &ApiVersionsRequest::default()).is_ok()
    }

    /// Waits briefly for the next frame.
    pub(crate) fn glance(&mut self) -> Result<Bytes, Error> {
        self.briefly(Connection::receive_raw)
    }

    /// Sends these bytes, unless the broker stops reading them.
    pub(crate) fn offer(&mut self, bytes: &[u8]) -> Result<(), Error> {
        self.briefly(|connection| connection.send_raw(bytes))
    }

    fn briefly<T>(&mut self, act: impl FnOnce(&mut Connection) -> T) -> T {
        self.set_timeout(QUIET);
        let result = act(self);
        self.set_timeout(DEFAULT_TIMEOUT);
        result
    }

    #[track_caller]
    pub(crate) fn assert_silent(&mut self) {
        let next = self.glance().map(|frame| frame.len());
        assert!(matches!(next, Err(Error::TimedOut)), "expected silence, got {next:?}");
    }

    /// Asserts that the broker closes the connection without another response.
    #[track_caller]
    pub(crate) fn assert_closed(&mut self, why: &str) {
        let next = self.receive_raw().map(|frame| frame.len());
        assert!(matches!(next, Err(Error::Closed)), "expected a close for {why}, got {next:?}");
    }

    /// Asserts that these bytes make the broker close the connection, perhaps before it has all.
    #[track_caller]
    pub(crate) fn assert_closed_by(mut self, bytes: &[u8], why: &str) {
        match self.send_raw(bytes) {
            Ok(()) | Err(Error::Closed) => self.assert_closed(why),
            Err(error) => panic!("expected a close for {why}, got {error:?}"),
        }
    }
}

impl Deref for Client {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.0
    }
}

impl DerefMut for Client {
    fn deref_mut(&mut self) -> &mut Connection {
        &mut self.0
    }
}
