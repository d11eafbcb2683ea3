//! Quotas and SCRAM credentials: the same requests to both brokers, and Kafka's tool against Skidway.
//!
//! These have brokers of their own, since a default quota would hold back every other test.

mod credentials;
mod quotas;
mod throttling;
mod tool;

use std::fmt::Debug;

use anyhow::{Result, ensure};
use kafka_protocol::protocol::Request;
use skidway_bench::Broker;
use skidway_client::Connection;

use crate::Test;
use crate::rig::{Rig, with_log};

pub(crate) fn tests() -> impl Iterator<Item = Test> {
    let tests: [Test; 2] = [
        ("tenants::as_kafka".into(), Box::new(as_kafka)),
        ("tenants::kafka_configs".into(), Box::new(tool::manages_quotas_and_credentials)),
    ];
    tests.into_iter()
}

fn as_kafka(rig: &Rig) -> Result<()> {
    let (kafka, subject) = (rig.start_reference(&[])?, rig.start_subject(&[])?);
    let connect = |broker: &Broker| Connection::connect(broker.address());
    let mut pair = Pair { both: [connect(&kafka)?, connect(&subject)?], differences: Vec::new() };
    let outcome = (|| {
        throttling::compare([&kafka, &subject])?;
        credentials::compare(&mut pair)?;
        quotas::compare(&mut pair)?;
        ensure!(pair.differences.is_empty(), "{}", pair.differences.join("\n"));
        Ok(())
    })();
    with_log(&subject, outcome)
}

/// Kafka, and then the broker under test.
struct Pair {
    both: [Connection; 2],
    differences: Vec<String>,
}

impl Pair {
    /// `gist` leaves out the wording of messages, and any order that is only a hash table's.
    fn ask<R: Request + Debug, Gist: Debug + PartialEq>(
        &mut self,
        version: i16,
        request: &R,
        gist: impl Fn(R::Response) -> Gist,
    ) -> Result<()> {
        let [kafka, subject] = self.both.each_mut().map(|it| it.call(version, request).map(&gist));
        let (kafka, subject) = (kafka?, subject?);
        if kafka != subject {
            self.differences.push(format!("{request:?}\n  Kafka: {kafka:?}\n  here: {subject:?}"));
        }
        Ok(())
    }
}

fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    items.sort();
    items
}
