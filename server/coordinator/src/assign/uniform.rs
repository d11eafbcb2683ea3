//! `uniform`: evens out how many partitions members have, and moves few of them to do so.
//!
//! It first settles how many each member gets from each pool, and only then which. Pool by pool,
//! the partitions are dealt again to whoever has fewest in all, until that changes nothing. Then no
//! partition could go to a subscriber that has two fewer than its owner. With one pool that takes
//! one round, and no balanced assignment moves fewer partitions.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, VecDeque};

use super::{Partition, Partitions, Pool};

/// Only a long chain of overlapping subscriptions needs more. The next assignment carries on.
const MAX_ROUNDS: usize = 32;

/// One member's part in one pool.
struct Seat {
    member: usize,
    had: Vec<Partition>,
    quota: usize,
}

pub(super) fn assign(pools: &[Pool], previous: &[&Partitions]) -> Vec<Partitions> {
    let (mut tables, mut taken) = seat(pools, previous);
    let mut loads = vec![0; previous.len()];
    tables.iter().flatten().for_each(|seat| loads[seat.member] += seat.quota);
    for _ in 0..MAX_ROUNDS {
        let mut has_changed = false;
        for (pool, seats) in pools.iter().zip(&mut tables) {
            has_changed |= deal(pool, seats, &mut loads);
        }
        if !has_changed {
            break;
        }
    }

    let mut shares = vec![Partitions::new(); previous.len()];
    for (pool, seats) in pools.iter().zip(tables) {
        let mut wanting = VecDeque::new();
        for Seat { member, mut had, quota } in seats {
            // What it gives up comes from all of its topics alike.
            had.sort_unstable_by_key(|&(topic, index)| (index, topic));
            for partition in had.drain(quota.min(had.len())..) {
                taken.remove(&partition);
            }
            wanting.extend((had.len() < quota).then(|| (member, quota - had.len())));
            shares[member].extend(had);
        }
        let all = pool.topics.iter().flat_map(|&(topic, size)| (0..size).map(move |i| (topic, i)));
        for partition in all.filter(|partition| !taken.contains(partition)) {
            let (member, wanted) = wanting.pop_front().expect("the quotas add up to the pool");
            shares[member].insert(partition);
            wanting.extend((wanted > 1).then_some((member, wanted - 1)));
        }
    }
    shares
}

/// Each pool's seats, with what their members had and may still have; and all of that together.
fn seat(pools: &[Pool], previous: &[&Partitions]) -> (Vec<Vec<Seat>>, Partitions) {
    let (mut tables, mut homes) = (Vec::new(), BTreeMap::new());
    for (home, pool) in pools.iter().enumerate() {
        let seats = pool.members.iter().map(|&member| Seat { member, had: Vec::new(), quota: 0 });
        tables.push(Vec::from_iter(seats));
        homes.extend(pool.topics.iter().map(|&(topic, size)| (topic, (home, size))));
    }
    let mut taken = Partitions::new();
    for (member, &partitions) in previous.iter().enumerate() {
        for &partition @ (topic, index) in partitions {
            if let Some(&(home, size)) = homes.get(&topic)
                && let Ok(place) = pools[home].members.binary_search(&member)
                && (0..size).contains(&index)
                && taken.insert(partition)
            {
                tables[home][place].had.push(partition);
                tables[home][place].quota += 1;
            }
        }
    }
    (tables, taken)
}

/// Sets a pool's quotas anew, and says whether any changed. Ties go to things as they stand, and
/// then as they stood, so every change makes the loads more even.
fn deal(pool: &Pool, seats: &mut [Seat], loads: &mut [usize]) -> bool {
    let before: Vec<_> = seats.iter().map(|seat| seat.quota).collect();
    let rank = |place: usize, seat: &Seat, load: usize| {
        Reverse((load, seat.quota >= before[place], seat.quota >= seat.had.len(), place))
    };
    let mut queue = BinaryHeap::with_capacity(seats.len());
    for (place, seat) in seats.iter_mut().enumerate() {
        loads[seat.member] -= std::mem::take(&mut seat.quota);
        queue.push(rank(place, seat, loads[seat.member]));
    }
    for _ in pool.topics.iter().flat_map(|&(_, size)| 0..size) {
        let mut first = queue.peek_mut().expect("a pool has subscribers");
        let Reverse((.., place)) = *first;
        let seat = &mut seats[place];
        seat.quota += 1;
        loads[seat.member] += 1;
        *first = rank(place, seat, loads[seat.member]);
    }
    seats.iter().map(|seat| seat.quota).ne(before)
}
