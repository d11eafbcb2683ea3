//! Input far past each limit, sent to a broker whose memory the kernel caps. One that took what the
//! input asks for would fail to allocate, and abort.

use std::os::unix::process::CommandExt;

use bytes::Bytes;
use kafka_protocol::ResponseError::{
    InvalidRegularExpression, InvalidRequest, InvalidTopicException, MessageTooLarge,
    PolicyViolation, RecordListTooLarge,
};
use kafka_protocol::messages::create_acls_request::AclCreation;
use kafka_protocol::messages::create_partitions_request::CreatePartitionsTopic;
use kafka_protocol::messages::delete_acls_request::DeleteAclsFilter;
use kafka_protocol::messages::{
    ConsumerGroupHeartbeatRequest, CreateAclsRequest, CreatePartitionsRequest, DeleteAclsRequest,
    FindCoordinatorRequest, GroupId,
};
use kafka_protocol::protocol::StrBytes;
use rustix::process::{Resource, Rlimit, setrlimit};
use skidway_client::cluster::acls::creation;
use skidway_client::configs::{self, Edit};
use skidway_client::{request, wire};
use skidway_harness::Setup;
use skidway_security::acl::Operation;

use crate::acls;
use crate::bad_input::inflating_to;
use crate::rig::{
    Client, KIB, MIB, MIN_MEMORY_BYTES, SMALL_SEGMENTS, batches, outcome, setup, start, wait_until,
};

const CAP_BYTES: usize = 160 * MIB;

/// The cap is on all private, writable memory: the heap and the threads' stacks.
fn capped(setup: Setup, bytes: usize) -> Setup {
    let limit = |bytes| Rlimit { current: Some(bytes), maximum: Some(bytes) };
    setup.cores(1).set("skidway.memory.bytes", MIN_MEMORY_BYTES).adjust(move |command| {
        // Or the address space that the allocator sets aside would count as used.
        command.env("MIMALLOC_ARENA_EAGER_COMMIT", "0");
        let cap = move || {
            setrlimit(Resource::Core, limit(0))?;
            Ok(setrlimit(Resource::Data, limit(bytes as u64))?)
        };
        // SAFETY: the closure makes two system calls, and neither allocates nor locks.
        unsafe { command.pre_exec(cap) };
    })
}

fn assert_still_serves(client: &mut Client) {
    let topic = client.create("afterwards", 1, &[]);
    client.assert_round_trip(&topic, 0);
}

#[test]
fn a_request_past_the_cap_is_refused_by_its_size_and_would_otherwise_end_the_broker() {
    let prefix = (2 * CAP_BYTES as i32).to_be_bytes();
    let (broker, mut client) = start(capped(setup(), CAP_BYTES));
    Client::of(&broker).assert_closed_by(&prefix, "a size, with none of its bytes");
    assert_still_serves(&mut client);

    let (broker, mut client) = start(broker.kill().set("socket.request.max.bytes", i32::MAX));
    let block = vec![0; MIB];
    client.send_raw(&prefix).unwrap();
    assert!((1..2 * CAP_BYTES / MIB).any(|_| client.send_raw(&block).is_err()));
    wait_until("the broker aborts", || broker.stderr().contains("memory allocation of"));
}

#[test]
fn counts_and_lengths_are_refused_before_anything_is_made_for_them() {
    let (broker, mut client) = start(capped(setup(), CAP_BYTES));
    // Version 1 ends with its array of names, and an empty name is two bytes.
    let empty = wire::encode(1, 1, &request::metadata(&[])).unwrap();
    let with_names = |count: i32, bytes: usize| {
        let payload = [&empty[4..empty.len() - 4], &count.to_be_bytes(), &vec![0; bytes]].concat();
        [&(payload.len() as i32).to_be_bytes(), &payload[..]].concat()
    };
    Client::of(&broker).assert_closed_by(&with_names(i32::MAX, 0), "names that are not there");
    Client::of(&broker).assert_closed_by(&with_names(4 << 20, 8 * MIB), "millions of names");
    let long = wire::encode(1, 12, &request::metadata(&[&"n".repeat(32 * KIB)])).unwrap();
    Client::of(&broker).assert_closed_by(&long, "a string one byte too long");
    assert_still_serves(&mut client);
}

