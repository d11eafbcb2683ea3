//! Where replicas should be, as a pure function of where they are.
//!
//! In order of weight: none on a broker that is leaving, each partition spread over the racks,
//! as many on one broker as on another, few copied, and each topic spread over the brokers.

mod leaders;
mod replicas;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use skidway_client::TopicPartition;

use self::replicas::Board;

/// Each partition's replicas, the preferred leader first.
pub(super) type Layout = BTreeMap<TopicPartition, Vec<i32>>;

/// By id. It has every broker that a [`Layout`] names.
pub(super) type Brokers = BTreeMap<i32, Broker>;

#[derive(Clone, Debug)]
pub(super) struct Broker {
    /// Brokers without one count as one rack.
    pub(super) rack: Option<String>,
    pub(super) role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// Gives and takes replicas.
    Open,
    /// Keeps what it has, and gets nothing.
    Closed,
    Leaving,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "every broker that could take {partition} from broker {broker} has it already; \
     add a broker, or give the topic fewer replicas"
)]
pub(super) struct NoRoom {
    partition: TopicPartition,
    broker: i32,
}

/// Changes only the partitions that have a replica on a leaving broker.
pub(super) fn drain(brokers: &Brokers, layout: &Layout) -> Result<Layout, NoRoom> {
    let mut board = Board::new(brokers, layout);
    board.evacuate()?;
    let mut lists = board.into_lists();
    let is_free = Vec::from_iter(layout.values().zip(&lists).map(|(old, new)| old[0] != new[0]));
    leaders::even_out(brokers, &mut lists, |at| is_free[at]);
    Ok(layout.keys().cloned().zip(lists).collect())
}

pub(super) fn rebalance(brokers: &Brokers, layout: &Layout) -> Result<Layout, NoRoom> {
    let mut board = Board::new(brokers, layout);
    board.evacuate()?;
    while board.spread_over_racks() | board.even_out() {}
    let mut lists = board.into_lists();
    leaders::even_out(brokers, &mut lists, |_| true);
    Ok(layout.keys().cloned().zip(lists).collect())
}

fn open(brokers: &Brokers) -> Vec<i32> {
    brokers.iter().filter(|(_, broker)| broker.role == Role::Open).map(|(&id, _)| id).collect()
}
