//! Brokers with an authorizer: the right that each API needs, what is hidden, and the ACLs' own APIs.
//!
//! Every client here is `User:ANONYMOUS`. Each comes from a loopback address of its own, and has
//! the ACLs for that host, so that hundreds of clients are set up at once.

mod guests;
mod hiding;
mod managing;
mod rows;
mod table;

use anyhow::Result;
use kafka_protocol::messages::GroupId;
use skidway_client::{Topic, Transactor};

use self::guests::Guests;
use super::consumer::{Consumer, known_topic};
use super::member::Member;
use super::transactor::{self, ADD, TIMEOUT_MS};
use crate::batches::plain;
use crate::differential::probe::Probe;

// One scenario, since each would start a Kafka. That needs the default to reach its own controller.
scenarios!(authorization: rights {
    "authorizer.class.name" = "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    "allow.everyone.if.no.acl.found" = "true",
    "group.consumer.session.timeout.ms" = "600000",
    "group.consumer.max.session.timeout.ms" = "600000",
});

/// What there is for guests to ask about.
struct Estate {
    topic: Topic,
    /// No guest has a right to it.
    secret: Topic,
    missing: Topic,
    /// It has offsets in both topics, and no members.
    group: GroupId,
    /// It has a member, which has `topic`.
    consumers: GroupId,
    /// Its transaction has both topics.
    transactor: Transactor,
}

fn rights(probe: &mut Probe) -> Result<()> {
    let estate = Estate::build(probe)?;
    managing::the_default(probe, &estate)?;
    let guests = &mut Guests::shut_out(probe)?;
    hiding::play(probe, guests, &estate)?;
    table::play(probe, guests, &estate)?;
    managing::play(probe)
}

impl Estate {
    fn build(probe: &mut Probe) -> Result<Self> {
        let (topic, secret) = (known_topic(probe, "t", 1)?, known_topic(probe, "t-secret", 1)?);
        let (group, consumers) = (probe.group("g")?, probe.group("consumers")?);
        let transactor = transactor::initialized(probe, "x", TIMEOUT_MS)?;
        for topic in [&topic, &secret] {
            probe.fill(topic, 0, &[plain()])?;
            probe.unnoted(&Member::of(&group, "a").commit_one(topic, 1))?;
            probe.unnoted_at(ADD, &transactor.add(ADD, topic, &[0]))?;
        }
        Consumer::of(&consumers, "a", &[&topic]).await_partitions(probe, 1)?;
        let missing = probe.missing_topic("missing");
        Ok(Self { topic, secret, missing, group, consumers, transactor })
    }
}
