//! The transaction coordinator in the states that no real broker stays in for long, and at its limits.
//! It is loaded afresh from its log after every request.

use skidway_cluster::Image;
use skidway_config::TransactionSettings;
use skidway_coordinator::TransactionProtocol::{Classic, Second};
use skidway_coordinator::{
    Decision, Entry, Error, Halt, Now, Producer, State, Text, TransactionLoader,
    TransactionProtocol, Transactions,
};

use crate::desk::{Desk, now};

const TIMEOUT_MS: i32 = 5_000;
const FENCED: Halt = Halt::Refused(Error::ProducerFenced);
const LAST_EPOCH: i16 = i16::MAX - 1;

struct Counter {
    image: Image,
    /// Compacted, since there is one id.
    last: Option<Entry>,
    decisions: Vec<Decision>,
    ms: i64,
    ids_given: i64,
}

impl Counter {
    fn new() -> (Self, Producer) {
        let mut counter = Self {
            image: Desk::new().image,
            last: None,
            decisions: Vec::new(),
            ms: 0,
            ids_given: 0,
        };
        let producer = counter.init(None).unwrap();
        (counter, producer)
    }

    fn exhausted() -> (Self, Producer) {
        let (mut counter, _) = Self::new();
        let last = counter.ask(|it, now, id| {
            (0..LAST_EPOCH).map(|_| it.init(now, id, TIMEOUT_MS, None)).last().unwrap()
        });
        assert_eq!(last, Ok(Producer { id: 0, epoch: LAST_EPOCH }));
        (counter, last.unwrap())
    }

