//! The cluster's quotas: whom each is for, and which of them applies to a client.

mod alter;
mod entity;
mod filter;

use std::collections::BTreeMap;
use std::net::IpAddr;

use imbl::OrdMap;
use serde::{Deserialize, Serialize};

pub use self::alter::{AlterQuotas, Alteration, MAX_ENTITIES};
pub use self::entity::{Entity, MAX_NAME_BYTES, Name};
pub use self::filter::{Filter, Match};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Key {
    ProducerByteRate,
    ConsumerByteRate,
    RequestPercentage,
    ConnectionCreationRate,
}

impl Key {
    const ALL: [Self; 4] = [
        Self::ProducerByteRate,
        Self::ConsumerByteRate,
        Self::RequestPercentage,
        Self::ConnectionCreationRate,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::ProducerByteRate => "producer_byte_rate",
            Self::ConsumerByteRate => "consumer_byte_rate",
            Self::RequestPercentage => "request_percentage",
            Self::ConnectionCreationRate => "connection_creation_rate",
        }
    }
}

/// A finite number above zero. It is stored as its bits, which every format gives back exactly.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rate(u64);

impl Rate {
    pub fn get(self) -> f64 {
        f64::from_bits(self.0)
    }
}

pub type Rates = BTreeMap<Key, Rate>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Quotas(OrdMap<Entity, Rates>);

/// All that the entity has from now on. With nothing, it is forgotten.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct QuotaChange {
    pub entity: Entity,
    pub rates: Rates,
}

/// A quota, and who shares it: everyone with this user and client id, where `None` is any.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Allowance<'a> {
    pub rate: Rate,
    pub user: Option<&'a str>,
    pub client_id: Option<&'a str>,
}

/// Displays as the message for the client, which never quotes the client's text.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
pub enum QuotaError {
    #[error("{0}")]
    Invalid(String),
    #[error("The entity types are user, client-id and ip.")]
    UnknownFilterType,
    #[error("The cluster may have quotas for at most {MAX_ENTITIES} entities.")]
    TooMany,
}

impl QuotaError {
    fn invalid<T>(message: impl Into<String>) -> Result<T, Self> {
        Err(Self::Invalid(message.into()))
    }

    /// Kafka's number for the error.
    pub fn code(&self) -> i16 {
        match self {
            Self::UnknownFilterType => 35,
            Self::Invalid(_) => 42,
            Self::TooMany => 44,
        }
    }
}

impl Quotas {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Entity, &Rates)> {
        self.0.iter()
    }

    /// The most specific quota wins, and the user counts for more than the client id. A default
    /// gives each name a quota of its own.
    pub fn for_client<'a>(
        &self,
        key: Key,
        user: &'a str,
        client_id: &'a str,
    ) -> Option<Allowance<'a>> {
        let choices = |name: &str| [Some(Name::Given(name.into())), Some(Name::Default), None];
        let client_ids = choices(client_id);
        choices(user).iter().find_map(|by_user| {
            client_ids.iter().find_map(|by_id| {
                let entity = Entity { user: by_user.clone(), client_id: by_id.clone(), ip: None };
                Some(Allowance {
                    rate: self.rate(&entity, key)?,
                    user: by_user.is_some().then_some(user),
                    client_id: by_id.is_some().then_some(client_id),
                })
            })
        })
    }

    /// How many connections this address may open each second.
    pub fn for_address(&self, address: IpAddr) -> Option<Rate> {
        [Name::of_address(address), Name::Default].into_iter().find_map(|name| {
            self.rate(&Entity { ip: Some(name), ..Entity::default() }, Key::ConnectionCreationRate)
        })
    }

    fn rate(&self, entity: &Entity, key: Key) -> Option<Rate> {
        self.0.get(entity)?.get(&key).copied()
    }

    pub(crate) fn apply(&mut self, QuotaChange { entity, rates }: &QuotaChange) {
        match rates.is_empty() {
            true => self.0.remove(entity),
            false => self.0.insert(entity.clone(), rates.clone()),
        };
    }

    pub(crate) fn changes(&self) -> impl Iterator<Item = QuotaChange> {
        self.iter()
            .map(|(entity, rates)| QuotaChange { entity: entity.clone(), rates: rates.clone() })
    }

    pub(crate) fn count(&self) -> usize {
        self.0.len()
    }
}
