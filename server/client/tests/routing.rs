//! Routing and retries, against scripted brokers on loopback.

use std::collections::BTreeMap;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use kafka_protocol::ResponseError::{
    self, NotCoordinator, NotLeaderOrFollower, TopicAuthorizationFailed, UnknownTopicOrPartition,
};
use kafka_protocol::messages::api_versions_response::ApiVersion;
use kafka_protocol::messages::metadata_response::{
    MetadataResponseBroker, MetadataResponsePartition, MetadataResponseTopic,
};
use kafka_protocol::messages::produce_response::{PartitionProduceResponse, TopicProduceResponse};
use kafka_protocol::messages::*;
use kafka_protocol::protocol::{
    Decodable, Encodable, HeaderVersion, Request, decode_request_header_from_buffer,
};
use skidway_client::{Cluster, Connection, DEFAULT_TIMEOUT, Failure, TopicPartition};

/// Two brokers, 0 and 1, with one topic. Broker 1 is older.
#[derive(Default)]
struct World {
    addresses: Vec<SocketAddr>,
    leaders: Vec<usize>,
    coordinator: usize,
    /// A broker that closes every connection.
    dead: Option<usize>,
    /// What the next Produce requests answer for partition 0, last first.
    refusals: Vec<ResponseError>,
    /// The partition, the broker and the request's version, for each batch that was accepted.
    appends: Vec<(i32, usize, i16)>,
}

#[derive(Clone)]
struct Brokers(Arc<Mutex<World>>);

impl Brokers {
    fn start(leaders: &[usize]) -> Self {
        let brokers =
            Self(Arc::new(Mutex::new(World { leaders: leaders.into(), ..World::default() })));
        for id in 0..2 {
            let listener = TcpListener::bind("127.0.0.1:0").unwrap();
            brokers.world().addresses.push(listener.local_addr().unwrap());
            let brokers = brokers.clone();
            thread::spawn(move || {
                for stream in listener.incoming().flatten() {
                    let brokers = brokers.clone();
                    thread::spawn(move || brokers.serve(id, stream));
                }
            });
        }
        brokers
    }

    fn world(&self) -> MutexGuard<'_, World> {
        self.0.lock().unwrap()
    }

    /// Knowing of broker 0 alone.
    fn connect(&self, timeout: Duration) -> Cluster {
        let bootstrap = [self.world().addresses[0].to_string()];
        Cluster::connect(&bootstrap, timeout).unwrap()
    }

    fn serve(&self, id: usize, stream: TcpStream) -> Option<()> {
        let mut connection = Connection::over(stream).ok()?;
        loop {
            let request = connection.receive_raw().ok()?;
            let reply = self.world().answer(id, request)?;
            connection
                .send_raw(&[&(reply.len() as i32).to_be_bytes(), &reply[..]].concat())
                .ok()?;
        }
    }
}

impl World {
    fn answer(&mut self, id: usize, mut body: Bytes) -> Option<BytesMut> {
        let header = decode_request_header_from_buffer(&mut body).unwrap();
        let version = header.request_api_version;
        Some(match header.request_api_key {
            _ if self.dead == Some(id) => return None,
            ApiVersionsRequest::KEY => reply(&header, versions(id)),
            MetadataRequest::KEY => reply(&header, self.metadata()),
            ProduceRequest::KEY => {
                let request = ProduceRequest::decode(&mut body, version).unwrap();
                reply(&header, self.produce(id, version, request))
            }
            FindCoordinatorRequest::KEY => {
                let port = self.addresses[self.coordinator].port().into();
                let found = FindCoordinatorResponse::default().with_host("127.0.0.1".into());
                reply(&header, found.with_port(port))
            }
            OffsetFetchRequest::KEY => {
                let code = if id == self.coordinator { 0 } else { NotCoordinator.code() };
                reply(&header, OffsetFetchResponse::default().with_error_code(code))
            }
            key => panic!("API {key} was not advertised"),
        })
    }

    fn metadata(&self) -> MetadataResponse {
        let brokers = self.addresses.iter().zip(0..).map(|(address, id)| {
            let broker = MetadataResponseBroker::default().with_node_id(BrokerId(id));
            broker.with_host("127.0.0.1".into()).with_port(address.port().into())
        });
        let partitions = self.leaders.iter().zip(0..).map(|(&leader, index)| {
            let partition = MetadataResponsePartition::default().with_partition_index(index);
            partition.with_leader_id(BrokerId(leader as i32))
        });
        let topic = MetadataResponseTopic::default()
            .with_name(Some(TopicName("t".into())))
            .with_partitions(partitions.collect());
        MetadataResponse::default().with_brokers(brokers.collect()).with_topics(vec![topic])
    }

