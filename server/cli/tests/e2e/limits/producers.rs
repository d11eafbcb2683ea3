//! The producers that a partition remembers.

use kafka_protocol::messages::DescribeProducersRequest;
use kafka_protocol::messages::describe_producers_request::TopicRequest;
use skidway_client::request;
use skidway_storage::batch::{Builder, Codec};

use super::{CAP_BYTES, assert_still_serves, capped};
use crate::rig::{Client, MIB, batches, setup, start};

const REMEMBERED: i64 = 100_000;
const IN_FLIGHT: i64 = 100;

#[test]
#[ignore = "a long run"]
fn a_partition_forgets_the_longest_idle_of_more_than_100_000_producers() {
    let (_broker, mut client) = start(capped(setup(), CAP_BYTES + 64 * MIB));
    let topic = client.create("events", 1, &[]);
    let first_of = |producer: i64| {
        let batch = Builder::new(Codec::None).producer(producer, 0, 0);
        request::produce(&topic, [(0, batch.record(batches::now_ms(), None, None).build())])
    };
    let all = 0..5 * REMEMBERED;
    for first in all.clone().step_by(IN_FLIGHT as usize) {
        let posted = (first..first + IN_FLIGHT).map(|id| (id, client.post(&first_of(id))));
        for (id, pending) in Vec::from_iter(posted) {
            assert_eq!(Client::base_offsets(client.answer(pending)), [Ok(id)]);
        }
    }

    let asked = TopicRequest::default().with_name(topic.name).with_partition_indexes(vec![0]);
    let mut told = client.ask(&DescribeProducersRequest::default().with_topics(vec![asked])).topics;
    let kept = told.remove(0).partitions.remove(0).active_producers;
    assert!((REMEMBERED * 9 / 10..=REMEMBERED).contains(&(kept.len() as i64)), "{}", kept.len());
    assert!(kept.iter().all(|it| it.producer_id.0 >= all.end - 2 * REMEMBERED));
    assert_still_serves(&mut client);
}