    fn ask<T>(
        &mut self,
        work: impl Fn(&mut Transactions, Now<'_>, &Text) -> Result<T, Halt>,
    ) -> Result<T, Halt> {
        let (mut loader, now) = (TransactionLoader::default(), now(self.ms, &self.image));
        if let Some(Entry { key, value, .. }) = &self.last {
            loader.replay(Entry { key, value: value.as_deref(), topic_id: None }).unwrap();
        }
        let mut transactions = loader.finish(TransactionSettings::default(), now);
        let mut outcome = work(&mut transactions, now, &"id".into());
        if matches!(outcome, Err(Halt::NeedsProducerId)) {
            transactions.supply(self.ids_given);
            self.ids_given += 1;
            outcome = work(&mut transactions, now, &"id".into());
        }
        let (mut output, decisions) = transactions.take_output();
        (self.last, self.decisions) = (output.entries.pop().or(self.last.take()), decisions);
        outcome
    }

    fn init(&mut self, claims: Option<Producer>) -> Result<Producer, Halt> {
        self.ask(|it, now, id| it.init(now, id, TIMEOUT_MS, claims))
    }

    fn add(&mut self, producer: Producer, partition: i32) -> Result<(), Halt> {
        self.ask(|it, now, id| it.add(now, id, producer, &[("a".into(), partition)], Classic))
    }

    fn end(
        &mut self,
        producer: Producer,
        commits: bool,
        protocol: TransactionProtocol,
    ) -> Result<Producer, Halt> {
        self.ask(|it, now, id| it.end(now, id, producer, commits, protocol))
    }

    /// Gives the producer and the outcome of the markers.
    fn complete(&mut self) -> (Producer, bool) {
        self.ask(|it, now, id| {
            it.complete(now, id);
            Ok(())
        })
        .unwrap();
        (self.decisions[0].producer, self.decisions[0].commits)
    }

    fn state_after(&mut self, ms: i64) -> Option<State> {
        self.ms += ms;
        let state = self.ask(|it, now, id| {
            it.tick(now);
            Ok(it.get(id).map(|transaction| transaction.state))
        });
        state.unwrap()
    }
}

#[test]
fn a_decision_is_final_and_holds_up_every_request_until_it_is_complete() {
    for (protocol, commits) in [(Classic, true), (Classic, false), (Second, true), (Second, false)]
    {
        let (mut counter, producer) = Counter::new();
        counter.add(producer, 0).unwrap();
        counter.add(producer, 3).unwrap();
        let next = counter.end(producer, commits, protocol).unwrap();
        assert_eq!(next.epoch, i16::from(protocol == Second));

        assert_eq!(counter.end(producer, commits, protocol), Err(Halt::Busy));
        let refusal = if (protocol, commits) == (Second, false) {
            FENCED
        } else {
            Error::InvalidTxnState.into()
        };
        assert_eq!(counter.end(producer, !commits, protocol), Err(refusal));
        assert_eq!((counter.add(next, 1), counter.init(None)), (Err(Halt::Busy), Err(Halt::Busy)));
        assert_eq!(counter.state_after(i64::from(i32::MAX)), Some(State::Prepare { commits }));
        assert_eq!(counter.decisions[0].partitions, [("a".into(), [0, 3].into())].into());
        assert_eq!(counter.complete(), (next, commits));
        assert_eq!(counter.end(producer, commits, protocol), Ok(next));
        assert_eq!((counter.add(next, 1), &counter.decisions), (Ok(()), &Vec::new()));
    }
}

#[test]
fn a_timeout_counts_from_the_first_partition_and_fences_the_producer() {
    let (mut counter, producer) = Counter::new();
    counter.ms += 60_000;
    counter.add(producer, 0).unwrap();
    assert_eq!(counter.state_after(i64::from(TIMEOUT_MS) - 1), Some(State::Ongoing));
    counter.add(producer, 1).unwrap();
    assert_eq!(counter.state_after(1), Some(State::Prepare { commits: false }));
    assert_eq!(counter.complete(), (Producer { epoch: 1, ..producer }, false));
    assert_eq!(
        (counter.add(producer, 0), counter.end(producer, true, Classic)),
        (Err(FENCED), Err(FENCED))
    );
    assert_eq!(counter.end(producer, true, Second), Err(FENCED));
    assert_eq!(counter.init(Some(producer)), Ok(Producer { epoch: 1, ..producer }));
}

#[test]
fn an_idle_id_is_forgotten_and_returns_with_another_producer() {
    let (mut counter, producer) = Counter::new();
    assert_eq!(
        counter.state_after(TransactionSettings::default().id_expiration_ms - 1),
        Some(State::Empty)
    );
    assert_eq!(counter.state_after(1), None);
    assert_eq!(counter.add(producer, 0), Err(Error::InvalidProducerIdMapping.into()));
    assert_eq!(counter.init(Some(producer)), Ok(Producer { id: 1, epoch: 0 }));
}

#[test]
fn a_fenced_instance_can_neither_abort_its_successors_transaction_nor_learn_its_epoch() {
    let (mut counter, zombie) = Counter::new();
    let successor = counter.init(None).unwrap();
    counter.add(successor, 0).unwrap();
    assert_eq!(counter.init(Some(zombie)), Err(FENCED));
    assert_eq!(counter.end(zombie, false, Second), Err(FENCED));
    assert_eq!(counter.state_after(0), Some(State::Ongoing));
    counter.end(successor, false, Classic).unwrap();
    counter.complete();
    assert_eq!(counter.end(zombie, false, Second), Err(FENCED));
}

#[test]
fn an_end_that_changes_nothing_is_still_recorded_so_that_no_deposed_coordinator_answers_it() {
    let (mut counter, producer) = Counter::new();
    counter.add(producer, 0).unwrap();
    counter.end(producer, true, Classic).unwrap();
    counter.complete();
    for commits in [true, false] {
        let entries = counter.ask(|it, now, id| {
            assert_eq!(it.end(now, id, producer, commits, Classic).is_ok(), commits);
            Ok(it.take_output().0.entries)
        });
        assert_eq!(entries, Ok(Vec::from_iter(counter.last.clone())));
    }
}

#[test]
fn the_last_epoch_leads_to_a_new_producer_id_whichever_way_it_ends() {
    let (fencing, renewed) = (Producer { id: 0, epoch: i16::MAX }, Producer { id: 1, epoch: 0 });

    let (mut counter, last) = Counter::exhausted();
    assert_eq!([counter.init(Some(last)), counter.init(Some(last))], [Ok(renewed); 2]);

    let (mut counter, last) = Counter::exhausted();
    counter.add(last, 0).unwrap();
    assert_eq!(counter.end(last, true, Second), Ok(renewed));
    assert_eq!(counter.add(renewed, 0), Err(Halt::Busy));
    assert_eq!(counter.complete(), (fencing, true));
    assert_eq!(counter.end(last, true, Second), Ok(renewed));
    assert_eq!(counter.add(renewed, 0), Ok(()));

    for claims in [None, Some(last)] {
        let (mut counter, last) = Counter::exhausted();
        counter.add(last, 0).unwrap();
        assert_eq!(counter.init(claims), Err(Halt::Busy));
        assert_eq!(counter.complete(), (fencing, false));
        assert_eq!(
            (counter.add(fencing, 0), counter.end(last, false, Second)),
            (Err(FENCED), Err(FENCED))
        );
        assert_eq!(counter.init(claims), Ok(renewed));
    }
}

#[test]
fn a_full_coordinator_refuses_new_ids_and_serves_the_ones_that_it_has() {
    let image = Desk::new().image;
    let (now, name) = (now(0, &image), |number: i64| Text::from(format!("{number:32000}")));
    let mut transactions = TransactionLoader::default().finish(TransactionSettings::default(), now);
    let mut init = |number| {
        transactions.supply(number);
        drop(transactions.take_output());
        transactions.init(now, &name(number), TIMEOUT_MS, None)
    };
    let refused = (0..).find(|&number| init(number).is_err()).unwrap();
    assert_eq!((refused / 1000, init(refused)), (4, Err(Error::PolicyViolation.into())));
    let producer = init(0).unwrap();
    assert_eq!(transactions.add(now, &name(0), producer, &[("a".into(), 0)], Second), Ok(()));
}
