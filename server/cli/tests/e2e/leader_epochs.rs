//! Leader epochs: raised by an unclean restart, remembered by the log, and used to fence.

use kafka_protocol::ResponseError::*;
use skidway_client::{Topic, request};

use crate::rig::{Client, batches, outcome, setup, start};

fn current_epoch(client: &mut Client, topic: &Topic) -> i32 {
    client.describe(&topic.name).partitions[0].leader_epoch
}

/// The latest epoch up to `epoch` that the log knows, and the offset where it ends.
#[track_caller]
fn end_of(client: &mut Client, topic: &Topic, epoch: i32) -> (i32, i64) {
    let response = client.ask(&request::offset_for_leader_epoch(topic, 0, epoch));
    let found = &response.topics[0].partitions[0];
    assert_eq!(outcome(found.error_code), Ok(()));
    (found.leader_epoch, found.end_offset)
}

#[test]
fn every_kill_raises_the_epoch_and_the_log_remembers_where_each_ended() {
    let (mut broker, mut client) = start(setup());
    let topic = client.create("events", 1, &[]);
    let mut epochs = Vec::new();
    for _ in 0..3 {
        epochs.push(current_epoch(&mut client, &topic));
        client.fill(&topic, 0, 2, 10);
        (broker, client) = start(broker.kill());
        assert!(current_epoch(&mut client, &topic) > *epochs.last().unwrap());
    }

    let check = |client: &mut Client| {
        let log = client.read_log(&topic, 0);
        let stamped: Vec<_> =
            log.iter().map(|batch| batches::header(batch).leader_epoch.0).collect();
        assert_eq!(stamped, [0, 0, 1, 1, 2, 2].map(|index| epochs[index]));
        for (&epoch, end) in epochs.iter().zip([2, 4, 6]) {
            assert_eq!(end_of(client, &topic, epoch), (epoch, end));
        }
        assert_eq!(client.list_offset(&topic, 0, 0).leader_epoch, epochs[0]);
    };
    check(&mut client);
    let (_broker, mut client) = start(broker.terminate());
    check(&mut client);
}

#[test]
fn an_epoch_without_records_ends_where_it_began() {
    let (broker, mut client) = start(setup());
    let topic = client.create("events", 1, &[]);
    client.fill(&topic, 0, 3, 10);
    let (broker, mut client) = start(broker.kill());
    let barren = current_epoch(&mut client, &topic);
    assert_eq!(end_of(&mut client, &topic, barren), (barren, 3));

    let (_broker, mut client) = start(broker.kill());
    assert!(current_epoch(&mut client, &topic) > barren);
    client.fill(&topic, 0, 1, 10);
    let (epoch, end) = end_of(&mut client, &topic, barren);
    assert!((0..=barren).contains(&epoch));
    assert_eq!(end, 3);
}

#[test]
fn the_current_epoch_ends_with_the_log_and_a_later_one_is_unknown() {
    let (_broker, mut client) = start(setup());
    let topic = client.create("events", 1, &[]);
    assert_eq!(end_of(&mut client, &topic, 0), (0, 0));
    client.fill(&topic, 0, 3, 10);
    assert_eq!(end_of(&mut client, &topic, 0), (0, 3));
    assert_eq!(client.list_offset(&topic, 0, request::LATEST).leader_epoch, 0);
    for unknown in [1, -1] {
        assert_eq!(end_of(&mut client, &topic, unknown), (-1, -1));
    }

    let absent = client.ask(&request::offset_for_leader_epoch(&topic, 1, 0));
    assert_eq!(outcome(absent.topics[0].partitions[0].error_code), Err(UnknownTopicOrPartition));
}

#[test]
fn a_reader_with_an_older_epoch_is_fenced_and_one_with_a_newer_must_retry() {
    let (broker, mut client) = start(setup());
    let topic = client.create("events", 1, &[]);
    let (_broker, mut client) = start(broker.kill());
    let epoch = current_epoch(&mut client, &topic);

    let cases = [
        (epoch - 1, Err(FencedLeaderEpoch)),
        (epoch + 1, Err(UnknownLeaderEpoch)),
        (epoch, Ok(())),
        (-1, Ok(())),
    ];
    for (believed, expected) in cases {
        let mut fetch = request::fetch(&topic, [(0, 0)]);
        fetch.topics[0].partitions[0].current_leader_epoch = believed;
        let mut list = request::list_offsets(&topic, 0, request::LATEST);
        list.topics[0].partitions[0].current_leader_epoch = believed;
        let mut end = request::offset_for_leader_epoch(&topic, 0, 0);
        end.topics[0].partitions[0].current_leader_epoch = believed;

        let codes = [
            client.fetch_all(&fetch)[0].error_code,
            client.ask(&list).topics[0].partitions[0].error_code,
            client.ask(&end).topics[0].partitions[0].error_code,
        ];
        assert_eq!(codes.map(outcome), [expected; 3], "epoch {believed} against {epoch}");
    }
}
