//! `/metrics` and `/ready`.

use std::net::TcpStream;
use std::time::Instant;

use rustix::process::Resource;

use crate::rig::{Client, KIB, http, limit, procfs, setup, start, wait_until};

#[test]
fn a_broker_that_says_it_is_ready_is_ready_over_http() {
    let broker = setup().start();
    assert_eq!(http::get(&broker, "/ready").0, 200);
    assert_eq!(http::get(&broker, "/no-such-page").0, 404);
    assert_eq!([http::count(&broker, "produce"), http::count(&broker, "fetch")], [0, 0]);
}

#[test]
fn requests_on_every_core_are_counted_once() {
    let (broker, mut admin) = start(setup().cores(3));
    let topic = admin.create("events", 3, &[]);
    let fetches_before = http::count(&broker, "fetch");
    let mut clients = [(); 6].map(|()| Client::of(&broker));
    for client in &mut clients {
        for partition in 0..3 {
            client.assert_round_trip(&topic, partition);
        }
    }
    // A request may be timed just after its reply has left.
    wait_until("every produce is counted", || http::count(&broker, "produce") >= 18);
    wait_until("every fetch is counted", || http::count(&broker, "fetch") >= fetches_before + 18);
    assert_eq!(http::count(&broker, "produce"), 18, "scraping neither resets nor repeats");
}

#[test]
fn latencies_are_ordered_quantiles_in_seconds() {
    let started = Instant::now();
    let (broker, mut client) = start(setup());
    let topic = client.create("events", 2, &[]);
    for round in 0..50 {
        client.assert_round_trip(&topic, round % 2);
    }

    for operation in ["produce", "fetch", "sync"] {
        let page = http::Page::of(&broker);
        let values = ["0.5", "0.99", "0.999", "1"].map(|quantile| {
            let name = format!("skidway_{operation}_latency_seconds");
            page.value(&format!("{name}{{quantile=\"{quantile}\"}}"))
        });
        assert!(values.is_sorted(), "{operation}: {values:?}");
        // In microseconds the largest would be above this range.
        let possible = 1e-6..=started.elapsed().as_secs_f64();
        assert!(possible.contains(&values[3]), "{operation}: {values:?}");
    }
}

#[test]
fn idle_http_connections_leave_the_descriptors_to_clients_and_logs() {
    const IDLE: usize = 200;
    // Those that the broker does not accept wait in the backlog.
    let broker = setup()
        .set("socket.listen.backlog.size", 2 * IDLE)
        .start_with(|command| _ = limit(command, Resource::Nofile, IDLE as u64));
    let before = procfs::sockets(&broker).len();
    let idle = [(); IDLE].map(|()| TcpStream::connect(broker.http_address()).unwrap());

    let mut client = Client::of(&broker);
    let topic = client.create("events", 2, &[]);
    for partition in 0..2 {
        let sent = client.fill(&topic, partition, 1, 100 * KIB);
        client.assert_log(&topic, partition, &sent);
    }
    let taken = procfs::sockets(&broker).len() - before;
    assert!(taken <= 20, "the broker holds {taken} more sockets");

    drop(idle);
    assert_eq!(http::get(&broker, "/ready").0, 200);
}
