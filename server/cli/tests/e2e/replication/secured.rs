//! Clusters in which every port has TLS and a login, and clients that try to pass for nodes.

use bytes::Bytes;
use serde_json::json;
use skidway_client::{Connection, DEFAULT_TIMEOUT, Error, Topic, request};
use skidway_harness::{Cluster, Role, Setup};
use skidway_security::Issuer;

use super::remote::{Remote, eventually};
use super::writer::{Writers, assert_exact};
use super::{NAME, TWO_IN_SYNC, identical_logs, three};
use crate::rig::secure::{Caller, Pki, audit, audited, jaas};
use crate::rig::{assert_mentions, setup, wait_until};

const SCRAM: &str = "SCRAM-SHA-512";

/// Brokers log in as `node` by SCRAM. Each has its own certificate, which is its login at controllers.
fn secured(mut cluster: Cluster, pki: &Pki, controller_protocol: &str) -> Cluster {
    let map = format!("PLAINTEXT:SASL_SSL,CONTROLLER:{controller_protocol}");
    for id in cluster.ids() {
        cluster.configure(id, |setup| with_logins(pki.equip(setup, &format!("node-{id}"))));
    }
    cluster.set("listener.security.protocol.map", map)
}

fn with_logins(setup: Setup) -> Setup {
    (setup.set("ssl.client.auth", "required"))
        .set("ssl.principal.mapping.rules", r"RULE:CN=(node)-\d/$1/,DEFAULT")
        .set("sasl.enabled.mechanisms", format!("{SCRAM},PLAIN"))
        .set("sasl.mechanism.inter.broker.protocol", SCRAM)
        .set("sasl.mechanism.controller.protocol", SCRAM)
        .set("sasl.jaas.config", jaas(SCRAM, &["node"]))
        .set("listener.name.plaintext.plain.sasl.jaas.config", jaas("PLAIN", &["admin", "ann"]))
        .set("listener.name.controller.plain.sasl.jaas.config", jaas("PLAIN", &["ann"]))
        .set("skidway.http.security.protocol", "SSL")
}

fn create(cluster: &Cluster, pki: &Pki, partitions: i32, replicas: i16) -> Remote {
    let mut remote = Remote::new(cluster, Topic::named(NAME));
    remote.security = pki.caller("SASL_SSL").with_user("PLAIN", "admin").security();
    let mut create = request::create_topic(NAME, partitions, &[TWO_IN_SYNC]);
    create.topics[0].replication_factor = replicas;
    remote.topic.id = eventually("the topic exists", || {
        remote.ask_any(&create);
        let topic = remote
            .ask_any(&request::metadata(&[NAME]).with_allow_auto_topic_creation(false))?
            .topics
            .remove(0);
        (topic.error_code == 0).then_some(topic.topic_id)
    });
    remote
}

/// Logs in, sends one frame, and gives what comes back.
fn try_frame(caller: &Caller, address: impl ToString, frame: &[u8]) -> Result<Bytes, Error> {
    let mut connection =
        Connection::open(&address.to_string(), &caller.security(), DEFAULT_TIMEOUT)?;
    connection.send_raw(frame)?;
    connection.receive_raw()
}

/// The start of a follower's greeting, which is as far as a client gets.
const GREETING: &[u8] = b"\0\0\0\x04\xffSKR";
/// A frame of the quorum's protocol, to which any node would get an answer.
const CALL: &[u8] = b"SKWQ\0\0\0\x01\0\0\0\0";

#[test]
fn with_every_port_secured_killing_each_node_loses_nothing() {
    let pki = Pki::new();
    let mut cluster = secured(three(), &pki, "SSL")
        .set("authorizer.class.name", "org.apache.kafka.metadata.authorizer.StandardAuthorizer")
        .set("super.users", "User:node;User:admin")
        .start();
    let remote = create(&cluster, &pki, 4, 3);
    let writers = Writers::start(&remote, 4);
    for node in [1, 2, 3] {
        (0..4).for_each(|partition| remote.wait_for_isr(partition, &[1, 2, 3]));
        writers.wait_for_progress();
        cluster.kill(node);
        writers.wait_for_progress();
        cluster.restart(&[node]);
    }
    audited(
        cluster.node(1),
        json!({"event": "login", "listener": "CONTROLLER", "principal": "User:node"}),
    );

    let address = cluster.controller_address(1);
    assert!(try_frame(&pki.caller("SSL").holding(&pki, "ann"), address, CALL).is_err());
    audited(
        cluster.node(1),
        json!({"event": "denial", "api": "Quorum", "principal": "User:CN=ann"}),
    );
    assert!(matches!(
        try_frame(&Caller::of("PLAINTEXT"), address, CALL),
        Err(Error::UnexpectedTls)
    ));

    let counts = writers.stop();
    assert_exact(&identical_logs(cluster, &remote, 4), &counts);
}

