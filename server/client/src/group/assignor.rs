//! The range assignor, which nearly every client offers.

use std::collections::{BTreeMap, BTreeSet};

use crate::TopicPartition;

pub(super) const NAME: &str = "range";

/// Cuts each topic into runs of partitions, one for each subscriber in the order of their ids.
/// The first ones take what is left over.
pub(super) fn assign<'a>(
    subscriptions: &'a BTreeMap<String, BTreeSet<String>>,
    partition_counts: &BTreeMap<String, usize>,
) -> BTreeMap<&'a str, Vec<TopicPartition>> {
    let mut shares: BTreeMap<_, _> = subscriptions.keys().map(|id| (&**id, Vec::new())).collect();
    for (topic, &count) in partition_counts {
        let subscribers: Vec<_> =
            subscriptions.iter().filter(|(_, topics)| topics.contains(topic)).collect();
        let mut partitions = (0..count).map(|index| TopicPartition::new(topic, index as i32));
        for (rank, (id, _)) in subscribers.iter().enumerate() {
            let run = partitions.len().div_ceil(subscribers.len() - rank);
            shares.entry(id).or_default().extend(partitions.by_ref().take(run));
        }
    }
    shares
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_topic_is_cut_among_its_own_subscribers() {
        let subscriptions = [("m1", "a b"), ("m2", "a gone"), ("m3", "a b"), ("m4", "gone")]
            .map(|(id, topics)| (id.to_owned(), topics.split(' ').map(String::from).collect()))
            .into();
        let counts = [("a", 7), ("b", 1), ("gone", 0)].map(|(t, n)| (t.to_owned(), n)).into();
        let shares = assign(&subscriptions, &counts)
            .into_values()
            .map(|share| share.iter().map(TopicPartition::to_string).collect::<Vec<_>>().join(" "));
        assert_eq!(Vec::from_iter(shares), ["a-0 a-1 a-2 b-0", "a-3 a-4", "a-5 a-6", ""]);
    }
}
