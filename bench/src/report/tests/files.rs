use std::fs;

use base64::prelude::*;
use hdrhistogram::serialization::Deserializer;
use hdrhistogram::serialization::interval_log::{IntervalLogIterator, LogEntry};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::Mode::*;
use super::*;
use crate::report::write;

struct Written {
    dir: TempDir,
    json: Value,
    html: String,
}

fn written(results: &Results) -> Written {
    let dir = TempDir::new().unwrap();
    write(results, dir.path()).unwrap();
    let read = |name| fs::read_to_string(dir.path().join(name)).unwrap();
    let json = serde_json::from_str(&read("results.json")).unwrap();
    Written { json, html: read("report.html"), dir }
}

#[test]
fn json_has_every_trial_unrounded() {
    let ours = trial("thin", Timed, SKIDWAY).mib(450).ack_us(1234);
    let Written { json, .. } = written(&results([ours, trial("thin", Timed, KAFKA)]));
    for (pointer, value) in [
        ("/format_version", json!(1)),
        ("/method/0/name", json!("Command")),
        ("/workloads/0/about", json!("About thin.")),
        ("/ceilings/0/spare_read_bytes_per_second", json!(419_430_400.0)),
        ("/targets/0/value", json!(4.5)),
        ("/targets/0/result", json!("met")),
        ("/trials/0/ack/microseconds/p99.99", json!(1234)),
        ("/trials/0/end_to_end", json!(null)),
        ("/trials/1/broker_usage/cpu_seconds", json!(0.5)),
    ] {
        assert_eq!(json.pointer(pointer), Some(&value), "{pointer}");
    }
}

#[test]
fn an_interval_log_reads_back() {
    let mut trial = trial("mine", Timed, SKIDWAY);
    trial.outcome.end_to_end = latencies(&[700, 90_000]);
    let Written { dir, json, .. } = written(&results([trial.clone()]));
    let path = json["trials"][0]["end_to_end"]["interval_log"].as_str().unwrap();
    let log = fs::read(dir.path().join(path)).unwrap();

    let mut intervals = Vec::new();
    for entry in IntervalLogIterator::new(&log) {
        match entry.unwrap() {
            LogEntry::StartTime(time) | LogEntry::BaseTime(time) => assert_eq!(time, 1000 * SECOND),
            LogEntry::Interval(interval) => {
                assert_eq!(interval.start_timestamp(), intervals.len() as u32 * SECOND);
                let bytes = BASE64_STANDARD.decode(interval.encoded_histogram()).unwrap();
                let histogram: Histogram<u64> =
                    Deserializer::new().deserialize(&mut &bytes[..]).unwrap();
                intervals.push((interval.duration(), histogram));
            }
        }
    }
    assert_eq!(intervals, trial.outcome.end_to_end.intervals);
}

#[test]
fn only_a_workload_with_several_rates_is_plotted_by_load() {
    let at = |rate| trial("mine", Timed, SKIDWAY).rate(rate);
    let one_rate = written(&results([at(10), at(10).round(2)])).html;
    assert_has(&one_rate, "latency by percentile at 10 records/s");
    assert!(!one_rate.contains("by load"));

    let several = written(&results([at(10), at(20), at(30).behind()])).html;
    assert_has(&several, "latency by percentile at 20 records/s");
    assert_has(&several, "by load");

    let search = written(&results([at(10).probe(), at(40).probe(), at(20)])).html;
    assert_eq!(search.matches("<circle").count(), 3 + 1, "three rates, and one record");
}

#[test]
fn trials_that_measured_nothing_are_still_reported() {
    let mut idle = trial("bulk", Timed, SKIDWAY).mib(0).cpu_ms(0).ack_us(0);
    let theirs =
        trial("bulk", Timed, KAFKA).mib(0).with(|trial| trial.outcome.ack = latencies(&[]));
    idle.outcome.elapsed = Duration::ZERO;
    for results in [results([idle, theirs]), Results::default()] {
        let Written { json, html, .. } = written(&results);
        assert_eq!(json["trials"].as_array().unwrap().len(), results.trials.len());
        assert!(!html.contains("NaN") && !html.contains("inf"), "{html}");
    }
}

#[test]
fn a_users_text_stays_text_in_the_page_its_plots_and_the_names_of_files() {
    let Written { dir, json, html } = written(&hostile());
    assert_has(&html, "&lt;script&gt;");
    assert_has(&html, "<svg");
    for absent in ["<script", "<!--", "\u{1b}", "src=", "<link"] {
        assert!(!html.contains(absent), "{absent:?} in:\n{html}");
    }
    assert_eq!(json["workloads"][0]["name"], HOSTILE);
    assert_eq!(fs::read_dir(dir.path().join("hlog")).unwrap().count(), 2);
}
