//! How many connections may be made, and from where.

use std::time::Instant;

use super::{BURST_SECONDS, allowed, set_quota};
use crate::connections::neighbour_of;
use crate::rig::{Client, assert_mentions, setup, start, wait_until};

#[test]
fn an_address_past_its_creation_rate_is_closed_and_others_are_not() {
    let (broker, mut admin) = start(setup());
    set_quota(&mut admin, ("ip", Some("127.0.0.1")), "connection_creation_rate", Some(1.0));
    let began = Instant::now();
    let mut clients = Vec::from_iter((0..80).map(|_| Client::of(&broker)));
    let served = clients.iter_mut().map(Client::is_served).filter(|&it| it).count() as f64;
    assert!((BURST_SECONDS..=allowed(1.0, began)).contains(&served), "{served} were served");
    assert!((0..30).all(|_| neighbour_of(&broker).is_served()));
    wait_until("the address may connect again", || Client::of(&broker).is_served());
}

#[test]
fn past_the_brokers_creation_rate_connections_wait() {
    let paced = setup().set("max.connection.creation.rate", 20).set("quota.window.num", 2);
    let (broker, began) = (paced.start(), Instant::now());
    assert!((0..40).all(|_| Client::of(&broker).is_served()));
    assert!(began.elapsed().as_millis() >= 1000);
}

#[test]
fn an_override_raises_or_lowers_the_limit_of_one_address() {
    let limited = setup().set("max.connections.per.ip", 1);
    let broker =
        limited.set("max.connections.per.ip.overrides", "127.0.0.1:3, 127.0.0.2:0").start();
    let mut clients = [(); 3].map(|()| Client::of(&broker));
    assert!(clients.iter_mut().all(Client::is_served));
    Client::of(&broker).assert_closed("a fourth connection");
    neighbour_of(&broker).assert_closed("an address that may have none");
}

#[test]
fn a_setting_that_would_not_hold_stops_the_start() {
    let refusal = setup()
        .set("client.quota.callback.class", "com.example.Quotas")
        .set("max.connections.per.ip.overrides", "127.0.0.1")
        .refusal();
    assert_mentions(&refusal, &["client.quota.callback.class", "kafka-configs", "host:count"]);
}
