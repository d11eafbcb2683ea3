//! The transactional ids of one partition of `__transaction_state`, and their deadlines.

mod record;
mod transaction;

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use skidway_config::TransactionSettings;

use self::transaction::Step;
pub use self::transaction::{Halt, Producer, Protocol, Reach, State, Transaction};
use crate::{Entry, Error, MAX_COMMIT_BYTES, MAX_COORDINATOR_BYTES, Now, Output, Text, Unreadable};

/// The most deadlines that one call meets, so that the caller can yield between calls.
const DEADLINES_PER_CALL: usize = 64;

/// What an id, a topic and a partition take beside their names, in memory or in the log.
const ID_BYTES: usize = 256;
const TOPIC_BYTES: usize = 64;
const PARTITION_BYTES: usize = 8;

pub struct Transactions {
    settings: TransactionSettings,
    /// Each with the steady time at which it times out or expires.
    all: BTreeMap<Text, (Transaction, i64)>,
    deadlines: BTreeSet<(i64, Text)>,
    spare_id: Option<i64>,
    bytes: usize,
    output: Output,
    decisions: Vec<Decision>,
}

/// Once the output that came with it is committed, the caller must get a marker committed in each
/// partition, and then call [`Transactions::complete`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decision {
    pub id: Text,
    pub producer: Producer,
    pub commits: bool,
    pub partitions: Reach,
}

#[derive(Default)]
pub struct TransactionLoader(BTreeMap<Text, Transaction>);

impl TransactionLoader {
    pub fn replay(&mut self, entry: Entry<&[u8]>) -> Result<(), Unreadable> {
        match record::decode(entry)? {
            Some((id, Some(transaction))) => drop(self.0.insert(id.into(), transaction)),
            Some((id, None)) => drop(self.0.remove(id)),
            None => {}
        }
        Ok(())
    }

    /// What an earlier coordinator decided and did not complete is decided again.
    pub fn finish(self, settings: TransactionSettings, now: Now<'_>) -> Transactions {
        let (all, deadlines, spare_id, bytes, output, decisions) = Default::default();
        let mut loaded =
            Transactions { settings, all, deadlines, spare_id, bytes, output, decisions };
        self.0.into_iter().for_each(|(id, transaction)| loaded.apply(now, &id, Some(transaction)));
        loaded
    }
}

impl Transactions {
    /// What the calls since the last one of these have produced.
    pub fn take_output(&mut self) -> (Output, Vec<Decision>) {
        (mem::take(&mut self.output), mem::take(&mut self.decisions))
    }

    /// The steady time at which to call [`Self::tick`]. Any other call may bring it forward.
    pub fn next_deadline(&self) -> i64 {
        self.deadlines.first().map_or(i64::MAX, |&(at, _)| at)
    }

    /// Aborts some of the transactions that have timed out, and forgets some idle ids.
    pub fn tick(&mut self, now: Now<'_>) {
        let due = self.deadlines.iter().take_while(|(at, _)| *at <= now.steady_ms);
        for (_, id) in Vec::from_iter(due.take(DEADLINES_PER_CALL).cloned()) {
            let ongoing = self.get(&id).filter(|it| it.state == State::Ongoing);
            self.write(now, &id, ongoing.map(Transaction::fenced));
        }
    }

    /// `producer_id` must never have been used, and must not be supplied to anyone else.
    pub fn supply(&mut self, producer_id: i64) {
        self.spare_id = Some(producer_id);
    }

    /// Gives the id a producer that fences every earlier one, unless `claims` is one of those.
    pub fn init(
        &mut self,
        now: Now<'_>,
        id: &Text,
        timeout_ms: i32,
        claims: Option<Producer>,
    ) -> Result<Producer, Halt> {
        if !(1..=self.settings.max_timeout_ms).contains(&timeout_ms) {
            return Err(Error::InvalidTransactionTimeout.into());
        }
        let Some((known, _)) = self.all.get(id) else {
            if self.bytes + ID_BYTES + id.len() > MAX_COORDINATOR_BYTES {
                return Err(Error::PolicyViolation.into());
            }
            let step = Transaction::new(timeout_ms, &mut self.spare_id);
            return self.take(now, id, step);
        };
        let step = known.init(claims, timeout_ms, &mut self.spare_id);
        self.take(now, id, step)?.ok_or(Halt::Busy)
    }

