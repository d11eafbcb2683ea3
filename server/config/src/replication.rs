//! The settings of replication as typed fields.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use crate::live::{InForce, LiveSettings, Overrides};
use crate::report::Findings;
use crate::resolve::Values;
use crate::value::Lookup;

const SELECTOR: &str = "replica.selector.class";
const RACK_AWARE: &str = "org.apache.kafka.common.replica.RackAwareReplicaSelector";

/// Each field is named after its setting, which `docs/settings.md` describes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReplicationSettings {
    pub replica_lag_time_max: Duration,
    pub replica_fetch_max_bytes: usize,
    /// Whether `replica.selector.class` is Kafka's rack-aware one.
    pub selects_by_rack: bool,
    pub auto_leader_rebalance_enable: bool,
    /// For topics of which no client has said otherwise.
    pub unclean_leader_election_enable: bool,
}

/// In bytes a second, over all of a broker's cores. `None` is no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Throttles {
    pub leader: Option<u64>,
    pub follower: Option<u64>,
    pub between_dirs: Option<u64>,
}

/// Which replicas of one topic keep to a rate of [`Throttles`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ThrottledReplicas {
    All,
    /// By partition and broker.
    Listed(BTreeSet<(i32, i32)>),
}

impl ThrottledReplicas {
    /// From the topic's own settings.
    pub fn leaders(topic: &Overrides) -> Self {
        Self::read(topic.get("leader.replication.throttled.replicas"))
    }

    pub fn followers(topic: &Overrides) -> Self {
        Self::read(topic.get("follower.replication.throttled.replicas"))
    }

    pub fn contains(&self, partition: i32, broker: i32) -> bool {
        match self {
            Self::All => true,
            Self::Listed(replicas) => replicas.contains(&(partition, broker)),
        }
    }

    fn read(list: Option<&String>) -> Self {
        let replica = |item: &str| {
            let (partition, broker) = item.trim().split_once(':')?;
            Some((partition.parse().ok()?, broker.parse().ok()?))
        };
        match list.map_or("", |list| list.trim()) {
            "*" => Self::All,
            list => Self::Listed(list.split(',').filter_map(replica).collect()),
        }
    }
}

impl ReplicationSettings {
    pub(crate) fn new(values: &Values, findings: &mut Findings) -> Self {
        let selector = values.text(SELECTOR);
        if let Some(given) = values.winner(SELECTOR)
            && !matches!(selector.as_str(), "" | RACK_AWARE)
        {
            let text = format!("No effect: consumers read from leaders. Use {RACK_AWARE}.");
            findings.caution(given, text);
        }
        Self {
            replica_lag_time_max: values.milliseconds("replica.lag.time.max.ms"),
            replica_fetch_max_bytes: values.integer("replica.fetch.max.bytes"),
            selects_by_rack: selector == RACK_AWARE,
            auto_leader_rebalance_enable: values.boolean("auto.leader.rebalance.enable"),
            unclean_leader_election_enable: values.boolean("unclean.leader.election.enable"),
        }
    }
}

impl LiveSettings {
    pub fn throttles(&self) -> Throttles {
        let in_force = InForce(self);
        Throttles {
            leader: in_force.optional("leader.replication.throttled.rate"),
            follower: in_force.optional("follower.replication.throttled.rate"),
            between_dirs: in_force.optional("replica.alter.log.dirs.io.max.bytes.per.second"),
        }
    }

    /// Whether `cordoned.log.dirs` covers this one of `log.dirs`.
    pub fn is_cordoned(&self, dir: &Path) -> bool {
        let cordoned = InForce(self).list("cordoned.log.dirs");
        cordoned.iter().any(|entry| entry == "*" || Path::new(entry) == dir)
    }
}
