use std::fs;

use anyhow::Result;

use super::*;

const PAGE: &str = include_str!("../../../docs/workloads.md");

const ORDERS_YAML: &str = "\
name: Orders over 3 topics / 12 partitions
topics: 3
partitionsPerTopic: 4
keyDistributor: \"RANDOM_NANO\"
messageSize: 300
useRandomizedPayloads: true
randomBytesRatio: 0.7
randomizedPayloadPoolSize: 50
payloadFile: absent.data
subscriptionsPerTopic: 2
consumerPerSubscription: 3
producersPerTopic: 5
producerRate: 7000
consumerBacklogSizeGB: 6
backlogDrainRatio: 0.9
warmupDurationMinutes: 0
testDurationMinutes: 2
";

const LEAST_YAML: &str = "\
topics: 1
partitionsPerTopic: 2
messageSize: 64
producersPerTopic: 1
testDurationMinutes: 1
";

fn load(name_or_path: &str, overrides: &[&str]) -> Result<Workload> {
    let pairs = overrides.iter().map(|pair| pair.split_once('=').unwrap());
    let pairs: Vec<_> = pairs.map(|(key, text)| (key.to_owned(), text.to_owned())).collect();
    Workload::load(name_or_path, &pairs)
}

fn load_file(name: &str, bytes: impl AsRef<[u8]>, overrides: &[&str]) -> Result<Workload> {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join(name);
    fs::write(&path, bytes).unwrap();
    load(path.to_str().unwrap(), overrides)
}

/// With no built-in beneath, so that tuning those changes no test.
fn defaults_with(overrides: &[&str]) -> Result<Workload> {
    load_file("plain.toml", "# Nothing is set.", overrides)
}

#[track_caller]
fn assert_refused(outcome: Result<Workload>, wanted: &str) {
    let error = format!("{:#}", outcome.unwrap_err());
    assert!(error.contains(wanted), "{wanted:?} is not in {error:?}");
}

