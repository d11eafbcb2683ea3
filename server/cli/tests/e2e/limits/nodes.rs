//! What one node may send another.

use std::net::TcpStream;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use skidway_client::{Connection, Error};
use skidway_harness::Cluster;

use super::{CAP_BYTES, assert_still_serves, capped};
use crate::rig::{Client, KIB, MIB, setup, wait_until};

fn voter() -> Cluster {
    // Each overflow of the backlog costs a caller a second, and a voter closes the idle after 60.
    Cluster::of(1, || capped(setup(), CAP_BYTES)).set("socket.listen.backlog.size", 4096).start()
}

/// Announces a message of `bytes`, and sends the first `sent` of them, which mean nothing.
fn begin_message(voter: &Cluster, bytes: usize, sent: usize) -> Client {
    let mut caller = Client(Connection::connect(voter.controller_address(1)).unwrap());
    let header = [*b"SKWQ", 1u32.to_be_bytes(), (bytes as u32).to_be_bytes()];
    caller.send_raw(&[header.as_flattened(), &vec![0; sent]].concat()).unwrap();
    caller
}

/// A whole message of `bytes` must stay unread until the `holders` have gone.
fn assert_waits_for<T>(holders: T, voter: &Cluster, bytes: usize) {
    let is_unread = |caller: &mut Client| matches!(caller.glance(), Err(Error::TimedOut));
    let mut waiting = None;
    // The first may overtake the holders.
    wait_until("one waits", || is_unread(waiting.insert(begin_message(voter, bytes, bytes))));
    drop(holders);
    wait_until("it is read", || !is_unread(waiting.as_mut().unwrap()));
    assert_still_serves(&mut Client::of(voter.node(1)));
}

#[test]
fn a_message_to_a_voter_is_refused_by_its_size_past_512_mib() {
    let voter = voter();
    let _past = begin_message(&voter, 512 * MIB + 1, 0);
    wait_until("it is refused", || voter.stderr(1).contains("past the limit of 536870912"));

    let mut within = begin_message(&voter, 512 * MIB, 0);
    within.assert_silent();
    assert_still_serves(&mut Client::of(voter.node(1)));
}

#[test]
fn a_large_message_waits_while_a_voter_reads_512_mib_of_others() {
    let voter = voter();
    let holders = [(); 2].map(|()| begin_message(&voter, 256 * MIB, 0));
    assert_waits_for(holders, &voter, 16 * KIB + 1);
}

#[test]
#[ignore = "a long run"]
fn a_connection_to_a_voter_waits_while_it_has_4096() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).unwrap();
    let voter = voter();
    let connect = |_| TcpStream::connect(voter.controller_address(1)).unwrap();
    assert_waits_for(Vec::from_iter((0..4096).map(connect)), &voter, 1);
}
