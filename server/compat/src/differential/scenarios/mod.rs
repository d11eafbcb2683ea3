//! The requests that both brokers get. A scenario states no answers: Kafka's are the right ones.

use anyhow::Result;
use kafka_protocol::protocol::StrBytes;

use super::probe::Probe;

pub(crate) struct Scenario {
    pub(crate) name: &'static str,
    /// With any, the scenario has new brokers to itself.
    pub(super) settings: &'static [(&'static str, &'static str)],
    pub(super) steps: fn(&mut Probe) -> Result<()>,
}

/// Lists a module's scenarios. The compiler reports any that is left out as dead code.
/// A name may be followed by the brokers' settings: `name { "key" = "value" }`.
macro_rules! scenarios {
    ($module:ident: $($name:ident $({ $($key:literal = $value:literal),* $(,)? })?),* $(,)?) => {
        pub(super) const SCENARIOS: &[super::Scenario] = &[$(super::Scenario {
            name: concat!(stringify!($module), "::", stringify!($name)),
            settings: &[$($(($key, $value)),*)?],
            steps: $name,
        }),*];
    };
}

mod authorization;
mod batch;
mod commits;
mod configs;
mod connection;
mod consumer;
mod consumer_admin;
mod consumer_heartbeat;
mod coordinators;
mod create_partitions;
mod create_topics;
mod delete_records;
mod delete_topics;
mod describe;
mod fetch;
mod fetch_session;
mod group_admin;
mod idempotence;
mod join_group;
mod member;
mod membership;
mod metadata;
mod migration;
mod offsets;
mod offsets_topic;
mod produce;
mod quorum;
mod replicas;
mod static_members;
mod transaction_offsets;
mod transaction_records;
mod transactions;
mod transactor;

pub(crate) fn all() -> impl Iterator<Item = &'static Scenario> {
    [
        authorization::SCENARIOS,
        connection::SCENARIOS,
        metadata::SCENARIOS,
        produce::SCENARIOS,
        batch::SCENARIOS,
        idempotence::SCENARIOS,
        fetch::SCENARIOS,
        fetch_session::SCENARIOS,
        offsets::SCENARIOS,
        create_topics::SCENARIOS,
        delete_topics::SCENARIOS,
        coordinators::SCENARIOS,
        join_group::SCENARIOS,
        membership::SCENARIOS,
        static_members::SCENARIOS,
        commits::SCENARIOS,
        group_admin::SCENARIOS,
        offsets_topic::SCENARIOS,
        consumer_heartbeat::SCENARIOS,
        consumer_admin::SCENARIOS,
        migration::SCENARIOS,
        create_partitions::SCENARIOS,
        configs::SCENARIOS,
        describe::SCENARIOS,
        delete_records::SCENARIOS,
        quorum::SCENARIOS,
        replicas::SCENARIOS,
        transactions::SCENARIOS,
        transaction_records::SCENARIOS,
        transaction_offsets::SCENARIOS,
    ]
    .into_iter()
    .flatten()
}

fn text<T: From<StrBytes>>(text: &str) -> T {
    StrBytes::from_string(text.to_owned()).into()
}
