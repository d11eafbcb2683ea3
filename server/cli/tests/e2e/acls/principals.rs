//! ACLs and `super.users` go by who has logged in.

use kafka_protocol::ResponseError::{ClusterAuthorizationFailed, TopicAuthorizationFailed};
use kafka_protocol::messages::{CreateAclsRequest, SaslAuthenticateRequest, SaslHandshakeRequest};
use skidway_client::cluster::acls::creation;
use skidway_harness::Broker;
use skidway_security::acl::Operation::{All, Write};
use skidway_security::acl::{Acl, EVERY_USER};

use super::{allow, create, deny, setup};
use crate::rig::{Client, batches, outcome};

const USERS: &str = r#"org.apache.kafka.common.security.plain.PlainLoginModule required
    username="admin" password="p" user_admin="p" user_alice="p" user_bob="p";"#;

fn log_in(broker: &Broker, user: &str) -> Client {
    let mut client = Client::of(broker);
    client.ask(&SaslHandshakeRequest::default().with_mechanism("PLAIN".into()));
    let proof = SaslAuthenticateRequest::default().with_auth_bytes(format!("\0{user}\0p").into());
    assert_eq!(outcome(client.ask(&proof).error_code), Ok(()));
    client
}

#[test]
fn each_user_has_its_own_rights_and_a_super_user_has_all() {
    let broker = setup()
        .set("allow.everyone.if.no.acl.found", false)
        .set("super.users", "User:admin")
        .set("listener.security.protocol.map", "PLAINTEXT:SASL_PLAINTEXT")
        .set("sasl.enabled.mechanisms", "PLAIN")
        .set("sasl.mechanism.inter.broker.protocol", "PLAIN")
        .set("listener.name.plaintext.plain.sasl.jaas.config", USERS)
        .start();
    let mut clients = ["admin", "alice", "bob"].map(|user| log_in(&broker, user));
    let (topic, batch) = (clients[0].create("t", 1, &[]), batches::sized(10));
    let writers = |clients: &mut [Client; 3]| {
        clients.each_mut().map(|client| match client.produce(&topic, 0, &batch) {
            Err(TopicAuthorizationFailed) => false,
            outcome => outcome.map(|_| true).unwrap(),
        })
    };
    let of = |principal: &str, acl| Acl { principal: principal.into(), ..acl };
    assert_eq!(writers(&mut clients), [true, false, false]);

    let own = creation(&of("User:bob", allow(All, "t")));
    let created = clients[2].ask(&CreateAclsRequest::default().with_creations(vec![own]));
    assert_eq!(outcome(created.results[0].error_code), Err(ClusterAuthorizationFailed));
    create(&mut clients[0], &[of("User:alice", allow(Write, "t")), allow(All, "t")]);
    assert_eq!(writers(&mut clients), [true, true, false]);

    let denials = ["User:admin", "User:alice"].map(|user| of(user, deny(All, "t")));
    create(&mut clients[0], &denials);
    create(&mut clients[0], &[of(EVERY_USER, allow(Write, "t"))]);
    assert_eq!(writers(&mut clients), [true, false, true]);
}
