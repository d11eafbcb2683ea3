//! Whole files of the kinds that operators bring, and files that cannot be used at all.

use std::path::PathBuf;
use std::time::Duration;

use skidway_config::{CleanupPolicy, Compression, Flush, Settings, Sources, load};

use crate::{Given, assert_lines, file, flags, properties};

// The broker's cores share these.
const _: fn(Settings) -> Box<dyn Send + Sync> = |settings| Box::new(settings.clone());

#[test]
fn no_settings_give_one_synced_node_on_loopback() {
    let given = Given::default();
    let settings = given.loaded().settings;
    assert_eq!(
        given.output(),
        "Node 1 keeps its data in data.\n\
         PLAINTEXT listens on 127.0.0.1:9092, advertised as 127.0.0.1:9092."
    );
    assert_eq!(settings.http_listener.to_string(), "127.0.0.1:9404");
    assert_eq!((settings.cores, settings.memory_bytes, settings.broker_rack), (None, None, None));
    assert_eq!((settings.journal_bytes, settings.journal_bypass_bytes), (256 << 20, 64 << 10));
    assert_eq!((settings.write_bytes, settings.write_depth), (512 << 10, 16));
    assert_eq!((given.topic().flush, given.topic().preallocate), (Flush::Synced, true));
}

#[test]
fn each_setting_reaches_its_own_field() {
    let given = properties(
        "node.id=2\nbroker.rack=r\nauto.create.topics.enable=false\nnum.partitions=3\n\
         default.replication.factor=4\nproducer.id.expiration.ms=5\nsocket.send.buffer.bytes=6\n\
         socket.receive.buffer.bytes=-1\nsocket.request.max.bytes=7\nsocket.listen.backlog.size=8\n\
         max.connections=9\nmax.connections.per.ip=10\nconnections.max.idle.ms=11\n\
         fetch.max.bytes=1200\nmax.incremental.fetch.session.cache.slots=13\nskidway.cores=14\n\
         skidway.memory.bytes=15G\nskidway.http.listener=[::1]:0\nskidway.journal.bytes=16M\n\
         skidway.journal.bypass.bytes=17\nskidway.write.bytes=8K\nskidway.write.depth=18\n\
         skidway.log.level=debug",
    );
    let s = given.loaded().settings;
    assert_eq!((s.node_id, s.broker_rack.as_deref()), (2, Some("r")));
    assert_eq!((s.auto_create_topics_enable, s.delete_topic_enable), (false, true));
    assert_eq!((s.num_partitions, s.default_replication_factor), (3, 4));
    assert_eq!(s.producer_id_expiration, Duration::from_millis(5));
    assert_eq!((s.socket_send_buffer_bytes, s.socket_receive_buffer_bytes), (Some(6), None));
    assert_eq!((s.socket_request_max_bytes, s.socket_listen_backlog_size), (7, 8));
    assert_eq!((s.max_connections, s.max_connections_per_ip), (9, 10));
    assert_eq!(s.connections_max_idle, Some(Duration::from_millis(11)));
    assert_eq!((s.fetch_max_bytes, s.max_incremental_fetch_session_cache_slots), (1200, 13));
    assert_eq!((s.cores, s.memory_bytes), (Some(14), Some(15 << 30)));
    assert_eq!((s.http_listener.host.as_str(), s.http_listener.port), ("::1", 0));
    assert_eq!((s.journal_bytes, s.journal_bypass_bytes), (16 << 20, 17));
    assert_eq!((s.write_bytes, s.write_depth, s.log_level), (8192, 18, tracing::Level::DEBUG));
    assert_lines(given.warnings(), &[]);
}

#[test]
fn a_file_from_a_tuning_guide_does_what_its_author_meant() {
    let given = properties(
        "broker.id=4
         log.dirs = disks/a, disks/b
         log.segment.bytes=512MB
         log.retention.hours=48     # the weekend
         log.cleanup.policy=Delete  # not compact
         log.compression.type=lz4
         log.segment.ms=3600000
         log.flush.interval.ms=500
         log.cleaner.io.buffer.size=1048576
         num.io.threads=32
         kafka.jmx.port=5555",
    );
    let (settings, topic) = (given.loaded().settings, given.topic());
    assert_eq!(settings.node_id, 4);
    assert_eq!(settings.log_dirs, ["disks/a", "disks/b"].map(PathBuf::from));
    assert_eq!((topic.segment_bytes, topic.segment_ms), (512 << 20, 3_600_000));
    assert_eq!(topic.retention_ms, Some(48 * 3_600_000));
    assert_eq!(topic.cleanup_policy, CleanupPolicy { delete: true, compact: false });
    assert_eq!(topic.compression_type, Compression::Lz4);
    assert!(matches!(topic.flush, Flush::Timed { ms: 500, .. }));
    assert_lines(
        given.warnings(),
        &[
            ":6: log.compression.type=lz4: Read as `compression.type`",
            ":7: log.segment.ms=3600000: Read as `log.roll.ms`",
            "Use `skidway.memory.bytes`",
            "Use `skidway.cores`",
            "Scrape `/metrics` at `skidway.http.listener`",
        ],
    );
}

