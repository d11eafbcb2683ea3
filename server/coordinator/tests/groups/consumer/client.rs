//! Members of both protocols that do at once as they are told.

use bytes::{Buf, BufMut, Bytes};
use kafka_protocol::messages::{
    ConsumerProtocolAssignment, ConsumerProtocolSubscription, TopicName,
    consumer_protocol_assignment as assignment, consumer_protocol_subscription as subscription,
};
use kafka_protocol::protocol::{Decodable, Encodable, StrBytes};
use skidway_cluster::TopicId;
use skidway_coordinator::{
    ConsumerDescription, Heartbeat, Join, MemberRef, Partitions, Result, Standing, by_topic,
};

use crate::desk::{Desk, REBALANCE_MS, caller, join};

/// The first version of the classic protocol's bytes in which a member says what it owns.
const COOPERATIVE: i16 = 1;

#[derive(Clone)]
pub(super) struct Consumer {
    /// What it sends next. It always says all.
    pub(super) next: Heartbeat,
}

impl Consumer {
    pub(super) fn new(id: &str, topics: &[&str]) -> Self {
        let next = Heartbeat {
            member: MemberRef { id: id.into(), instance_id: None },
            brings_id: true,
            rebalance_timeout_ms: Some(REBALANCE_MS as i32),
            topics: Some(topics.iter().map(|&name| name.into()).collect()),
            owned: Some(Partitions::new()),
            ..Heartbeat::default()
        };
        Self { next }
    }

    pub(super) fn with(mut self, edit: impl FnOnce(&mut Heartbeat)) -> Self {
        edit(&mut self.next);
        self
    }

    pub(super) fn with_instance(self, instance: &str) -> Self {
        self.with(|beat| beat.member.instance_id = Some(instance.into()))
    }

    pub(super) fn with_pattern(self, pattern: &str) -> Self {
        self.with(|beat| beat.pattern = Some(pattern.into()))
    }

    pub(super) fn joined(mut self, desk: &mut Desk) -> Self {
        self.beat(desk).unwrap();
        self
    }

    pub(super) fn owned(&self) -> &Partitions {
        self.next.owned.as_ref().unwrap()
    }

    /// Gives what it then owns, as [`Desk::spell`] does.
    pub(super) fn beat(&mut self, desk: &mut Desk) -> Result<String> {
        let standing = desk.beat(self.next.clone())?;
        (self.next.epoch, self.next.owned) = (standing.epoch, standing.assignment);
        Ok(desk.spell(self.owned()))
    }

    pub(super) fn leave(&self, desk: &mut Desk, epoch: i32) -> Result<()> {
        desk.beat(Heartbeat { epoch, ..self.next.clone() }).map(drop)
    }

    pub(super) fn commit(&self, desk: &mut Desk, topic: &str, partition: i32) -> Result<()> {
        desk.commit(caller(&self.next.member, self.next.epoch), topic, partition, 1)
    }
}

impl Desk {
    pub(super) fn beat(&mut self, beat: Heartbeat) -> Result<Standing> {
        let outcome = self.run(|it, now, group| it.consumer_heartbeat(now, group, beat));
        outcome.map_err(|refusal| refusal.error)
    }

    pub(super) fn described(&self) -> Option<ConsumerDescription> {
        self.coordinator.describe_consumer(&self.group)
    }

    /// Its type and state.
    pub(super) fn listed(&self) -> Option<(&'static str, &'static str)> {
        self.coordinator.list().next().map(|group| (group.kind, group.state))
    }

    /// Such as "a012 b7". A deleted topic is "?".
    pub(super) fn spell(&self, partitions: &Partitions) -> String {
        let topics = by_topic(partitions).into_iter().map(|(id, indexes)| {
            let name = self.image.topic_by_id(TopicId(id)).map_or("?", |topic| &topic.name);
            name.to_owned() + &String::from_iter(indexes.iter().map(i32::to_string))
        });
        Vec::from_iter(topics).join(" ")
    }

    pub(super) fn partitions(&self, topic: &str) -> Partitions {
        let Some(topic) = self.image.topic(topic) else { return Partitions::new() };
        (0..topic.partitions.len() as i32).map(|index| (topic.id.0, index)).collect()
    }

    /// Of a classic consumer of topic `a`.
    pub(super) fn join_owning(&self, member: &MemberRef, owned: &Partitions) -> Join {
        let owned = self.named(owned).map(|(name, indexes)| {
            subscription::TopicPartition::default().with_topic(name).with_partitions(indexes)
        });
        let mut join = join(member);
        join.protocols[0].metadata = embed(
            &ConsumerProtocolSubscription::default()
                .with_topics(vec!["a".into()])
                .with_owned_partitions(owned.collect()),
        );
        join
    }

    pub(super) fn owned_in(&self, metadata: Bytes) -> Partitions {
        let topics = extract::<ConsumerProtocolSubscription>(metadata).owned_partitions;
        topics.iter().flat_map(|it| self.identified(&it.topic, &it.partitions)).collect()
    }

    pub(super) fn assignment(&self, partitions: &Partitions) -> Bytes {
        let topics = self.named(partitions).map(|(name, indexes)| {
            assignment::TopicPartition::default().with_topic(name).with_partitions(indexes)
        });
        embed(&ConsumerProtocolAssignment::default().with_assigned_partitions(topics.collect()))
    }

    pub(super) fn assigned_in(&self, assignment: Bytes) -> Partitions {
        let topics = extract::<ConsumerProtocolAssignment>(assignment).assigned_partitions;
        topics.iter().flat_map(|it| self.identified(&it.topic, &it.partitions)).collect()
    }

    fn named(&self, partitions: &Partitions) -> impl Iterator<Item = (TopicName, Vec<i32>)> {
        by_topic(partitions).into_iter().map(|(id, indexes)| {
            let name = self.image.topic_by_id(TopicId(id)).unwrap().name.to_string();
            (StrBytes::from_string(name).into(), indexes)
        })
    }

    fn identified(&self, topic: &str, indexes: &[i32]) -> Partitions {
        indexes.iter().map(|&index| (self.image.topic(topic).unwrap().id.0, index)).collect()
    }
}

fn embed(message: &impl Encodable) -> Bytes {
    let mut bytes = Vec::new();
    bytes.put_i16(COOPERATIVE);
    message.encode(&mut bytes, COOPERATIVE).unwrap();
    bytes.into()
}

/// No bytes are an empty message.
fn extract<T: Decodable + Default>(mut bytes: Bytes) -> T {
    let version = bytes.try_get_i16();
    version.map_or_else(|_| T::default(), |version| T::decode(&mut bytes, version).unwrap())
}
