//! The binary's own commands, with a client's properties.

use std::fs;

use serde_json::{Value, json};

use super::with_users;
use crate::commands::run::Cli;
use crate::rig::secure::{Caller, Pki, audit};
use crate::rig::wait_until;

#[test]
fn commands_log_in_and_what_they_change_is_in_the_audit_file() {
    let pki = Pki::new();
    let broker = with_users("SASL_SSL", &pki).set("skidway.audit.log", "audit.log").start();
    let cli = Cli::at(format!("SASL_SSL://{}", broker.address()));
    let with = |caller: Caller, command: &str| {
        format!("{command} --command-config {}", pki.write("client.properties", &caller.text()))
    };
    let admin = || pki.caller("SASL_SSL").with_user("SCRAM-SHA-512", "admin");

    cli.run(&with(admin(), "topic create --topic orders")).success();
    cli.feed(&with(admin(), "produce --topic orders"), "hello\n").success();
    let consume = "consume --topic orders --group readers --from-beginning --max-messages 1";
    assert_eq!(cli.run(&with(admin(), consume)).stdout, b"hello\n");
    cli.run(&with(admin(), "cluster status")).success();

    cli.run(&with(admin().with_user("SCRAM-SHA-512", "bob"), "topic list"))
        .failure(&["the login failed"]);
    cli.run(&with(admin().with("sasl.mechanism", "MD5"), "topic list"))
        .failure(&["client.properties:2", "PLAIN"]);
    cli.run("topic list").failure(&["security.protocol"]);

    let setup = broker.terminate();
    let lines = audit(&fs::read_to_string(setup.scratch().join("audit.log")).unwrap());
    let created = lines.iter().find(|line| line["api"] == "CreateTopics").unwrap();
    let fields =
        ["event", "principal", "resource", "listener", "node"].map(|key| created[key].clone());
    assert_eq!(Value::from(fields), json!(["change", "User:admin", "Topic:orders", "SASL_SSL", 1]));
}

#[test]
fn a_command_that_outlasts_its_session_renews_it() {
    let pki = Pki::new();
    let broker = with_users("SASL_SSL", &pki).set("connections.max.reauth.ms", 1500).start();
    let properties =
        pki.write("client.properties", &pki.caller("SASL_SSL").with_user("PLAIN", "ann").text());
    let cli = Cli::at(broker.address());
    cli.feed(&format!("produce --topic orders --command-config {properties}"), "hello\n").success();
    let consumer = cli
        .spawn(&format!("consume --topic orders --from-beginning --command-config {properties}"));
    wait_until("one connection has logged in twice", || {
        let logins = audit(&broker.stderr()).into_iter().filter(|line| line["event"] == "login");
        let addresses = Vec::from_iter(logins.map(|line| line["address"].clone()));
        (1..addresses.len()).any(|index| addresses[..index].contains(&addresses[index]))
    });
    assert_eq!(consumer.interrupt().stdout, b"hello\n");
}
