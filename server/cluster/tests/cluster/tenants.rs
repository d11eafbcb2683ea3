//! Quotas and SCRAM credentials.

use skidway_cluster::quota::{Alteration, Entity, Key, MAX_ENTITIES, MAX_NAME_BYTES, QuotaError};
use skidway_cluster::scram::{
    Credential, CredentialChange, CredentialError, Hash, MAX_CREDENTIALS, MAX_SALT_BYTES,
};
use skidway_cluster::{AlterCredentials, AlterQuotas, Image};

use crate::controller::{Controller, INVALID_REQUEST};

type Parts<'a> = &'a [(&'a str, Option<&'a str>)];

const PRODUCE: &str = "producer_byte_rate";
const ALICE: (&str, Option<&str>) = ("user", Some("alice"));
const ANY_USER: (&str, Option<&str>) = ("user", None);
const APP: (&str, Option<&str>) = ("client-id", Some("app"));
const ANY_CLIENT: (&str, Option<&str>) = ("client-id", None);

fn alteration(parts: Parts, key: &str, value: Option<f64>) -> Result<Alteration, QuotaError> {
    Alteration::new(Entity::parse(parts.iter().copied())?, [(key, value)])
}

fn set(controller: &mut Controller, parts: Parts, key: &str, value: Option<f64>) {
    let alterations = vec![alteration(parts, key, value).unwrap()];
    assert_eq!(controller.run(AlterQuotas { alterations, validate_only: false }), [Ok(())]);
}

fn upsertion(user: &str, iterations: u32, salt_bytes: usize) -> CredentialChange {
    let (salt, stored_key, server_key) = (vec![1; salt_bytes], vec![2; 32], vec![3; 32]);
    let credential = Some(Credential { salt, iterations, stored_key, server_key });
    CredentialChange { user: user.into(), hash: Hash::Sha256, credential }
}

#[test]
fn each_of_the_eight_levels_gives_way_to_those_before_it() {
    // With each, whether the user and the client id tell its meters apart.
    let levels: [(Parts, _); 8] = [
        (&[ALICE, APP], (true, true)),
        (&[ALICE, ANY_CLIENT], (true, true)),
        (&[ALICE], (true, false)),
        (&[ANY_USER, APP], (true, true)),
        (&[ANY_USER, ANY_CLIENT], (true, true)),
        (&[ANY_USER], (true, false)),
        (&[APP], (false, true)),
        (&[ANY_CLIENT], (false, true)),
    ];
    let mut controller = Controller::default();
    for ((parts, _), rate) in levels.iter().zip(1..) {
        set(&mut controller, parts, PRODUCE, Some(f64::from(rate)));
    }
    for ((parts, sharing), rate) in levels.into_iter().zip(1..) {
        let quotas = controller.image.quotas();
        let found = quotas.for_client(Key::ProducerByteRate, "alice", "app").unwrap();
        assert_eq!(found.rate.get(), f64::from(rate));
        assert_eq!((found.user.is_some(), found.client_id.is_some()), sharing);
        assert_eq!(quotas.for_client(Key::ConsumerByteRate, "alice", "app"), None);
        set(&mut controller, parts, PRODUCE, None);
    }
    assert!(controller.image.quotas().is_empty());
}

#[test]
fn an_address_has_its_own_quota_in_any_spelling_or_else_the_default() {
    let mut controller = Controller::default();
    set(&mut controller, &[("ip", Some("0:0:0:0:0:0:0:1"))], "connection_creation_rate", Some(5.0));
    set(&mut controller, &[("ip", None)], "connection_creation_rate", Some(9.0));
    let rate = |it: &str| controller.image.quotas().for_address(it.parse().unwrap()).unwrap().get();
    assert_eq!((rate("::1"), rate("127.0.0.1")), (5.0, 9.0));
}

