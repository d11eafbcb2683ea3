//! Setting and removing quotas.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Entity, Key, QuotaChange, QuotaError, Rate};
use crate::{Command, Decision, Image, Record};

/// In the cluster, and so in one request.
pub const MAX_ENTITIES: usize = 10_000;

/// A valid change to one entity. `None` removes a quota.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Alteration {
    entity: Entity,
    rates: BTreeMap<Key, Option<Rate>>,
}

impl Alteration {
    /// As in Kafka, any key at all may be removed.
    pub fn new<'a>(
        entity: Entity,
        changes: impl IntoIterator<Item = (&'a str, Option<f64>)>,
    ) -> Result<Self, QuotaError> {
        let (mut rates, mut seen) = (BTreeMap::new(), BTreeSet::new());
        for (name, value) in changes {
            if !seen.insert(name) {
                return QuotaError::invalid("A key is given twice for one entity.");
            }
            let suits = |key| (key == Key::ConnectionCreationRate) == entity.ip.is_some();
            match Key::ALL.into_iter().find(|&key| key.name() == name && suits(key)) {
                Some(key) => drop(rates.insert(key, value.map(|it| rate(key, it)).transpose()?)),
                None if value.is_none() => {}
                None => return QuotaError::invalid(advice(name)),
            }
        }
        Ok(Self { entity, rates })
    }

    pub fn entity(&self) -> &Entity {
        &self.entity
    }

    pub fn rates(&self) -> impl Iterator<Item = (Key, Option<Rate>)> {
        self.rates.iter().map(|(&key, &rate)| (key, rate))
    }
}

fn advice(key: &str) -> &'static str {
    match key {
        "controller_mutation_rate" => {
            "controller_mutation_rate is not enforced, so it cannot be set. Use ACLs to say who \
             may create and delete topics."
        }
        _ => {
            "A user or a client-id takes producer_byte_rate, consumer_byte_rate and \
             request_percentage. An ip takes connection_creation_rate."
        }
    }
}

fn rate(key: Key, value: f64) -> Result<Rate, QuotaError> {
    let is_whole_up_to = |max: f64| value <= max && value.fract() <= 1e-6;
    let (fits, expected) = match key {
        Key::RequestPercentage => (value.is_finite(), "a finite number"),
        Key::ConnectionCreationRate => (is_whole_up_to(i32::MAX.into()), "a whole 32-bit number"),
        _ => (is_whole_up_to(i64::MAX as f64), "a whole 64-bit number"),
    };
    match fits && value > 0.0 {
        true => Ok(Rate(value.to_bits())),
        false => QuotaError::invalid(format!("{} must be {expected} above 0.", key.name())),
    }
}

/// Replies with one result for each alteration, in order. One's failure does not stop the others.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AlterQuotas {
    pub alterations: Vec<Alteration>,
    /// Reply as usual, but change nothing.
    pub validate_only: bool,
}

impl Command for AlterQuotas {
    type Reply = Vec<Result<(), QuotaError>>;

    fn decide(self, image: &Image) -> Decision<Self::Reply> {
        let (mut quotas, mut records) = (image.quotas().clone(), Vec::new());
        let alter = |Alteration { entity, rates: changes }| {
            let before = quotas.0.get(&entity).cloned().unwrap_or_default();
            let mut rates = before.clone();
            for (key, rate) in changes {
                rates.remove(&key);
                rates.extend(rate.map(|rate| (key, rate)));
            }
            if rates == before {
                return Ok(());
            } else if before.is_empty() && quotas.count() >= MAX_ENTITIES {
                return Err(QuotaError::TooMany);
            }
            let change = QuotaChange { entity, rates };
            quotas.apply(&change);
            records.push(Record::QuotaChanged(change));
            Ok(())
        };
        let reply = self.alterations.into_iter().map(alter).collect();
        Decision { records: if self.validate_only { Vec::new() } else { records }, reply }
    }
}
