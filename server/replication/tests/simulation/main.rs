//! The real controller, replication, tiering and storage, on simulated machines, disks and sockets. One seed
//! decides the settings, the load and every fault. Only Raft is left out: the controller here is one
//! that commits in order, is sometimes away, and gets its messages late or never.
//!
//! `SKIDWAY_SEEDS` sets how many seeds run, and `SKIDWAY_SEED` the first. With only that, one runs
//! and tells its story.

mod application;
mod audit;
mod broker;
mod clients;
mod controller;
mod faults;
mod history;
mod network;
mod node;
mod peers;
mod settings;
mod store;
mod tiers;
mod verdict;
mod world;

use std::ops::Range;
use std::{env, panic, thread};

use self::world::{Scenario, Tally, simulate};

const THREADS: u64 = 2;

fn seeds(usual_count: u64) -> Range<u64> {
    let number = |name| env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    match (number("SKIDWAY_SEED"), number("SKIDWAY_SEEDS")) {
        (Some(seed), None) => {
            tracing_subscriber::fmt().without_time().with_ansi(false).with_test_writer().init();
            seed..seed + 1
        }
        (first, count) => first.unwrap_or(0)..first.unwrap_or(0) + count.unwrap_or(usual_count),
    }
}

/// Runs each seed, and requires that a run of the usual count comes to each of the `events`.
fn explore(scenario: fn(u64) -> Scenario, usual_count: u64, events: &[&str]) {
    let seeds = seeds(usual_count);
    let run = |seed| panic::catch_unwind(|| simulate(scenario(seed))).map_err(|_| seed);
    let outcomes = thread::scope(|scope| {
        let share = |thread| seeds.clone().filter(move |seed| seed % THREADS == thread);
        let start = |thread| scope.spawn(move || Vec::from_iter(share(thread).map(run)));
        let threads = Vec::from_iter((0..THREADS).map(start));
        Vec::from_iter(threads.into_iter().flat_map(|thread| thread.join().unwrap()))
    });
    let failed = Vec::from_iter(outcomes.iter().filter_map(|outcome| outcome.as_ref().err()));
    assert!(failed.is_empty(), "run these with SKIDWAY_SEED: {failed:?}");

    let mut total = Tally::new();
    for (event, count) in outcomes.into_iter().flatten().flatten() {
        *total.entry(event).or_default() += count;
    }
    println!("{total:#?}");
    if seeds.end - seeds.start >= usual_count {
        for event in events {
            assert!(total.contains_key(event), "no seed came to this: {event}");
        }
    }
}

#[test]
fn nothing_acknowledged_is_lost_and_the_cluster_heals() {
    explore(
        Scenario::new,
        100,
        &["acknowledged", "duplicate", "log replaced", "moved", "rot", "doubted by all"],
    );
}

#[test]
fn transactions_take_effect_exactly_once_and_none_is_left_open() {
    let outcomes = ["committed", "aborted", "in doubt", "commit refused", "usurped"];
    let rarities = [
        "late batch refused",
        "late question",
        "question repeated",
        "end repeated",
        "coordinator killed",
        "pending offset",
        "marker erased",
    ];
    explore(Scenario::transactional, 100, &[&outcomes[..], &rarities].concat());
}

#[test]
fn tiered_logs_have_no_gap_no_double_and_in_time_no_orphan() {
    let uploads = ["uploaded by several leaders", "orphan removed", "objects removed"];
    let reads = ["cold read", "cold abort", "follower behind the store"];
    let faults = ["outage", "uploads outlast listings"];
    explore(Scenario::tiered, 30, &[&uploads[..], &reads, &faults].concat());
}

#[test]
fn a_broker_that_trusts_its_logs_after_any_restart_is_found_out() {
    let loses_records = |seed| {
        let scenario = Scenario { needs_proof: false, ..Scenario::new(seed) };
        let Err(panic) = panic::catch_unwind(|| simulate(scenario)) else { return false };
        panic.downcast::<String>().unwrap().contains("lacks committed records")
    };
    assert!((0..100).any(loses_records));
}