#[test]
fn without_acls_a_user_other_than_the_nodes_own_passes_for_no_node() {
    let pki = Pki::new();
    let roles = [Role::Both, Role::Broker];
    let cluster =
        secured(Cluster::with_roles(&roles, || setup().cores(1)), &pki, "SASL_SSL").start();
    let writers = Writers::start(&create(&cluster, &pki, 2, 2), 2);
    writers.wait_for_progress();

    let ann = pki.caller("SASL_SSL").with_user("PLAIN", "ann");
    for (address, frame, api) in [
        (cluster.address(1), GREETING, "Replicate"),
        (cluster.controller_address(1), CALL, "Quorum"),
    ] {
        assert!(matches!(try_frame(&ann, address, frame), Err(Error::Closed)));
        audited(cluster.node(1), json!({"event": "denial", "api": api, "principal": "User:ann"}));
        assert!(try_frame(&pki.caller("SSL"), address, frame).is_err());
    }
    let node = pki.caller("SASL_SSL").with_user(SCRAM, "node");
    // The answer's first bytes, read as Kafka's size.
    let answered = try_frame(&node, cluster.controller_address(1), CALL);
    assert!(matches!(answered, Err(Error::ResponseSize(size)) if size.to_be_bytes() == *b"SKWQ"));
    writers.wait_for_progress();
    writers.stop();
    let denials = audit(&cluster.stderr(1)).into_iter().filter(|line| line["event"] == "denial");
    let operations = Vec::from_iter(denials.map(|line| line["operation"].clone()));
    assert_eq!(operations, ["ClusterAction"; 2]);
}

#[test]
fn a_node_with_the_wrong_password_says_so() {
    let pki = Pki::new();
    let roles = [Role::Both, Role::Broker];
    let mut cluster = secured(Cluster::with_roles(&roles, || setup().cores(1)), &pki, "SASL_SSL");
    cluster
        .configure(2, |setup| setup.set("sasl.jaas.config", jaas(SCRAM, &["other"])))
        .restart(&[1]);
    cluster.spawn(2);
    wait_until("it gives the cause", || cluster.stderr(2).contains("the login failed"));
    assert_mentions(&cluster.stderr(2), &["cannot reach a voter", "invalid credentials"]);
}

#[test]
fn where_nodes_log_in_by_token_or_certificate_it_takes_super_users_to_tell_them() {
    let (pki, issuer) = (Pki::new(), Issuer::start().unwrap());
    let tokens = |caller: Caller, id: &str| {
        (caller.with("sasl.oauthbearer.token.endpoint.url", issuer.url("/token")))
            .with("sasl.oauthbearer.client.credentials.client.id", id)
            .with("sasl.oauthbearer.client.credentials.client.secret", Issuer::SECRET)
    };
    let own = tokens(Caller::default(), "node").text();
    let mut cluster =
        secured(Cluster::of(1, || setup().cores(1).file("tokens.properties", &own)), &pki, "SSL")
            .set("sasl.enabled.mechanisms", "OAUTHBEARER")
            .set("sasl.mechanism.inter.broker.protocol", "OAUTHBEARER");
    for (key, value) in issuer.settings() {
        cluster = cluster.set(key, value);
    }
    cluster.restart(&[1]);
    assert_mentions(
        &cluster.stderr(1),
        &["at PLAINTEXT can act as a node", "at CONTROLLER can act as a node"],
    );

    cluster.terminate(1);
    let cluster = cluster.set("super.users", "User:node").start();
    assert!(!cluster.stderr(1).contains("can act as a node"));
    let by_token = tokens(pki.caller("SASL_SSL").with("sasl.mechanism", "OAUTHBEARER"), "ann");
    assert!(try_frame(&by_token, cluster.address(1), GREETING).is_err());
    audited(
        cluster.node(1),
        json!({"event": "denial", "api": "Replicate", "principal": "User:ann"}),
    );
    assert!(
        try_frame(&pki.caller("SSL").holding(&pki, "ann"), cluster.controller_address(1), CALL)
            .is_err()
    );
    audited(
        cluster.node(1),
        json!({"event": "denial", "api": "Quorum", "principal": "User:CN=ann"}),
    );
}
