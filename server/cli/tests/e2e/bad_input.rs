//! Malformed, oversized and over-inflating requests. Each gets an error or a closed connection,
//! in bounded memory, and leaves other clients and stored records alone.

use bytes::{BufMut, Bytes};
use fastrand::Rng;
use kafka_protocol::ResponseError::{InvalidRecord, MessageTooLarge};
use kafka_protocol::messages::{ApiKey, ApiVersionsRequest, MetadataRequest};
use kafka_protocol::protocol::Request;
use skidway_client::{Error, Topic, request, wire};
use skidway_harness::Broker;
use skidway_storage::batch::{Builder, Codec, HEADER_BYTES, MAX_INFLATED_BYTES};

use crate::rig::batches::{self, ATTRIBUTES_AT};
use crate::rig::{Client, KIB, MIB, outcome, seeded, setup, start, versions, wait_until};

/// What refusing requests may add to the broker's peak memory, when none is to be inflated.
const MODEST_BYTES: usize = 64 * MIB;

/// A broker with a topic to aim bad requests at, and a bystander who has another.
struct Trial {
    broker: Broker,
    target: Topic,
    bystander: Client,
    kept: Topic,
    stored: Vec<Bytes>,
    peak_before: u64,
}

impl Trial {
    fn begin() -> Self {
        let (broker, mut bystander) = start(setup().set("auto.create.topics.enable", false));
        let target = bystander.create("target", 2, &[("max.message.bytes", "20000000")]);
        let kept = bystander.create("the-bystanders-records", 1, &[]);
        let stored = [10, 100 * KIB, 10].map(|bytes| bystander.fill(&kept, 0, 1, bytes)).concat();
        let peak_before = broker.peak_rss_bytes();
        Self { broker, target, bystander, kept, stored, peak_before }
    }

    fn client(&self) -> Client {
        Client::of(&self.broker)
    }

    #[track_caller]
    fn assert_harmless(mut self, allowed_bytes: usize) {
        let grown = self.broker.peak_rss_bytes().saturating_sub(self.peak_before) as usize;
        assert!(grown < allowed_bytes, "peak memory grew by {} MiB", grown / MIB);
        self.stored.extend(self.bystander.fill(&self.kept, 0, 1, 10));
        self.bystander.assert_log(&self.kept, 0, &self.stored);

        let (_broker, mut client) = start(self.broker.kill());
        client.assert_log(&self.kept, 0, &self.stored);
    }
}

fn framed(payload: &[u8]) -> Vec<u8> {
    [&(payload.len() as i32).to_be_bytes(), payload].concat()
}

/// A frame with a header of the kind that has no tagged fields.
fn raw_request(key: i16, version: i16, body: &[u8]) -> Vec<u8> {
    let mut payload = Vec::new();
    payload.put_i16(key);
    payload.put_i16(version);
    payload.put_i32(1);
    payload.put_i16(-1);
    payload.put_slice(body);
    framed(&payload)
}

#[test]
fn what_is_not_a_request_closes_the_connection() {
    let trial = Trial::begin();
    let metadata = |version, body: &[u8]| raw_request(MetadataRequest::KEY, version, body);
    let cases: [(&str, &[u8]); 12] = [
        ("a negative size", &[0xff; 4]),
        ("a size of 2 GiB", &i32::MAX.to_be_bytes()),
        ("an empty frame", &framed(&[])),
        ("half a header", &framed(&[0, 3, 0, 1, 0])),
        ("HTTP", b"GET / HTTP/1.1\r\n\r\n"),
        ("TLS", &[0x16, 0x03, 0x01, 0x02, 0x00, 0x01]),
        ("an unknown API", &raw_request(9999, 0, &[])),
        ("no body", &metadata(1, &[])),
        ("two billion topics", &metadata(1, &i32::MAX.to_be_bytes())),
        ("four billion topics", &metadata(9, &[0, 0xff, 0xff, 0xff, 0xff, 0x0f])),
        ("an endless varint", &metadata(9, &[0xff; 20])),
        ("a name longer than the frame", &metadata(1, &[0, 0, 0, 1, 0x7f, 0xff, b'x'])),
    ];
    for (what, bytes) in cases {
        trial.client().assert_closed_by(bytes, what);
    }
    trial.assert_harmless(MODEST_BYTES);
}

