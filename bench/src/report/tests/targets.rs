use super::Mode::*;
use super::*;
use crate::report::targets::judge;

#[track_caller]
fn check(trials: impl IntoIterator<Item = Trial>, expected: &[&str]) {
    let rows = judge(&results(trials)).into_iter().map(|row| {
        format!(
            "{} {:?} {}: {}",
            row.workload,
            row.mode,
            row.finding.verdict(),
            row.finding.measured
        )
    });
    assert_eq!(rows.collect::<Vec<_>>(), expected);
}

#[test]
fn ratios_are_of_medians_and_a_bound_itself_is_met() {
    let ours = [150, 9000, 10].map(|mib| trial("bulk", Timed, SKIDWAY).mib(mib));
    check(
        ours.into_iter().chain([trial("bulk", Timed, KAFKA)]),
        &["bulk Timed met: 1.50×", "bulk Timed missed: 0.667×"],
    );
}

#[test]
fn synced_bulk_needs_less_where_the_disk_bounds_it() {
    for (ours, theirs, row) in [
        (400, 200, "met: 2.00×, 40.0% of the disk"),
        (800, 500, "missed: 1.60×, 80.0% of the disk"),
        (900, 500, "met: 1.80×, 90.0% of the disk"),
        (900, 750, "missed: 1.20×, 90.0% of the disk"),
    ] {
        check(
            [trial("bulk", Synced, SKIDWAY).mib(ours), trial("bulk", Synced, KAFKA).mib(theirs)],
            &[&format!("bulk Synced {row}")],
        );
    }
}

#[test]
fn thin_and_keyed_are_judged_in_each_matched_mode() {
    let trials = ["thin", "keyed"].map(|workload| {
        [Timed, Synced, Defaults]
            .map(|mode| [trial(workload, mode, SKIDWAY).mib(500), trial(workload, mode, KAFKA)])
    });
    check(
        trials.into_iter().flatten().flatten(),
        &[
            "thin Timed met: 5.00×",
            "thin Synced missed: 5.00×",
            "keyed Timed met: 0.200×",
            "keyed Synced met: 0.200×",
        ],
    );
}

#[test]
fn steady_is_held_against_timed_kafka_where_that_kept_up() {
    let steady = |mode, broker, rate| trial("steady", mode, broker).rate(rate);
    check(
        [
            steady(Timed, SKIDWAY, 10).ack_us(400),
            steady(Synced, SKIDWAY, 10).ack_us(1500),
            steady(Timed, KAFKA, 10),
            steady(Synced, KAFKA, 10).ack_us(2000),
            steady(Timed, SKIDWAY, 20).ack_us(400),
            steady(Timed, KAFKA, 20).behind(),
        ],
        &[
            "steady Timed met: 0.400×",
            "steady Timed unsettled: the baseline did not keep up",
            "steady Synced missed: 1.50×",
        ],
    );
}

#[test]
fn consumers_are_charged_only_the_cpu_that_they_add() {
    for (our_ms, row) in [
        (250, "missed: 1.50×: 0.300 against 0.200 CPU-s/GiB"),
        (200, "met: 1.00×: 0.200 against 0.200 CPU-s/GiB"),
        (90, "unsettled: lost in the noise: -0.020 against 0.200 CPU-s/GiB"),
    ] {
        check(
            [
                trial("ingest", Timed, SKIDWAY).rate(10).cpu_ms(100),
                trial("ingest", Timed, KAFKA).rate(10).cpu_ms(600),
                trial("tail", Timed, SKIDWAY).rate(10).read_mib(512).cpu_ms(our_ms),
                trial("tail", Timed, KAFKA).rate(10).read_mib(512).cpu_ms(700),
            ],
            &[&format!("tail Timed {row}")],
        );
    }
}

#[test]
fn a_backlog_and_rolls_are_held_against_our_own_ingest_and_the_disk() {
    check(
        [
            trial("ingest", Synced, SKIDWAY).rate(10),
            trial("backlog", Synced, SKIDWAY).rate(10).read_mib(300).ack_us(1800),
            trial("rolls", Synced, SKIDWAY).rate(10).ack_us(1800),
        ],
        &["backlog Synced met: 75.0%", "backlog Synced met: 1.80×", "rolls Synced missed: 1.80×"],
    );
}

#[test]
fn cleanup_is_held_against_its_twin_round_by_round_and_only_if_it_ran() {
    let run =
        |name, round, micros| trial(name, Synced, SKIDWAY).rate(10).round(round).ack_us(micros);
    check(
        [
            run("updates", 1, 500),
            run("updates", 2, 1500),
            run("retention", 1, 1500).removed(1.0),
            run("retention", 2, 1500).removed(0.5),
            run("compaction", 1, 500).removed(1.0),
            run("compaction", 2, 500).removed(0.4),
        ],
        &[
            "retention Synced met: 1.50× (1.00–3.00 by round)",
            "compaction Synced unsettled: too little was removed in the window",
        ],
    );
}

#[test]
fn a_target_without_its_trials_is_left_out() {
    check(
        [
            trial("bulk", Timed, SKIDWAY),
            trial("bulk", Synced, KAFKA),
            trial("ingest", Timed, SKIDWAY).rate(10),
            trial("rolls", Timed, SKIDWAY).rate(20),
        ],
        &[],
    );
}
