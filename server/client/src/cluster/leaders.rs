//! Splits a request about many partitions among their leaders, who then work at the same time.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use kafka_protocol::ResponseError::{
    LeaderNotAvailable, NotLeaderOrFollower, UnknownTopicOrPartition,
};
use kafka_protocol::messages::TopicName;

use super::metadata::{Lookups, pick};
use super::{Cluster, Failure, Spoken};
use crate::request::text;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TopicPartition {
    pub topic: String,
    pub index: i32,
}

pub type Offsets = BTreeMap<TopicPartition, i64>;

/// An outcome for every partition that was asked about, and for no other.
pub type Answers<T> = BTreeMap<TopicPartition, Result<T, Failure>>;

/// One leader's share of a request: partitions, each with the epoch in which it leads them.
pub(super) type Share<'a> = [(&'a TopicPartition, i32)];

impl TopicPartition {
    pub fn new(topic: &str, index: i32) -> Self {
        Self { topic: topic.to_owned(), index }
    }
}

impl fmt::Display for TopicPartition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.topic, self.index)
    }
}

/// Nests partitions under their topics, as requests do, and keeps their order.
pub(crate) fn by_topic<'a, V, T>(
    partitions: impl IntoIterator<Item = (&'a TopicPartition, V)>,
    mut entry: impl FnMut(&TopicPartition, V) -> T,
) -> impl Iterator<Item = (TopicName, Vec<T>)> {
    let mut topics: Vec<(TopicName, Vec<T>)> = Vec::new();
    for (partition, value) in partitions {
        let entry = entry(partition, value);
        match topics.last_mut() {
            Some((name, entries)) if name.as_str() == partition.topic => entries.push(entry),
            _ => topics.push((TopicName(text(&partition.topic)), vec![entry])),
        }
    }
    topics.into_iter()
}

impl Cluster {
    /// Asks again about the partitions whose failure is transient, and only those.
    pub(super) fn ask_leaders<R: Spoken, T>(
        &mut self,
        mut unsettled: Vec<&TopicPartition>,
        build: impl Fn(&Share<'_>) -> R,
        read: impl Fn(R::Response) -> Result<Answers<T>, Failure>,
    ) -> Answers<T> {
        let (mut answers, mut backoff) = (Answers::new(), self.backoff());
        loop {
            answers.extend(self.ask_leaders_once(&unsettled, Duration::ZERO, &build, &read));
            let transient = |partition: &&TopicPartition| {
                answers[*partition].as_ref().err().filter(|failure| failure.is_transient()).cloned()
            };
            unsettled.retain(|partition| transient(partition).is_some());
            let Some(failure) = unsettled.first().and_then(transient) else { return answers };
            if let Err(failure) = backoff.pause(failure) {
                if matches!(failure, Failure::Interrupted) {
                    answers.extend(unsettled.iter().map(|&it| (it.clone(), Err(failure.clone()))));
                }
                return answers;
            }
        }
    }

    pub(super) fn ask_leaders_once<R: Spoken, T>(
        &mut self,
        partitions: &[&TopicPartition],
        hold: Duration,
        build: impl Fn(&Share<'_>) -> R,
        read: impl Fn(R::Response) -> Result<Answers<T>, Failure>,
    ) -> Answers<T> {
        let mut names: Vec<_> = partitions.iter().map(|partition| &*partition.topic).collect();
        names.sort_unstable();
        names.dedup();
        let topics = self.look_up(&names);

        let mut answers = Answers::new();
        let mut shares = BTreeMap::<String, Vec<_>>::new();
        for &partition in partitions {
            match topics.as_ref().map_err(Failure::clone).and_then(|it| self.leader(it, partition))
            {
                Ok((address, epoch)) => shares.entry(address).or_default().push((partition, epoch)),
                Err(failure) => _ = answers.insert(partition.clone(), Err(failure)),
            }
        }

        let sent: Vec<_> = shares.iter().map(|(to, share)| self.send(to, &build(share))).collect();
        for ((address, share), sent) in shares.iter().zip(sent) {
            let mut reply = sent.and_then(|sent| self.receive(address, sent, hold)).and_then(&read);
            for &(partition, _) in share {
                let answer = match &mut reply {
                    Ok(reply) => reply.remove(partition).unwrap_or(Err(Failure::Unanswered)),
                    Err(failure) => Err(failure.clone()),
                };
                answers.insert(partition.clone(), answer.map_err(as_from_a_leader));
            }
        }

        for (partition, _) in answers.iter().filter(|(_, answer)| answer.is_err()) {
            self.topics.remove(&partition.topic);
        }
        answers
    }

    fn leader(&self, topics: &Lookups, of: &TopicPartition) -> Result<(String, i32), Failure> {
        let topic = pick(topics, &of.topic)?;
        let partition = topic.partitions.get(of.index as usize).ok_or(UnknownTopicOrPartition)?;
        let address = partition.leader.and_then(|id| self.brokers.get(&id));
        Ok((address.ok_or(LeaderNotAvailable)?.clone(), partition.leader_epoch))
    }
}

/// A leader may not have heard of a new partition yet. Only the metadata says that one is gone.
fn as_from_a_leader(failure: Failure) -> Failure {
    if failure.is(UnknownTopicOrPartition) { NotLeaderOrFollower.into() } else { failure }
}