#[test]
fn millions_of_tiny_elements_are_not_decoded() {
    const TOPICS: usize = 5_000_000;
    let trial = Trial::begin();
    // An empty name takes two bytes on the wire, and dozens in memory.
    let body = [&(TOPICS as i32).to_be_bytes()[..], &vec![0; 2 * TOPICS]].concat();
    trial.client().assert_closed_by(&raw_request(MetadataRequest::KEY, 1, &body), "so many topics");
    trial.assert_harmless(MODEST_BYTES);
}

#[test]
fn naming_one_thing_many_times_does_not_multiply_the_reply() {
    let trial = Trial::begin();
    let mut client = trial.client();
    client.create("wide", 100, &[]);
    client.fill(&trial.target, 0, 1, 900 * KIB);

    let listed = client.ask(&request::metadata(&["wide"; 20_000]));
    assert_eq!(listed.topics.len(), 1);
    let repeated = request::fetch(&trial.target, [(0, 0); 2000]);
    let data = client.fetch_all(&repeated);
    let bytes: usize = data.iter().map(|data| data.records.as_ref().unwrap().len()).sum();
    assert!(bytes <= 55 * MIB, "{bytes} bytes is more than fetch.max.bytes");
    trial.assert_harmless(2 * MODEST_BYTES);
}

#[test]
fn a_huge_name_over_very_many_partitions_closes_the_connection() {
    let trial = Trial::begin();
    let topic = Topic::named(&"x".repeat(32_000));
    let produce = request::produce(&topic, (0..200_000).map(|index| (index, Bytes::new())));
    let fetch = request::fetch(&topic, (0..200_000).map(|index| (index, 0)));
    trial.client().assert_closed_by(&wire::encode(1, 9, &produce).unwrap(), "such a Produce");
    trial.client().assert_closed_by(&wire::encode(1, 4, &fetch).unwrap(), "such a Fetch");
    trial.assert_harmless(2 * MODEST_BYTES);
}

#[test]
fn many_bad_records_in_many_partitions_do_not_multiply_the_reply() {
    const CORES: usize = 2;
    const PARTITIONS: i32 = 20;
    let (_broker, mut client) = start(setup().cores(CORES));
    let topic = client.create("table", PARTITIONS, &[("cleanup.policy", "compact")]);
    let keyless = batches::of(Codec::Zstd, &["value"; 500]);
    let produce = request::produce(&topic, (0..PARTITIONS).map(|index| (index, keyless.clone())));

    let refused = client.ask(&produce).responses.remove(0).partition_responses;
    assert_eq!(refused.len(), PARTITIONS as usize);
    for partition in &refused {
        assert_eq!(outcome(partition.error_code), Err(InvalidRecord));
        assert_eq!(partition.record_errors.first().map(|error| error.batch_index), Some(0));
    }
    let named: usize = refused.iter().map(|partition| partition.record_errors.len()).sum();
    assert!(named <= 100 * CORES + refused.len(), "{named} records were named");
}

#[test]
fn a_produce_cut_off_by_a_close_stores_nothing() {
    let trial = Trial::begin();
    let sent = [(0, batches::sized(10)), (1, batches::sized(100 * KIB))];
    let frame = wire::encode(1, 9, &request::produce(&trial.target, sent)).unwrap();
    for cut in [2, 20, 1000, frame.len() - 1] {
        trial.client().send_raw(&frame[..cut]).unwrap();
    }
    let mut client = trial.client();
    for partition in 0..2 {
        assert_eq!(client.produce(&trial.target, partition, &batches::sized(10)), Ok(0));
    }
    trial.assert_harmless(MODEST_BYTES);
}

#[test]
fn a_batch_that_inflates_past_the_limit_is_too_large_under_every_codec() {
    let trial = Trial::begin();
    let mut client = trial.client();
    let zeros = vec![0; MAX_INFLATED_BYTES];
    for &codec in &Codec::ALL[1..] {
        let batch = Builder::new(codec).record(batches::now_ms(), None, Some(&zeros)).build();
        assert_eq!(client.produce(&trial.target, 0, &batch), Err(MessageTooLarge), "{codec}");
    }
    client.assert_log(&trial.target, 0, &[]);
    trial.assert_harmless(4 * MAX_INFLATED_BYTES);
}

