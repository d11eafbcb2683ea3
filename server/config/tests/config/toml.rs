//! The syntax of TOML files.

use std::path::PathBuf;

use crate::{Given, assert_lines, file, properties};

fn toml(contents: &str) -> Given {
    file("skidway.toml", contents)
}

#[test]
fn nested_tables_dotted_keys_and_quoted_keys_name_the_same_setting() {
    let expected = properties("log.segment.bytes=2097152").values();
    for contents in [
        "log.segment.bytes = 2097152",
        "\"log.segment.bytes\" = 2_097_152",
        "[log.segment]\nbytes = 0x200000",
        "[log]\nsegment.bytes = '2MiB' # a remark",
        "[\"log.segment\"]\n'bytes' = +2097152",
        "log = { segment = { bytes = \"2097152\" } }",
        "\u{feff}[log]\r\n\"segment.bytes\" = 2097152\r\n",
    ] {
        assert_eq!(toml(contents).values(), expected, "{contents}");
    }
    assert_eq!(file("A.TOML", "[log.segment]\nbytes = 2097152").values(), expected);
}

#[test]
fn native_values_mean_the_same_as_their_text() {
    let native = "log.preallocate = false\nlog.retention.ms = -1\n\
                  log.cleanup.policy = ['compact', 'Delete']\nlog.cleaner.min.cleanable.ratio = 0.25";
    let text = native.replace(['[', ']', '\''], "");
    assert_eq!(toml(native).values(), properties(text).values());
}

#[test]
fn an_arrays_items_may_hold_commas() {
    let dirs = toml("log.dirs = ['a,b', 'c']").loaded().settings.log_dirs;
    assert_eq!(dirs, ["a,b", "c"].map(PathBuf::from));
}

#[test]
fn a_value_of_the_wrong_shape_is_refused_at_its_line() {
    let given = toml("[num]\npartitions = [1]\n\n[log]\nroll.ms = 1.5\ndirs = [['a']]\n[[node]]");
    assert_lines(
        given.problems(),
        &[":2: num.partitions=[1]: ", ":5: log.roll.ms=1.5: ", ":6: An array", ":7: An array"],
    );
    assert_lines(toml("log.roll.ms = 99999999999999999999").problems(), &["Expected a time"]);
}

#[test]
fn two_spellings_of_one_key_are_duplicates() {
    let given = toml("num.partitions = 2\n\"num.partitions\" = 3\n");
    assert_eq!(given.loaded().settings.num_partitions, 3);
    assert_lines(given.warnings(), &["skidway.toml:2 sets it again"]);
    assert_lines(toml("node.id = 1\nnode.id = 2").problems(), &[":2: Not valid TOML: duplicate"]);
}

#[test]
fn a_name_that_continues_another_must_be_quoted() {
    let (short, long) = ("max.connections = 9\n", "max.connections.per.ip = 3\n");
    for contents in [[short, long].concat(), [long, short].concat()] {
        assert_lines(toml(&contents).problems(), &["quote it: \"max.connections.per.ip\""]);
    }
    let settings = toml("max.connections = 9\n\"max.connections.per.ip\" = 3").loaded().settings;
    assert_eq!((settings.max_connections, settings.max_connections_per_ip), (9, 3));
}

#[test]
fn an_invisible_space_is_named_as_the_cause() {
    assert_lines(toml("\nnode.id =\u{a0}3").problems(), &["no-break space"]);
}

#[test]
fn nesting_and_the_length_of_keys_are_limited() {
    let deep = format!("a = {}1{}", "{a = ".repeat(10_000), "}".repeat(10_000));
    assert_lines(toml(&deep).problems(), &["Not valid TOML"]);
    assert_lines(toml(&format!("[{}]\nb = 1", "a".repeat(257))).problems(), &["at most 256 bytes"]);
}
