//! What may be sent before a login, SCRAM credentials, and the audit log.

use std::time::Instant;

use kafka_protocol::ResponseError::{PolicyViolation, UnacceptableCredential};
use kafka_protocol::messages::alter_user_scram_credentials_request::ScramCredentialUpsertion;
use kafka_protocol::messages::{
    AlterUserScramCredentialsRequest, DescribeUserScramCredentialsRequest,
};
use skidway_client::request;
use skidway_security::acl::{Acl, Operation, PatternType, Permission};

use super::{CAP_BYTES, assert_still_serves, capped};
use crate::acls;
use crate::rig::secure::{Caller, Pki, audit};
use crate::rig::{Client, KIB, MIB, Outcome, outcome, setup, start, wait_until};
use crate::security::with_users;

fn credential(name: &str, salt_bytes: usize, iterations: i32) -> ScramCredentialUpsertion {
    ScramCredentialUpsertion::default()
        .with_name(name.to_owned().into())
        .with_mechanism(1)
        .with_iterations(iterations)
        .with_salt(vec![1; salt_bytes].into())
        .with_salted_password(vec![2; 32].into())
}

fn store(client: &mut Client, credentials: Vec<ScramCredentialUpsertion>) -> Vec<Outcome<()>> {
    let request = AlterUserScramCredentialsRequest::default().with_upsertions(credentials);
    client.ask(&request).results.iter().map(|it| outcome(it.error_code)).collect()
}

#[test]
fn a_request_before_the_login_is_refused_by_its_size_past_64_kib() {
    const PROTOCOL: &str = "SASL_PLAINTEXT";
    // Neither the general limit nor the deadline for a login may be what closes the connection.
    let setup = (with_users(PROTOCOL, &Pki::new()).set("socket.request.max.bytes", i32::MAX))
        .set("skidway.login.timeout.ms", 600_000);
    let broker = capped(setup, CAP_BYTES).start();
    for bytes in [64 * KIB + 1, 2 * CAP_BYTES] {
        let prefix = (bytes as i32).to_be_bytes();
        Client::of(&broker).assert_closed_by(&prefix, "a size, with none of its bytes");
    }
    wait_until("the cause is logged", || broker.stderr().contains("sasl.server.max.receive.size"));
    let ann = Caller::of(PROTOCOL).with_user("PLAIN", "ann");
    assert_still_serves(&mut ann.connect(broker.address()).unwrap());
}

#[test]
fn connections_that_never_finish_a_login_are_closed_at_its_timeout() {
    let setup = with_users("SASL_PLAINTEXT", &Pki::new()).set("skidway.login.timeout.ms", 200);
    let broker = capped(setup, CAP_BYTES).start();
    let mut stalled = Vec::from_iter((0..200).map(|_| Client::of(&broker)));
    for client in &mut stalled {
        // It may have been closed already.
        drop(client.send_raw(&(64 * KIB as i32).to_be_bytes()));
    }
    stalled.iter_mut().for_each(|client| client.assert_closed("a login that takes too long"));
    wait_until("the cause is logged", || broker.stderr().contains("skidway.login.timeout.ms"));
}

#[test]
fn scram_credentials_are_refused_past_each_of_their_limits() {
    let (_broker, mut client) = start(capped(setup(), CAP_BYTES));
    let many = (0..=20_000).map(|number| credential(&number.to_string(), 1, 4096));
    assert!(store(&mut client, many.collect()) == [Err(PolicyViolation); 20_001]);
    let unacceptable = vec![
        credential(&"n".repeat(1025), 1, 4096),
        credential("long salt", 257, 4096),
        credential("few iterations", 1, 4095),
        credential("many iterations", 1, 16_385),
        credential("most iterations", 1, i32::MAX),
    ];
    assert_eq!(store(&mut client, unacceptable), [Err(UnacceptableCredential); 5]);
    assert_eq!(client.ask(&DescribeUserScramCredentialsRequest::default()).results, []);

    assert_eq!(store(&mut client, vec![credential(&"n".repeat(1024), 256, 16_384)]), [Ok(())]);
    assert_still_serves(&mut client);
}

#[test]
fn a_cluster_with_20_000_scram_credentials_takes_no_new_one_but_changes_those() {
    let (_broker, mut client) = start(capped(setup(), CAP_BYTES + 64 * MIB));
    let numbered = |number: usize| credential(&number.to_string(), 1, 4096);
    assert!(store(&mut client, (0..20_000).map(numbered).collect()) == [Ok(()); 20_000]);
    assert_eq!(store(&mut client, vec![numbered(20_000)]), [Err(PolicyViolation)]);
    assert_eq!(store(&mut client, vec![credential("0", 2, 8192)]), [Ok(())]);
    assert_still_serves(&mut client);
}

#[test]
fn one_principals_denials_are_dropped_and_counted_past_1_mib_of_audit_lines() {
    let (broker, mut client) = start(capped(acls::setup(), CAP_BYTES));
    let (pattern_type, permission) = (PatternType::Prefixed, Permission::Deny);
    acls::create(
        &mut client,
        &[Acl { pattern_type, permission, ..acls::allow(Operation::All, "x") }],
    );
    let names = Vec::from_iter((0..20).map(|number| format!("{number:x>249}")));
    let asking = request::metadata(&Vec::from_iter(names.iter().map(String::as_str)));
    let (requests, began) = (500, Instant::now());
    (0..requests).for_each(|_| drop(client.ask(&asking)));
    let allowed = MIB as f64 + 16.0 * KIB as f64 * began.elapsed().as_secs_f64();
    // Its change is a line too, which follows the count.
    assert_still_serves(&mut client);

    let of = |event| audit(&broker.stderr()).into_iter().filter(move |it| it["event"] == event);
    wait_until("each denial is listed or counted", || {
        let dropped: u64 = of("dropped").map(|it| it["lines"].as_u64().unwrap()).sum();
        of("denial").count() + dropped as usize == requests * names.len()
    });
    let listed: usize = of("denial").map(|line| line.to_string().len()).sum();
    assert!(listed > MIB * 9 / 10 && listed as f64 <= allowed, "{listed} bytes");
}
