//! What one request may create or alter.

use kafka_protocol::ResponseError::{InvalidTopicException, PolicyViolation};
use kafka_protocol::messages::CreatePartitionsRequest;
use kafka_protocol::messages::create_partitions_request::CreatePartitionsTopic;
use skidway_client::configs::{self, Edit};
use skidway_client::request;

use super::{CAP_BYTES, assert_still_serves, capped};
use crate::rig::{outcome, setup, start};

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
