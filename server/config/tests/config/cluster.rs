//! Roles and quorums. Settings that could mean two things start nothing.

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
                   PLAINTEXT listens on 0.0.0.0:9092, advertised as localhost:9092.\n\
                   CONTROLLER listens on 0.0.0.0:9093, advertised as localhost:9093.";
    assert!(output.contains(summary) && !output.contains("Unknown"), "{output}");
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
fn a_quorum_of_this_node_alone_has_nobody_to_join() {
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
        assert_eq!(given.loaded().settings.quorum.bootstrap_servers, []);
    }
}

fn combined_mode_with(flags: &[&str]) -> Given {
    flags.iter().fold(combined_mode(), |given, flag| given.flag(flag))
}

#[test]
fn bootstrap_servers_other_than_this_node_alone_are_joined() {
    for servers in ["localhost:9093,localhost:9094", "localhost:9094", "elsewhere.invalid:9093"] {
        let given = combined_mode().flag(&format!("controller.quorum.bootstrap.servers={servers}"));
        let quorum = given.loaded().settings.quorum;
        let found = Vec::from_iter(quorum.bootstrap_servers.iter().map(ToString::to_string));
        assert_eq!(found.join(","), servers);
    }
}

#[test]
fn each_role_opens_only_its_own_listeners() {
    for (roles, for_clients, for_nodes) in
        [("broker,controller", 1, true), ("broker", 1, false), ("controller", 0, true)]
    {
        let settings = combined_mode().flag(&format!("process.roles={roles}")).loaded().settings;
        assert_eq!(settings.listeners.len(), for_clients);
        assert_eq!(settings.quorum.listener.is_some(), for_nodes);
        assert!(!settings.quorum.is_alone());
    }
    assert!(flags(&["process.roles=broker"]).loaded().settings.quorum.is_alone());
}

#[test]
fn a_quorum_that_contradicts_the_node_is_refused() {
    let pair = "controller.quorum.voters=1@a:9093,2@b:9093";
    for (flags, reason) in [
        (&["process.roles="][..], "Expected broker, controller or both"),
        (
            &["process.roles=controller", "controller.quorum.bootstrap.servers="],
            "only a controller",
        ),
        (&["controller.quorum.voters=2@b:9093"], "Node 1 is a controller, so list it"),
        (&[pair, "process.roles=broker"], "Node 1 is listed, so add controller"),
        (&[pair, "listeners=PLAINTEXT://:9092"], "needs a listener for other nodes"),
        (&[pair, "inter.broker.listener.name=CONTROLLER"], "for clients named CONTROLLER"),
        (&["controller.quorum.voters=1@a:9093,1@b:9093"], "Node 1 is listed twice"),
        (&["controller.quorum.voters=1@a:9093,2@a:9093"], "a:9093 is listed twice"),
        (&["controller.quorum.voters=1@a:9093,2@b:0"], "cannot connect to b:0"),
        (&["controller.quorum.voters=1@a:9093,2@:9093"], "cannot connect to 0.0.0.0:9093"),
    ] {
        assert_lines(combined_mode_with(flags).problems(), &[reason]);
    }
}

#[test]
fn brokers_reach_each_other_on_the_named_listener_or_else_the_plain_one() {
    let two = [
        "listeners=INSIDE://:9091,PLAINTEXT://:9092,CONTROLLER://:9093",
        "listener.security.protocol.map=INSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT",
    ];
    let named = combined_mode_with(&two).flag("inter.broker.listener.name=inside");
    for (given, expected) in [(named, "INSIDE"), (combined_mode_with(&two), "PLAINTEXT")] {
        assert_eq!(given.loaded().settings.inter_broker_listener_name(), expected);
    }
}

#[test]
fn a_heartbeat_interval_from_kafka_is_shortened_to_fit_the_timeouts() {
    let given = flags(&["broker.heartbeat.interval.ms=2000", "broker.session.timeout.ms=9000"]);
    assert_eq!(given.loaded().settings.quorum.heartbeat_interval.as_millis(), 200);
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
        ("security.inter.broker.protocol=ssl", "listener PLAINTEXT, which is PLAINTEXT"),
        ("authorizer.class.name=com.example.Authorizer", "cannot run a Java class"),
    ] {
        let given = combined_mode().flag("advertised.listeners=").flag(flag);
        assert_lines(given.problems(), &[reason]);
    }
}
