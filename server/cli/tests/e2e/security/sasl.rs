//! Logins by password, what may come before one, and sessions that run out.

use std::net::TcpStream;

use bytes::Bytes;
use kafka_protocol::ResponseError::{IllegalSaslState, UnsupportedSaslMechanism};
use kafka_protocol::messages::alter_user_scram_credentials_request::ScramCredentialUpsertion;
use kafka_protocol::messages::{
    AlterUserScramCredentialsRequest, DescribeConfigsRequest, SaslAuthenticateRequest,
    SaslAuthenticateResponse, SaslHandshakeRequest,
    describe_configs_request::DescribeConfigsResource,
};
use serde_json::json;
use skidway_client::{Connection, request, wire};
use skidway_security::sasl::{Mechanism, scram};

use super::with_users;
use crate::rig::secure::{Caller, PASSWORD, Pki, audit, audited};
use crate::rig::{Client, Outcome, assert_mentions, outcome, wait_until};

const PROTOCOL: &str = "SASL_PLAINTEXT";

fn handshake(client: &mut Client, version: i16, mechanism: &'static str) -> Outcome<()> {
    let request = SaslHandshakeRequest::default().with_mechanism(mechanism.into());
    outcome(client.call(version, &request).unwrap().error_code)
}

fn authenticate(client: &mut Client, token: impl Into<Bytes>) -> SaslAuthenticateResponse {
    client.ask(&SaslAuthenticateRequest::default().with_auth_bytes(token.into()))
}

fn plain(name: &str) -> String {
    format!("\0{name}\0{PASSWORD}{name}")
}

#[test]
fn each_mechanism_takes_the_right_password_alone_and_hides_which_users_exist() {
    let pki = Pki::new();
    for protocol in [PROTOCOL, "SASL_SSL"] {
        let broker = with_users(protocol, &pki).set("skidway.log.level", "trace").start();
        for mechanism in ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] {
            let mut client = pki
                .caller(protocol)
                .with_user(mechanism, "admin")
                .connect(broker.address())
                .unwrap();
            let topic = client.create(mechanism, 1, &[]);
            client.assert_round_trip(&topic, 0);
            audited(
                &broker,
                json!({"event": "login", "mechanism": mechanism, "principal": "User:admin"}),
            );

            // The second has its password where its name belongs.
            let [wrong, unknown] = ["admin", PASSWORD].map(|name| {
                pki.caller(protocol)
                    .with_password(mechanism, name, PASSWORD)
                    .refusal(broker.address())
            });
            assert_mentions(&wrong, &["invalid credentials"]);
            assert_eq!(wrong, unknown);
            audited(
                &broker,
                json!({"mechanism": mechanism, "user": "admin", "reason": "a wrong password"}),
            );
            audited(
                &broker,
                json!({"mechanism": mechanism, "user": null, "reason": "an unknown user"}),
            );

            let resource = DescribeConfigsResource::default()
                .with_resource_type(4)
                .with_resource_name("1".into());
            let request = DescribeConfigsRequest::default()
                .with_resources(vec![resource.with_configuration_keys(None)]);
            let described = format!("{:?}", client.ask(&request.with_include_synonyms(true)));
            assert!(described.contains("sasl.jaas.config") && !described.contains(PASSWORD));
        }
        assert!(!broker.stderr().contains(PASSWORD), "{}", broker.stderr());
    }
}

#[test]
fn the_first_scram_user_makes_others_and_gives_way_to_a_stored_password() {
    let pki = Pki::new();
    let broker = with_users(PROTOCOL, &pki).set("skidway.log.level", "trace").start();
    let Some(mechanism @ Mechanism::Scram(hash)) = Mechanism::named("SCRAM-SHA-512") else {
        panic!()
    };
    let first = Caller::of(PROTOCOL).with_user(mechanism.name(), "admin");
    // SCRAM takes no users from the options that PLAIN takes them from.
    Caller::of(PROTOCOL).with_user(mechanism.name(), "ann").refusal(broker.address());

    let names = ["admin", "line\n{\"event\":\"login\"}\u{2028}"];
    let upsertions = names.map(|name| {
        let upsertion =
            ScramCredentialUpsertion::default().with_name(name.into()).with_mechanism(2);
        let salted = scram::salted_password(hash, "new", b"salt", 8192);
        upsertion.with_iterations(8192).with_salt("salt".into()).with_salted_password(salted.into())
    });
    let request = AlterUserScramCredentialsRequest::default().with_upsertions(upsertions.into());
    let results = first.connect(broker.address()).unwrap().ask(&request).results;
    assert!(results.iter().all(|result| result.error_code == 0), "{results:?}");
    audited(
        &broker,
        json!({"event": "change", "api": "AlterUserScramCredentials", "principal": "User:admin"}),
    );

    let broker = broker.kill().start();
    first.refusal(broker.address());
    first.clone().with_user("SCRAM-SHA-256", "admin").refusal(broker.address());
    for name in names {
        let line = format!("a.ScramLoginModule required username='{name}' password=new;");
        first.clone().with("sasl.jaas.config", line).connect(broker.address()).unwrap();
        audited(&broker, json!({"event": "login", "principal": format!("User:{name}")}));
    }
    assert!(audit(&broker.stderr()).iter().all(|line| line["version"] == 1), "a line was forged");
}

