//! The size of a request, and the counts and lengths in one.

use bytes::Bytes;
use skidway_client::{Topic, request, wire};

use super::{CAP_BYTES, assert_still_serves, capped, long_text};
use crate::rig::{Client, KIB, MIB, setup, start, wait_until};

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
    let under_a_long_name = (0..200_000).map(|index| (index, Bytes::new()));
    let produce = request::produce(&Topic::named(&long_text(0)), under_a_long_name);
    Client::of(&broker).assert_closed_by(&wire::encode(1, 9, &produce).unwrap(), "such a Produce");
    assert_still_serves(&mut client);
}
