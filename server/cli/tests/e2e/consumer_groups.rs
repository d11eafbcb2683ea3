//! Groups of the consumer protocol, across crashes and the passing of time.

use std::collections::BTreeSet;

use kafka_protocol::ResponseError::{StaleMemberEpoch, UnknownMemberId};
use kafka_protocol::messages::consumer_group_describe_response::DescribedGroup;
use kafka_protocol::messages::consumer_group_heartbeat_request::TopicPartitions;
use kafka_protocol::messages::offset_commit_request::{
    OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use kafka_protocol::messages::{
    ConsumerGroupDescribeRequest, ConsumerGroupHeartbeatRequest, FindCoordinatorRequest, GroupId,
    OffsetCommitRequest,
};
use skidway_client::Topic;
use skidway_harness::{Broker, Setup};
use uuid::Uuid;

use crate::rig::{Client, Finished, Outcome, outcome, setup, skidway, wait_until};

struct Member {
    id: &'static str,
    epoch: i32,
    owned: BTreeSet<(Uuid, i32)>,
}

impl Member {
    /// Subscribes to every topic whose name starts with `events`.
    fn join(client: &mut Client, id: &'static str) -> Self {
        let mut member = Self { id, epoch: 0, owned: BTreeSet::new() };
        member.beat(client).unwrap();
        member
    }

    /// Says all, as after a broken connection, and does as it is told.
    fn beat(&mut self, client: &mut Client) -> Outcome<()> {
        let owned = self.owned.iter().map(|&(topic, index)| {
            TopicPartitions::default().with_topic_id(topic).with_partitions(vec![index])
        });
        let request = ConsumerGroupHeartbeatRequest::default()
            .with_group_id(GroupId("g".into()))
            .with_member_id(self.id.into())
            .with_member_epoch(self.epoch)
            .with_rebalance_timeout_ms(600_000)
            .with_subscribed_topic_regex(Some("events.*".into()))
            .with_topic_partitions(Some(owned.collect()));
        let response = client.ask(&request);
        outcome(response.error_code)?;
        let topics = response.assignment.unwrap().topic_partitions;
        let assigned = topics.iter().flat_map(|it| it.partitions.iter().map(|&i| (it.topic_id, i)));
        (self.epoch, self.owned) = (response.member_epoch, assigned.collect());
        Ok(())
    }

    fn commit(&self, client: &mut Client, topic: &Topic, partition: i32) -> Outcome<()> {
        let offset = OffsetCommitRequestPartition::default()
            .with_partition_index(partition)
            .with_committed_offset(3);
        let topic = OffsetCommitRequestTopic::default()
            .with_name(topic.name.clone())
            .with_partitions(vec![offset]);
        let request = OffsetCommitRequest::default()
            .with_group_id(GroupId("g".into()))
            .with_member_id(self.id.into())
            .with_generation_id_or_member_epoch(self.epoch)
            .with_topics(vec![topic]);
        outcome(client.ask(&request).topics[0].partitions[0].error_code)
    }
}

/// With the topic `events`, of two partitions.
fn start() -> (Broker, Client, Topic) {
    let (broker, mut client) = crate::rig::start(setup().set("offsets.topic.num.partitions", 4));
    let topic = client.create("events", 2, &[]);
    client.ask(&FindCoordinatorRequest::default().with_coordinator_keys(vec!["g".into()]));
    (broker, client, topic)
}

pub(crate) fn describe(client: &mut Client) -> DescribedGroup {
    let request = ConsumerGroupDescribeRequest::default().with_group_ids(vec![GroupId("g".into())]);
    client.ask(&request).groups.remove(0)
}

/// Kills the broker, and checks that the next one has the same group.
fn crash(broker: Broker, adjust: impl FnOnce(Setup) -> Setup) -> (Broker, Client) {
    let before = describe(&mut Client::of(&broker));
    let (broker, mut client) = crate::rig::start(adjust(broker.kill()));
    assert_eq!(describe(&mut client), before);
    (broker, client)
}

#[test]
fn a_partition_changes_hands_once_though_kill_9_follows_every_step() {
    let (broker, mut client, topic) = start();
    let mut a = Member::join(&mut client, "a");
    let mut b = Member::join(&mut client, "b");
    assert_eq!((a.owned.len(), b.owned.len()), (2, 0));

    let (broker, mut client) = crash(broker, |setup| setup.cores(3));
    let stale = Member { owned: a.owned.clone(), ..a };
    a.beat(&mut client).unwrap();
    assert_eq!(a.owned, [(topic.id, 0)].into());

    let (broker, mut client) = crash(broker, |setup| setup.cores(1));
    b.beat(&mut client).unwrap();
    assert_eq!(b.owned, [].into(), "the other has not said that it has let go");
    assert_eq!(a.commit(&mut client, &topic, 1), Ok(()));
    a.beat(&mut client).unwrap();

    let (_broker, mut client) = crash(broker, |setup| setup.cores(2));
    b.beat(&mut client).unwrap();
    assert_eq!(b.owned, [(topic.id, 1)].into());
    assert_eq!(stale.commit(&mut client, &topic, 0), Ok(()));
    assert_eq!(stale.commit(&mut client, &topic, 1), Err(StaleMemberEpoch));
    assert_eq!(describe(&mut client).group_state.as_str(), "Stable");
}

#[test]
fn a_member_that_died_with_the_broker_loses_its_partitions() {
    let (broker, mut client, _) = start();
    let mut dead = Member::join(&mut client, "dead");
    let setup = (broker.kill().set("group.consumer.session.timeout.ms", 200))
        .set("group.consumer.heartbeat.interval.ms", 100);
    let (_broker, mut client) = crate::rig::start(setup);
    wait_until("the group is empty", || describe(&mut client).group_state.as_str() == "Empty");
    assert_eq!(dead.beat(&mut client), Err(UnknownMemberId));
    assert_eq!(Member::join(&mut client, "next").owned.len(), 2);
}

#[test]
fn a_pattern_follows_topics_across_kill_9() {
    let (broker, mut client, old) = start();
    let mut a = Member::join(&mut client, "a");
    let new = client.create("events.new", 1, &[]);
    client.create("other.events", 1, &[]);
    client.delete(&old);
    let (_broker, mut client) = crate::rig::start(broker.kill());
    a.beat(&mut client).unwrap();
    a.beat(&mut client).unwrap();
    assert_eq!(a.owned, [(new.id, 0)].into());
}

#[test]
fn the_group_command_shows_members_and_lag() {
    let (broker, mut client, topic) = start();
    client.fill(&topic, 0, 5, 10);
    Member::join(&mut client, "a").commit(&mut client, &topic, 0).unwrap();
    let rows = |extra: &[&str]| {
        let mut command = skidway();
        command.args(["group", "describe", "--group", "g", "--bootstrap-server"]);
        let printed = Finished::running(command.arg(broker.address().to_string()).args(extra));
        let row = |line: &str| Vec::from_iter(line.split_whitespace()).join(" ");
        Vec::from_iter(printed.everything_printed().lines().skip(1).map(row))
    };
    assert_eq!(
        rows(&[]),
        ["g events 0 3 5 2 a /127.0.0.1 skidway", "g events 1 - 0 - a /127.0.0.1 skidway"]
    );
    assert_eq!(rows(&["--state"]), ["g Stable consumer uniform 1 2"]);
}
