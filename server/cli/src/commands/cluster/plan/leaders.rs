//! The step of a plan that copies nothing: which replica of each partition comes first.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::{Brokers, open};

/// For each leader and follower, the partitions whose leadership could pass between them.
type Offers = BTreeMap<i32, BTreeMap<i32, BTreeSet<usize>>>;

/// Reorders the lists that are `free`, until leadership is as even among open brokers as it can be.
pub(super) fn even_out(brokers: &Brokers, lists: &mut [Vec<i32>], is_free: impl Fn(usize) -> bool) {
    let mut led = BTreeMap::from_iter(open(brokers).into_iter().map(|id| (id, 0)));
    let mut offers = Offers::new();
    for (at, replicas) in lists.iter().enumerate() {
        led.entry(replicas[0]).and_modify(|count| *count += 1);
        if is_free(at) {
            each_offer(&mut offers, replicas, |partitions| partitions.insert(at));
        }
    }
    // A broker with no chain never gets one later: all that it can reach lead nearly as many.
    let mut givers = BTreeSet::from_iter(led.keys().copied());
    while let Some(&from) = givers.iter().min_by_key(|id| Reverse(led[id])) {
        let Some(chain) = chain(&offers, &led, from) else {
            givers.remove(&from);
            continue;
        };
        for (at, to) in chain {
            let replicas = &mut lists[at];
            each_offer(&mut offers, replicas, |partitions| partitions.remove(&at));
            led.entry(replicas[0]).and_modify(|count| *count -= 1);
            led.entry(to).and_modify(|count| *count += 1);
            replicas.sort_by_key(|&id| id != to);
            each_offer(&mut offers, replicas, |partitions| partitions.insert(at));
        }
    }
}

fn each_offer(offers: &mut Offers, replicas: &[i32], act: impl Fn(&mut BTreeSet<usize>) -> bool) {
    for &follower in &replicas[1..] {
        act(offers.entry(replicas[0]).or_default().entry(follower).or_default());
    }
}

/// Handovers, each a partition and its new leader, that leave `from` with one fewer and a broker
/// that leads at least two fewer with one more. The two need share no partition.
fn chain(offers: &Offers, led: &BTreeMap<i32, usize>, from: i32) -> Option<Vec<(usize, i32)>> {
    let mut seen = BTreeSet::from([from]);
    let mut queue = VecDeque::from([(from, Vec::new())]);
    while let Some((leader, so_far)) = queue.pop_front() {
        let followers = offers.get(&leader).into_iter().flatten();
        let mut next = Vec::from_iter(
            followers
                .filter_map(|(&to, partitions)| Some((*led.get(&to)?, to, *partitions.first()?))),
        );
        next.sort_unstable();
        for (count, to, at) in next.into_iter().filter(|&(_, to, _)| seen.insert(to)) {
            let chain = [&so_far[..], &[(at, to)]].concat();
            if count + 1 < led[&from] {
                return Some(chain);
            }
            queue.push_back((to, chain));
        }
    }
    None
}
