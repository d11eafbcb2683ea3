//! What `__consumer_offsets` and `__transaction_state` may hold.

use bytes::Bytes;
use kafka_protocol::messages::offset_fetch_request::OffsetFetchRequestGroup;
use kafka_protocol::messages::{GroupId, OffsetFetchRequest};
use skidway_storage::batch::{Builder, Codec};

use super::kafka::stored;
use super::records::{committed, key, transaction};
use super::{import, pair, record, transactional};
use crate::rig::batches::now_ms;
use crate::rig::{Client, start, wait_until};

const COMPACT: [(&str, &str); 1] = [("cleanup.policy", "compact")];
const ONGOING: u8 = 1;
const PREPARE_COMMIT: u8 = 2;

fn entries(all: &[(Vec<u8>, Option<Vec<u8>>)]) -> [Bytes; 1] {
    let batch = all.iter().fold(Builder::new(Codec::None), |batch, (key, value)| {
        batch.record(now_ms(), Some(key), value.as_deref())
    });
    [stored(0, 0, &batch.build())]
}

#[test]
fn unfinished_transactions_are_named_and_a_decided_one_is_completed() {
    let (node, kafka) = pair();
    let topic = kafka.create("events", 1, &[]);
    let data = [10, 11, 12].map(|producer| transactional(producer - 10, producer, 0, "v"));
    kafka.segment("events-0", 0, &data);
    kafka.create("__transaction_state", 1, &COMPACT);
    let states = [("decided", 10, PREPARE_COMMIT), ("open", 11, ONGOING)];
    let states = states.map(|(id, it, state)| (key(0, id), Some(transaction(it, state, now_ms()))));
    kafka.segment("__transaction_state-0", 0, &entries(&states));

    let report = import(&[&kafka], &node).succeeds(&[
        "Transactional ids: 2",
        "\"decided\" in events-0 was being committed",
        "\"open\" in events-0 is open, and is aborted 600000 ms after",
        "events-0 has a hanging transaction of producer 12 from offset 2",
    ]);
    assert_eq!(report.matches("hanging").count(), 1);
    let (_broker, mut client) = start(node);
    wait_until("the commit is complete", || client.fetch(&topic, 0, 0).last_stable_offset == 1);
    assert_eq!(client.end_offset(&topic, 0), 4);
}

#[test]
fn groups_that_are_not_served_are_named_and_an_unreadable_record_is_refused() {
    let (node, kafka) = pair();
    kafka.create("__consumer_offsets", 1, &COMPACT);
    let mut all = vec![
        (key(11, "workers"), Some(vec![0; 8])),
        (key(11, "disbanded"), Some(vec![0; 8])),
        (key(11, "disbanded"), None),
        (key(17, "counts"), Some(vec![0; 8])),
        (key(77, "future"), Some(vec![0; 8])),
    ];
    kafka.segment("__consumer_offsets-0", 0, &entries(&all));
    let named = ["share group \"workers\"", "streams group \"counts\"", "records of type 77"];
    assert!(!import(&[&kafka], &node).with("--dry-run").succeeds(&named).contains("disbanded"));

    all.push((key(2, "newer"), Some(vec![0, 9])));
    kafka.segment("__consumer_offsets-0", 0, &entries(&all));
    import(&[&kafka], &node).with("--dry-run").fails(&["offsets-0", "offset 5", "version 9"]);
}

#[test]
fn offsets_in_a_skipped_topic_are_named_and_are_not_those_of_a_later_topic_of_that_name() {
    let (node, kafka) = pair();
    for (name, settings) in [("kept", &[][..]), ("skipped", &[]), ("__consumer_offsets", &COMPACT)]
    {
        kafka.create(name, 1, settings);
    }
    let offsets = [("billing", "kept"), ("billing", "skipped"), ("audit", "skipped")];
    let offsets = offsets.map(|(group, topic)| committed(group, topic, 7, now_ms()));
    kafka.segment("__consumer_offsets-0", 0, &entries(&offsets));

    let named = r#"The offsets of the groups ["audit", "billing"] in the topic skipped"#;
    let report = import(&[&kafka], &node).with("--skip-topic skipped").succeeds(&[named]);
    assert!(!report.contains("in the topic kept"), "{report}");
    let (_broker, mut client) = start(node);
    let topics_with_offsets = |client: &mut Client| {
        let group = OffsetFetchRequestGroup::default().with_group_id(GroupId("billing".into()));
        let fetch = OffsetFetchRequest::default().with_groups(vec![group.with_topics(None)]);
        client.ask(&fetch).groups.remove(0).topics.len()
    };
    wait_until("the group has loaded", || topics_with_offsets(&mut client) > 0);
    client.create("skipped", 1, &[]);
    assert_eq!(topics_with_offsets(&mut client), 1);
}

#[test]
fn a_group_whose_offset_is_past_the_end_of_its_log_is_named() {
    let (node, kafka) = pair();
    kafka.create("events", 1, &[]);
    kafka.segment("events-0", 0, &[record(0, "a"), record(1, "b")]);
    kafka.create("__consumer_offsets", 1, &COMPACT);
    let offsets =
        [("ahead", 3), ("level", 2)].map(|(it, at)| committed(it, "events", at, now_ms()));
    kafka.segment("__consumer_offsets-0", 0, &entries(&offsets));

    let named = r#""ahead" has offsets past the end of a log: 3 in events-0, which ends at 2."#;
    let report = import(&[&kafka], &node).with("--dry-run").succeeds(&[named]);
    assert!(!report.contains("level"), "{report}");
}
