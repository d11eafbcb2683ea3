use super::Mode::*;
use super::*;
use crate::report::{Samples, Table, terminal, text};

#[test]
fn figures_keep_about_three_digits() {
    for (samples, shown) in [
        (&[][..], ""),
        (&[f64::NAN, f64::INFINITY, 0.0], "0"),
        (&[0.004_12], "0.0041"),
        (&[0.4123], "0.412"),
        (&[-9.996], "-10.0"),
        (&[999.7], "1,000"),
        (&[123_456.0], "123k"),
        (&[999_700.0], "1.00M"),
        (&[4.0, 1.0, 2.0, 3.0], "2.50 (1.00–4.00)"),
        (&[100.1, 100.2, 100.3], "100"),
    ] {
        assert_eq!(Samples::from_iter(samples.iter().copied()).to_string(), shown);
    }
}

#[test]
fn a_table_leaves_out_its_empty_columns() {
    let mut table = Table::new("Sizes", ["Name", "Unused", "MiB", "Absent"]);
    table.rows.push(vec!["a|b".into(), "".into(), 1.5.into()]);
    table.notes.push("A note.".to_owned());
    assert_eq!(
        table.markdown(),
        "**Sizes**\n\n| Name | MiB |\n| --- | --: |\n| a\\|b | 1.50 |\n\n- A note.\n"
    );
    assert_eq!(table.to_string(), "Sizes\nName  MiB\n────────────\na|b   1.50\n* A note.\n");
}

#[test]
fn a_paragraph_of_markdown_never_starts_a_list() {
    for (text, escaped) in [("- a", "\\- a"), ("12. a", "12\\. a"), ("    1.5 a-b", "1.5 a-b")] {
        assert_eq!(text::markdown(text), escaped);
    }
}

#[test]
fn repeats_give_a_median_a_range_and_a_ratio() {
    let ours = [(1, 300), (2, 100), (3, 200)]
        .map(|(round, mib)| trial("mine", Timed, SKIDWAY).round(round).mib(mib));
    let text = terminal(&results([trial("mine", Timed, KAFKA)].into_iter().chain(ours)));
    assert_has(&text, "timed Skidway 200 205k 2.56 64.0 0.750 25.0 100–300 102k–307k");
    assert_has(&text, "Kafka 100 102k 5.12 64.0 1.50 25.0 Skidway/Kafka 2.00× 2.00× 0.500×");
    assert_has(&text, "4,000 records verified");
    assert_has(&text, "Synced writes 1,000");
    assert!(!text.contains("End-to-end"), "{text}");
}

#[test]
fn a_run_shows_only_what_clients_can_see() {
    let mut run = trial("bulk", Timed, "broker:9092").rate(5000);
    (run.mode, run.usage) = (None, None);
    run.outcome.end_to_end = latencies(&[1000, 2000]);
    let text = terminal(&Results { ceilings: Vec::new(), ..results([run]) });
    assert_has(&text, "Offered/s Broker MiB/s Records/s Generator CPU %");
    assert_has(&text, "5,000 broker:9092 1.00 2.00 2.00 2.00 2.00 2.00");
    for absent in ["Mode", "Kafka", "Target", "disk"] {
        assert!(!text.contains(absent), "`{absent}` in:\n{text}");
    }
}

#[test]
fn a_search_counts_its_results_as_repeats_and_leaves_out_its_probes() {
    let text = terminal(&results([
        trial("mine", Timed, SKIDWAY).rate(9).mib(777).probe().behind(),
        trial("mine", Timed, SKIDWAY).rate(1).mib(10),
        trial("mine", Timed, SKIDWAY).rate(2).mib(20).round(2),
        trial("mine", Timed, KAFKA).rate(1).probe(),
    ]));
    assert_has(&text, "10.0–20.0");
    assert_has(&text, "Kafka, timed: the search found no rate.");
    assert!(!text.contains("777") && !text.contains("kept up"), "{text}");
}

#[test]
fn notes_say_why_a_figure_is_in_doubt() {
    let doubtful = trial("mine", Defaults, KAFKA).rate(5000).behind().with(|trial| {
        trial.outcome.own_limit = Some("it was always busy".to_owned());
        trial.outcome.cut_short = true;
        let usage = trial.usage.as_mut().unwrap();
        (usage.compiler_cpu, usage.stolen_share) = (SECOND / 10, 0.06);
    });
    let sound = trial("mine", Defaults, KAFKA).rate(5000).round(2).with(|trial| {
        let usage = trial.usage.as_mut().unwrap();
        (usage.compiler_cpu, usage.stolen_share) = (SECOND / 25, 0.04);
    });
    let text = terminal(&results([doubtful, sound]));
    assert_has(&text, "defaults Unequal durability");
    for note in [
        "the load generator was itself the limit: it was always busy.",
        "the rate was not kept up.",
        "the disk budget cut the window short.",
        "the JVM was still compiling, with 20.0% of its CPU.",
        "the hypervisor stole 6.0% of the CPU time.",
    ] {
        assert_has(&text, &format!("Kafka, defaults at 5,000 records/s, in 1 of 2 rounds: {note}"));
    }
}

#[test]
fn the_widest_report_fits_a_terminal_and_breaks_no_figure() {
    let cases = [SKIDWAY, KAFKA, &"host:9092,".repeat(20)].map(|broker| {
        [(1, 10_000), (2, 20_000)].map(|(round, mib)| {
            let trial = trial("bulk", Defaults, broker).round(round).rate(1_000_000);
            trial.mib(mib).read_mib(mib).ack_us(mib * 1000).behind()
        })
    });
    let mut results = results(cases.into_iter().flatten());
    results.workloads[0].consumer_groups = 1;
    let text = terminal(&results);
    assert!(text.lines().all(|line| line.chars().count() <= 120), "{text}");
    assert_has(&text, "10,000–20,000 10.2M–20.5M 10,000–20,000");
}

#[test]
fn a_users_text_cannot_drive_the_terminal() {
    let text = terminal(&hostile());
    assert_has(&text, "<script>");
    assert!(text.chars().all(|c| c == '\n' || !c.is_control()), "{text:?}");
}