#[test]
fn a_quota_that_would_not_hold_is_refused() {
    let long = "n".repeat(MAX_NAME_BYTES + 1);
    let cases: [(Parts, _, _); 8] = [
        (&[ALICE], PRODUCE, f64::NAN),
        (&[ALICE], PRODUCE, 1e19),
        (&[ALICE], "request_percentage", f64::NAN),
        (&[ALICE], "request_percentage", f64::INFINITY),
        (&[ALICE], "controller_mutation_rate", 1.0),
        (&[ALICE], "connection_creation_rate", 1.0),
        (&[("user", Some(&long))], PRODUCE, 1.0),
        (&[("ip", Some("localhost"))], "connection_creation_rate", 1.0),
    ];
    for (parts, key, value) in cases {
        let code = alteration(parts, key, Some(value)).map_err(|error| error.code());
        assert_eq!(code, Err(INVALID_REQUEST), "{parts:?} {key}={value}");
    }
}

#[test]
fn past_the_limit_on_entities_only_those_with_quotas_can_change() {
    let mut controller = Controller::default();
    let of = |user: usize| alteration(&[("user", Some(&user.to_string()))], PRODUCE, Some(1.0));
    let alterations = (0..=MAX_ENTITIES).map(|user| of(user).unwrap()).collect();
    let mut results = controller.run(AlterQuotas { alterations, validate_only: false });
    assert_eq!(results.pop(), Some(Err(QuotaError::TooMany)));
    assert!(results.iter().all(Result::is_ok));
    set(&mut controller, &[("user", Some("0"))], "consumer_byte_rate", Some(2.0));
    set(&mut controller, &[("user", Some("1"))], PRODUCE, None);
    set(&mut controller, &[ALICE], PRODUCE, Some(1.0));
}

#[test]
fn a_credential_is_checked_replaced_and_deleted() {
    let mut controller = Controller::default();
    let mut alter = |change| {
        let result = controller.run(AlterCredentials(vec![change])).remove(0);
        result.map(|()| Some(controller.image.credentials().get("alice", Hash::Sha256)?.iterations))
    };
    let deletion = CredentialChange { credential: None, ..upsertion("alice", 0, 0) };
    assert_eq!(alter(deletion.clone()), Err(CredentialError::NotFound));
    assert_eq!(alter(upsertion("alice", 4095, 16)), Err(CredentialError::Iterations));
    assert_eq!(alter(upsertion("alice", 4096, MAX_SALT_BYTES + 1)), Err(CredentialError::Salt));
    assert_eq!(alter(upsertion(&"n".repeat(1025), 4096, 16)), Err(CredentialError::Name));
    assert_eq!(alter(upsertion("alice", 4096, 16)), Ok(Some(4096)));
    assert_eq!(alter(upsertion("alice", 16_384, 16)), Ok(Some(16_384)));
    assert_eq!(alter(deletion), Ok(None));
}

#[test]
fn past_the_limit_on_credentials_only_those_that_exist_can_change() {
    let users = (0..=MAX_CREDENTIALS).chain([0]).map(|it| upsertion(&it.to_string(), 4096, 1));
    let results = Controller::default().run(AlterCredentials(users.collect()));
    assert_eq!(results[MAX_CREDENTIALS - 1..], [Ok(()), Err(CredentialError::TooMany), Ok(())]);
}

#[test]
fn both_come_back_exactly_from_a_stored_snapshot() {
    let mut controller = Controller::default();
    set(&mut controller, &[ALICE, ANY_CLIENT], "request_percentage", Some(0.1 + 0.2));
    controller.run(AlterCredentials(vec![upsertion("alice", 4096, 16)]));
    let stored = serde_json::to_string(&controller.image.snapshot()).unwrap();
    let restored = Image::restore(&serde_json::from_str(&stored).unwrap()).unwrap();
    assert_eq!(restored.quotas(), controller.image.quotas());
    assert_eq!(restored.credentials(), controller.image.credentials());
    assert_eq!((restored.quotas().iter().count(), restored.credentials().iter().count()), (1, 1));
}
