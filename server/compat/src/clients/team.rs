//! The running members of one group, and what each of them should have read.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;

use anyhow::{Context, Result};
use skidway_bench::topic;
use skidway_client::{Connection, Topic};

use super::line::{self, Line};
use super::program::{Consumer, Program};
use super::{Client, Protocol};
use crate::group::{Description, Group, Offsets, Partition};
use crate::rig::{Rig, eventually};

const RECORDS_PER_ROUND: i64 = 20;

pub(crate) struct Team<'a> {
    rig: &'a Rig,
    broker: SocketAddr,
    group: String,
    /// A topic, or a pattern.
    subscription: String,
    /// Where each subscribed partition ends.
    ends: Offsets,
    /// Written, and not yet credited to a member.
    unread: Vec<(Partition, Line)>,
    members: BTreeMap<&'static str, Member>,
}

struct Member {
    consumer: Consumer,
    expected: Vec<Line>,
}

impl<'a> Team<'a> {
    pub(crate) fn new(rig: &'a Rig, broker: SocketAddr, group: &str, subscription: &str) -> Self {
        let (group, subscription) = (group.to_owned(), subscription.to_owned());
        let (ends, unread, members) = Default::default();
        Self { rig, broker, group, subscription, ends, unread, members }
    }

    pub(crate) fn without_members(&self) -> Self {
        let (ends, unread) = (self.ends.clone(), self.unread.clone());
        Self { ends, unread, ..Self::new(self.rig, self.broker, &self.group, &self.subscription) }
    }

    /// For the members that join from now on.
    pub(crate) fn move_to(&mut self, broker: SocketAddr) {
        self.broker = broker;
    }

    /// Creates a topic that the subscription covers.
    pub(crate) fn create_topic(&mut self, name: &str, partitions: i32) -> Result<()> {
        topic::create(&mut Connection::connect(self.broker)?, name, partitions, &[])?;
        self.ends.extend((0..partitions).map(|index| ((name.to_owned(), index), 0)));
        Ok(())
    }

    pub(crate) fn join(
        &mut self,
        name: &'static str,
        client: Client,
        protocol: Protocol,
    ) -> Result<()> {
        let program =
            Program { rig: self.rig, client, broker: self.broker, topic: &self.subscription };
        let consumer = program.consume(&self.group, name, protocol)?;
        self.members.insert(name, Member { consumer, expected: Vec::new() });
        Ok(())
    }

    /// The member must have read what was written to its own partitions, once, and nothing else.
    pub(crate) fn leave(&mut self, name: &str) -> Result<()> {
        let Member { consumer, mut expected } =
            self.members.remove(name).context("no such member")?;
        let mut read = consumer.leave()?;
        // Each topic's partition 0 is a sequence of its own.
        let topic_of = |line: &str| line.split('\t').nth(2).map(str::to_owned);
        read.sort_by_cached_key(|line| topic_of(line));
        expected.sort_by(|a, b| a.key.cmp(&b.key));
        line::expect(&expected, read).with_context(|| format!("as {name} read them"))
    }

    /// Appends to every partition.
    pub(crate) fn write(&mut self) -> Result<()> {
        let mut connection = Connection::connect(self.broker)?;
        for (place @ (name, partition), end) in &mut self.ends {
            let line = |offset| {
                let value = Some(format!("record {offset} of partition {partition}"));
                Line { partition: *partition, offset, key: Some(name.clone()), value }
            };
            let lines: Vec<_> = (*end..*end + RECORDS_PER_ROUND).map(line).collect();
            topic::append(&mut connection, &Topic::named(name), *partition, line::batch(&lines))?;
            self.unread.extend(lines.into_iter().map(|line| (place.clone(), line)));
            *end += RECORDS_PER_ROUND;
        }
        Ok(())
    }

    /// Waits until the members share the partitions, then has them read and commit a new round.
    pub(crate) fn share_a_round(&mut self) -> Result<Description> {
        let description = self.settle()?;
        self.write()?;
        let group = Group::new(self.broker, &self.group);
        group.wait_for_commits(&self.ends, || ensure_running(&mut self.members))?;
        for (name, member) in &mut self.members {
            let owned = &description.members[*name].partitions;
            let read = self.unread.extract_if(.., |(partition, _)| owned.contains(partition));
            member.expected.extend(read.map(|(_, line)| line));
        }
        Ok(description)
    }

    /// Waits until the group is these members alone, each partition has one owner, and each member
    /// has a partition.
    pub(crate) fn settle(&mut self) -> Result<Description> {
        let group = Group::new(self.broker, &self.group);
        let names: BTreeSet<_> = self.members.keys().copied().collect();
        let settled = |group: &Description| {
            let mut owned: Vec<_> = group.members.values().flat_map(|m| &m.partitions).collect();
            owned.sort();
            group.state == "Stable"
                && group.members.keys().eq(&names)
                && group.members.values().all(|member| !member.partitions.is_empty())
                && owned.into_iter().eq(self.ends.keys())
        };
        let describe = || ensure_running(&mut self.members).and_then(|()| group.describe());
        eventually(&format!("{names:?} to share the partitions"), describe, settled)
    }
}

fn ensure_running(members: &mut BTreeMap<&str, Member>) -> Result<()> {
    members.values_mut().try_for_each(|member| member.consumer.ensure_running())
}
