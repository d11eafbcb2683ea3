//! How many entities have quotas, their names and the values, how many tenants are told apart, and
//! how many refused connections are held.

use std::time::Instant;

use kafka_protocol::ResponseError::{InvalidRequest, PolicyViolation};
use kafka_protocol::messages::alter_client_quotas_request::{EntityData, EntryData, OpData};
use kafka_protocol::messages::{AlterClientQuotasRequest, DescribeClientQuotasRequest};
use skidway_client::request;

use super::{CAP_BYTES, assert_still_serves, capped};
use crate::quotas::{post_as, set_quota};
use crate::rig::{Client, KIB, MIB, Outcome, batches, outcome, procfs, setup, start, wait_until};

const ENTITIES: usize = 10_000;

fn entry(kind: &str, name: &str, value: f64) -> EntryData {
    let entity = EntityData::default()
        .with_entity_type(kind.to_owned().into())
        .with_entity_name(Some(name.to_owned().into()));
    let op = OpData::default().with_key("request_percentage".into()).with_value(value);
    EntryData::default().with_entity(vec![entity]).with_ops(vec![op])
}

fn alter(client: &mut Client, entries: impl IntoIterator<Item = EntryData>) -> Vec<Outcome<()>> {
    let request = AlterClientQuotasRequest::default().with_entries(Vec::from_iter(entries));
    client.ask(&request).entries.iter().map(|it| outcome(it.error_code)).collect()
}

fn entity_count(client: &mut Client) -> usize {
    client.ask(&DescribeClientQuotasRequest::default()).entries.unwrap().len()
}

#[test]
fn entities_are_refused_past_10_000_in_a_request_or_in_the_cluster() {
    let (_broker, mut client) = start(capped(setup(), CAP_BYTES + 64 * MIB));
    let user = |number: usize| entry("user", &number.to_string(), 1.0);
    assert!(alter(&mut client, (0..=ENTITIES).map(user)) == [Err(PolicyViolation); ENTITIES + 1]);
    assert_eq!(entity_count(&mut client), 0);

    assert!(alter(&mut client, (0..ENTITIES).map(user)) == [Ok(()); ENTITIES]);
    assert_eq!(alter(&mut client, [user(ENTITIES)]), [Err(PolicyViolation)]);
    assert_eq!(entity_count(&mut client), ENTITIES);
    assert_eq!(alter(&mut client, [entry("user", "0", 2.0)]), [Ok(())]);
    assert_still_serves(&mut client);
}

#[test]
fn a_quota_is_refused_for_a_long_name_or_a_value_out_of_range() {
    let (_broker, mut client) = start(capped(setup(), CAP_BYTES));
    let names = ["user", "client-id"].map(|kind| entry(kind, &"n".repeat(1025), 1.0));
    let values = [0.0, -1.0, f64::INFINITY, f64::NAN].map(|value| entry("user", "ann", value));
    let byte_rates = [1.5, 1e20].map(|value| {
        let op = OpData::default().with_key("producer_byte_rate".into()).with_value(value);
        entry("user", "ann", value).with_ops(vec![op])
    });
    for entry in names.into_iter().chain(values).chain(byte_rates) {
        assert_eq!(alter(&mut client, [entry.clone()]), [Err(InvalidRequest)], "{entry:?}");
    }
    assert_eq!(entity_count(&mut client), 0);
    assert_eq!(alter(&mut client, [entry("user", &"n".repeat(1024), 1.0)]), [Ok(())]);
    assert_still_serves(&mut client);
}

#[test]
fn no_more_than_64_connections_past_an_addresses_rate_wait_to_be_closed() {
    let (broker, mut admin) = start(capped(setup().set("quota.window.num", 2), CAP_BYTES));
    set_quota(&mut admin, ("ip", None), "connection_creation_rate", Some(1.0));
    let sockets = || procfs::sockets(&broker).len();
    let (before, began, mut most) = (sockets(), Instant::now(), 0);
    for _ in 0..10 {
        wait_until("many are held", || {
            (0..40).for_each(|_| drop(Client::of(&broker)));
            most = most.max(sockets().saturating_sub(before));
            most >= 64
        });
    }
    // One a second is let in, after one at once, and another is being accepted.
    let others = began.elapsed().as_secs() as usize + 3;
    assert!(most <= 64 + others, "{most} were held");
    assert_still_serves(&mut admin);
}

#[test]
#[ignore = "a long run"]
fn a_users_client_ids_share_one_quota_past_50_000() {
    // Each id may send 3,599 bytes at once, and then owes for a quarter of an hour.
    let (broker, mut client) = start(capped(setup().set("quota.window.num", 3600), CAP_BYTES));
    let topic = client.create("events", 1, &[]);
    set_quota(&mut client, ("client-id", None), "producer_byte_rate", Some(1.0));
    let write = request::produce(&topic, [(0, batches::sized(KIB))]);
    let throttled = (0..60_000).find(|number| {
        let pending = post_as(&mut client, &number.to_string(), &write);
        client.answer(pending).throttle_time_ms > 0
    });
    assert!(throttled.is_some_and(|it| (50_000..50_005).contains(&it)), "{throttled:?}");
    let mut admin = Client::of(&broker);
    set_quota(&mut admin, ("client-id", None), "producer_byte_rate", None);
    assert_still_serves(&mut admin);
}