#[test]
fn the_report_has_a_line_for_every_key() {
    let given = properties("node.id=5\nnum.partitions=2\nnum.io.threads=4\ncolour=blue")
        .variable("KAFKA_NUM_PARTITIONS", "3")
        .flag("log.segment.bytes=1G");
    assert_eq!(
        given.output(),
        "\
ok       server.properties:1: node.id=5: Applied.
ok       server.properties:2: num.partitions: Overridden by KAFKA_NUM_PARTITIONS.
warning  server.properties:3: num.io.threads=4: No effect. There are no thread pools: each core \
does all of its own work. Use `skidway.cores`.
warning  server.properties:4: colour: Unknown setting, ignored. docs/settings.md lists them all.
ok       KAFKA_NUM_PARTITIONS: num.partitions=3: Applied.
ok       --override #1: log.segment.bytes=1073741824: Applied.
Node 5 keeps its data in data.
PLAINTEXT listens on 127.0.0.1:9092, advertised as 127.0.0.1:9092."
    );
}

#[test]
fn one_run_finds_every_problem_and_every_misspelt_key() {
    let given = properties("num.partitons=8\nmessage.max.bytes=1O48576\nlisteners=SSL://:9093")
        .variable("KAFKA_DELETE_TOPIC_ENABLE", "yes");
    assert_eq!(
        given.output(),
        "\
the settings cannot be used
error    server.properties:2: message.max.bytes=1O48576: Expected a size in bytes from 0 to \
2147483647.
error    server.properties:3: listeners=SSL://:9093: Listener SSL uses SSL, and \
`listener.name.ssl.ssl.keystore.location` is not set. TLS needs a key and its certificate. Set this \
to a JKS, PKCS12 or PEM file.
error    KAFKA_DELETE_TOPIC_ENABLE: delete.topic.enable=yes: Expected true or false.
warning  server.properties:1: num.partitons: Unknown setting, ignored. Did you mean \
`num.partitions`?"
    );
}

#[test]
fn an_unknown_key_gets_the_nearest_name() {
    for (key, meant) in [
        ("log.retenion.minutes", "log.retention.minutes"),
        ("log_segment_bytes", "log.segment.bytes"),
        ("advertised.listener", "advertised.listeners"),
        ("retention.ms", "log.retention.ms"),
        ("max.message.bytes", "message.max.bytes"),
        ("kafka.num.partitions", "num.partitions"),
        ("cores", "skidway.cores"),
    ] {
        let given = flags(&[&format!("{key}=1")]);
        assert_lines(given.warnings(), &[&format!("Did you mean `{meant}`?")]);
        assert!(given.values().is_empty(), "{key} was applied");
    }
    assert_lines(flags(&["remote.storage.enable=true"]).warnings(), &["Only a topic has"]);
}

#[test]
fn a_missing_file_is_named_with_the_cause() {
    let file = Some(PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("absent.toml"));
    let refusal = load(Sources { file, ..Sources::default() }).unwrap_err().to_string();
    assert!(refusal.contains("absent.toml: Cannot read the file: No such file"), "{refusal}");
}

#[test]
fn a_file_may_be_one_mebibyte_and_no_more() {
    let padded = |bytes: usize| "node.id=9\n#".to_owned() + &"-".repeat(bytes - 11);
    assert_eq!(file("a.toml", padded(1 << 20)).values().len(), 1);
    assert_lines(properties(padded((1 << 20) + 1)).problems(), &["larger than 1048576 bytes"]);
}

#[test]
fn a_file_may_hold_2000_keys_and_a_list_256_items() {
    assert_eq!(properties("node.id=9\n".repeat(2000)).loaded().settings.node_id, 9);
    assert_lines(properties("node.id=9\n".repeat(2001)).problems(), &["at most 2000 keys"]);

    let dirs = |count| (0..count).fold("log.dirs=".to_owned(), |list, n| format!("{list}d{n},"));
    assert_eq!(properties(dirs(256)).loaded().settings.log_dirs.len(), 256);
    assert_lines(properties(dirs(257)).problems(), &["at most 256 items"]);
}

#[test]
fn a_file_in_another_format_is_not_taken_for_unknown_keys() {
    for contents in ["[log]\ndirs = \"a\"", "{\n\"node.id\": 2\n}", "<settings/>"] {
        assert_lines(file("skidway.conf", contents).problems(), &[":1: Expected key=value."]);
    }
    assert_lines(properties(b"n\0o\0d\0e\0").problems(), &["it is not text"]);
}