/// The cells of the table under a heading.
fn page_rows(heading: &str) -> Vec<Vec<&'static str>> {
    let lines = PAGE.split_once(heading).unwrap().1.lines();
    let table = lines.skip_while(|l| !l.starts_with('|')).take_while(|l| l.starts_with('|'));
    let cells = |line: &'static str| line.split('|').skip(1).map(|c| c.trim().trim_matches('`'));
    table.skip(2).map(|line| cells(line).collect()).collect()
}

#[test]
fn a_file_sets_every_field_and_the_facts_set_them_again() {
    let text = r#"
        name = "orders-2"
        about = """Orders,
                   all day."""
        rate = [100, 200]
        record_size = "1kB"
        compressibility = 0.25
        keys = 1e3
        batch_size = "1.5 MiB"
        linger = "1500us"
        request_size = 2_097_152
        in_flight = 7
        codec = "ZSTD"
        acks = 1
        idempotent = false
        producers = 3
        consumer_groups = 2
        consumers = 4
        partitions = 12
        replicas = 3
        tls = true
        cleanup = "retention"
        backlog = "5GiB"
        warm_up = 0
        duration = "1m 30s"
        [topic]
        segment.bytes = 1048576
        "cleanup.policy" = ["compact", "delete"]
    "#;
    let topic = [("segment.bytes", "1048576"), ("cleanup.policy", "compact, delete")];
    let wanted = Workload {
        name: "orders-2".to_owned(),
        about: "Orders, all day.".to_owned(),
        rate: Rate::Fixed(vec![100, 200]),
        record_bytes: 1000,
        compressibility: 0.25,
        keys: 1000,
        batch_bytes: 3 << 19,
        linger: Duration::from_micros(1500),
        request_bytes: 2 << 20,
        in_flight: 7,
        codec: Codec::Zstd,
        acks: Acks::Leader,
        idempotent: false,
        producers: 3,
        consumer_groups: 2,
        consumers: 4,
        partitions: 12,
        replicas: 3,
        tls: true,
        topic_settings: topic.map(|(key, value)| (key.to_owned(), value.to_owned())).into(),
        cleanup: Cleanup::Retention,
        backlog_bytes: 5 << 30,
        warm_up: Duration::ZERO,
        duration: Duration::from_secs(90),
    };
    assert_eq!(load_file("w.toml", text, &[]).unwrap(), wanted);
    assert_eq!(
        wanted.summary(),
        "100 to 200 records/s, 1000 B records, 1536 KiB batches, 1000 keys, zstd, 3 producers, \
         12 partitions, 3 replicas, TLS, 2 consumer groups, 5 GiB backlog, \
         cleanup.policy=compact, delete, segment.bytes=1048576"
    );

    let mut facts = wanted.facts();
    let topic = "cleanup.policy=compact, delete segment.bytes=1048576".to_owned();
    assert_eq!(facts.pop(), Some(("topic", topic)));
    let facts: Vec<_> = facts.into_iter().map(|(key, text)| (key.to_owned(), text)).collect();
    let (name, about) = (wanted.name.clone(), wanted.about.clone());
    let topic_settings = wanted.topic_settings.clone();
    let again = Workload::load("bulk", &facts).unwrap();
    assert_eq!(Workload { name, about, topic_settings, ..again }, wanted);
}

#[test]
fn every_built_in_file_loads_by_its_name_and_says_what_it_is() {
    let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/workloads")).unwrap();
    assert_eq!(files.count(), built_in_names().len());
    for name in built_in_names() {
        let workload = load(name, &[]).unwrap();
        assert_eq!(workload.name, name);
        assert!(workload.about.ends_with('.'), "{name}");
    }
}

#[test]
fn retention_and_compaction_offer_the_very_load_of_their_twin() {
    let twin = load("updates", &[]).unwrap();
    for (name, setting) in [("retention", "retention.bytes"), ("compaction", "cleanup.policy")] {
        let mut disturbed = load(name, &[]).unwrap();
        disturbed.topic_settings.remove(setting).unwrap();
        let (name, about) = (twin.name.clone(), twin.about.clone());
        assert_eq!(Workload { name, about, cleanup: Cleanup::None, ..disturbed }, twin);
    }
}

#[test]
fn overrides_beat_the_file_which_beats_its_base() {
    let text = "base = 'rolls'\nproducers = 9\nkeys = 1\ntopic.retention.ms = 5";
    let overrides = ["keys=2", "keys=3", "batch_size=3KiB", "topic.retention.ms=6"];
    let mut wanted = Workload {
        name: "mine".to_owned(),
        about: String::new(),
        producers: 9,
        keys: 3,
        batch_bytes: 3 << 10,
        ..load("rolls", &[]).unwrap()
    };
    wanted.topic_settings.insert("retention.ms".to_owned(), "6".to_owned());
    assert_eq!(load_file("mine.toml", text, &overrides).unwrap(), wanted);
}

#[test]
fn a_rate_is_typed_without_quoting() {
    for (text, wanted) in [
        ("max", Rate::Max),
        ("50_000", Rate::Fixed(vec![50_000])),
        ("500,1000,2000", Rate::Fixed(vec![500, 1000, 2000])),
        ("[12,500]", Rate::Fixed(vec![12, 500])),
        ("p99:2.5ms", Rate::Search { p99: Duration::from_micros(2500) }),
    ] {
        assert_eq!(defaults_with(&[&format!("rate={text}")]).unwrap().rate, wanted);
    }
}

#[test]
fn idempotence_gives_way_unless_it_was_asked_for() {
    assert!(defaults_with(&["acks=-1", "in_flight=5"]).unwrap().idempotent);
    for conflict in ["acks=0", "acks=1", "in_flight=6"] {
        assert!(!defaults_with(&[conflict]).unwrap().idempotent);
        assert_refused(defaults_with(&[conflict, "idempotent=true"]), "idempotent = true needs");
    }
}

#[test]
fn an_error_names_the_file_the_key_and_the_cause() {
    for (text, wanted) in [
        ("producer = 2", r#"producer = "2": there is no such key; did you mean producers?"#),
        ("[client]\nid = 2", r#"client.id = "2": there is no such key; the keys are name,"#),
        ("base = 'bluk'", r#"base = "bluk": it must be one of bulk,"#),
        ("record_size = 15", r#"record_size = "15": it must be from 16 B"#),
        ("batch_size = 'big'", r#"batch_size = "big": it must be a size"#),
        ("duration = 5", r#"duration = "5": it must be a duration"#),
        ("producers = -1", r#"producers = "-1": it must be a whole number"#),
        ("compressibility = nan", r#"compressibility = "NaN": it must be a number"#),
        ("codec = 'lzo'", r#"codec = "lzo": it must be one of none, gzip"#),
        ("rate = 0", r#"rate = "0": a rate is max"#),
        ("rate = []", r#"rate = "": a rate is max"#),
        ("rate = [5, 5]", r#"rate = "5, 5": 5 is listed twice"#),
        ("rate = '12,500'", r#"rate = "12,500": a comma here could mark thousands"#),
        ("rate = [[1]]", r#""rate" cannot hold this array"#),
        ("name = '../up'", r#"name = "../up": a name must start with"#),
        ("name = 'a<b>'", r#"name = "a<b>": a name must start with"#),
        (r#"about = "\u001b[2J""#, r#"about = "\u{1b}[2J": it must have no control"#),
        ("topic.a.b = 1\ntopic.'a.b' = 2", r#""topic.a.b" is set twice"#),
        ("\nrate = max", "TOML parse error at line 2"),
        ("consumer_groups = 101\nconsumers = 100", "consumer_groups x consumers is 10100"),
        ("producers = 1001\npartitions = 10000", "producers x partitions is 10010000"),
        (
            "producers = 1000\npartitions = 10000\nconsumer_groups = 11",
            "producers x partitions x consumer_groups is 110000000",
        ),
        ("cleanup = 'compaction'", "cleanup = compaction needs keys"),
        ("base = 'compaction'\nproducers = 2", "cleanup = compaction needs keys, and only one"),
        ("\n", "it is empty"),
        (&"#".repeat((1 << 20) + 1), "it is larger than"),
    ] {
        assert_refused(load_file("w.toml", text, &[]), &format!("w.toml: {wanted}"));
    }
    assert_refused(load("bulk", &["linger=soon"]), r#"--set: linger = "soon": it must be"#);
    assert_refused(load("bluk", &[]), "or one of bulk, thin");
    assert_refused(load("absent.toml", &[]), "cannot read absent.toml: No such file");
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    for (name, text) in [("w.TOML", "about = 'Café'\nkeys = 3\n"), ("w.yml", ORDERS_YAML)] {
        let wanted = load_file(name, text, &[]).unwrap();
        let saved = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let utf16: Vec<_> = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(load_file(name, saved, &[]).unwrap(), wanted);
        assert_eq!(load_file(name, utf16, &[]).unwrap(), wanted);
    }
    assert_eq!(load_file("w.toml", b"keys = 3 # caf\xe9", &[]).unwrap().keys, 3);
    assert_refused(load_file("w.toml", b"about = 'caf\xe9'", &[]), "not UTF-8");
}

#[test]
fn a_file_of_any_name_gives_a_plain_one() {
    let long = "é".repeat(100);
    for (stem, wanted) in
        [("My <b> (1)", "My-b-1"), (".-x", "x"), ("&", "workload"), (&long, &long[..128])]
    {
        assert_eq!(load_file(&format!("{stem}.toml"), "keys = 1", &[]).unwrap().name, wanted);
    }
}

#[test]
fn open_messaging_topics_become_one() {
    let wanted = Workload {
        name: "orders".to_owned(),
        about: "Orders over 3 topics / 12 partitions".to_owned(),
        rate: Rate::Fixed(vec![7000]),
        record_bytes: 300,
        compressibility: 0.3,
        keys: 10_000,
        producers: 15,
        consumer_groups: 2,
        consumers: 9,
        partitions: 12,
        backlog_bytes: 3 << 30,
        warm_up: Duration::ZERO,
        duration: Duration::from_secs(120),
        ..Workload::default()
    };
    assert_eq!(load_file("orders.yaml", ORDERS_YAML, &[]).unwrap(), wanted);
}

#[test]
fn open_messaging_fields_that_are_left_out_have_its_defaults() {
    let wanted = Workload {
        name: "least".to_owned(),
        rate: Rate::Search { p99: Duration::from_secs(1) },
        record_bytes: 64,
        partitions: 2,
        warm_up: Duration::from_secs(60),
        duration: Duration::from_secs(60),
        ..Workload::default()
    };
    assert_eq!(load_file("least.yaml", LEAST_YAML, &[]).unwrap(), wanted);
}

#[test]
fn an_open_messaging_error_names_its_field() {
    for (more, wanted) in [
        ("producerRte: 5", "producerRte"),
        ("producerRate: fast", "producerRate"),
        ("keyDistributor: ZIPF", "ZIPF"),
        ("consumerBacklogSizeGB: 1", "consumerBacklogSizeGB needs subscriptionsPerTopic"),
        ("useRandomizedPayloads: true\nrandomBytesRatio: 2", "randomBytesRatio = 2"),
    ] {
        assert_refused(load_file("w.yaml", format!("{LEAST_YAML}{more}"), &[]), wanted);
    }
    assert_refused(load_file("w.yaml", "name: A driver", &[]), "topics");
}

#[test]
fn an_override_mends_a_file_that_is_past_a_limit() {
    let text = LEAST_YAML.replace("topics: 1", "topics: 70000");
    let wanted = r#"w.yaml: topics x producersPerTopic: producers = "70000": it must be"#;
    assert_refused(load_file("w.yaml", &text, &[]), wanted);
    assert_eq!(load_file("w.yaml", &text, &["producers=8"]).unwrap().partitions, 140_000);
}

#[test]
fn nesting_and_aliases_are_bounded() {
    let deep = format!("{}{}", "[".repeat(10_000), "]".repeat(10_000));
    assert_refused(load_file("w.toml", format!("rate = {deep}"), &[]), "w.toml: TOML parse error");
    let yaml = format!("{LEAST_YAML}payloadFile: {deep}");
    assert_refused(load_file("w.yaml", yaml, &[]), "w.yaml: ");

    let mut yaml = format!("{LEAST_YAML}payloadFile:\n- &a0 [x, x]\n");
    for level in 1..40 {
        yaml += &format!("- &a{level} [*a{0}, *a{0}]\n", level - 1);
    }
    assert_refused(load_file("w.yaml", yaml, &[]), "w.yaml: ");
}

#[test]
fn the_page_lists_the_built_ins() {
    let names: Vec<_> = page_rows("## Built-in").iter().map(|row| row[0]).collect();
    assert_eq!(names, built_in_names());
}

#[test]
fn the_page_gives_each_key_with_its_default_and_limits() {
    let rows = page_rows("## Keys");
    let names = ["base"].into_iter().chain(keys::all().map(|key| key.name)).chain(["topic.*"]);
    assert_eq!(rows.iter().map(|row| row[0]).collect::<Vec<_>>(), names.collect::<Vec<_>>());

    for key in keys::SETTINGS {
        let row = rows.iter().find(|row| row[0] == key.name).unwrap();
        assert_eq!(row[1], (key.show)(&Workload::default()), "the default of {}", key.name);
        if let Some((least, most)) = row[2].split_once(" to ") {
            let with = |text: &str| defaults_with(&[&format!("{}={text}", key.name)]);
            assert_eq!((key.show)(&with(least).unwrap()), least);
            assert_eq!((key.show)(&with(most).unwrap()), most);
            assert_refused(with(&format!("1{most}")), row[2]);
        }
    }
}
