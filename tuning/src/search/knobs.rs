//! The settings that are searched, and the values that are tried for each.

use bytesize::{KIB, MIB};
use skidway_bench::disk::SyncedWrites;

use crate::candidate::{Candidate, Choice, FLUSH_MESSAGES, FLUSH_MS};

/// Those that usually matter most come first.
pub(crate) const KNOBS: [&str; 8] = [
    FLUSH_MS,
    "skidway.journal.bypass.bytes",
    "skidway.write.bytes",
    "skidway.write.depth",
    "log.preallocate",
    "log.segment.bytes",
    "log.index.interval.bytes",
    FLUSH_MESSAGES,
];

/// Run for the report's sake where `--max-loss` rules them out, to show what it costs.
pub(super) const RISKIER_FLUSH_MS: [u64; 2] = [10, 1000];

/// A run would be too short to hold a sync at a longer interval, and so to show its cost or its risk.
const MAX_FLUSH_MS: u64 = 1000;

/// Every setting's likeliest value comes before any setting's second, so that a short search sees
/// each setting once.
pub(crate) fn choices(max_loss_ms: u64, best_writes: SyncedWrites) -> Vec<Choice> {
    let numbers = |values: &[u64]| Vec::from_iter(values.iter().map(u64::to_string));
    let flush_ms = max_loss_ms.min(MAX_FLUSH_MS);
    let values: [_; KNOBS.len()] = [
        numbers(&[flush_ms, flush_ms / 10]),
        numbers(&[MIB, 16 * KIB, 256 * KIB, 0]),
        numbers(&[best_writes.block_bytes, 128 * KIB, 2 * MIB]),
        numbers(&[best_writes.depth as u64, 4, 64]),
        vec![false.to_string()],
        numbers(&[128 * MIB, 16 * MIB]),
        numbers(&[64 * KIB, KIB]),
        numbers(&[10_000, 1000]),
    ];
    let lists = KNOBS.into_iter().zip(values).map(|(name, values)| {
        let mut list = Vec::new();
        for choice in values.into_iter().map(|value| Choice::new(name, value)) {
            if choice != Candidate::default().get(name) && !list.contains(&choice) {
                list.push(choice);
            }
        }
        list
    });
    let mut ranked = Vec::from_iter(lists.flat_map(|list| list.into_iter().enumerate()));
    ranked.sort_by_key(|&(rank, _)| rank);
    ranked.into_iter().map(|(_, choice)| choice).collect()
}
