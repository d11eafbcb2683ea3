//! Transactional ids, and the pattern that lists them.

use kafka_protocol::ResponseError::{
    InvalidRegularExpression, PolicyViolation, TransactionalIdNotFound,
};
use kafka_protocol::messages::ListTransactionsRequest;
use skidway_client::{DEFAULT_TIMEOUT, Transactor};

use super::{CAP_BYTES, LONG_TEXT_BYTES, assert_still_serves, capped};
use crate::rig::{MIB, outcome, setup, start};

const COORDINATOR_BYTES: usize = 128 * MIB;

#[test]
fn a_coordinator_with_128_mib_of_ids_refuses_a_new_one_and_serves_the_rest() {
    let setup = (setup().set("transaction.state.log.num.partitions", 1))
        .set("transaction.state.log.segment.bytes", 2 * COORDINATOR_BYTES);
    let (_broker, mut client) = start(capped(setup, CAP_BYTES + COORDINATOR_BYTES * 3 / 2));
    let topic = client.create("events", 1, &[]);
    let mut early = client.transactor("early", 10 * DEFAULT_TIMEOUT);

    // An id is hashed by the character, so wide ones fill a coordinator soonest.
    let padding = "\u{20ac}".repeat(LONG_TEXT_BYTES / 3);
    let numbered = |number: usize| Transactor::named(&format!("{number:05}{padding}"));
    let most = COORDINATOR_BYTES / LONG_TEXT_BYTES;
    let refusal = (0..=most).find_map(|number| {
        Some((number, outcome(client.ask(&numbered(number).init(1000)).error_code).err()?))
    });
    let (taken, error) = refusal.expect("one is refused");
    assert_eq!(error, PolicyViolation);
    assert!(taken > most * 98 / 100, "it took only {taken}");
    let described = client.ask(&numbered(taken).describe()).transaction_states;
    assert_eq!(outcome(described[0].error_code), Err(TransactionalIdNotFound));

    assert_eq!(client.write(&early, &topic, &[0], "one"), [Ok(0)]);
    client.end(&mut early, true);
    assert_still_serves(&mut client);
}

#[test]
fn a_pattern_that_would_compile_to_gigabytes_is_refused() {
    let (_broker, mut client) = start(capped(setup(), CAP_BYTES));
    let mut list = |pattern: &'static str| {
        let all = ListTransactionsRequest::default();
        outcome(client.ask(&all.with_transactional_id_pattern(Some(pattern.into()))).error_code)
    };
    assert_eq!(list("((a{2}){2}){2}"), Ok(()));
    assert_eq!(list("((a{1000}){1000}){1000}"), Err(InvalidRegularExpression));
    assert_still_serves(&mut client);
}