    /// Begins a transaction if none is open.
    pub fn add(
        &mut self,
        now: Now<'_>,
        id: &Text,
        producer: Producer,
        partitions: &[(Text, i32)],
        protocol: Protocol,
    ) -> Result<(), Halt> {
        // Markers are sent by the image, and would pass over a partition that it lacks.
        let exists = |(topic, index): &(Text, i32)| {
            now.image.topic(topic).is_some_and(|it| (0..it.partitions.len() as i32).contains(index))
        };
        if !partitions.iter().all(exists) {
            return Err(Error::UnknownTopicOrPartition.into());
        }
        let known = self.find(id)?;
        let ((), next) = known.add(producer, partitions, protocol, now.wall_ms)?;
        let is_too_large = |next: &Transaction| {
            let total = self.bytes - size(id, known) + size(id, next);
            // Those that are under way may finish, so that they make room.
            size(id, next) > MAX_COMMIT_BYTES || total > 2 * MAX_COORDINATOR_BYTES
        };
        if next.as_ref().is_some_and(is_too_large) {
            return Err(Error::PolicyViolation.into());
        }
        self.take(now, id, Ok(((), next)))
    }

    /// Whether each partition is in the producer's open transaction.
    pub fn verify(
        &self,
        id: &Text,
        producer: Producer,
        partitions: &[(Text, i32)],
    ) -> Result<Vec<bool>, Halt> {
        let known = self.find(id)?;
        known.check(producer)?;
        Ok(partitions.iter().map(|(topic, index)| known.has(topic, *index)).collect())
    }

    /// Decides the open transaction, and gives what the producer is to use for its next.
    pub fn end(
        &mut self,
        now: Now<'_>,
        id: &Text,
        producer: Producer,
        commits: bool,
        protocol: Protocol,
    ) -> Result<Producer, Halt> {
        let known = self.all.get(id).map(|(known, _)| known);
        let step = match (known, protocol) {
            (None, _) => Err(Error::InvalidProducerIdMapping.into()),
            (Some(known), Protocol::Classic) => known.end_classic(producer, commits),
            (Some(known), Protocol::Second) => {
                known.end_second(producer, commits, now.wall_ms, &mut self.spare_id)
            }
        };
        if matches!(step, Ok((_, None)) | Err(Halt::Refused(_))) {
            // The client takes this reply for the outcome. A coordinator that has been replaced may
            // not know it yet, but can commit nothing, so the state is recorded once more.
            self.output.entries.push(record::encode(id, known));
        }
        self.take(now, id, step)
    }

    /// For a [`Decision`] whose markers are all committed.
    pub fn complete(&mut self, now: Now<'_>, id: &Text) {
        let completed = self.get(id).and_then(Transaction::completed);
        self.write(now, id, Some(completed.expect("only its markers end a decided transaction")));
    }

    pub fn get(&self, id: &str) -> Option<&Transaction> {
        Some(&self.all.get(id)?.0)
    }

    /// In order of id.
    pub fn list(&self) -> impl Iterator<Item = (&Text, &Transaction)> {
        self.all.iter().map(|(id, (transaction, _))| (id, transaction))
    }

    fn find(&self, id: &str) -> Result<&Transaction, Error> {
        self.get(id).ok_or(Error::InvalidProducerIdMapping)
    }

    fn take<T>(&mut self, now: Now<'_>, id: &Text, step: Step<T>) -> Result<T, Halt> {
        let (reply, next) = step?;
        if next.is_some() {
            self.write(now, id, next);
        }
        Ok(reply)
    }

    fn write(&mut self, now: Now<'_>, id: &Text, next: Option<Transaction>) {
        let next = next.map(|next| Transaction { updated_ms: now.wall_ms, ..next });
        self.output.entries.push(record::encode(id, next.as_ref()));
        self.apply(now, id, next);
    }

    /// The only way that an id's state changes.
    fn apply(&mut self, now: Now<'_>, id: &Text, next: Option<Transaction>) {
        let earlier = self.all.remove(id);
        if let Some((earlier, deadline)) = &earlier {
            self.bytes -= size(id, earlier);
            self.deadlines.remove(&(*deadline, id.clone()));
        }
        let Some(next) = next else { return };
        // The wall clock may have jumped, so no more than the whole span is ever left.
        let after = |since_ms: i64, span_ms: i64| {
            now.steady_ms + span_ms - now.wall_ms.saturating_sub(since_ms).clamp(0, span_ms.max(0))
        };
        let deadline = match (next.state, earlier) {
            (State::Ongoing, Some((earlier, deadline))) if earlier.state == State::Ongoing => {
                deadline
            }
            (State::Ongoing, _) => after(next.started_ms, next.timeout_ms.into()),
            (State::Prepare { commits }, _) => {
                let (producer, partitions) = (next.producer, next.partitions.clone());
                self.decisions.push(Decision { id: id.clone(), producer, commits, partitions });
                i64::MAX
            }
            _ => after(next.updated_ms, self.settings.id_expiration_ms),
        };
        self.bytes += size(id, &next);
        self.deadlines.insert((deadline, id.clone()));
        self.all.insert(id.clone(), (next, deadline));
    }
}

fn size(id: &str, transaction: &Transaction) -> usize {
    let topics = transaction.partitions.iter();
    let topics = topics
        .map(|(name, partitions)| TOPIC_BYTES + name.len() + PARTITION_BYTES * partitions.len());
    ID_BYTES + id.len() + topics.sum::<usize>()
}
