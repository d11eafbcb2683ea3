//! Units, ranges and rules between settings.

use skidway_config::Value;

use crate::{assert_lines, flags};

#[test]
fn sizes_and_times_take_units() {
    for (key, text, expected) in [
        ("message.max.bytes", "10b", 10),
        ("message.max.bytes", "2k", 2 << 10),
        ("message.max.bytes", "3 MiB", 3 << 20),
        ("message.max.bytes", "1GB", 1 << 30),
        ("log.retention.bytes", "2TB", 2 << 40),
        ("log.roll.ms", "250ms", 250),
        ("log.roll.ms", "2s", 2000),
        ("log.roll.ms", "5m", 300_000),
        ("log.retention.hours", "3d", 72),
        ("log.retention.minutes", "2H", 120),
        ("log.retention.ms", "9223372036854775807", i64::MAX),
        ("compression.gzip.level", "-1", -1),
        ("skidway.memory.bytes", "32M", 32 << 20),
        ("replica.fetch.max.bytes", "1MB", 1 << 20),
    ] {
        assert_eq!(flags(&[&format!("{key}={text}")]).values()[key], Value::Integer(expected));
    }
}

#[test]
fn a_bad_value_is_refused_with_what_was_expected() {
    for (flag, expected) in [
        ("num.partitions=", "a whole number from 1 to 2147483647."),
        ("num.partitions=0", "a whole number from 1 to 2147483647."),
        ("num.partitions=1k", "a whole number from 1 to 2147483647."),
        ("num.partitions=1,000", "a whole number from 1 to 2147483647."),
        ("num.io.threads=many", "a whole number"),
        ("log.segment.bytes=2GB", "a size in bytes from 1048576 to 2147483647."),
        ("log.segment.bytes=1.5GB", "a size in bytes"),
        ("log.segment.bytes=1h", "a size in bytes"),
        ("log.retention.bytes=9999999999T", "a size in bytes."),
        ("log.retention.bytes=-1GB", "a size in bytes."),
        ("log.retention.hours=90m", "a time in whole hours"),
        ("log.retention.hours=0", "at least 1, or -1"),
        ("log.flush.interval.ms=-1", "a time in whole milliseconds, at least 0."),
        ("log.cleaner.min.cleanable.ratio=NaN", "a number from 0 to 1."),
        ("log.cleanup.policy=delete,archive", "a list, each item one of compact, delete."),
        ("compression.type=brotli", "one of uncompressed, zstd, lz4, snappy, gzip, producer."),
        ("compression.gzip.level=0", "a whole number from 1 to 9, or -1."),
        ("skidway.cores=0", "a whole number from 1 to 1024."),
        ("skidway.memory.bytes=31M", "a size in bytes, at least 33554432."),
        ("skidway.journal.bytes=3M", "a size in bytes from 4194304"),
        ("skidway.journal.bypass.bytes=1025K", "a size in bytes from 0 to 1048576."),
        ("skidway.write.bytes=5000", "a size in bytes from 4096 to 16777216, a multiple of 4096."),
        ("log.dirs=", "at least one directory."),
    ] {
        assert_lines(flags(&[flag]).problems(), &[&format!("{flag}: Expected {expected}")]);
    }
}

#[test]
fn a_directory_may_be_listed_once() {
    assert_lines(flags(&["log.dirs=a/b,c,./a//b/"]).problems(), &["./a//b/ is listed twice"]);
}

#[test]
fn a_placeholder_does_not_become_a_directorys_name() {
    assert_lines(flags(&["log.dirs=${env:DATA}"]).problems(), &["Placeholders are not expanded"]);
    assert_lines(flags(&["ssl.provider=${env:NAME}"]).warnings(), &["No effect"]);
}

#[test]
fn the_compaction_lags_must_be_in_order() {
    let given =
        flags(&["log.cleaner.min.compaction.lag.ms=2", "log.cleaner.max.compaction.lag.ms=1"]);
    assert_lines(given.problems(), &["no more than `log.cleaner.max.compaction.lag.ms`"]);
}

#[test]
fn a_users_text_cannot_break_out_of_its_line() {
    let given = flags(&["node.id=1\nerror \u{1b}[2J", "a\nb=1", &("k".repeat(9999) + "=1")]);
    let output = given.output();
    assert!(output.contains(r"node.id=1\nerror \u{1b}[2J: ") && output.contains(r" a\nb: "));
    assert!(output.lines().count() == 4 && output.len() < 1000, "{output}");
}
