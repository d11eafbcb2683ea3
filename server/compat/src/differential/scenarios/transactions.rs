//! The transaction coordinator's replies, in each state and at each version.

use anyhow::Result;
use kafka_protocol::messages::{
    AddOffsetsToTxnRequest, AddPartitionsToTxnRequest, EndTxnRequest, ListTransactionsRequest,
    ProducerId,
};
use skidway_client::{Topic, Transactor};

use super::text;
use super::transactor::{
    ADD, Protocol, State, TIMEOUT_MS, in_state, initialized, note_init, note_state, unknown,
};
use crate::batches::transactional;
use crate::differential::probe::{Probe, versions};

scenarios!(transactions: initializing, adding, producing, ending, every_version, bad_requests, listing);

type Step = fn(&mut Probe, &str, &Transactor, Protocol, &Topic) -> Result<()>;

/// Takes each step with an id of its own, in each state that each protocol leads to.
fn in_every_state(probe: &mut Probe, steps: &[(&str, Step)]) -> Result<()> {
    let topic = probe.topic("t", 2, &[])?;
    for (protocol, state) in
        Protocol::BOTH.into_iter().flat_map(|it| State::ALL.map(|state| (it, state)))
    {
        for (name, step) in steps {
            let label = format!("{protocol:?}, {state:?}: {name}");
            let it = in_state(probe, &label, (protocol, state), &topic)?;
            step(probe, &label, &it, protocol, &topic)?;
            note_state(probe, &label, &it)?;
        }
    }
    Ok(())
}

fn stranger(it: &Transactor) -> Transactor {
    Transactor { producer_id: ProducerId(1 << 41), ..it.clone() }
}

fn initializing(probe: &mut Probe) -> Result<()> {
    in_every_state(
        probe,
        &[
            ("a new instance", |probe, label, it, _, _| {
                note_init(probe, label, &Transactor::named(&it.id))
            }),
            ("recovering", |probe, label, it, _, _| note_init(probe, label, it)),
            ("recovering twice", |probe, label, it, _, _| {
                note_init(probe, &format!("{label}, first"), it)?;
                note_init(probe, label, it)
            }),
            ("an old epoch", |probe, label, it, _, _| note_init(probe, label, &it.in_epoch(0))),
            ("another producer", |probe, label, it, _, _| note_init(probe, label, &stranger(it))),
        ],
    )
}

fn adding(probe: &mut Probe) -> Result<()> {
    fn add(probe: &mut Probe, label: &str, it: &Transactor, topic: &Topic) -> Result<()> {
        probe.ask_at(label, [ADD], &it.add(ADD, topic, &[1]))
    }
    in_every_state(
        probe,
        &[
            ("the producer", |probe, label, it, _, topic| add(probe, label, it, topic)),
            ("an old epoch", |probe, label, it, _, topic| {
                add(probe, label, &it.in_epoch(0), topic)
            }),
            ("a later epoch", |probe, label, it, _, topic| {
                add(probe, label, &it.in_epoch(9), topic)
            }),
            ("another producer", |probe, label, it, _, topic| {
                add(probe, label, &stranger(it), topic)
            }),
            ("only asking", |probe, label, it, _, topic| {
                let mut request = it.add(5, topic, &[0, 1]);
                request.transactions[0].verify_only = true;
                probe.ask_at(label, [4, 5], &request)
            }),
        ],
    )
}

fn producing(probe: &mut Probe) -> Result<()> {
    fn produce(
        probe: &mut Probe,
        label: &str,
        it: &Transactor,
        version: i16,
        topic: &Topic,
    ) -> Result<()> {
        let request = it.produce(topic, [(1, transactional(it, 0))]);
        probe.ask_about(label, version, &request, |response| {
            response.responses[0].partition_responses.clone()
        })
    }
    in_every_state(
        probe,
        &[
            ("the producer", |probe, label, it, protocol, topic| {
                produce(probe, label, it, protocol.produce(), topic)
            }),
            ("version 10", |probe, label, it, _, topic| produce(probe, label, it, 10, topic)),
            ("an old epoch", |probe, label, it, protocol, topic| {
                produce(probe, label, &it.in_epoch(0), protocol.produce(), topic)
            }),
            ("another producer", |probe, label, it, protocol, topic| {
                produce(probe, label, &stranger(it), protocol.produce(), topic)
            }),
        ],
    )
}

