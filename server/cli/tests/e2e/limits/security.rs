//! What may be sent before a login, and SCRAM credentials.

use kafka_protocol::ResponseError::{PolicyViolation, UnacceptableCredential};
use kafka_protocol::messages::alter_user_scram_credentials_request::ScramCredentialUpsertion;
use kafka_protocol::messages::{
    AlterUserScramCredentialsRequest, DescribeUserScramCredentialsRequest,
};

use super::{CAP_BYTES, assert_still_serves, capped};
use crate::rig::secure::{Caller, Pki};
use crate::rig::{Client, KIB, Outcome, outcome, setup, start, wait_until};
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
