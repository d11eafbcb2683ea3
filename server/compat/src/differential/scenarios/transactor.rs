//! Brings a transactional id to each state that a lone broker stays in.

use anyhow::{Result, ensure};
use kafka_protocol::ResponseError::ConcurrentTransactions;
use kafka_protocol::messages::{DescribeTransactionsResponse, ProducerId};
use skidway_client::{Topic, Transactor};

use crate::batches::transactional;
use crate::differential::probe::Probe;

/// No scenario takes this long.
pub(super) const TIMEOUT_MS: i32 = 600_000;
/// The last version of AddPartitionsToTxn that clients send.
pub(super) const ADD: i16 = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Protocol {
    Classic,
    Second,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum State {
    Missing,
    Empty,
    Ongoing,
    Committed,
    Aborted,
    TimedOut,
}

impl State {
    pub(super) const ALL: [Self; 6] =
        [Self::Missing, Self::Empty, Self::Ongoing, Self::Committed, Self::Aborted, Self::TimedOut];
}

impl Protocol {
    pub(super) const BOTH: [Self; 2] = [Self::Classic, Self::Second];

    pub(super) fn produce(self) -> i16 {
        if self == Self::Classic { 11 } else { 13 }
    }

    /// Of both EndTxn and TxnOffsetCommit.
    pub(super) fn version(self) -> i16 {
        if self == Self::Classic { 4 } else { 5 }
    }
}

/// An id that no other scenario uses, and whose coordinator is ready.
pub(super) fn unknown(probe: &mut Probe, name: &str) -> Result<Transactor> {
    // This also uses up id 0, which a transcript would leave out as a default.
    probe.producer_id()?;
    let it = Transactor::named(&probe.name(name));
    probe.until("a coordinator", &it.find_coordinator(), |found| {
        found.coordinators[0].error_code == 0
    })?;
    probe.until("it to load", &it.describe(), |described| {
        let code = described.transaction_states[0].error_code;
        kafka_protocol::ResponseError::try_from_code(code).is_none_or(|error| !error.is_retriable())
    })?;
    Ok(it)
}

/// In epoch 1, so that there is an older one.
pub(super) fn initialized(probe: &mut Probe, name: &str, timeout_ms: i32) -> Result<Transactor> {
    let new = unknown(probe, name)?;
    let mut init =
        || probe.until("a producer", &new.init(timeout_ms), |given| given.error_code == 0);
    let (_, given) = (init()?, init()?);
    probe.alias(&given.producer_id.0.to_string(), name);
    Ok(Transactor { producer_id: given.producer_id, epoch: given.producer_epoch, ..new })
}

/// As it would go on, having heard the last reply. One that timed out has heard nothing.
pub(super) fn in_state(
    probe: &mut Probe,
    name: &str,
    (protocol, state): (Protocol, State),
    topic: &Topic,
) -> Result<Transactor> {
    if state == State::Missing {
        return Ok(Transactor {
            producer_id: ProducerId(1 << 40),
            epoch: 1,
            ..unknown(probe, name)?
        });
    }
    let mut it = initialized(probe, name, if state == State::TimedOut { 1 } else { TIMEOUT_MS })?;
    match state {
        State::Missing | State::Empty => {}
        State::Ongoing => write(probe, &it, protocol, topic, 0)?,
        State::TimedOut => {
            probe.unnoted_at(ADD, &it.add(ADD, topic, &[0]))?;
            probe.until("a timeout", &it.describe(), |described| {
                state_of(described) == "CompleteAbort"
            })?;
        }
        State::Committed | State::Aborted => {
            write(probe, &it, protocol, topic, 0)?;
            end(probe, &mut it, protocol, state == State::Committed)?;
        }
    }
    Ok(it)
}

/// Two records, to partition 0.
pub(super) fn write(
    probe: &mut Probe,
    it: &Transactor,
    protocol: Protocol,
    topic: &Topic,
    sequence: i32,
) -> Result<()> {
    if protocol == Protocol::Classic {
        probe.unnoted_at(ADD, &it.add(ADD, topic, &[0]))?;
    }
    let written = probe
        .unnoted_at(protocol.produce(), &it.produce(topic, [(0, transactional(it, sequence))]))?;
    ensure!(written.responses[0].partition_responses[0].error_code == 0, "{written:?}");
    Ok(())
}

/// Waits for the markers too.
pub(super) fn end(
    probe: &mut Probe,
    it: &mut Transactor,
    protocol: Protocol,
    commits: bool,
) -> Result<()> {
    let ended = probe.unnoted_at(protocol.version(), &it.end(commits))?;
    ensure!(ended.error_code == 0, "{ended:?}");
    if protocol == Protocol::Second {
        it.epoch = ended.producer_epoch;
    }
    settled(probe, it).map(drop)
}

/// Fences whoever has the id. Kafka asks for a retry while it aborts that one's transaction.
pub(super) fn note_init(probe: &mut Probe, label: &str, it: &Transactor) -> Result<()> {
    let is_final = |given: &kafka_protocol::messages::InitProducerIdResponse| {
        given.error_code != ConcurrentTransactions.code()
    };
    let given = probe.until("an abort", &it.init(TIMEOUT_MS), is_final)?;
    if given.error_code == 0 && given.producer_id != it.producer_id && given.producer_epoch == 0 {
        probe.alias(&given.producer_id.0.to_string(), "new");
    }
    probe.note(label, 5, &given);
    Ok(())
}

/// Its description, once no markers are on their way.
pub(super) fn settled(probe: &mut Probe, it: &Transactor) -> Result<DescribeTransactionsResponse> {
    probe.until("markers", &it.describe(), |described| !state_of(described).starts_with("Prepare"))
}

pub(super) fn note_state(probe: &mut Probe, label: &str, it: &Transactor) -> Result<()> {
    let described = settled(probe, it)?;
    probe.note(&format!("{label}: afterwards"), 0, &described);
    Ok(())
}

fn state_of(described: &DescribeTransactionsResponse) -> &str {
    &described.transaction_states[0].transaction_state
}
