//! `skidway log dump` and `skidway log verify`, on a stopped broker's directories.

use std::fs::OpenOptions;
use std::path::Path;

use skidway_storage::batch::{Builder, Codec};

use crate::damage::{MID_SEGMENT, Stopped};
use crate::rig::{Finished, assert_mentions, batches, files, scratch_dir, setup, skidway, start};

fn log(arguments: &[&str], dir: &Path) -> Finished {
    Finished::running(skidway().arg("log").args(arguments).arg(dir))
}

#[track_caller]
fn dump(options: &[&str], dir: &Path) -> String {
    let finished = log(&[&["dump"], options].concat(), dir);
    assert_eq!(finished.code, Some(0), "{finished:?}");
    finished.stdout
}

#[test]
fn dump_prints_a_line_for_each_batch_or_for_each_record() {
    let (broker, mut client) = start(setup());
    let topic = client.create("events", 2, &[]);
    let values = |codec| [format!("first-in-{codec}"), format!("second-in-{codec}")];
    for codec in Codec::ALL {
        let [first, second] = values(codec);
        client.produce(&topic, 0, &batches::of(codec, &[&first, &second])).unwrap();
    }
    client.produce(&topic, 1, &batches::of(Codec::None, &["next-door"])).unwrap();
    let setup = broker.terminate();
    let [five, one] = [0, 1].map(|index| files::partition_dir(&setup.log_dir(), &topic, index));

    // The difference leaves out any headings.
    assert_eq!(dump(&[], &five).lines().count() - dump(&[], &one).lines().count(), 4);
    assert!(!dump(&[], &five).contains("first-in-"));

    let records = dump(&["--records"], &five);
    let line_of =
        |value: String| records.lines().position(|line| line.contains(&value)).expect(&value);
    let lines: Vec<_> = Codec::ALL.into_iter().flat_map(values).map(line_of).collect();
    assert!(lines.is_sorted_by(|earlier, later| earlier < later), "{records}");
    assert!(!records.contains("next-door"));

    let everything = dump(&["--records"], &setup.log_dir());
    assert_mentions(&everything, &["events-0", "second-in-zstd", "events-1", "next-door"]);
}

#[test]
fn dump_escapes_what_a_record_holds() {
    let (broker, mut client) = start(setup());
    let topic = client.create("events", 1, &[]);
    let nasty: &[u8] = b"before\nafter\r\x1b[2J\xff\0";
    let batch = Builder::new(Codec::None)
        .record_with_headers(batches::now_ms(), Some(nasty), Some(nasty), [(nasty, Some(nasty))])
        .build();
    client.produce(&topic, 0, &batch).unwrap();
    let setup = broker.terminate();

    let printed = dump(&["--records"], &setup.log_dir());
    assert!(printed.lines().any(|line| line.contains("before") && line.contains("after")));
    assert!(!printed.lines().any(|line| line.starts_with("after")), "{printed}");
    assert!(!printed.contains(['\r', '\x1b', '\0']), "{printed:?}");
}

#[test]
fn verify_passes_sound_files_and_neither_tool_changes_them() {
    let stopped = Stopped::new();
    let log_dir = stopped.setup.log_dir();
    let before = files::fingerprint(&log_dir);
    for dir in [&log_dir, &stopped.dir] {
        let finished = log(&["verify"], dir);
        assert_eq!(finished.code, Some(0), "{finished:?}");
        assert!(dump(&[], dir).lines().count() >= 15);
    }
    assert_eq!(files::fingerprint(&log_dir), before);
}

#[test]
fn verify_does_not_take_what_a_kill_leaves_for_damage() {
    let (broker, mut client) = start(setup());
    let topic = client.create("events", 1, &[]);
    for bytes in [200_000, 200_000, 200_000, 10] {
        client.fill(&topic, 0, 1, bytes);
    }
    let setup = broker.kill();
    let finished = log(&["verify"], &setup.log_dir());
    assert_eq!(finished.code, Some(0), "{finished:?}");
}

#[test]
fn verify_names_the_damaged_file() {
    type Harm = fn(&Path);
    let harms: [(&str, Harm); 3] = [
        ("a bit in a record", |segment| files::flip_bit(segment, MID_SEGMENT)),
        ("a bit in a base offset", |segment| files::flip_bit(segment, 7)),
        ("a lost end", |segment| {
            let file = OpenOptions::new().write(true).open(segment).unwrap();
            file.set_len(MID_SEGMENT as u64).unwrap();
        }),
    ];
    for (what, harm) in harms {
        let stopped = Stopped::new();
        let segment = &stopped.segments[1];
        harm(segment);
        for dir in [&stopped.setup.log_dir(), &stopped.dir] {
            let finished = log(&["verify"], dir);
            assert_eq!(finished.code, Some(1), "{what}: {finished:?}");
            let name = segment.file_name().unwrap().to_str().unwrap();
            assert_mentions(&finished.everything_printed(), &["events-0", name]);
        }
    }
}

#[test]
fn a_directory_that_does_not_exist_is_named_and_not_made() {
    let scratch = scratch_dir();
    let absent = scratch.path().join("absent");
    for tool in ["dump", "verify"] {
        let finished = log(&[tool], &absent);
        assert_eq!(finished.code, Some(1), "{finished:?}");
        assert_mentions(&finished.everything_printed(), &[absent.to_str().unwrap()]);
    }
    assert!(!absent.exists());
}
