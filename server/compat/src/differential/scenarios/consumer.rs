//! A member of the consumer protocol, played by hand.
//!
//! It asks for `range`, since which partitions `uniform` picks is each broker's own affair.

use anyhow::{Result, ensure};
use kafka_protocol::messages::consumer_group_heartbeat_request::TopicPartitions;
use kafka_protocol::messages::{
    ConsumerGroupDescribeRequest, ConsumerGroupHeartbeatRequest as Beat,
    ConsumerGroupHeartbeatResponse, GroupId,
};
use skidway_bench::wait;
use skidway_client::Topic;

use super::member::{Member, settle};
use super::text;
use crate::differential::probe::{PATIENCE, Probe};

pub(super) const BEAT: i16 = 1;

#[derive(Clone)]
pub(super) struct Consumer {
    /// What it says when it joins.
    pub(super) joining: Beat,
    pub(super) epoch: i32,
    pub(super) owned: Vec<TopicPartitions>,
}

impl Consumer {
    pub(super) fn of(group: &GroupId, id: &str, topics: &[&Topic]) -> Self {
        let names = topics.iter().map(|topic| topic.name.clone());
        let joining = Beat::default()
            .with_group_id(group.clone())
            .with_member_id(text(id))
            .with_rebalance_timeout_ms(600_000)
            .with_subscribed_topic_names(Some(names.collect()))
            .with_server_assignor(Some(text("range")))
            .with_topic_partitions(Some(Vec::new()));
        Self { joining, epoch: 0, owned: Vec::new() }
    }

    pub(super) fn with(mut self, edit: impl FnOnce(Beat) -> Beat) -> Self {
        self.joining = edit(self.joining);
        self
    }

    pub(super) fn with_instance(self, instance: &str) -> Self {
        self.with(|beat| beat.with_instance_id(Some(text(instance))))
    }

    /// A heartbeat that says nothing but who it is from.
    pub(super) fn bare(&self) -> Beat {
        Beat::default()
            .with_group_id(self.joining.group_id.clone())
            .with_member_id(self.joining.member_id.clone())
            .with_instance_id(self.joining.instance_id.clone())
            .with_member_epoch(self.epoch)
    }

    pub(super) fn full(&self) -> Beat {
        let beat = self.joining.clone().with_member_epoch(self.epoch);
        beat.with_topic_partitions(Some(self.owned.clone()))
    }

    /// For the requests that both protocols share.
    pub(super) fn as_member(&self) -> Member {
        Member::of(&self.joining.group_id, "")
            .with_id(&self.joining.member_id)
            .in_generation(self.epoch)
    }

    /// Joins, or says what it owns. It does at once as the answer says.
    pub(super) fn beat(&mut self, probe: &mut Probe, label: &str) -> Result<()> {
        let response = self.unnoted(probe)?;
        probe.note_response::<Beat>(label, BEAT, &response);
        Ok(())
    }

    pub(super) fn joined(mut self, probe: &mut Probe) -> Result<Self> {
        let response = self.unnoted(probe)?;
        ensure!(response.error_code == 0, "it could not join: {response:?}");
        Ok(self)
    }

    pub(super) fn unnoted(&mut self, probe: &mut Probe) -> Result<ConsumerGroupHeartbeatResponse> {
        let response = probe.unnoted(&match self.epoch {
            0 => self.full(),
            _ => self.bare().with_topic_partitions(Some(self.owned.clone())),
        })?;
        if response.error_code == 0 {
            self.epoch = response.member_epoch;
        }
        if let Some(assignment) = &response.assignment {
            let topics = assignment.topic_partitions.iter().map(|topic| {
                TopicPartitions::default()
                    .with_topic_id(topic.topic_id)
                    .with_partitions(topic.partitions.clone())
            });
            self.owned = topics.collect();
        }
        Ok(response)
    }

    /// Beats until it owns this many partitions: Kafka's coordinator hears of topics late.
    pub(super) fn await_partitions(&mut self, probe: &mut Probe, count: usize) -> Result<()> {
        let what = format!("a member to own {count} partitions");
        wait::until(&what, PATIENCE, || {
            self.unnoted(probe)?;
            let owned: usize = self.owned.iter().map(|topic| topic.partitions.len()).sum();
            Ok((owned == count).then_some(()))
        })?;
        self.unnoted(probe).map(drop)
    }
}

/// A topic that the coordinators have heard of, which in Kafka is after the broker has.
pub(super) fn known_topic(probe: &mut Probe, name: &str, partitions: i32) -> Result<Topic> {
    let topic = probe.topic(name, partitions, &[])?;
    let scout = probe.group(&format!("scout-of-{name}"))?;
    Consumer::of(&scout, "scout", &[&topic]).await_partitions(probe, partitions as usize)?;
    Ok(topic)
}

pub(super) fn describe(groups: &[&GroupId]) -> ConsumerGroupDescribeRequest {
    ConsumerGroupDescribeRequest::default()
        .with_group_ids(groups.iter().copied().cloned().collect())
}

pub(super) fn note_group(probe: &mut Probe, label: &str, group: &GroupId) -> Result<()> {
    settle(probe, group)?;
    probe.ask(label, &describe(&[group]))
}