#[test]
fn nothing_but_a_login_is_served_before_one() {
    let broker = with_users(PROTOCOL, &Pki::new()).start();
    let create = wire::encode(1, 5, &request::create_topic("early", 1, &[])).unwrap();
    let token = wire::encode(
        1,
        1,
        &SaslAuthenticateRequest::default().with_auth_bytes(plain("ann").into()),
    )
    .unwrap();
    Client::of(&broker).assert_closed_by(&create, "a request");
    Client::of(&broker).assert_closed_by(&token, "a token without a handshake");
    Client::of(&broker).assert_closed_by(&65_537_i32.to_be_bytes(), "a large frame");

    let mut client = Client::of(&broker);
    assert!(client.is_served());
    assert_eq!(handshake(&mut client, 1, "PLAIN"), Ok(()));
    client.assert_closed_by(&create, "a request within a login");

    let mut client = Client::of(&broker);
    assert_eq!(handshake(&mut client, 1, "GSSAPI"), Err(UnsupportedSaslMechanism));
    client.assert_closed("a mechanism that is not on offer");

    for token in [format!("admin{}", plain("ann")), "ann".into(), plain("ann") + "\0"] {
        let mut client = Client::of(&broker);
        handshake(&mut client, 1, "PLAIN").unwrap();
        assert_ne!(authenticate(&mut client, token).error_code, 0);
        client.assert_closed_by(&create, "a request after a refusal");
    }
    let mut client =
        Caller::of(PROTOCOL).with_user("PLAIN", "ann").connect(broker.address()).unwrap();
    assert_eq!(client.topic_names(), [""; 0]);
    assert_eq!(handshake(&mut client, 1, "PLAIN"), Err(IllegalSaslState));
    for cause in ["CreateTopics without logging in", "sasl.server.max.receive.size"] {
        wait_until(cause, || broker.stderr().contains(cause));
    }
}

#[test]
fn an_old_client_sends_bare_tokens_with_requests_right_behind() {
    let broker = with_users(PROTOCOL, &Pki::new()).start();
    let (mut client, token) = (Client::of(&broker), plain("ann"));
    handshake(&mut client, 0, "PLAIN").unwrap();
    client.send_raw(&[&(token.len() as u32).to_be_bytes(), token.as_bytes()].concat()).unwrap();
    let pending = client.post(&request::metadata(&[]));
    assert_eq!(client.receive_raw().unwrap(), "");
    assert_eq!(client.answer(pending).brokers.len(), 1);
}

#[test]
fn a_connection_that_does_not_log_in_is_closed() {
    let pki = Pki::new();
    for protocol in [PROTOCOL, "SASL_SSL"] {
        let broker = with_users(protocol, &pki).set("skidway.login.timeout.ms", 200).start();
        let mut silent =
            Client(Connection::over(TcpStream::connect(broker.address()).unwrap()).unwrap());
        wait_until("it is closed", || broker.stderr().contains("skidway.login.timeout.ms"));
        audited(&broker, json!({"event": "login_failure"}));
        // Over TLS an alert comes first.
        assert!(silent.receive_raw().is_err());
        if protocol == PROTOCOL {
            let mut busy = Client::of(&broker);
            wait_until("asking for versions buys no more time", || !busy.is_served());
        }
    }
}

#[test]
fn a_session_that_expires_lasts_at_most_ten_years() {
    const DAY_MS: i64 = 86_400_000;
    let setup = with_users(PROTOCOL, &Pki::new()).set("connections.max.reauth.ms", i64::MAX);
    let broker = setup.start();
    let mut client = Client::of(&broker);
    handshake(&mut client, 1, "PLAIN").unwrap();
    let lifetime_ms = authenticate(&mut client, plain("ann")).session_lifetime_ms;
    assert!((3649 * DAY_MS..=3650 * DAY_MS).contains(&lifetime_ms), "{lifetime_ms}");
}

#[test]
fn a_session_ends_unless_the_same_user_renews_it() {
    let key = "listener.name.sasl_plaintext.plain.connections.max.reauth.ms";
    let broker = with_users(PROTOCOL, &Pki::new()).set(key, 300).start();
    let log_in = |client: &mut Client, name| {
        handshake(client, 1, "PLAIN").unwrap();
        authenticate(client, plain(name))
    };
    let [mut lapsing, mut renewing] = [(); 2].map(|()| Client::of(&broker));
    assert!((1..=300).contains(&log_in(&mut renewing, "ann").session_lifetime_ms));
    log_in(&mut lapsing, "ann");
    wait_until("the session ends", || !lapsing.is_served());
    wait_until("the cause is logged", || broker.stderr().contains("did not log in again"));

    assert_eq!(log_in(&mut renewing, "ann").error_code, 0);
    assert_ne!(log_in(&mut renewing, "admin").error_code, 0);
    renewing.assert_closed("another user");

    let mut other = Client::of(&broker);
    log_in(&mut other, "ann");
    assert_eq!(handshake(&mut other, 1, "SCRAM-SHA-256"), Err(UnsupportedSaslMechanism));
    other.assert_closed("another mechanism");
}