/// A small batch of zstd frames, which hold at least this many bytes between them.
pub(crate) fn inflating_to(bytes: usize) -> Bytes {
    const FRAME_BYTES: usize = 16 * MIB;
    let frame = Builder::new(Codec::Zstd).record(0, None, Some(&vec![0; FRAME_BYTES])).build();
    batches::with_payload(Codec::Zstd, &frame[HEADER_BYTES..].repeat(bytes.div_ceil(FRAME_BYTES)))
}

#[test]
fn gigabytes_of_inflation_take_bounded_memory() {
    let trial = Trial::begin();
    let four_gib = inflating_to(4096 * MIB);
    let claims_four_gib = batches::with_payload(Codec::Snappy, &[0xff, 0xff, 0xff, 0xff, 0x0f]);

    let mut clients = [(); 4].map(|()| trial.client());
    let both = request::produce(&trial.target, [(0, four_gib), (1, claims_four_gib)]);
    let pending = clients.each_mut().map(|client| client.post(&both));
    for (client, pending) in clients.iter_mut().zip(pending) {
        let results = Client::base_offsets(client.answer(pending));
        assert!(matches!(results[..], [Err(MessageTooLarge), Err(_)]), "{results:?}");
    }
    // Each of two cores may be at the limit, while moving to a buffer of that size.
    trial.assert_harmless(5 * MAX_INFLATED_BYTES);
}

#[test]
fn a_request_of_many_over_inflating_batches_is_overtaken_by_another_connections_produce() {
    // Far more work than the test waits for. Timed mode keeps a slow sync out of the race.
    const LAST: i32 = 250;
    let (broker, mut client) = start(setup().cores(1).set("log.flush.interval.ms", 600_000));
    let topic = client.create("events", LAST + 1, &[]);
    let (sound, inflating) = (batches::sized(10), inflating_to(MAX_INFLATED_BYTES + 1));
    // The sound batches at either end show how far the broker has come.
    let batch_for = |index| (index, if index % LAST == 0 { &sound } else { &inflating }.clone());
    let mut greedy = Client::of(&broker);
    greedy.post(&request::produce(&topic, (0..=LAST).map(batch_for)));
    wait_until("the long request is under way", || client.end_offset(&topic, 0) == 1);

    assert_eq!(client.produce(&topic, LAST, &sound), Ok(0));
    greedy.assert_silent();
}

#[test]
fn a_batch_that_is_slow_to_recompress_leaves_its_core_to_others() {
    let (broker, mut client) = start(setup().cores(1).set("log.flush.interval.ms", 600_000));
    let hardest = [
        ("compression.type", "zstd"),
        ("compression.zstd.level", "22"),
        ("max.message.bytes", "50000000"),
    ];
    let topic = client.create("events", 2, &hardest);
    // Four letters at random: the search for matches takes far longer than the test waits.
    let mut value = vec![0; 48_000_000];
    seeded().fill(&mut value);
    value.iter_mut().for_each(|byte| *byte %= 4);
    let slow = Builder::new(Codec::None).record(batches::now_ms(), None, Some(&value)).build();
    let quick = client.create("quick", 1, &[]);
    let mut greedy = Client::of(&broker);
    greedy.post(&request::produce(&topic, [(0, batches::sized(10)), (1, slow)]));
    wait_until("the long request is under way", || client.end_offset(&topic, 0) == 1);

    client.assert_round_trip(&quick, 0);
    assert_eq!(client.end_offset(&topic, 1), 0);
    greedy.assert_silent();
}

/// Changes `bytes` in one place, favouring the values that break lengths and counts.
fn mutate(rng: &mut Rng, bytes: &mut Vec<u8>, from: usize) {
    const EXTREMES: [&[u8]; 6] =
        [&[0], &[0x80], &[0xff; 2], &[0xff; 5], &[0x7f, 0xff, 0xff, 0xff], &[0x80, 0, 0, 0]];
    let at = rng.usize(from..bytes.len());
    let extreme = rng.choice(EXTREMES).unwrap().iter().copied();
    match rng.u8(..5) {
        0 => bytes[at] ^= 1 << rng.u8(..8),
        1 => bytes.truncate(at),
        2 => drop(bytes.remove(at)),
        3 => drop(bytes.splice(at..at, extreme)),
        _ => bytes[at..].iter_mut().zip(extreme).for_each(|(byte, extreme)| *byte = extreme),
    }
}

