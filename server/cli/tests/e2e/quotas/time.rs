//! `request_percentage`.

use std::time::{Duration, Instant};

use kafka_protocol::messages::MetadataRequest;
use skidway_client::request;
use skidway_storage::batch::{Builder, Codec};

use super::{ask_as, post_as, set_quota};
use crate::rig::{Client, MIB, batches, setup, start};

const TIME: &str = "request_percentage";

#[test]
fn the_throttle_time_is_at_most_a_window_and_pipelining_does_not_escape_it() {
    let (broker, mut admin) = start(setup());
    set_quota(&mut admin, ("client-id", Some("greedy")), TIME, Some(1e-9));
    let (mut client, began) = (Client::of(&broker), Instant::now());
    let pending = [(); 2].map(|()| post_as(&mut client, "greedy", &MetadataRequest::default()));
    assert_eq!(pending.map(|pending| client.answer(pending).throttle_time_ms), [1000; 2]);
    assert!(began.elapsed() >= Duration::from_secs(1));
    assert_eq!(admin.ask(&MetadataRequest::default()).throttle_time_ms, 0);
}

/// The request is a few KiB, so nearly all of its time goes on inflating it, away from its connection.
#[test]
fn the_work_of_an_append_counts_wherever_it_is_done() {
    let (broker, mut admin) = start(setup());
    let topic = admin.create("events", 8, &[]);
    let zeros = vec![0; MIB];
    let add = |batch: Builder, _| batch.record(batches::now_ms(), None, Some(&zeros));
    let batch = (0..100).fold(Builder::new(Codec::Zstd), add).build();
    // It allows 10 ms at once, which is enough to read the request but not to inflate 800 MiB.
    set_quota(&mut admin, ("client-id", None), TIME, Some(0.1));
    let write = request::produce(&topic, (0..8).map(|partition| (partition, batch.clone())));
    let answer = ask_as(&mut Client::of(&broker), "writer", &write);
    assert!(answer.throttle_time_ms > 0);
    assert_eq!(Client::base_offsets(answer), [Ok(0); 8]);
}
