//! The syntax of properties files, as editors and people write them.

use std::path::PathBuf;

use crate::{assert_lines, properties};

const CLEAN: &str =
    "node.id=3\nlog.dirs=/srv/a,/srv/é\ncompression.type=zstd\nlog.preallocate=false\n";

#[test]
fn untidy_files_mean_the_same_as_a_clean_one() {
    let utf16 = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let variants: [(&str, Vec<u8>); _] = [
        ("CRLF", CLEAN.replace('\n', "\r\n").into()),
        ("CR", CLEAN.replace('\n', "\r").into()),
        ("byte-order mark", format!("\u{feff}{CLEAN}").into()),
        ("UTF-16", utf16),
        ("colons", CLEAN.replace('=', ": ").into()),
        ("no separator", CLEAN.replace('=', " ").into()),
        ("spaces", CLEAN.replace('=', " \t= ").replace('\n', "  \n\t").into()),
        ("no-break spaces", CLEAN.replace('=', "\u{a0}=\u{a0}").into()),
        ("continuation", CLEAN.replace(',', ",\\\n    ").into()),
        ("continuation, CRLF", CLEAN.replace(',', ",\\\n  ").replace('\n', "\r\n").into()),
        ("backslash at the end", format!("{}\\", CLEAN.trim_end()).into()),
        ("letter case", CLEAN.replace("zstd", "ZStd").replace("false", "FALSE").into()),
        ("escapes", CLEAN.replace('é', "\\u00e9").into()),
        ("trailing comma", CLEAN.replace('é', "é,").into()),
        ("comments", format!("# C:\\users\\\n  ! node.id=4\n{CLEAN}").into()),
        ("Latin-1 comment", [b"# caf\xe9\n", CLEAN.as_bytes()].concat()),
    ];
    let clean = properties(CLEAN).values();
    assert_eq!(clean.len(), 4);
    for (name, contents) in variants {
        let given = properties(contents);
        assert_eq!(given.values(), clean, "{name}");
        assert_lines(given.warnings(), &[]);
    }
}

#[test]
fn a_remark_is_dropped_after_a_value_that_cannot_hold_one() {
    let lines = [
        "num.partitions=3",
        "log.segment.bytes=1 GB",
        "log.roll.ms=1d",
        "log.preallocate=false",
        "log.cleaner.min.cleanable.ratio=0.1",
        "compression.type=gzip",
        "log.cleanup.policy=compact,delete",
        "listeners=PLAINTEXT://:9092",
        "num.io.threads=8",
    ];
    let remarked = lines.map(|line| format!("{line}  # so, we hope #2\n")).concat();
    assert_eq!(properties(remarked).values(), properties(lines.join("\n")).values());
}

#[test]
fn a_remark_stays_in_a_path_with_a_warning() {
    let given = properties("log.dirs=/srv/disk#1,/srv/b # fast");
    let dirs = ["/srv/disk#1", "/srv/b # fast"].map(PathBuf::from);
    assert_eq!(given.loaded().settings.log_dirs, dirs);
    assert_lines(given.warnings(), &["are part of the value"]);
    assert_lines(properties("log.dirs=/srv/disk#1").warnings(), &[]);
}

#[test]
fn quotes_are_named_as_the_cause() {
    assert_lines(properties("node.id=\"3\"").problems(), &["Remove the quotes."]);
    assert_lines(properties("log.dirs='/srv'").warnings(), &["The quotes are part of the value."]);
}

#[test]
fn a_problem_names_the_line_where_its_entry_starts() {
    let given = properties("# one\r\nlog.dirs=a,\\\r\n  b\r\n\r\nnode.id=\\\r\n  x\r\n");
    assert_lines(given.problems(), &["server.properties:5: node.id=x: "]);
}

#[test]
fn backslashes_that_were_not_meant_as_escapes_are_refused() {
    let given = properties("log.dirs=C:\\users\nlog.dir=C:\\temp\nnode.id=x");
    assert_lines(given.problems(), &[":1: Expected a char", ":2: log.dir=C:\\temp: ", ":3: "]);
}