fn ending(probe: &mut Probe) -> Result<()> {
    fn end(
        probe: &mut Probe,
        label: &str,
        it: &Transactor,
        protocol: Protocol,
        commits: bool,
    ) -> Result<()> {
        probe.ask_at(label, [protocol.version()], &it.end(commits))
    }
    in_every_state(
        probe,
        &[
            ("a commit", |probe, label, it, protocol, _| end(probe, label, it, protocol, true)),
            ("an abort", |probe, label, it, protocol, _| end(probe, label, it, protocol, false)),
            ("a commit in the last epoch", |probe, label, it, protocol, _| {
                end(probe, label, &it.in_epoch(it.epoch - 1), protocol, true)
            }),
            ("an abort in the last epoch", |probe, label, it, protocol, _| {
                end(probe, label, &it.in_epoch(it.epoch - 1), protocol, false)
            }),
            ("a later epoch", |probe, label, it, protocol, _| {
                end(probe, label, &it.in_epoch(9), protocol, false)
            }),
            ("another producer", |probe, label, it, protocol, _| {
                end(probe, label, &stranger(it), protocol, false)
            }),
        ],
    )
}

fn every_version(probe: &mut Probe) -> Result<()> {
    let (topic, group) = (probe.topic("t", 2, &[])?, probe.group("g")?);
    let it = initialized(probe, "a", TIMEOUT_MS)?;
    let fenced = it.in_epoch(0);
    for version in versions::<AddPartitionsToTxnRequest>() {
        probe.ask_at("adding", [version], &it.add(version, &topic, &[0, 1]))?;
        probe.ask_at("adding, fenced", [version], &fenced.add(version, &topic, &[0]))?;
    }
    for version in versions::<AddOffsetsToTxnRequest>() {
        probe.ask_at("adding offsets", [version], &it.add_offsets(&group))?;
        probe.ask_at("adding offsets, fenced", [version], &fenced.add_offsets(&group))?;
    }
    probe.ask("describing", &it.describe())?;
    probe.ask_all("ending, fenced", &fenced.end(true))?;
    for version in versions::<EndTxnRequest>() {
        probe.unnoted_at(ADD, &it.add(ADD, &topic, &[0]))?;
        probe.ask_at("ending", [version], &it.end(true))?;
        note_state(probe, &format!("ending at version {version}"), &it)?;
    }
    probe.ask_all("initializing", &Transactor::named(&it.id).init(TIMEOUT_MS))?;
    probe.ask_at("initializing, fenced", 3..=5, &fenced.init(TIMEOUT_MS))
}

fn bad_requests(probe: &mut Probe) -> Result<()> {
    let (topic, missing) = (probe.topic("t", 1, &[])?, probe.missing_topic("missing"));
    let new = unknown(probe, "new")?;
    for timeout_ms in [-1, 0, 900_001] {
        probe.ask(&format!("a timeout of {timeout_ms}"), &new.init(timeout_ms))?;
    }
    note_state(probe, "bad timeouts", &new)?;

    let it = initialized(probe, "a", TIMEOUT_MS)?;
    probe.ask_at("a missing topic", [ADD], &it.add(ADD, &missing, &[0]))?;
    probe.ask_at("a missing partition", [ADD], &it.add(ADD, &topic, &[0, 1, -1]))?;
    note_state(probe, "missing partitions", &it)?;
    probe.ask_at("no partitions", [ADD], &it.add(ADD, &topic, &[]))?;
    probe.ask_at("a partition twice", [ADD], &it.add(ADD, &topic, &[0, 0]))?;
    note_state(probe, "a partition twice", &it)?;

    let nameless = Transactor { id: text(""), ..it };
    probe.ask_at("adding with no id", [ADD], &nameless.add(ADD, &topic, &[0]))?;
    probe.ask("ending with no id", &nameless.end(true))?;
    probe.ask("describing no id", &nameless.describe())
}

fn listing(probe: &mut Probe) -> Result<()> {
    let topic = probe.topic("t", 1, &[])?;
    unknown(probe, "first")?;
    probe
        .until("every coordinator", &ListTransactionsRequest::default(), |it| it.error_code == 0)?;
    let mut ids = Vec::new();
    for state in &State::ALL[1..] {
        ids.push(
            in_state(probe, &format!("{state:?}"), (Protocol::Second, *state), &topic)?.producer_id,
        );
    }
    let own = ListTransactionsRequest::default().with_producer_id_filters(ids.clone());
    probe.ask_all("all of these", &own)?;
    let states = ["Ongoing", "CompleteAbort", "Dead", "ongoing", "Unheard"].map(text);
    probe.ask_all("by state", &own.clone().with_state_filters(states.into()))?;
    probe.ask("only by unknown states", &own.clone().with_state_filters(vec![text("Unheard")]))?;
    probe.ask(
        "by producer",
        &own.clone().with_producer_id_filters(vec![ids[1], ProducerId(1 << 42)]),
    )?;
    probe.ask("older than a day", &own.clone().with_duration_filter(86_400_000))?;
    for pattern in [".*(Empty|Ongoing)", "Empty", "", "("] {
        let request = own.clone().with_transactional_id_pattern(Some(text(pattern)));
        probe.ask(&format!("by the pattern {pattern:?}"), &request)?;
    }
    Ok(())
}
