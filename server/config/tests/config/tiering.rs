//! The object store's settings, and Kafka's rules for a tiered topic. Nothing here opens a store.

use skidway_config::{Change, Cloud, Edit, LiveSettings, Overrides, StoreSettings, TopicTiering};

use crate::{Given, assert_lines, flags};

const ON: &str = "remote.log.storage.system.enable=true";
const KEYS: [&str; 2] =
    ["skidway.tiering.access.key=sesame1", "skidway.tiering.secret.key=sesame2"];

fn store_at(url: &str) -> Given {
    flags(&[ON, &format!("skidway.tiering.url={url}")])
}

fn with_keys(url: &str) -> Given {
    store_at(url).flag(KEYS[0]).flag(KEYS[1])
}

fn live() -> LiveSettings {
    store_at("file:///mnt/tier").loaded().settings.live(&Overrides::new(), &Overrides::new())
}

fn tiered(more: &str) -> Overrides {
    let settings = more.split_whitespace().chain(["remote.storage.enable=true"]);
    let pair =
        |setting: &str| setting.split_once('=').map(|(key, value)| (key.into(), value.into()));
    settings.filter_map(pair).collect()
}

#[test]
fn a_url_gives_the_cloud_the_bucket_and_the_prefix() {
    for (url, expected) in [
        ("s3://logs", (Cloud::S3, "logs", "")),
        ("gs://logs/a/b/", (Cloud::Gcs, "logs", "a/b")),
        ("az://logs/a", (Cloud::Azure, "logs", "a")),
    ] {
        let store = with_keys(url).loaded().settings.tiering.store;
        let Some(StoreSettings::Bucket(bucket)) = store else { panic!("{url} gives {store:?}") };
        assert_eq!((bucket.cloud, &*bucket.name, &*bucket.prefix), expected);
        assert_eq!(bucket.keys.unwrap().secret.expose(), "sesame2");
    }
}

#[test]
fn a_bad_store_is_refused_by_its_cause_and_shows_no_secret() {
    let endpoint =
        |text: &str| with_keys("s3://logs").flag(&format!("skidway.tiering.endpoint={text}"));
    let cases = [
        (store_at("s3://logs"), "Set `skidway.tiering.access.key`"),
        (store_at("az://logs").flag(KEYS[0]), "Set `skidway.tiering.secret.key`"),
        (store_at("gs://logs"), "Set `skidway.tiering.secret.key`"),
        (
            with_keys("s3://logs").flag("skidway.tiering.credentials=environment"),
            "would not be used",
        ),
        (with_keys("s3://me:sesame@logs"), "with no password"),
        (with_keys("s3://logs/../other"), "Expected s3://bucket/prefix"),
        (with_keys("s3://"), "Expected s3://bucket/prefix"),
        (with_keys("ftp://logs"), "Expected s3://bucket/prefix"),
        (store_at("file://relative"), "file:///directory"),
        (endpoint("127.0.0.1:8333"), "Expected https://host:port"),
        (endpoint("http://me:sesame@127.0.0.1"), "with no password"),
    ];
    for (given, cause) in cases {
        assert_lines(given.problems(), &[cause]);
        assert!(!given.output().contains("sesame"), "{}", given.output());
    }
}

#[test]
fn the_keys_are_neither_printed_nor_described() {
    let given = with_keys("s3://logs");
    let settings = given.loaded().settings;
    let described = settings.live(&Overrides::new(), &Overrides::new()).describe_broker(|_| true);
    assert!(!format!("{} {settings:?} {described:?}", given.output()).contains("sesame"));
}

#[test]
fn half_of_the_settings_only_warn_and_leave_tiering_off() {
    for (given, warning) in [
        (flags(&[ON]), "stays off until `skidway.tiering.url` is set"),
        (flags(&["skidway.tiering.url=s3://logs"]), "No effect until"),
    ] {
        assert_lines(given.warnings(), &[warning]);
        let settings = given.loaded().settings;
        assert_eq!(settings.tiering.store, None);
        assert!(settings.topic(&tiered("")).unwrap_err().to_string().contains("no tiered storage"));
    }
}

#[test]
fn local_retention_is_the_total_unless_it_is_set() {
    let topic = live().topic(&tiered("retention.ms=90 retention.bytes=80 local.retention.bytes=7"));
    let (local_retention_ms, local_retention_bytes) = (Some(90), Some(7));
    let expected = TopicTiering { local_retention_ms, local_retention_bytes, copy_disable: false };
    assert_eq!(topic.tiering, Some(expected));
}

#[test]
fn a_tiered_topic_is_not_compacted_and_keeps_no_more_locally_than_in_all() {
    for (settings, refusal) in [
        ("retention.ms=-1 local.retention.ms=5", None),
        ("retention.ms=5 local.retention.ms=5 remote.log.copy.disable=true", None),
        ("cleanup.policy=compact,delete", Some("A compacted topic cannot be tiered")),
        ("retention.ms=5 local.retention.ms=6", Some("no more than retention.ms")),
        ("retention.bytes=5 local.retention.bytes=-1", Some("no more than retention.bytes")),
        ("local.retention.ms=5 remote.log.copy.disable=true", Some("must be -2 or equal")),
    ] {
        let outcome = live().check_topic(&tiered(settings)).map_err(|error| error.to_string());
        assert_lines(Vec::from_iter(outcome.err()), refusal.as_slice());
    }
}

#[test]
fn tiering_is_switched_off_only_along_with_its_records() {
    let off = |current, edit| {
        let edits = vec![("remote.storage.enable".to_owned(), edit)];
        live().change_topic(&tiered(current), Change { replaces_all: false, edits })
    };
    for edit in [Edit::Set("false".into()), Edit::Delete] {
        assert!(
            off("", edit.clone()).unwrap_err().to_string().contains("That deletes the records")
        );
        assert!(off("remote.log.delete.on.disable=true", edit).is_ok());
    }
}
