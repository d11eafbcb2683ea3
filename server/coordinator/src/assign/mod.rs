//! The assignors of the consumer protocol. They know members by number, and nothing of epochs.

mod range;
#[cfg(test)]
mod tests;
mod uniform;

use std::collections::{BTreeMap, BTreeSet};

use uuid::Uuid;

/// A topic's id, and an index in it.
pub type Partition = (Uuid, i32);
pub type Partitions = BTreeSet<Partition>;

/// A topic's id, and how many partitions it has.
pub(crate) type Topic = (Uuid, i32);

/// Members with the same subscription.
pub(crate) struct Cohort {
    pub(crate) members: Vec<usize>,
    /// Each once.
    pub(crate) topics: Vec<Topic>,
}

/// Topics with the same subscribers, in order. Most groups have one pool.
struct Pool {
    members: Vec<usize>,
    topics: Vec<Topic>,
}

/// Gives each partition to one of its topic's subscribers. `previous` has an item for each member.
pub(crate) fn assign(
    assignor: &str,
    cohorts: &[Cohort],
    previous: &[&Partitions],
) -> Vec<Partitions> {
    match assignor {
        "range" => range::assign(&pools(cohorts), previous.len()),
        _ => uniform::assign(&pools(cohorts), previous),
    }
}

/// Those with the fewest subscribers come first.
fn pools(cohorts: &[Cohort]) -> Vec<Pool> {
    let mut readers = BTreeMap::<Topic, Vec<usize>>::new();
    for (index, cohort) in cohorts.iter().enumerate() {
        cohort.topics.iter().for_each(|&topic| readers.entry(topic).or_default().push(index));
    }
    let mut shared = BTreeMap::<_, Vec<Topic>>::new();
    readers.into_iter().for_each(|(topic, readers)| shared.entry(readers).or_default().push(topic));

    let pools = shared.into_iter().map(|(readers, topics)| {
        let mut members: Vec<_> =
            readers.into_iter().flat_map(|index| &cohorts[index].members).copied().collect();
        members.sort_unstable();
        Pool { members, topics }
    });
    let mut pools: Vec<_> = pools.collect();
    pools.sort_by_key(|pool| pool.members.len());
    pools
}

/// Gathers the indexes of each topic. The partitions must be in order.
pub fn by_topic<'a>(partitions: impl IntoIterator<Item = &'a Partition>) -> Vec<(Uuid, Vec<i32>)> {
    let mut topics: Vec<(Uuid, Vec<i32>)> = Vec::new();
    for &(topic, index) in partitions {
        match topics.last_mut() {
            Some((last, indexes)) if *last == topic => indexes.push(index),
            _ => topics.push((topic, vec![index])),
        }
    }
    topics
}
