//! A single node starts; settings that describe anything else do not start an empty cluster.

use crate::{Given, assert_lines, flags, properties};

fn combined_mode() -> Given {
    properties(
        "process.roles=broker,controller
         node.id=1
         controller.quorum.bootstrap.servers=localhost:9093
         listeners=PLAINTEXT://:9092,CONTROLLER://:9093
         inter.broker.listener.name=PLAINTEXT
         advertised.listeners=PLAINTEXT://localhost:9092,CONTROLLER://localhost:9093
         controller.listener.names=CONTROLLER
         listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL,\\
             SASL_PLAINTEXT:SASL_PLAINTEXT,SASL_SSL:SASL_SSL
         num.network.threads=3
         log.dirs=/var/lib/kafka
         num.recovery.threads.per.data.dir=1
         offsets.topic.replication.factor=1
         share.coordinator.state.topic.min.isr=1
         transaction.state.log.min.isr=1
         log.retention.hours=168
         log.retention.check.interval.ms=300000",
    )
}

#[test]
fn a_kraft_file_in_combined_mode_loads_with_no_unknown_key() {
    let output = combined_mode().output();
    let summary = "Node 1 keeps its data in /var/lib/kafka.\n\
                   PLAINTEXT listens on 0.0.0.0:9092, advertised as localhost:9092.";
    assert!(output.ends_with(summary) && !output.contains("Unknown"), "{output}");
}

#[test]
fn a_kraft_file_still_loads_when_a_flag_replaces_its_listeners() {
    let given = combined_mode().flag("listeners=PLAINTEXT://127.0.0.1:0");
    assert_eq!(given.loaded().settings.listeners[0].bind.port, 0);
}

#[test]
fn a_zookeeper_file_is_refused_with_both_ways_forward() {
    let given = properties("broker.id=5\nzookeeper.connect=zk1:2181/kafka\nzookeeper.set.acl=true");
    assert_lines(given.problems(), &[":2: zookeeper.connect=zk1:2181/kafka: "]);
    let advice = "Set `controller.quorum.voters` instead, or remove the line for a single node.";
    assert_lines(given.problems(), &[advice]);
    assert_eq!(given.flag("zookeeper.connect=").loaded().settings.node_id, 5);
}

#[test]
fn a_quorum_of_this_node_alone_is_accepted() {
    for quorum in [
        &["controller.quorum.voters=1@kafka:9093"][..],
        &["controller.quorum.bootstrap.servers=127.0.0.1:9093"],
        &[
            "controller.quorum.bootstrap.servers=kafka:9093",
            "advertised.listeners=PLAINTEXT://kafka:9092",
        ],
        &["controller.quorum.bootstrap.servers=a:1,b:1", "controller.quorum.voters=1@kafka:9093"],
    ] {
        let given = quorum.iter().fold(combined_mode(), |given, flag| given.flag(flag));
        assert_eq!(given.loaded().settings.node_id, 1);
    }
}

#[test]
fn any_other_quorum_or_role_is_refused() {
    for flag in [
        "controller.quorum.voters=1@a:9093,2@b:9093",
        "controller.quorum.voters=2@localhost:9093",
        "controller.quorum.bootstrap.servers=localhost:9093,localhost:9094",
        "controller.quorum.bootstrap.servers=localhost:9094",
        "controller.quorum.bootstrap.servers=elsewhere.invalid:9093",
        "process.roles=controller",
        "process.roles=broker",
        "process.roles=",
    ] {
        let expected = format!("{flag}: Skidway runs as a single node");
        assert_lines(combined_mode().flag(flag).problems(), &[&expected]);
    }
}

#[test]
fn a_bad_value_causes_no_second_problem() {
    let given = flags(&["node.id=two", "controller.quorum.voters=2@localhost:9093"]);
    assert_lines(given.problems(), &["node.id=two"]);
    assert_lines(combined_mode().flag("listeners=9092").problems(), &["listeners=9092"]);
}

#[test]
fn security_that_cannot_be_honoured_is_refused() {
    for (flag, reason) in [
        ("listeners=SASL_SSL://:9092,CONTROLLER://:9093", "SASL_SSL uses SASL_SSL"),
        ("listener.security.protocol.map=PLAINTEXT:SSL,CONTROLLER:PLAINTEXT", "PLAINTEXT uses SSL"),
        ("listener.security.protocol.map=CONTROLLER:SASL_PLAINTEXT", "uses SASL_PLAINTEXT"),
        ("security.inter.broker.protocol=ssl", "no TLS or SASL"),
        ("authorizer.class.name=com.example.Authorizer", "no authorizer"),
    ] {
        let given = combined_mode().flag("advertised.listeners=").flag(flag);
        assert_lines(given.problems(), &[reason]);
    }
}
