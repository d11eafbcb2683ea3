//! InitProducerId, and the sequence numbers of idempotent producers.

use anyhow::Result;
use bytes::Bytes;
use kafka_protocol::messages::InitProducerIdRequest;
use skidway_client::{Topic, request};
use skidway_storage::batch::{Builder, Codec};

use super::text;
use crate::batches::{plain, sequenced};
use crate::differential::probe::{Probe, versions};

scenarios!(idempotence: producer_ids, sequences, epochs, first_sequence, resent_timestamps);

fn produce(probe: &mut Probe, topic: &Topic, label: &str, batch: Bytes) -> Result<()> {
    let request = request::produce(topic, [(0, batch)]);
    probe.ask_about(label, 13, &request, |response| {
        response.responses[0].partition_responses.clone()
    })
}

fn producer_ids(probe: &mut Probe) -> Result<()> {
    let new = request::init_producer_id();
    let first = probe.producer_id()?;
    for version in versions::<InitProducerIdRequest>() {
        probe.ask_about("a new id", version, &new, |response| {
            let fresh = response.producer_id != first;
            (response, fresh)
        })?;
    }
    let again = new.clone().with_producer_id(first).with_producer_epoch(0);
    probe.ask_about("an id and its epoch", 5, &again, |response| {
        let fresh = response.producer_id != first;
        (response, fresh)
    })?;
    probe.ask_at("an id with no epoch", 3..=5, &new.clone().with_producer_id(first))?;
    probe.ask_at("an epoch with no id", 3..=5, &new.clone().with_producer_epoch(0))?;
    probe.ask("a negative timeout", &new.clone().with_transaction_timeout_ms(-1))?;
    probe.ask_all("an empty transactional id", &new.with_transactional_id(Some(text(""))))
}

fn sequences(probe: &mut Probe) -> Result<()> {
    let topic = probe.topic("t", 1, &[])?;
    let first_half = Builder::new(Codec::None).producer(1, 0, 10).record(2, None, None).build();
    let steps = [
        ("0-1", sequenced(1, 0, 0)),
        ("0-1 again", sequenced(1, 0, 0)),
        ("a gap", sequenced(1, 0, 3)),
        ("an overlap", sequenced(1, 0, 1)),
        ("2-3", sequenced(1, 0, 2)),
        ("another producer", sequenced(2, 0, 0)),
        ("4-5", sequenced(1, 0, 4)),
        ("6-7", sequenced(1, 0, 6)),
        ("8-9", sequenced(1, 0, 8)),
        ("the fifth last again", sequenced(1, 0, 0)),
        ("10-11", sequenced(1, 0, 10)),
        ("the sixth last again", sequenced(1, 0, 0)),
        ("half of the last again", first_half),
        ("no producer", plain()),
    ];
    steps.into_iter().try_for_each(|(label, batch)| produce(probe, &topic, label, batch))
}

fn epochs(probe: &mut Probe) -> Result<()> {
    let topic = probe.topic("t", 1, &[])?;
    let steps = [
        ("epoch 3 first", sequenced(1, 3, 0)),
        ("an older epoch", sequenced(1, 2, 2)),
        ("a newer epoch, continuing", sequenced(1, 4, 2)),
        ("a newer epoch, from 0", sequenced(1, 4, 0)),
        ("the old epoch's batch again", sequenced(1, 3, 0)),
        ("the largest epoch", sequenced(1, i16::MAX, 0)),
    ];
    steps.into_iter().try_for_each(|(label, batch)| produce(probe, &topic, label, batch))
}

fn first_sequence(probe: &mut Probe) -> Result<()> {
    let empty = probe.topic("empty", 1, &[])?;
    produce(probe, &empty, "17 on an empty partition", sequenced(1, 0, 17))?;

    let used = probe.topic("used", 1, &[])?;
    probe.fill(&used, 0, &[plain()])?;
    let steps = [
        ("17 on a partition with records", sequenced(1, 0, 17)),
        ("a batch that wraps", sequenced(2, 0, i32::MAX)),
        ("that batch again", sequenced(2, 0, i32::MAX)),
        ("1, after it", sequenced(2, 0, 1)),
        ("a batch that ends the sequence", sequenced(3, 0, i32::MAX - 1)),
        ("0, after it", sequenced(3, 0, 0)),
    ];
    steps.into_iter().try_for_each(|(label, batch)| produce(probe, &used, label, batch))
}

fn resent_timestamps(probe: &mut Probe) -> Result<()> {
    let topic = probe.topic("t", 1, &[("message.timestamp.type", "LogAppendTime")])?;
    produce(probe, &topic, "LogAppendTime", sequenced(1, 0, 0))?;
    produce(probe, &topic, "LogAppendTime again", sequenced(1, 0, 0))
}
