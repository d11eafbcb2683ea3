//! Growing a topic, and what the broker says of its partitions, disks and producers.

use std::fs;

use kafka_protocol::ResponseError::{InvalidRequest, KafkaStorageError, MessageTooLarge};
use kafka_protocol::messages::create_partitions_request::CreatePartitionsTopic;
use kafka_protocol::messages::describe_log_dirs_response::DescribeLogDirsResult;
use kafka_protocol::messages::describe_producers_request::TopicRequest;
use kafka_protocol::messages::describe_topic_partitions_request::Cursor;
use kafka_protocol::messages::{
    CreatePartitionsRequest, DescribeLogDirsRequest, DescribeProducersRequest,
    DescribeTopicPartitionsRequest, TopicName,
};
use skidway_client::request;
use skidway_storage::batch::{Builder, Codec};

use crate::rig::{Client, KIB, Outcome, batches, outcome, seeded, setup, start};

fn grow(client: &mut Client, name: &str, count: i32) -> Outcome<()> {
    let topic = CreatePartitionsTopic::default().with_name(TopicName(name.to_owned().into()));
    let topics = vec![topic.with_count(count).with_assignments(None)];
    outcome(
        client.ask(&CreatePartitionsRequest::default().with_topics(topics)).results[0].error_code,
    )
}

fn log_dirs(client: &mut Client) -> Vec<DescribeLogDirsResult> {
    client.ask(&DescribeLogDirsRequest::default().with_topics(None)).results
}

#[test]
fn new_partitions_take_records_at_once_under_the_topics_settings_and_outlive_a_kill() {
    let (broker, mut client) = start(setup());
    let topic = client.create("events", 1, &[("max.message.bytes", "1000")]);
    let mut logs = vec![client.fill(&topic, 0, 2, 10)];
    for count in [2, 5] {
        assert_eq!(grow(&mut client, "events", count), Ok(()));
        logs.extend((logs.len() as i32..count).map(|index| client.fill(&topic, index, 1, 10)));
    }
    assert_eq!(client.produce(&topic, 4, &batches::sized(KIB)), Err(MessageTooLarge));
    logs[0].extend(client.fill(&topic, 0, 1, 10));

    let (_broker, mut client) = start(broker.kill());
    assert_eq!(client.describe("events").partitions.len(), 5);
    (0..).zip(&logs).for_each(|(index, log)| client.assert_log(&topic, index, log));
}

#[test]
fn the_offsets_topic_keeps_its_partition_count() {
    let (_broker, mut client) = start(setup().set("offsets.topic.num.partitions", 2));
    client.ask(&request::metadata(&["__consumer_offsets"]).with_allow_auto_topic_creation(true));
    assert_eq!(grow(&mut client, "__consumer_offsets", 3), Err(InvalidRequest));
    assert_eq!(client.describe("__consumer_offsets").partitions.len(), 2);
}

#[test]
fn each_log_directory_tells_its_partitions_bytes_or_that_it_is_offline() {
    let setup = setup();
    let dirs = ["first", "second"].map(|name| setup.scratch().join(name).display().to_string());
    let (broker, mut client) = start(setup.set("log.dirs", dirs.join(",")));
    let topic = client.create("events", 4, &[]);
    let sizes = [0, 1, 2, 3]
        .map(|index| client.fill(&topic, index, index as usize, 70 * KIB).concat().len());

    let described = log_dirs(&mut client);
    for (dir, result) in dirs.iter().zip(&described) {
        assert_eq!((result.log_dir.as_str(), result.topics[0].partitions.len()), (dir.as_str(), 2));
        assert!((1..=result.total_bytes).contains(&result.usable_bytes), "{result:?}");
        for partition in &result.topics[0].partitions {
            let index = partition.partition_index as usize;
            assert!(fs::exists(format!("{dir}/events-{index}")).unwrap());
            assert_eq!(partition.partition_size as usize, sizes[index]);
        }
    }

    let stopped = broker.kill();
    fs::remove_dir_all(&dirs[1]).unwrap();
    let (_broker, mut client) = start(stopped);
    let [online, offline] = log_dirs(&mut client).try_into().unwrap();
    assert_eq!(online.topics, described[0].topics);
    assert_eq!((outcome(offline.error_code), offline.topics.len()), (Err(KafkaStorageError), 0));
}

#[test]
fn following_the_cursor_gives_every_partition_once_whatever_the_pages_sizes() {
    const LIMIT: usize = 5;
    let (_broker, mut client) = start(setup().set("max.request.partition.size.limit", LIMIT));
    let (mut rng, mut expected) = (seeded(), Vec::new());
    for name in ["a", "b", "c", "d", "e"] {
        let count = rng.i32(1..9);
        client.create(name, count, &[]);
        expected.extend((0..count).map(|index| (name.to_owned(), index)));
    }
    for limit in 1..=LIMIT + 2 {
        let mut request =
            DescribeTopicPartitionsRequest::default().with_response_partition_limit(limit as i32);
        let mut pages = Vec::new();
        loop {
            let page = client.ask(&request);
            pages.push(Vec::from_iter(page.topics.iter().flat_map(|topic| {
                let name = topic.name.as_ref().unwrap();
                topic
                    .partitions
                    .iter()
                    .map(|partition| (name.to_string(), partition.partition_index))
            })));
            let Some(next) = page.next_cursor else { break };
            let cursor = Cursor::default().with_topic_name(next.topic_name);
            request.cursor = Some(cursor.with_partition_index(next.partition_index));
        }
        assert_eq!(pages, Vec::from_iter(expected.chunks(limit.min(LIMIT))));
    }
}

#[test]
fn a_partitions_producers_are_told_once_however_often_it_is_named_and_after_a_kill() {
    let (broker, mut client) = start(setup());
    let topic = client.create("events", 1, &[]);
    let (id, now) = (client.producer_id(), batches::now_ms());
    let batch = Builder::new(Codec::None)
        .producer(id, 2, 0)
        .record(now, None, None)
        .record(now, None, None);
    client.produce(&topic, 0, &batch.build()).unwrap();

    let (_broker, mut client) = start(broker.kill());
    let asked =
        TopicRequest::default().with_name(topic.name).with_partition_indexes(vec![0; 100_000]);
    let response = client.ask(&DescribeProducersRequest::default().with_topics(vec![asked; 2]));
    let partitions = response.topics.into_iter().flat_map(|topic| topic.partitions);
    let producers = partitions.flat_map(|partition| partition.active_producers);
    let producers =
        producers.map(|p| (p.producer_id.0, p.producer_epoch, p.last_sequence, p.last_timestamp));
    assert_eq!(Vec::from_iter(producers), [(id, 2, 1, now)]);
}
