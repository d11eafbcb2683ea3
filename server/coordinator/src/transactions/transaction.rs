//! One transactional id: its producer, and how each request moves its state.
//!
//! ```text
//! Empty ─add→ Ongoing ─end→ Prepare(outcome) ─markers written→ Complete(outcome) ─add→ Ongoing
//! ```
//!
//! Nothing here changes in place. A request gives the next state, and the caller records it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{Error, Text};

/// No producer is given this epoch, so that there is always one left to fence it with.
const FENCING_EPOCH: i16 = i16::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Producer {
    pub id: i64,
    pub epoch: i16,
}

/// Partitions, by topic.
pub type Reach = BTreeMap<Text, BTreeSet<i32>>;

/// Which of the two protocols a request's version belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Protocol {
    /// The producer adds partitions itself, and keeps its epoch from one transaction to the next.
    Classic,
    /// KIP-890: a partition adds itself, and each transaction has an epoch of its own.
    Second,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Empty,
    Ongoing,
    /// Decided for good, and waiting for its markers.
    Prepare {
        commits: bool,
    },
    Complete {
        commits: bool,
    },
}

/// Why a request has had no effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Halt {
    Refused(Error),
    /// It may be repeated once the last transaction is complete.
    Busy,
    /// It may be repeated once the coordinator has been [supplied](super::Transactions::supply).
    NeedsProducerId,
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transaction {
    pub producer: Producer,
    pub state: State,
    pub partitions: Reach,
    pub timeout_ms: i32,
    /// Of the latest transaction, or -1 if this producer has had none.
    pub started_ms: i64,
    pub updated_ms: i64,
    /// What the producer had before its last request, in case the reply to that was lost.
    pub(super) former: Option<Producer>,
    /// The id that takes over once this one's last markers are written.
    pub(super) next_id: Option<i64>,
    pub(super) protocol: Protocol,
}

/// What a request comes to: a reply, and the next state if there is one.
pub(super) type Step<T> = Result<(T, Option<Transaction>), Halt>;

/// An unused producer id, if the coordinator has one in hand.
pub(super) type Spare<'a> = &'a mut Option<i64>;

impl State {
    /// Kafka's names, by its numbers. The last two are never stored.
    pub const NAMES: [&str; 8] = [
        "Empty",
        "Ongoing",
        "PrepareCommit",
        "PrepareAbort",
        "CompleteCommit",
        "CompleteAbort",
        "Dead",
        "PrepareEpochFence",
    ];

    pub(super) const BY_NUMBER: [Self; 6] = [
        Self::Empty,
        Self::Ongoing,
        Self::Prepare { commits: true },
        Self::Prepare { commits: false },
        Self::Complete { commits: true },
        Self::Complete { commits: false },
    ];

    pub fn name(self) -> &'static str {
        Self::NAMES[self.number()]
    }

    pub(super) fn number(self) -> usize {
        Self::BY_NUMBER.iter().position(|&state| state == self).expect("all are listed")
    }
}

impl Producer {
    fn first(spare: Spare<'_>) -> Result<Self, Halt> {
        Ok(Self { id: spare.take().ok_or(Halt::NeedsProducerId)?, epoch: 0 })
    }

    fn bumped(self) -> Self {
        Self { epoch: self.epoch.saturating_add(1), ..self }
    }

    fn is_exhausted(self) -> bool {
        self.bumped().epoch == FENCING_EPOCH
    }
}

impl Transaction {
    pub(super) fn new(timeout_ms: i32, spare: Spare<'_>) -> Step<Producer> {
        Ok(Self::initialized(Producer::first(spare)?, None, timeout_ms))
    }

    fn initialized(
        producer: Producer,
        former: Option<Producer>,
        timeout_ms: i32,
    ) -> (Producer, Option<Self>) {
        let (state, protocol) = (State::Empty, Protocol::Classic);
        let (partitions, next_id, updated_ms) = Default::default();
        let started_ms = -1;
        let transaction = Self {
            producer,
            state,
            partitions,
            timeout_ms,
            started_ms,
            updated_ms,
            former,
            next_id,
            protocol,
        };
        (producer, Some(transaction))
    }

    /// A new instance `claims` nothing, and fences whoever came before. One that is recovering from
    /// an error claims what it had. No reply means that an open transaction is being aborted first.
    pub(super) fn init(
        &self,
        claims: Option<Producer>,
        timeout_ms: i32,
        spare: Spare<'_>,
    ) -> Step<Option<Producer>> {
        claims.map(|claimed| self.await_succession(claimed)).transpose()?;
        let is_repeat = claims.is_some() && claims == self.former;
        let is_current = claims.is_none_or(|claimed| claimed == self.producer);
        let producer = match self.state {
            _ if !is_current && !is_repeat => return Err(Error::ProducerFenced.into()),
            State::Prepare { .. } => return Err(Halt::Busy),
            State::Ongoing if is_current => return Ok((None, Some(self.fenced()))),
            State::Ongoing => return Err(Error::ProducerFenced.into()),
            _ if is_repeat && self.producer.epoch != FENCING_EPOCH => self.producer,
            _ if self.producer.is_exhausted() => Producer::first(spare)?,
            _ => self.producer.bumped(),
        };
        let (producer, next) = Self::initialized(producer, claims, timeout_ms);
        Ok((Some(producer), next))
    }

