use std::collections::BTreeMap;
use std::time::Duration;

use bytesize::{GIB, MIB};

use super::disk::{self, Forecast};
use super::facts::{self, Limits, Topic, Traffic};
use super::rules::{self, Advice, Remedy};
use crate::metrics::Page;

const HOUR_MS: u64 = 3_600_000;

type Settings = BTreeMap<String, String>;

fn settings(changes: &[(&str, u64)]) -> Settings {
    let defaults = [
        ("cleanup.policy", "delete"),
        ("segment.bytes", "1073741824"),
        ("segment.ms", "604800000"),
        ("retention.ms", "604800000"),
        ("retention.bytes", "-1"),
        ("local.retention.ms", "-2"),
        ("local.retention.bytes", "-2"),
        ("max.message.bytes", "1048588"),
    ];
    let defaults = defaults.map(|(key, value)| (key.to_owned(), value.to_owned()));
    let changes = changes.iter().map(|(key, value)| (key.to_string(), value.to_string()));
    defaults.into_iter().chain(changes).collect()
}

fn topic(settings: &Settings, rates: &[u64]) -> Topic {
    let limits = Limits::of(|key| settings.get(key).map(String::as_str)).unwrap();
    let traffic =
        Traffic { rates: rates.iter().map(|&it| it as f64).collect(), ..Traffic::default() };
    Topic { name: "t".to_owned(), is_internal: false, limits, traffic }
}

fn remedies(advice: impl IntoIterator<Item = Advice>) -> Vec<(String, u64)> {
    let settings = advice.into_iter().filter_map(|it| match it.remedy {
        Remedy::Topic(settings) => Some(settings),
        Remedy::Producers(_) => None,
    });
    settings.flatten().collect()
}

fn apply(settings: &mut Settings, remedies: Vec<(String, u64)>) {
    settings.extend(remedies.into_iter().map(|(key, value)| (key, value.to_string())));
}

