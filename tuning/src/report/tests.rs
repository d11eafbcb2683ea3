//! Reports of searches on the model drive.

use std::fs;
use std::path::Path;
use std::time::Duration;

use skidway_bench::disk::{Survey, SyncedWrites};
use skidway_bench::workload::Workload;
use skidway_config::Sources;
use tempfile::TempDir;

use super::{Method, Out, verdict, write_tuning};
use crate::candidate::FLUSH_MS;
use crate::goals::Goals;
use crate::search::knobs::KNOBS;
use crate::search::tests::{AT_A_RATE, Drive};

const FIVE_MINUTES: Duration = Duration::from_secs(300);
const HOSTILE: &str = "<script>\nlog.flush.interval.ms = 99";

fn written(drive: &Drive, goals: Goals) -> TempDir {
    let topic_settings = [("note".to_owned(), HOSTILE.to_owned())].into();
    let method = Method {
        workload: Workload { name: "orders".to_owned(), topic_settings, ..Workload::default() },
        drive: HOSTILE.to_owned(),
        fixed: Vec::new(),
        arguments: vec![HOSTILE.to_owned()],
        dir: HOSTILE.into(),
        cpus: (1, 0),
    };
    let writes = vec![SyncedWrites { block_bytes: 1 << 20, depth: 4, bytes_per_second: 1e9 }];
    let survey = Survey { sync_median: Duration::ZERO, sync_p99: Duration::ZERO, writes };
    let (dir, found) = (TempDir::new().unwrap(), drive.tune(goals, FIVE_MINUTES, 1));
    write_tuning(Out::claim(dir.path()).unwrap(), &method, &survey, &found).unwrap();
    dir
}

/// The settings that the file gives a broker, which must have no complaint.
fn settings_in(file: &Path) -> Vec<(&'static str, String)> {
    let loaded = skidway_config::load(Sources { file: Some(file.into()), ..Sources::default() });
    let loaded = loaded.unwrap();
    assert_eq!(loaded.report.warnings().count(), 0, "{}", loaded.report);
    let assigned = loaded.settings.assignments().iter();
    assigned.map(|it| (it.setting.name, it.value.to_string())).collect()
}

#[test]
fn the_settings_file_has_every_searched_setting_under_its_reason() {
    let dir = written(&Drive::tunable(), AT_A_RATE);
    let file = dir.path().join("server.toml");
    let settings = settings_in(&file);
    assert_eq!(settings.len(), KNOBS.len());
    for (name, value) in
        [(FLUSH_MS, "0"), ("skidway.write.depth", "4"), ("log.preallocate", "true")]
    {
        assert!(settings.contains(&(name, value.to_owned())), "{name}: {settings:?}");
    }

    let text = fs::read_to_string(file).unwrap();
    let reason = |name: &str| {
        let block = text.split("\n\n").skip(1).find(|it| it.contains(&format!("\n{name} = ")));
        block.unwrap().replace("\n# ", " ")
    };
    assert!(reason(FLUSH_MS).contains("would break --max-loss"));
    assert!(reason("skidway.write.depth").starts_with("# 4 in place of 16: p99 was "));
    assert!(reason("log.preallocate").starts_with("# The default. false "));
}

#[test]
fn the_page_needs_no_other_file_and_keeps_text_as_text() {
    let dir = written(&Drive::tunable(), Goals { max_loss_ms: 100, ..AT_A_RATE });
    let page = fs::read_to_string(dir.path().join("report.html")).unwrap();
    assert_eq!(page.matches("<svg").count(), 1 + KNOBS.len());
    for unwanted in ["<script", "<link", "<img", "src=", "url("] {
        assert!(!page.contains(unwanted), "{unwanted}");
    }
    assert!(page.contains("log.flush.interval.ms=1000 (breaks --max-loss)"));
    assert!(page.contains("run '&lt;script&gt;"));
}

#[test]
fn the_summary_says_what_to_do_and_what_stands_in_the_way() {
    let summary = |drive: &Drive, p99_ms| {
        let found = drive.tune(Goals { p99_ms: Some(p99_ms), ..AT_A_RATE }, FIVE_MINUTES, 1);
        verdict::summary(&found).join(" ")
    };
    let cases: [(_, _, &[_]); 3] = [
        (Drive::tunable(), 20.0, &["Use skidway.journal.bypass.bytes=16 KiB", "goals are met"]),
        (Drive::with(&[]), 20.0, &["Keep the defaults", "the noise"]),
        (
            Drive::with(&[(FLUSH_MS, 1000, 0.1)]),
            5.0,
            &["binds is --p99", "nearest", "met with log.flush.interval.ms=1000", "rules that out"],
        ),
    ];
    for (drive, p99_ms, phrases) in cases {
        let summary = summary(&drive, p99_ms);
        assert!(phrases.iter().all(|phrase| summary.contains(phrase)), "{summary}");
    }
}

#[test]
fn every_profile_starts_a_broker_and_the_safest_syncs_every_write() {
    for name in ["safest", "lowest-latency", "highest-throughput", "many-partitions"] {
        let file = format!("{}/profiles/{name}.toml", env!("CARGO_MANIFEST_DIR"));
        let settings = settings_in(Path::new(&file));
        assert!(KNOBS.iter().all(|knob| settings.iter().any(|it| it.0 == *knob)), "{name}");
        assert!(name != "safest" || settings.contains(&(FLUSH_MS, "0".to_owned())));
    }
}