    /// Fails unless `producer` may write.
    pub(super) fn check(&self, producer: Producer) -> Result<(), Halt> {
        self.await_succession(producer)?;
        self.check_id(producer)?;
        match self.state {
            _ if producer != self.producer || producer.epoch == FENCING_EPOCH => {
                Err(Error::ProducerFenced.into())
            }
            State::Prepare { .. } => Err(Halt::Busy),
            _ => Ok(()),
        }
    }

    /// A producer is told its next id before the last one's markers are written.
    fn await_succession(&self, producer: Producer) -> Result<(), Halt> {
        if self.next_id == Some(producer.id) { Err(Halt::Busy) } else { Ok(()) }
    }

    fn check_id(&self, producer: Producer) -> Result<(), Error> {
        (producer.id == self.producer.id).then_some(()).ok_or(Error::InvalidProducerIdMapping)
    }

    pub(super) fn has(&self, topic: &str, partition: i32) -> bool {
        self.partitions.get(topic).is_some_and(|partitions| partitions.contains(&partition))
    }

    pub(super) fn add(
        &self,
        producer: Producer,
        partitions: &[(Text, i32)],
        protocol: Protocol,
        now_ms: i64,
    ) -> Step<()> {
        self.check(producer)?;
        let is_ongoing = self.state == State::Ongoing;
        if is_ongoing && partitions.iter().all(|(topic, index)| self.has(topic, *index)) {
            return Ok(((), None));
        }
        let started_ms = if is_ongoing { self.started_ms } else { now_ms };
        let mut next = Self { state: State::Ongoing, started_ms, protocol, ..self.clone() };
        for (topic, index) in partitions {
            next.partitions.entry(topic.clone()).or_default().insert(*index);
        }
        Ok(((), Some(next)))
    }

    /// The reply is what the producer is to use next.
    pub(super) fn end_classic(&self, producer: Producer, commits: bool) -> Step<Producer> {
        self.check_id(producer)?;
        match self.state {
            _ if producer != self.producer => Err(Error::ProducerFenced.into()),
            State::Ongoing => {
                let (state, protocol) = (State::Prepare { commits }, Protocol::Classic);
                Ok((producer, Some(Self { state, protocol, ..self.clone() })))
            }
            _ => self.repeat_end(commits),
        }
    }

    /// The end raises the epoch, which tells a repeated request from a new one.
    pub(super) fn end_second(
        &self,
        producer: Producer,
        commits: bool,
        now_ms: i64,
        spare: Spare<'_>,
    ) -> Step<Producer> {
        self.await_succession(producer)?;
        let is_repeat = self.former == Some(producer);
        if !is_repeat {
            self.check_id(producer)?;
        }
        let is_current = producer == self.producer && producer.epoch != FENCING_EPOCH;
        let started_ms = match self.state {
            // It has timed out. Kafka Streams recovers from this error, and dies of INVALID_TXN_STATE.
            State::Prepare { commits: false } | State::Complete { commits: false }
                if is_repeat && commits =>
            {
                return Err(Error::ProducerFenced.into());
            }
            State::Prepare { .. } | State::Complete { .. } if is_repeat => {
                return self.repeat_end(commits);
            }
            State::Ongoing if is_current => self.started_ms,
            State::Prepare { .. } if is_current => return Err(Halt::Busy),
            // The producer cannot know whether any partition has added itself.
            State::Empty | State::Complete { .. } if is_current && !commits => now_ms,
            State::Empty | State::Complete { .. } if is_current => {
                return Err(Error::InvalidTxnState.into());
            }
            _ => return Err(Error::ProducerFenced.into()),
        };
        let successor = producer.is_exhausted().then(|| Producer::first(spare)).transpose()?;
        let (state, next_id) = (State::Prepare { commits }, successor.map(|it| it.id));
        let next = Self { state, next_id, started_ms, ..self.fenced() };
        Ok((successor.unwrap_or(next.producer), Some(next)))
    }

    fn repeat_end(&self, commits: bool) -> Step<Producer> {
        match self.state {
            state if state == (State::Prepare { commits }) => Err(Halt::Busy),
            state if state == (State::Complete { commits }) => match self.producer.epoch {
                FENCING_EPOCH => Err(Error::ProducerFenced.into()),
                _ => Ok((self.producer, None)),
            },
            _ => Err(Error::InvalidTxnState.into()),
        }
    }

    /// Aborted under the next epoch, so that the markers shut out whatever is still on its way.
    pub(super) fn fenced(&self) -> Self {
        Self {
            producer: self.producer.bumped(),
            former: Some(self.producer),
            state: State::Prepare { commits: false },
            protocol: Protocol::Second,
            ..self.clone()
        }
    }

    pub(super) fn completed(&self) -> Option<Self> {
        let State::Prepare { commits } = self.state else { return None };
        Some(Self {
            producer: self.next_id.map_or(self.producer, |id| Producer { id, epoch: 0 }),
            state: State::Complete { commits },
            partitions: Reach::new(),
            next_id: None,
            ..*self
        })
    }
}