#[test]
fn each_fault_gets_its_remedy_and_a_sound_topic_none() {
    type Pairs<'a> = &'a [(&'a str, u64)];
    let cases: [(Pairs, &[u64], Pairs); 8] = [
        (&[], &[MIB], &[]),
        (&[("retention.ms", HOUR_MS)], &[0], &[]),
        (&[("retention.ms", HOUR_MS)], &[MIB, 1000], &[("segment.ms", HOUR_MS / 10)]),
        (&[("retention.bytes", 500 * MIB)], &[0], &[("segment.bytes", 50 * MIB)]),
        (
            &[("segment.bytes", MIB)],
            &[MIB],
            &[("segment.bytes", 600 * MIB), ("segment.ms", 168 * HOUR_MS / 10)],
        ),
        (&[("segment.ms", 5000)], &[MIB], &[("segment.ms", 600_000)]),
        // Rolls cannot be rarer without loosening retention, or passing the usual size.
        (&[("segment.bytes", 10 * MIB), ("retention.bytes", 100 * MIB)], &[MIB], &[]),
        (&[], &[100 * MIB], &[]),
    ];
    for (changes, rates, wanted) in cases {
        let found = remedies(rules::for_topic(&topic(&settings(changes), rates)));
        let found = Vec::from_iter(found.iter().map(|(key, value)| (key.as_str(), *value)));
        assert_eq!(found, wanted, "{changes:?} at {rates:?}");
    }
}

#[test]
fn retention_counts_only_where_it_frees_this_disk() {
    let mut settings = settings(&[("retention.ms", HOUR_MS), ("local.retention.ms", 60_000)]);
    let kept = |settings: &Settings| topic(settings, &[1]).limits.retention_seconds;
    assert_eq!(kept(&settings), Some(3600.0));
    settings.insert("remote.storage.enable".to_owned(), "true".to_owned());
    assert_eq!(kept(&settings), Some(60.0));
    settings.insert("cleanup.policy".to_owned(), "compact".to_owned());
    assert_eq!(kept(&settings), None);
}

#[test]
fn only_many_small_batches_call_for_lingering() {
    for (batches_per_second, bytes, is_wanted) in
        [(5e3, 200.0, true), (50.0, 200.0, false), (5e3, 9e3, false)]
    {
        let mut topic = topic(&settings(&[]), &[MIB]);
        topic.traffic.batches_per_second = batches_per_second;
        topic.traffic.produced_per_second = batches_per_second * bytes;
        let advice = rules::for_topic(&topic);
        assert_eq!(advice.iter().any(|it| matches!(it.remedy, Remedy::Producers(_))), is_wanted);
    }
}

#[test]
fn the_disk_needed_is_retention_and_a_segment_and_a_cut_to_the_large_topic_makes_it_fit() {
    let (mut large, rates) = (settings(&[("retention.ms", 10 * HOUR_MS)]), [MIB, 2 * MIB, 0]);
    let needed = disk::needed(&topic(&large, &rates));
    assert_eq!(needed, Some((3 * MIB * 36_000 + 2 * GIB) as f64));

    let forecast = |large: &Settings, gib: u64| {
        let mut topics = [topic(large, &rates), topic(&settings(&[]), &[100])];
        topics[0].traffic.largest_bytes = (30 * GIB) as f64;
        let Forecast { verdict, cuts } = disk::forecast(&topics, (gib * GIB) as f64);
        (verdict, Vec::from_iter(cuts.into_iter().map(|(_, advice)| advice)))
    };
    assert_eq!(forecast(&large, 200).1, []);
    let (verdict, too_deep) = forecast(&large, 20);
    assert!(
        too_deep.is_empty() && verdict.ends_with("The largest is t, with 107.5 GiB."),
        "{verdict}"
    );

    let (_, cuts) = forecast(&large, 50);
    assert!(matches!(&cuts[..], [only] if only.finding.contains("removes 10.7 GiB")), "{cuts:?}");
    apply(&mut large, remedies(cuts));
    assert!(forecast(&large, 50).0.ends_with("there is for them."));
    assert!(disk::needed(&topic(&large, &rates)).unwrap() > (38 * GIB) as f64);

    large.extend(["retention.ms", "retention.bytes"].map(|key| (key.to_owned(), "-1".to_owned())));
    assert!(forecast(&large, 50).0.ends_with("will fill the rest in 4.7 hours."));
}

#[test]
fn directories_on_one_file_system_share_its_room() {
    let mut page = Page::default();
    for (dir, size, free) in
        [("a", 9 * GIB, GIB), ("b", 9 * GIB, GIB + 4096), ("c", 9 * GIB, 2 * GIB)]
    {
        page.add(&format!("skidway_log_dir_size_bytes{{dir=\"/{dir}\"}} {size}"));
        page.add(&format!("skidway_log_dir_free_bytes{{dir=\"/{dir}\"}} {free}"));
    }
    assert_eq!(facts::free_bytes(&page), (3 * GIB) as f64);
}

#[test]
fn advice_that_is_taken_leaves_nothing_more_to_say() {
    for seed in 0..5000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut between =
            |least: f64, most: f64| (least * (most / least).powf(random.f64())) as u64;
        let mut settings = settings(&[
            ("segment.bytes", between(2.1e6, 2e9)),
            ("segment.ms", between(1.0, 1e10)),
            ("retention.ms", between(1e3, 1e10)),
            ("retention.bytes", between(1e5, 1e13)),
        ]);
        let rates = [between(1.0, 1e9), between(1.0, 1e9)];
        let first = remedies(rules::for_topic(&topic(&settings, &rates)));
        apply(&mut settings, first.clone());
        assert_eq!(rules::for_topic(&topic(&settings, &rates)), [], "seed {seed}, after {first:?}");
    }
}

#[test]
fn rates_come_from_offsets_even_where_segments_go_or_nothing_leads() {
    let page = |step: u64| {
        let mut page = Page::default();
        let mut add =
            |name: &str, labels: &str, value: u64| page.add(&format!("{name}{{{labels}}} {value}"));
        for (name, value) in [("bytesin", 5000), ("messagesin", 50), ("totalproducerequests", 10)] {
            add(
                &format!("kafka_server_brokertopicmetrics_{name}_total"),
                r#"topic="led""#,
                value * step,
            );
        }
        for (topic, size, start, end) in [
            ("led", 9000 - 4000 * step, 90 * step, 90 + 50 * step),
            ("followed", 8000, 0, 20 + 20 * step),
        ] {
            let labels = format!(r#"topic="{topic}",partition="0""#);
            add("kafka_log_log_size", &labels, size);
            add("kafka_log_log_logstartoffset", &labels, start);
            add("kafka_log_log_logendoffset", &labels, end);
        }
        page
    };
    let (before, after) = (page(0), page(1));
    let found = facts::traffic(&before, &after, Duration::from_secs(10)).unwrap();
    assert_eq!((found["led"].rate(), found["led"].mean_batch_bytes()), (500.0, Some(500.0)));
    assert_eq!((found["followed"].rate(), found["followed"].mean_batch_bytes()), (400.0, None));
}