/// A valid request to some API at some version, without its size prefix.
fn any_request(rng: &mut Rng, topic: &Topic) -> Vec<u8> {
    fn at_any_version<R: Request>(rng: &mut Rng, request: impl FnOnce(i16) -> R) -> Vec<u8> {
        let version = rng.i16(versions::<R>());
        wire::encode(1, version, &request(version)).unwrap()[size_of::<i32>()..].to_vec()
    }
    let create = request::create_topic("new", 1, &[("segment.ms", "5")]).with_validate_only(true);
    match rng.u8(..9) {
        0 => at_any_version(rng, |_| request::produce(topic, [(1, batches::sized(5))])),
        1 => at_any_version(rng, |_| request::fetch(topic, [(0, 0), (1, 0)])),
        2 => at_any_version(rng, |_| request::list_offsets(topic, 1, 0)),
        3 => at_any_version(rng, |_| request::metadata(&[&topic.name, "absent"])),
        4 => at_any_version(rng, |_| request::offset_for_leader_epoch(topic, 0, 0)),
        5 => at_any_version(rng, |_| request::init_producer_id()),
        6 => at_any_version(rng, |version| request::delete_topic(version, "absent")),
        7 => at_any_version(rng, |_| create),
        _ => at_any_version(rng, |_| ApiVersionsRequest::default()),
    }
}

/// Sends a request and a probe behind it, and waits for the probe's reply. The request itself may
/// be owed none, having turned into a Produce with acks=0.
fn survives(client: &mut Client, payload: &[u8]) -> Result<(), Error> {
    const PROBE: i32 = 0x5eed_5eed;
    let probe = wire::encode(PROBE, 0, &ApiVersionsRequest::default())?;
    client.send_raw(&[&framed(payload)[..], &probe].concat())?;
    // A Fetch may have turned into a long poll.
    let may_wait = payload.starts_with(&(ApiKey::Fetch as i16).to_be_bytes());
    loop {
        let reply = match may_wait {
            true => client.glance().map_err(|_| Error::Closed)?,
            false => client.receive_raw()?,
        };
        if reply.starts_with(&PROBE.to_be_bytes()) {
            return Ok(());
        }
    }
}

#[test]
fn mutated_requests_are_answered_or_close_their_own_connection() {
    let mut rng = seeded();
    let trial = Trial::begin();
    let mut client = trial.client();
    let (mut answered, mut closed) = (0, 0);
    for _ in 0..2000 {
        let mut payload = any_request(&mut rng, &trial.target);
        mutate(&mut rng, &mut payload, 0);
        match survives(&mut client, &payload) {
            Ok(()) => answered += 1,
            Err(Error::Closed) => {
                closed += 1;
                client = trial.client();
            }
            Err(error) => panic!("{error:?} after {payload:02x?}"),
        }
    }
    assert!(answered > 200 && closed > 200, "{answered} answered and {closed} closed");
    trial.assert_harmless(MODEST_BYTES);
}

#[test]
fn a_mutated_batch_with_a_true_crc_is_refused_or_stored_readable() {
    let mut rng = seeded();
    let trial = Trial::begin();
    let mut client = trial.client();
    let sound = Codec::ALL.map(|codec| batches::of(codec, &["one", "two", "three"]));
    let mut accepted = 0;
    for _ in 0..1000 {
        let batch = batches::forged(rng.choice(&sound).unwrap(), |batch| {
            mutate(&mut rng, batch, ATTRIBUTES_AT);
        });
        accepted += usize::from(client.produce(&trial.target, 0, &batch).is_ok());
    }
    assert!((20..980).contains(&accepted), "{accepted} were accepted");

    // An accepted batch may be a duplicate, if the mutation gave it a producer.
    let log = client.read_log(&trial.target, 0);
    assert!(log.len() <= accepted);
    let offsets =
        log.iter().flat_map(|batch| batches::map_records(batch, |record| record.offset.0));
    assert!(offsets.eq(0..client.end_offset(&trial.target, 0)));
    trial.assert_harmless(4 * MAX_INFLATED_BYTES);
}
