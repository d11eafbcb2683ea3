//! Which of several values counts.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use skidway_config::Origin;

use crate::{Given, assert_lines, flags, properties};

#[test]
fn flags_beat_variables_which_beat_the_file() {
    let given = properties("num.partitions=2");
    assert_eq!(given.loaded().settings.num_partitions, 2);
    let given = given.variable("KAFKA_NUM_PARTITIONS", "3");
    assert_eq!(given.loaded().settings.num_partitions, 3);
    let given = given.flag("num.partitions=4").flag("num.partitions = 5");
    let settings = given.loaded().settings;
    assert_eq!(settings.num_partitions, 5);
    let origins: Vec<_> = settings.assignments().iter().map(|given| &given.origin).collect();
    assert_eq!(origins, [&Origin::Flag { position: 2 }]);
    assert_lines(given.warnings(), &[]);
}

#[test]
fn the_last_of_two_lines_counts_with_a_warning() {
    let given = properties("num.partitions=2\n\nnum.partitions=3");
    assert_eq!(given.loaded().settings.num_partitions, 3);
    let warning = ":1: num.partitions: Ignored, because server.properties:3 sets it again.";
    assert_lines(given.warnings(), &[warning]);
}

#[test]
fn an_overridden_value_need_not_be_valid() {
    let given = properties("node.id=${ID}").variable("KAFKA_NODE_ID", "6");
    assert_eq!(given.loaded().settings.node_id, 6);
}

#[test]
fn the_finest_unit_wins_whatever_its_source() {
    let retention = |given: Given| given.topic().retention_ms;
    assert_eq!(retention(flags(&["log.retention.hours=2"])), Some(7_200_000));
    let hours = "log.retention.hours=2";
    assert_eq!(retention(properties("log.retention.minutes=3").flag(hours)), Some(180_000));
    assert_eq!(retention(flags(&["log.retention.ms=4", "log.retention.minutes=3"])), Some(4));
    assert_eq!(retention(flags(&["log.retention.hours=-1"])), None);
    assert_eq!(flags(&["log.roll.jitter.hours=1"]).topic().segment_jitter_ms, 3_600_000);

    let given = properties("log.roll.ms=5").flag("log.roll.hours=1");
    assert_eq!(given.topic().segment_ms, 5);
    let warning = "log.roll.hours=1: Ignored, because `log.roll.ms` at server.properties:1";
    assert_lines(given.warnings(), &[warning]);
}

#[test]
fn a_name_that_kafka_knows_beats_one_that_it_would_ignore() {
    let given = properties("log.roll.hours=1\nlog.segment.ms=5\nNum.Partitions=7");
    assert_eq!((given.topic().segment_ms, given.loaded().settings.num_partitions), (3_600_000, 7));
    assert_lines(given.warnings(), &["because `log.roll.hours`", "Read as `num.partitions`"]);
}

#[test]
fn log_dirs_beats_log_dir() {
    assert_eq!(flags(&["log.dir=a"]).loaded().settings.log_dirs, [PathBuf::from("a")]);
    let both = flags(&["log.dirs=b", "log.dir=a"]);
    assert_eq!(both.loaded().settings.log_dirs, [PathBuf::from("b")]);
}

#[test]
fn node_id_and_broker_id_must_agree() {
    assert_lines(flags(&["broker.id=3", "node.id=3"]).warnings(), &[]);
    let problem = "broker.id=3: Expected 4, the same as `node.id`.";
    assert_lines(flags(&["broker.id=3", "node.id=4"]).problems(), &[problem]);
}

#[test]
fn variables_are_named_as_in_kafkas_images() {
    let given = Given::default()
        .variable("KAFKA_SKIDWAY_CORES", "3")
        .variable("KAFKA_LISTENER_NAME_A__B___C_SSL_PROTOCOL", "x")
        .variable("KAFKA_HEAP_OPTS", "-Xmx1G")
        .variable("KAFKA_LOG4J_ROOT_LOGLEVEL", "WARN")
        .variable("SKIDWAY_PORT", "tcp://10.0.0.1:9092")
        .variable("NUM_PARTITIONS", "many");
    assert_eq!(given.loaded().settings.cores, Some(3));
    assert_lines(
        given.warnings(),
        &[
            "KAFKA_HEAP_OPTS: No effect. There is no JVM.",
            " listener.name.a_b-c.ssl.protocol=",
            "Use `skidway.log.level`",
        ],
    );
}

#[test]
fn a_variable_that_is_not_utf8_matters_only_if_it_is_ours() {
    let with = |name: &str| {
        let mut given = Given::default();
        given.sources.environment.push((name.into(), OsString::from_vec(b"caf\xe9".into())));
        given
    };
    assert_lines(with("OLDPWD").warnings(), &[]);
    assert_lines(with("KAFKA_LOG_DIRS").problems(), &["Expected UTF-8"]);
}

#[test]
fn a_flag_needs_a_key_and_an_equals_sign() {
    let given = flags(&["node.id=2", "num.partitions", "=3"]);
    assert_lines(given.problems(), &["#2: Expected key=value", "#3: Expected key=value"]);
}
