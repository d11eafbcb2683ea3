//! What open transactions cannot make a coordinator hold.

use skidway_config::TransactionSettings;
use skidway_coordinator::TransactionProtocol::Classic;
use skidway_coordinator::{
    Error, Halt, MAX_COMMIT_BYTES, MAX_COORDINATOR_BYTES, Now, State, Text, TransactionLoader,
    Transactions,
};

use crate::desk::{Desk, now};

/// Far longer than a controller allows, so that few topics reach the limits.
const NAME_BYTES: usize = 32_000;
const FITTING_TOPICS: usize = MAX_COMMIT_BYTES / NAME_BYTES - 1;
const REFUSED: Result<(), Halt> = Err(Halt::Refused(Error::PolicyViolation));

/// With a partition of each of its topics: one more than a transaction has room for.
fn desk() -> (Desk, Vec<(Text, i32)>) {
    let mut desk = Desk::new();
    let name = |number| format!("{number:03}{}", "x".repeat(NAME_BYTES - 3));
    let partitions = Vec::from_iter((0..=FITTING_TOPICS).map(|it| (Text::from(name(it)), 0)));
    partitions.iter().for_each(|(topic, _)| desk.create_topic(topic));
    (desk, partitions)
}

/// Makes the id if it is new. Asserts that partitions are recorded if and only if they are taken.
fn add(
    transactions: &mut Transactions,
    now: Now<'_>,
    number: usize,
    partitions: &[(Text, i32)],
) -> Result<(), Halt> {
    let id = Text::from(number.to_string());
    if transactions.get(&id).is_none() {
        transactions.supply(number as i64);
        transactions.init(now, &id, 5000, None).unwrap();
        drop(transactions.take_output());
    }
    let producer = transactions.get(&id).unwrap().producer;
    let outcome = transactions.add(now, &id, producer, partitions, Classic);
    assert_eq!(transactions.take_output().0.entries.len(), usize::from(outcome.is_ok()));
    outcome
}

#[test]
fn a_transaction_takes_no_partition_past_8_mib() {
    let (desk, partitions) = desk();
    let now = now(0, &desk.image);
    let it = &mut TransactionLoader::default().finish(TransactionSettings::default(), now);
    let (fitting, further) = partitions.split_at(FITTING_TOPICS);
    assert_eq!(add(it, now, 0, fitting), Ok(()));
    assert_eq!(add(it, now, 0, further), REFUSED);
    assert_eq!(it.get("0").unwrap().partitions.len(), FITTING_TOPICS);
    assert_eq!(add(it, now, 1, further), Ok(()));
}

#[test]
fn transactions_take_no_partition_past_256_mib_until_one_of_them_ends() {
    let (desk, partitions) = desk();
    let (now, partitions) = (now(0, &desk.image), &partitions[..FITTING_TOPICS]);
    let it = &mut TransactionLoader::default().finish(TransactionSettings::default(), now);
    let fitting = 2 * MAX_COORDINATOR_BYTES / MAX_COMMIT_BYTES;
    // The ids come first, since a coordinator that is half as full takes no new one.
    for number in 0..=fitting {
        assert_eq!(add(it, now, number, &partitions[..1]), Ok(()));
    }
    for number in 0..fitting {
        assert_eq!(add(it, now, number, partitions), Ok(()));
    }
    assert_eq!(add(it, now, fitting, partitions), REFUSED);
    let refused = it.get(&fitting.to_string()).unwrap();
    assert_eq!((refused.state, refused.partitions.len()), (State::Ongoing, 1));

    let first = Text::from("0");
    it.end(now, &first, it.get(&first).unwrap().producer, true, Classic).unwrap();
    it.complete(now, &first);
    drop(it.take_output());
    assert_eq!(add(it, now, fitting, partitions), Ok(()));
}
