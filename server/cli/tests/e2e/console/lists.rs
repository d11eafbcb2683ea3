//! Topics, partitions, segments and groups, a page at a time.

use kafka_protocol::messages::FindCoordinatorRequest;
use serde_json::{Value, json};
use skidway_storage::batch::Codec;

use super::{api, each};
use crate::groups::{accepted, commit};
use crate::rig::{batches, setup, start, wait_until};

#[test]
fn partitions_come_fifty_at_a_time_and_a_page_past_the_end_is_the_last() {
    let (broker, mut client) = start(setup());
    let topic = client.create("events", 53, &[]);
    let bytes = client.fill(&topic, 51, 3, 100).concat().len();

    let first = api(&broker, "topic?name=events");
    assert_eq!(each(&first["partitions"]["rows"], "index"), Value::from_iter(0..50));
    assert_eq!(first["topic"]["size_bytes"], bytes);
    let last = &api(&broker, "topic?name=events&page=9")["partitions"];
    assert_eq!([&last["number"], &last["pages"], &last["total"]], [2, 2, 53]);
    let here = each(&last["rows"], "here");
    assert_eq!(each(&here, "high_watermark"), json!(["0", "3", "0"]));
    assert_eq!(each(&here, "size_bytes"), json!([0, bytes, 0]));

    let summary = api(&broker, "summary");
    let mut replicas =
        Vec::from_iter((0..2).map(|core| summary["cores"][core]["replicas"].as_u64()));
    replicas.sort();
    assert_eq!(replicas, [Some(26), Some(27)]);
    assert_eq!(summary["disks"][0]["replicas"], 53);
}

#[test]
fn segments_come_newest_first() {
    let (broker, mut client) = start(setup());
    let topic = client.create("events", 1, &[("segment.ms", "1"), ("retention.ms", "-1")]);
    for second in 1..=52 {
        client.produce(&topic, 0, &batches::timed(Codec::None, &[second * 1000])).unwrap();
    }
    let page = |number| {
        api(&broker, &format!("partition?topic=events&index=0&page={number}"))["segments"]["rows"]
            .take()
    };
    assert_eq!(each(&page(1), "base"), Value::from_iter((2..52).rev().map(|it| it.to_string())));
    assert_eq!(page(1)[0]["state"], "active");
    assert_eq!(each(&page(2), "max_timestamp_ms"), json!([2000, 1000]));
}

#[test]
fn a_timed_topic_shows_what_is_stored_and_not_yet_synced() {
    let (broker, mut client) = start(setup());
    let synced = client.create("synced", 1, &[]);
    let timed = client.create("timed", 1, &[("flush.ms", "3600000")]);
    client.fill(&synced, 0, 2, 100);
    let bytes = client.fill(&timed, 0, 2, 100).concat().len();

    let topics = &api(&broker, "topics")["rows"];
    assert_eq!(each(topics, "sync_within_ms"), json!([null, 3_600_000]));
    assert_eq!(each(topics, "unsynced_bytes"), json!([0, bytes]));
    let marks = &api(&broker, "partition?topic=timed&index=0")["marks"];
    assert_eq!(marks[2], json!({"stage": "stored", "offset": "2", "behind": 0}));
    assert_eq!(marks[3], json!({"stage": "synced", "offset": "0", "behind": 2}));
}

#[test]
fn groups_come_furthest_behind_first_and_are_searched_in_either_case() {
    let (broker, mut client) = start(setup().set("offsets.topic.num.partitions", 4));
    let topic = client.create("events", 1, &[]);
    client.produce(&topic, 0, &batches::of(Codec::None, &["a"; 60])).unwrap();
    client.ask(&FindCoordinatorRequest::default().with_coordinator_keys(vec!["g".into()]));
    for lag in 0..60 {
        let commit = commit(&format!("Group-{lag}"), &topic, 1, 60 - lag);
        wait_until("the commit is taken", || accepted(client.ask(&commit)).is_ok());
    }
    let lags = |query| each(&api(&broker, &format!("groups?{query}"))["groups"]["rows"], "lag");
    let furthest = Value::from_iter((10..60).rev().map(|it| it.to_string()));
    wait_until("the lags are known", || lags("") == furthest);
    assert_eq!(lags("page=2"), Value::from_iter((0..10).rev().map(|it| it.to_string())));
    assert_eq!(lags("search=gROUP-42"), json!(["42"]));

    client.fill(&topic, 0, 1, 10);
    wait_until("the lag has grown", || lags("search=42") == json!(["43"]));
    let offsets = &api(&broker, "group?id=Group-42")["offsets"]["rows"];
    assert_eq!(each(offsets, "committed"), json!(["18"]));
    assert_eq!(api(&broker, "group?id=Group-42&search=other")["offsets"]["total"], 0);
}
