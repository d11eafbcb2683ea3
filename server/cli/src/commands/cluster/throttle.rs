//! The settings that hold a move to a rate. They are the ones that Kafka's own tool sets.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use kafka_protocol::ResponseError::UnknownTopicOrPartition;
use skidway_client::Cluster;
use skidway_client::configs::Edit;

use super::mover::Move;
use super::survey::Survey;
use crate::commands::output::{Problems, commas};

const RATES: [&str; 2] =
    ["leader.replication.throttled.rate", "follower.replication.throttled.rate"];
const LEADERS: &str = "leader.replication.throttled.replicas";
const FOLLOWERS: &str = "follower.replication.throttled.replicas";

/// Remembers where it may have been set, so that it can be lifted whatever happened.
pub(super) struct Throttle {
    bytes_per_second: String,
    brokers: BTreeSet<i32>,
    topics: BTreeSet<String>,
}

impl Throttle {
    pub(super) fn new(bytes_per_second: u64) -> Self {
        let bytes_per_second = bytes_per_second.to_string();
        Self { bytes_per_second, brokers: BTreeSet::new(), topics: BTreeSet::new() }
    }

    /// `moves` are in order of topic. Those of an earlier call have ended.
    pub(super) fn cover(
        &mut self,
        cluster: &mut Cluster,
        survey: &Survey,
        moves: &[&Move],
    ) -> Result<()> {
        let rates = RATES.map(|name| Edit::Set(name, &self.bytes_per_second));
        for &broker in moves.iter().flat_map(|it| it.from.iter().chain(&it.to)) {
            if survey.is_up(broker) && self.brokers.insert(broker) {
                let outcome = cluster.alter_broker_settings(broker, &rates);
                outcome.with_context(|| format!("cannot throttle broker {broker}"))?;
            }
        }
        for moves in moves.chunk_by(|a, b| a.partition.topic == b.partition.topic) {
            let item = |it: &Move, broker| format!("{}:{broker}", it.partition.index);
            let leaders =
                commas(moves.iter().flat_map(|it| it.from.iter().map(|&id| item(it, id))));
            let followers = commas(moves.iter().flat_map(|it| it.added().map(|id| item(it, id))));
            let topic = &moves[0].partition.topic;
            self.topics.insert(topic.clone());
            alter(
                cluster,
                topic,
                &[Edit::Set(LEADERS, &leaders), Edit::Set(FOLLOWERS, &followers)],
            )
            .with_context(|| format!("cannot throttle topic {topic:?}"))?;
        }
        Ok(())
    }

    /// Once nothing moves, this also lifts what a run that was killed has left.
    pub(super) fn lift(mut self, cluster: &mut Cluster, problems: &mut Problems) {
        if let Some(survey) = Survey::take(cluster).ok().filter(|it| it.moving.is_empty()) {
            self.brokers.extend(survey.brokers().into_iter().filter(|&id| survey.is_up(id)));
            self.topics.extend(survey.partitions().map(|(partition, _)| partition.topic));
        }
        for topic in self.topics {
            let outcome = alter(cluster, &topic, &[LEADERS, FOLLOWERS].map(Edit::Delete));
            problems.note(outcome.with_context(|| format!("topic {topic:?} is still throttled")));
        }
        for broker in self.brokers {
            let outcome = cluster.alter_broker_settings(broker, &RATES.map(Edit::Delete));
            problems.note(outcome.with_context(|| format!("broker {broker} is still throttled")));
        }
    }
}

/// A topic may be deleted at any time.
fn alter(cluster: &mut Cluster, topic: &str, changes: &[Edit<'_>]) -> Result<()> {
    match cluster.alter_topic_settings(topic, changes) {
        Err(failure) if failure.is(UnknownTopicOrPartition) => Ok(()),
        outcome => Ok(outcome?),
    }
}
