//! Stopping the broker under load, round after round, and auditing what it kept.
//!
//! `SKIDWAY_KILL_ROUNDS` sets the rounds in each flush mode, and `--nocapture` shows the totals.
//! The topic is replaced every few rounds, so a round costs the same however many there are.
//! A seed repeats the requests, but not the moment at which the broker dies.

mod audit;
mod load;
mod writer;

use std::time::Instant;

use skidway_harness::Broker;

use self::load::Load;
use crate::rig::{Client, Finished, batches, files, number_from_env, seeded, setup, skidway};

const DEFAULT_ROUNDS: usize = 4;
const ROUNDS_PER_TOPIC: usize = 4;
const MAX_CORES: usize = 4;

fn kill_repeatedly(flush_ms: u32) {
    let rounds = number_from_env("SKIDWAY_KILL_ROUNDS").unwrap_or(DEFAULT_ROUNDS);
    let mut rng = seeded();
    let mut cores = 2;
    let launched = Instant::now();
    let mut broker = setup().cores(cores).set("log.flush.interval.ms", flush_ms).start();
    let mut last_start = launched.elapsed();
    let mut totals = audit::Totals::default();

    for first in (0..rounds).step_by(ROUNDS_PER_TOPIC) {
        let mut load = Load::new(&broker, &mut rng);
        for round in first..rounds.min(first + ROUNDS_PER_TOPIC) {
            let mut setup = load.run_until(broker, Broker::kill);
            if round % 3 == 2 {
                let delay = last_start.mul_f64(rng.f64());
                setup = setup.cores(rng.usize(1..=MAX_CORES)).kill_while_starting(delay);
            }
            // Any count but the last one.
            cores = (cores + rng.usize(..MAX_CORES - 1)) % MAX_CORES + 1;
            let launched = Instant::now();
            broker = setup.cores(cores).start();
            last_start = launched.elapsed();
            println!("round {round}: reopened with skidway.cores={cores} in {last_start:.1?}");
            load.audit(&broker);
        }
        totals += load.settle(&broker);
        Client::of(&broker).delete(load.topic());
    }
    println!("{rounds} kills with log.flush.interval.ms={flush_ms}: {totals}");
    assert!(
        totals.acknowledged_records > 0 && totals.unanswered_batches > 0,
        "nothing was at stake"
    );
}

#[test]
fn no_acknowledged_record_is_lost_doubled_or_reordered_in_synced_mode() {
    kill_repeatedly(0);
}

#[test]
fn no_acknowledged_record_is_lost_doubled_or_reordered_in_timed_mode() {
    kill_repeatedly(250);
}

#[test]
fn sigterm_under_load_loses_nothing_and_leaves_whole_trimmed_segments() {
    let mut rng = seeded();
    for flush_ms in [0, 60_000] {
        let broker = setup().set("log.flush.interval.ms", flush_ms).start();
        let mut load = Load::new(&broker, &mut rng);
        let setup = load.run_until(broker, Broker::terminate);

        let verified = Finished::running(skidway().args(["log", "verify"]).arg(setup.log_dir()));
        assert_eq!(verified.code, Some(0), "{verified:?}");
        let dir = |partition| files::partition_dir(&setup.log_dir(), load.topic(), partition);
        let stored: Vec<_> =
            (0..load::PARTITIONS).map(|i| files::stored_log(&dir(i as i32))).collect();

        let broker = setup.cores(3).start();
        let mut client = Client::of(&broker);
        for (partition, stored) in (0..).zip(&stored) {
            // So the journal held nothing that the segments lacked.
            batches::assert_same(&client.read_log(load.topic(), partition), stored);
        }
        load.audit(&broker);
        load.settle(&broker);
    }
}
