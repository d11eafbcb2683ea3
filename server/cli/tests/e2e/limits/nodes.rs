//! What one node may send another.

use skidway_client::Connection;
use skidway_harness::Cluster;

use super::{CAP_BYTES, assert_still_serves, capped};
use crate::rig::{Client, MIB, setup, wait_until};

#[test]
fn a_message_to_a_voter_is_refused_by_its_size_past_512_mib() {
    let cluster = Cluster::of(1, || capped(setup(), CAP_BYTES)).start();
    let announce = |bytes: usize| [*b"SKWQ", 1u32.to_be_bytes(), (bytes as u32).to_be_bytes()];
    let connect = || Client(Connection::connect(cluster.controller_address(1)).unwrap());
    let mut past = connect();
    past.send_raw(announce(512 * MIB + 1).as_flattened()).unwrap();
    wait_until("it is refused", || cluster.stderr(1).contains("past the limit of 536870912"));

    let mut within = connect();
    within.send_raw(announce(512 * MIB).as_flattened()).unwrap();
    within.assert_silent();
    assert_still_serves(&mut Client::of(cluster.node(1)));
}
