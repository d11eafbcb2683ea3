//! JSON logs, and the slow-request log.

use std::time::Instant;

use kafka_protocol::ResponseError::OffsetOutOfRange;
use serde_json::json;
use skidway_client::request;

use super::{has_line, json_lines};
use crate::rig::{assert_mentions, http, setup, start, wait_until};

#[test]
fn every_line_is_json_with_the_node_and_a_failure_has_its_topic_and_code() {
    let setup = setup().set("skidway.log.format", "json").set("node.id", 7).set("no.such.key", 1);
    let (broker, mut client) = start(setup);
    let topic = client.create("events", 2, &[]);
    client.ask(&request::fetch(&topic, [(0, 0), (1, 99)]));
    let failure = json!({
        "message": "a request failed", "request": "Fetch", "topic": "events", "partition": 1,
        "error": "OffsetOutOfRange", "error_code": OffsetOutOfRange.code(),
    });
    wait_until("the failure is logged", || has_line(&broker.stderr(), &failure));
    assert!(has_line(&broker.stderr(), &json!({"level": "WARN", "logger": "skidway.serve"})));
    assert!(json_lines(&broker.stderr()).iter().all(|line| line["node"] == 7));

    let rival = crate::rig::setup().set("skidway.log.format", "json");
    let refusal = rival.set("skidway.http.listener", broker.http_address()).refusal();
    let last = json_lines(&refusal).pop().unwrap();
    assert_eq!(last["level"], "ERROR");
    assert_mentions(last["message"].as_str().unwrap(), &["skidway.http.listener"]);
}

#[test]
fn slow_requests_are_all_counted_and_logged_only_so_often() {
    const SENT: usize = 200;
    let started = Instant::now();
    let (broker, mut client) = start(setup().cores(1).set("skidway.slow.request.ms", 0));
    (0..SENT).for_each(|_| drop(client.describe("absent")));
    wait_until("all are counted", || {
        http::metric(&broker, "skidway_slow_requests_total") >= SENT as f64
    });
    let log = broker.stderr();
    let lines = log.matches("a request was slow").count();
    assert!((10..=11 + started.elapsed().as_secs() as usize).contains(&lines), "{log}");
    assert_mentions(&log, &[r#"request="Metadata" stage=""#, "serve_ms="]);
}
