//! Runs each target's body on seeded noise, so that it stays true between runs of the fuzzer.

use fastrand::Rng;
use skidway_fuzz::{Outcome, batches, codecs, recovery, requests, sasl, settings};

struct Seed(u64);

impl Drop for Seed {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("failed for seed {}", self.0);
        }
    }
}

/// Both outcomes must be common, or the body has stopped reaching its parser.
fn check(body: fn(&[u8]) -> Outcome, seeds: u64) {
    let is_accepted = |seed: &u64| {
        let (_seed, mut random) = (Seed(*seed), Rng::with_seed(*seed));
        let bytes = Vec::from_iter((0..random.usize(..300)).map(|_| random.u8(..)));
        body(&bytes) == Outcome::Accepted
    };
    let accepted = (0..seeds).filter(is_accepted).count() as u64;
    assert!(accepted.min(seeds - accepted) >= seeds / 20, "{accepted} of {seeds} were accepted");
}

#[test]
fn a_checked_request_decodes_within_its_budget() {
    check(requests, 2000);
}

#[test]
fn an_admitted_batch_reads_back_as_it_was_sent() {
    check(batches, 500);
}

#[test]
fn a_damaged_stream_inflates_as_its_library_has_it_or_not_at_all() {
    check(codecs, 100);
}

#[test]
fn inflation_stops_at_the_limit_of_a_core() {
    // The choices: a codec, the case of a limit, and a size from two bytes under that.
    for codec in 0..4 {
        assert_eq!(codecs(&[codec, 0xff, 0, 2]), Outcome::Accepted);
        assert_eq!(codecs(&[codec, 0xff, 0, 3]), Outcome::Refused);
    }
}

#[test]
fn a_damaged_directory_serves_only_what_was_written() {
    check(recovery, 40);
}

#[test]
fn settings_are_applied_or_refused_with_a_reason() {
    check(settings, 100);
}

#[test]
fn nobody_logs_in_without_the_secret() {
    check(sasl, 1000);
}
