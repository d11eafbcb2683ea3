//! `range`: each subscriber gets a run of each topic, so topics of one size can be joined by key.

use super::{Partitions, Pool};

pub(super) fn assign(pools: &[Pool], members: usize) -> Vec<Partitions> {
    let mut shares = vec![Partitions::new(); members];
    for Pool { members, topics } in pools {
        for &(topic, size) in topics {
            let (each, extra) = (size as usize / members.len(), size as usize % members.len());
            let mut partitions = (0..size).map(|index| (topic, index));
            for (rank, &member) in members.iter().enumerate().take(size as usize) {
                shares[member].extend(partitions.by_ref().take(each + usize::from(rank < extra)));
            }
        }
    }
    shares
}