#[test]
fn a_batch_is_refused_past_each_of_its_sizes() {
    // It is inflated up to the limit, in a buffer that doubles.
    let (_broker, mut client) = start(capped(setup(), CAP_BYTES + 256 * MIB));
    let topic = client.create("events", 1, &[("max.message.bytes", "2000000"), SMALL_SEGMENTS]);
    let cases: [(Bytes, _); 3] = [
        (batches::sized(2 * MIB), MessageTooLarge),
        (batches::sized(MIB), RecordListTooLarge),
        (inflating_to(4096 * MIB), MessageTooLarge),
    ];
    for (batch, error) in cases {
        assert_eq!(client.produce(&topic, 0, &batch), Err(error));
    }
    client.assert_log(&topic, 0, &[]);
    assert_still_serves(&mut client);
}

#[test]
fn topics_partitions_and_settings_are_refused_past_their_limits() {
    let (_broker, mut client) = start(capped(setup(), CAP_BYTES));
    let topic = client.create("events", 1, &[]);
    let mut many = request::create_topic("", 1, &[]);
    let numbered = |number| request::create_topic(&format!("t{number}"), 1, &[]).topics.remove(0);
    many.topics = (0..=10_000).map(numbered).collect();
    let creations = [
        (many, PolicyViolation),
        (request::create_topic("wide", i32::MAX, &[]), PolicyViolation),
        (request::create_topic(&"n".repeat(250), 1, &[]), InvalidTopicException),
    ];
    for (creation, error) in creations {
        assert!(client.ask(&creation).topics.iter().all(|it| outcome(it.error_code) == Err(error)));
    }

    let wider = CreatePartitionsTopic::default()
        .with_name(topic.name.clone())
        .with_count(i32::MAX)
        .with_assignments(None);
    let widened = client.ask(&CreatePartitionsRequest::default().with_topics(vec![wider]));
    assert_eq!(outcome(widened.results[0].error_code), Err(PolicyViolation));

    let mut edit = configs::Resource::topic("events").edit(&[Edit::Set("segment.ms", "1000")]);
    edit.resources = vec![edit.resources.remove(0); 10_001];
    let edited = client.ask(&edit).responses;
    assert_eq!(outcome(edited[0].error_code), Err(PolicyViolation));

    assert_eq!(client.topic_names(), ["events"]);
    assert_eq!(client.describe("events").partitions.len(), 1);
    assert_still_serves(&mut client);
}

#[test]
fn acls_are_refused_past_their_limits() {
    let (_broker, mut client) = start(capped(acls::setup(), CAP_BYTES));
    let naming = |name: &str| creation(&acls::allow(Operation::Read, name));
    let mut create = |creations: Vec<AclCreation>| {
        let results = client.ask(&CreateAclsRequest::default().with_creations(creations)).results;
        results.iter().map(|result| outcome(result.error_code)).collect::<Vec<_>>()
    };
    assert!(create(vec![naming("t"); 10_001]) == [Err(PolicyViolation); 10_001]);
    assert_eq!(create(vec![naming(&"n".repeat(4097))]), [Err(InvalidRequest)]);

    let filters = vec![DeleteAclsFilter::default(); 1001];
    let results = client.ask(&DeleteAclsRequest::default().with_filters(filters)).filter_results;
    assert!(results.iter().all(|result| outcome(result.error_code) == Err(PolicyViolation)));
    assert_still_serves(&mut client);
}

#[test]
fn a_subscription_that_would_compile_to_gigabytes_is_refused() {
    let setup = setup().set("offsets.topic.num.partitions", 1);
    let (_broker, mut client) = start(capped(setup, CAP_BYTES));
    client.ask(&FindCoordinatorRequest::default().with_coordinator_keys(vec!["g".into()]));
    let mut join = |pattern: &'static str| {
        let heartbeat = ConsumerGroupHeartbeatRequest::default()
            .with_group_id(GroupId("g".into()))
            .with_member_id("member".into())
            .with_rebalance_timeout_ms(60_000)
            .with_subscribed_topic_regex(Some(StrBytes::from_static_str(pattern)))
            .with_topic_partitions(Some(Vec::new()));
        outcome(client.ask(&heartbeat).error_code)
    };
    wait_until("the coordinator has loaded", || join("((a{2}){2}){2}").is_ok());
    assert_eq!(join("((a{1000}){1000}){1000}"), Err(InvalidRegularExpression));
    assert_still_serves(&mut client);
}
