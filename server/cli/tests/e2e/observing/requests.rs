//! Traffic by topic, and time by stage.

use std::time::Instant;

use kafka_protocol::ResponseError::{CorruptMessage, OffsetOutOfRange};
use skidway_client::request;
use skidway_storage::batch::Codec;

use crate::rig::http::{self, Page};
use crate::rig::{Client, batches, outcome, setup, start, wait_until};

fn of_topic(name: &str, topic: &str) -> String {
    format!("kafka_server_brokertopicmetrics_{name}_total{{topic=\"{topic}\"}}")
}

fn in_stage(page: &Page, request: &str, stage: &str) -> f64 {
    page.value(&format!(
        "skidway_request_stage_seconds_sum{{request=\"{request}\",stage=\"{stage}\"}}"
    ))
}

#[test]
fn a_topic_s_traffic_is_counted_over_all_cores_until_it_is_deleted() {
    let (broker, mut admin) = start(setup());
    let (topic, _) = (admin.create("events", 2, &[]), admin.create("quiet", 1, &[]));
    let before = Page::of(&broker);
    let batch = batches::of(Codec::None, &["a", "b", "c"]);
    let mut clients = [(); 2].map(|()| Client::of(&broker));
    for (client, partition) in [(0, 0), (0, 1), (1, 0), (1, 1), (1, 1)] {
        clients[client].produce(&topic, partition, &batch).unwrap();
    }
    let mut torn = batch.to_vec();
    *torn.last_mut().unwrap() ^= 1;
    assert_eq!(admin.produce(&topic, 0, &torn.into()), Err(CorruptMessage));
    assert_eq!(batches::fetched(&clients[0].fetch(&topic, 1, 3)).len(), 2);
    assert_eq!(outcome(clients[1].fetch(&topic, 0, 99).error_code), Err(OffsetOutOfRange));

    let page = Page::of(&broker);
    for (name, expected) in [
        ("bytesin", 5 * batch.len()),
        ("messagesin", 15),
        ("totalproducerequests", 6),
        ("failedproducerequests", 1),
        ("bytesout", 2 * batch.len()),
        ("totalfetchrequests", 2),
        ("failedfetchrequests", 1),
    ] {
        let grown =
            |topic| page.value(&of_topic(name, topic)) - before.value(&of_topic(name, topic));
        assert_eq!([grown("events"), grown("quiet")], [expected as f64, 0.0], "{name}");
    }
    for (name, expected) in [
        ("size", 3 * batch.len()),
        ("logstartoffset", 0),
        ("logendoffset", 9),
        ("numlogsegments", 1),
    ] {
        let series = format!(r#"kafka_log_log_{name}{{topic="events",partition="1"}}"#);
        assert_eq!(page.value(&series), expected as f64, "{name}");
    }
    assert_eq!(page.value("kafka_server_replicamanager_leadercount"), 3.0);

    admin.delete(&topic);
    assert_eq!(Page::of(&broker).matching("events"), [0.0; 0]);
    admin.create("events", 1, &[]);
    assert_eq!(http::metric(&broker, &of_topic("bytesin", "events")), 0.0);
}

#[test]
fn a_request_s_stages_add_up_to_its_time_and_a_fetch_s_wait_is_no_latency() {
    let started = Instant::now();
    let (broker, mut client) = start(setup());
    let topic = client.create("events", 2, &[]);
    for partition in [0, 1] {
        client.fill(&topic, partition, 10, 100);
    }
    let fetches = http::count(&broker, "fetch");
    client.ask(&request::fetch(&topic, [(0, 10)]).with_min_bytes(1).with_max_wait_ms(100));
    wait_until("the fetch is timed", || http::count(&broker, "fetch") > fetches);

    let page = Page::of(&broker);
    let total = |figure, request| {
        page.value(&format!(
            "kafka_network_requestmetrics_totaltimems_{figure}{{request=\"{request}\"}}"
        ))
    };
    assert_eq!([total("count", "Produce"), total("count", "CreateTopics")], [20.0, 1.0]);
    let stages = ["queue", "hop", "write", "sync", "send"].map(|it| in_stage(&page, "Produce", it));
    assert!(stages.iter().all(|&seconds| seconds > 0.0), "{stages:?}");
    assert_eq!(in_stage(&page, "Produce", "replicas"), 0.0, "it has no followers");
    // Each stage is rounded down to a microsecond.
    let unexplained_ms = total("sum", "Produce") - 1000.0 * stages.iter().sum::<f64>();
    assert!((-1e-6..20.0 * 0.006).contains(&unexplained_ms), "{unexplained_ms}");

    let wait = in_stage(&page, "FetchConsumer", "wait");
    let latency = page.value("skidway_fetch_latency_seconds_sum");
    assert!(wait >= 0.1 && 1000.0 * (latency + wait) <= total("sum", "FetchConsumer") + 1e-6);

    let busy = page.matching("skidway_core_busy_seconds_total");
    let is_possible = |&seconds: &f64| seconds > 0.0 && seconds < started.elapsed().as_secs_f64();
    assert!(busy.len() == 2 && busy.iter().all(is_possible), "{busy:?}");
}
