//! What is bound and what is advertised.

use std::fs;

use crate::{Given, assert_lines, flags};

fn listeners(given: &Given) -> Vec<String> {
    let listeners = given.loaded().settings.listeners;
    listeners.iter().map(|l| format!("{} {} {}", l.name, l.bind, l.advertised)).collect()
}

#[test]
fn each_client_listener_is_paired_with_what_it_advertises() {
    let given = flags(&[
        "listeners=inside://[::1]:0, OUTSIDE://:0, Quorum://:9093",
        "advertised.listeners=outside://edge.example.com:0",
        "listener.security.protocol.map=INSIDE:plaintext, outside:PLAINTEXT, QUORUM:PLAINTEXT",
        "controller.listener.names=quorum",
    ]);
    assert_eq!(
        listeners(&given),
        ["INSIDE [::1]:0 [::1]:0", "OUTSIDE 0.0.0.0:0 edge.example.com:0"]
    );
}

#[test]
fn a_wildcard_is_advertised_as_the_machines_name() {
    let name = fs::read_to_string("/proc/sys/kernel/hostname").unwrap();
    for given in [
        flags(&["listeners=PLAINTEXT://:9092"]),
        flags(&["listeners=PLAINTEXT://0.0.0.0:9092"]),
        flags(&["listeners=PLAINTEXT://[::]:9092"]),
        flags(&["advertised.listeners=PLAINTEXT://:9092"]),
    ] {
        assert_eq!(given.loaded().settings.listeners[0].advertised.host, name.trim());
    }
}

#[test]
fn advertising_alone_opens_every_interface_only_from_the_environment() {
    let given = Given::default().variable("KAFKA_ADVERTISED_LISTENERS", "PLAINTEXT://kafka:29092");
    assert_eq!(listeners(&given), ["PLAINTEXT 0.0.0.0:29092 kafka:29092"]);
    assert_lines(given.warnings(), &["open on every interface"]);
    let given = given.flag("listeners=PLAINTEXT://127.0.0.1:1");
    assert_eq!(listeners(&given), ["PLAINTEXT 127.0.0.1:1 kafka:29092"]);

    let given = flags(&["advertised.listeners=PLAINTEXT://kafka:9092"]);
    assert_eq!(listeners(&given), ["PLAINTEXT 127.0.0.1:9092 kafka:9092"]);
    assert_lines(given.warnings(), &["Only this machine can connect"]);
}

#[test]
fn a_port_may_be_shared_by_an_ipv4_and_an_ipv6_address() {
    let given = flags(&[
        "listeners=PLAINTEXT://127.0.0.1:9092,SIX://[::1]:9092",
        "listener.security.protocol.map=SIX:PLAINTEXT",
    ]);
    assert_eq!(listeners(&given).len(), 2);
}

#[test]
fn listeners_that_cannot_work_are_refused() {
    for (flag, reason) in [
        ("listeners=localhost:9092", "each item `NAME://host:port`"),
        ("listeners=PLAINTEXT://localhost", "each item `NAME://host:port`"),
        ("listeners=PLAINTEXT://:65536", "each item `NAME://host:port`"),
        ("listeners=PLAINTEXT://::1:9092", "each item `NAME://host:port`"),
        ("listeners=", "Expected a listener for clients"),
        ("listeners=CONTROLLER://:9093", "Expected a listener for clients"),
        ("listeners=PLAINTEXT://:1,plaintext://:2", "PLAINTEXT is listed twice"),
        ("listeners=PLAINTEXT://:1,CONTROLLER://:1", "both use port 1"),
        ("listeners=EDGE://:1", "Add EDGE:PLAINTEXT to `listener.security.protocol.map`, or name"),
        ("advertised.listeners=EDGE://a:1", "no listener named EDGE"),
        ("advertised.listeners=PLAINTEXT://a:1,PLAINTEXT://b:1", "PLAINTEXT is listed twice"),
        ("advertised.listeners=PLAINTEXT://0.0.0.0:1", "Clients cannot connect to 0.0.0.0:1"),
        ("skidway.http.listener=9404", "Expected `host:port`"),
    ] {
        assert_lines(flags(&["controller.listener.names=CONTROLLER", flag]).problems(), &[reason]);
    }
}