    fn produce(&mut self, id: usize, version: i16, request: ProduceRequest) -> ProduceResponse {
        let topic = &request.topic_data[0];
        let answers = topic.partition_data.iter().map(|data| {
            let refusal = match data.index {
                index if self.leaders[index as usize] != id => Some(NotLeaderOrFollower),
                0 => self.refusals.pop(),
                _ => None,
            };
            self.appends.extend(refusal.is_none().then_some((data.index, id, version)));
            let answer = PartitionProduceResponse::default().with_index(data.index);
            answer.with_error_code(refusal.map_or(0, |it| it.code()))
        });
        let answer = TopicProduceResponse::default().with_name(topic.name.clone());
        let answer = answer.with_partition_responses(answers.collect());
        ProduceResponse::default().with_responses(vec![answer])
    }
}

fn versions(id: usize) -> ApiVersionsResponse {
    let keys = [ApiKey::Produce, ApiKey::Metadata, ApiKey::FindCoordinator, ApiKey::OffsetFetch];
    let newest = [99, 5][id];
    let served = |key| ApiVersion::default().with_api_key(key as i16).with_max_version(newest);
    ApiVersionsResponse::default().with_api_keys(keys.map(served).into())
}

fn reply<R: Encodable + HeaderVersion>(request: &RequestHeader, response: R) -> BytesMut {
    let (mut frame, version) = (BytesMut::new(), request.request_api_version);
    let header = ResponseHeader::default().with_correlation_id(request.correlation_id);
    header.encode(&mut frame, R::header_version(version)).unwrap();
    response.encode(&mut frame, version).unwrap();
    frame
}

/// Sends a batch to both partitions, and returns the failures and what was appended.
fn produce(cluster: &mut Cluster, brokers: &Brokers) -> (Vec<Failure>, Vec<(i32, usize, i16)>) {
    let batches = [0, 1].map(|index| (TopicPartition::new("t", index), Bytes::new()));
    let failures = cluster.produce(&BTreeMap::from(batches)).into_values().filter_map(Result::err);
    let mut appends = std::mem::take(&mut brokers.world().appends);
    appends.sort();
    (failures.collect(), appends)
}

#[track_caller]
fn appended(cluster: &mut Cluster, brokers: &Brokers) -> Vec<(i32, usize, i16)> {
    let (failures, appends) = produce(cluster, brokers);
    assert!(failures.is_empty(), "{failures:?}");
    appends
}

#[test]
fn each_partition_goes_to_its_leader_in_a_version_that_it_serves() {
    let brokers = Brokers::start(&[1, 0]);
    let cluster = &mut brokers.connect(DEFAULT_TIMEOUT);
    assert_eq!(appended(cluster, &brokers), [(0, 1, 5), (1, 0, 12)]);
    assert!(matches!(cluster.new_producer_id(), Err(Failure::Unsupported { .. })));
}

#[test]
fn only_the_partition_whose_leader_moved_is_sent_again() {
    let brokers = Brokers::start(&[0, 0]);
    let cluster = &mut brokers.connect(DEFAULT_TIMEOUT);
    appended(cluster, &brokers);
    brokers.world().leaders = vec![1, 0];
    // The new leader has yet to hear of the partition.
    brokers.world().refusals = vec![UnknownTopicOrPartition];
    assert_eq!(appended(cluster, &brokers), [(0, 1, 5), (1, 0, 12)]);
}

#[test]
fn work_goes_on_after_the_bootstrap_broker_dies() {
    let brokers = Brokers::start(&[0, 0]);
    let cluster = &mut brokers.connect(DEFAULT_TIMEOUT);
    appended(cluster, &brokers);
    let mut world = brokers.world();
    (world.dead, world.leaders) = (Some(0), vec![1, 1]);
    drop(world);
    assert_eq!(appended(cluster, &brokers), [(0, 1, 5), (1, 1, 5)]);
}

#[test]
fn a_definite_refusal_is_not_retried() {
    let brokers = Brokers::start(&[0, 0]);
    brokers.world().refusals = vec![TopicAuthorizationFailed];
    let (failures, appends) = produce(&mut brokers.connect(DEFAULT_TIMEOUT), &brokers);
    assert!(matches!(&failures[..], [it] if it.is(TopicAuthorizationFailed)), "{failures:?}");
    assert_eq!(appends, [(1, 0, 12)]);
}

#[test]
fn a_leader_that_stays_dead_fails_its_own_partition_at_the_deadline() {
    let brokers = Brokers::start(&[1, 0]);
    brokers.world().dead = Some(1);
    let (failures, appends) = produce(&mut brokers.connect(Duration::from_secs(3)), &brokers);
    assert!(matches!(failures[..], [Failure::Unreachable { .. }]), "{failures:?}");
    assert_eq!(appends, [(1, 0, 12)]);
}

#[test]
fn a_coordinator_that_moves_is_found_again() {
    let brokers = Brokers::start(&[0]);
    let mut cluster = brokers.connect(DEFAULT_TIMEOUT);
    for coordinator in [1, 0, 1] {
        brokers.world().coordinator = coordinator;
        cluster.committed_offsets("g").unwrap();
    }
}
