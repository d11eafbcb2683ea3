//! Settings that clients change while the broker runs, each seen by its effect.

use std::collections::BTreeMap;
use std::io::Write;
use std::net::{Shutdown, TcpStream};
use std::thread;

use bytes::Bytes;
use kafka_protocol::ResponseError::{
    InvalidConfig, InvalidRecord, InvalidRequest, InvalidTimestamp, MessageTooLarge,
    PolicyViolation, RecordListTooLarge,
};
use skidway_client::configs::Edit::{self, Append, Delete, Set};
use skidway_client::configs::Resource;
use skidway_client::{Connection, Topic, request};
use skidway_config::{Kind, Support, table};
use skidway_harness::{Broker, Setup};
use skidway_storage::batch::{Builder, Codec};

use crate::flush::{AN_HOUR, assert_synced, assert_timed};
use crate::rig::{
    Client, KIB, SMALL_SEGMENTS, assert_mentions, batches, files, outcome, setup, start, wait_until,
};

const TOPIC: i8 = 1;
const THIS_BROKER: i8 = 2;
const ALL_BROKERS: i8 = 3;
const START: i8 = 4;

impl Client {
    #[track_caller]
    fn edit(&mut self, resource: &Resource, edits: &[Edit<'_>]) {
        let result = self.ask(&resource.edit(edits)).responses.remove(0);
        assert_eq!(outcome(result.error_code), Ok(()), "{:?}", result.error_message);
    }

    /// Each with its value and source.
    #[track_caller]
    pub(crate) fn settings(&mut self, resource: &Resource) -> BTreeMap<String, (String, i8)> {
        let result = self.ask(&resource.describe(&[])).results.remove(0);
        assert_eq!(outcome(result.error_code), Ok(()), "{:?}", result.error_message);
        let settings = result.configs.into_iter().filter_map(|config| {
            Some((config.name.to_string(), (config.value?.to_string(), config.config_source)))
        });
        settings.collect()
    }

    /// The largest batch that each partition takes, of these sizes in KiB.
    fn largest_taken(&mut self, topic: &Topic, sizes: &[usize]) -> [usize; 2] {
        [0, 1].map(|partition| {
            let is_taken =
                |&kib: &usize| match self.produce(topic, partition, &batches::sized(kib * KIB)) {
                    Err(MessageTooLarge) => false,
                    taken => taken.map(|_| true).unwrap(),
                };
            sizes.iter().copied().filter(is_taken).max().unwrap_or(0)
        })
    }
}

/// Looks for something to delete or compact all the time.
fn eager() -> Setup {
    let setup = setup().set("log.initial.task.delay.ms", 0);
    setup.set("log.retention.check.interval.ms", 20).set("log.cleaner.backoff.ms", 20)
}

fn of(topic: &Topic) -> Resource {
    Resource::topic(&topic.name)
}

#[test]
fn the_sync_mode_changes_on_a_topic_and_through_the_brokers_default() {
    let (broker, mut client) = start(setup());
    let (topic, other) = (client.create("events", 1, &[]), client.create("other", 1, &[]));
    client.edit(&of(&topic), &[Set("flush.ms", AN_HOUR)]);
    assert_timed(&broker, &topic);
    client.edit(&of(&topic), &[Set("flush.ms", "0")]);
    assert_synced(&broker, &topic);

    client.edit(&Resource::all_brokers(), &[Set("log.flush.interval.ms", AN_HOUR)]);
    assert_timed(&broker, &other);
    assert_synced(&broker, &topic);
}

#[test]
fn the_open_segment_rolls_at_the_new_size() {
    let (broker, mut client) = start(setup());
    let topic = client.create("events", 1, &[]);
    client.fill(&topic, 0, 4, 400 * KIB);
    client.edit(&of(&topic), &[Set(SMALL_SEGMENTS.0, SMALL_SEGMENTS.1)]);
    client.fill(&topic, 0, 5, 400 * KIB);

    let stopped = broker.terminate();
    let segments = files::segments(&files::partition_dir(&stopped.log_dir(), &topic, 0));
    let counts: Vec<_> = segments.iter().map(|segment| files::batches_in(segment).len()).collect();
    assert_eq!(counts, [4, 2, 2, 1]);
}

#[test]
fn records_go_once_retention_is_shortened_on_a_topic_or_on_the_broker() {
    let (_broker, mut client) = start(eager());
    let [by_time, by_size] = ["by-time", "by-size"].map(|name| {
        let topic = client.create(name, 1, &[SMALL_SEGMENTS]);
        client.fill(&topic, 0, 3, 600 * KIB);
        topic
    });
    let earliest =
        |client: &mut Client, topic| client.list_offset(topic, 0, request::EARLIEST).offset;

    client.edit(&of(&by_time), &[Set("retention.ms", "1")]);
    wait_until("all have expired", || earliest(&mut client, &by_time) == 3);
    assert_eq!(earliest(&mut client, &by_size), 0);
    client.edit(&Resource::broker(1), &[Set("log.retention.bytes", "1000")]);
    wait_until("one segment is left", || earliest(&mut client, &by_size) == 2);
}

fn keyed(key: &str, value: Option<&[u8]>) -> Bytes {
    Builder::new(Codec::None).record(batches::now_ms(), Some(key.as_bytes()), value).build()
}

#[test]
fn a_topic_that_becomes_compacted_loses_its_overwritten_records() {
    let (_broker, mut client) = start(eager());
    let topic = client.create("events", 1, &[SMALL_SEGMENTS]);
    for _ in 0..4 {
        client.produce(&topic, 0, &keyed("k", Some(&[0; 600 * KIB]))).unwrap();
    }
    client.edit(&of(&topic), &[Set("cleanup.policy", "compact")]);
    wait_until("the first is gone", || {
        let fetched = batches::fetched(&client.fetch(&topic, 0, 0));
        fetched.first().is_some_and(|batch| batches::header(batch).base_offset.0 > 0)
    });
}

#[test]
fn no_extreme_of_any_topic_setting_takes_a_partition_offline_or_stops_a_start() {
    let (broker, mut client) = start(eager());
    let mut topics = Vec::new();
    for setting in table().filter(|setting| setting.support == Support::Applied) {
        let (Some(name), Kind::Integer(range)) = (setting.topic_name(), setting.kind) else {
            continue;
        };
        for extreme in [range.min, range.max].map(|extreme| extreme.to_string()) {
            let settings =
                [("cleanup.policy", "compact,delete"), ("internal.segment.bytes", "200")];
            let topic = client.create(&format!("{name}.{extreme}"), 1, &settings);
            client.produce(&topic, 0, &keyed("k", Some(b"v"))).unwrap();
            client.edit(&of(&topic), &[Set(name, &extreme)]);
            topics.push((topic, name));
        }
    }
    let write = |client: &mut Client, topic: &Topic| {
        for value in [Some(&b"v"[..]), None, None] {
            // A limit of nothing refuses every batch, which is its job.
            let refusal = client.produce(topic, 0, &keyed("k", value)).err();
            let is_a_limit =
                |error| [MessageTooLarge, RecordListTooLarge, InvalidTimestamp].contains(&error);
            assert!(refusal.is_none_or(is_a_limit), "{refusal:?} for {:?}", topic.name);
        }
    };
    topics.iter().for_each(|(topic, _)| write(&mut client, topic));

    let (broker, mut client) = start(broker.kill());
    for (topic, name) in &topics {
        write(&mut client, topic);
        client.edit(&of(topic), &[Delete(name)]);
        client.produce(topic, 0, &keyed("k", None)).unwrap();
    }
    broker.terminate();
}

#[test]
fn the_rules_for_records_hold_from_the_reply_on() {
    let (_broker, mut client) = start(setup());
    let topic = client.create("events", 2, &[]);
    let keyless = batches::of(Codec::None, &["a value"]);
    for _ in 0..10 {
        client.edit(&of(&topic), &[Append("cleanup.policy", "compact")]);
        assert_eq!(
            [0, 1].map(|index| client.produce(&topic, index, &keyless)),
            [Err(InvalidRecord); 2]
        );
        client.edit(&of(&topic), &[Delete("cleanup.policy"), Set("compression.type", "zstd")]);
        for index in 0..2 {
            let offset = client.produce(&topic, index, &keyless).unwrap();
            let stored = batches::fetched(&client.fetch(&topic, index, offset));
            assert_eq!(batches::header(&stored[0]).codec(), Codec::Zstd);
        }
    }
}

#[test]
fn each_level_outlives_a_kill_and_gives_way_to_the_next_when_deleted() {
    let (broker, mut client) = start(setup().set("message.max.bytes", 2 * KIB));
    let topic = client.create("events", 2, &[]);
    let levels = [
        (of(&topic), "max.message.bytes", 8, TOPIC),
        (Resource::broker(1), "message.max.bytes", 6, THIS_BROKER),
        (Resource::all_brokers(), "message.max.bytes", 4, ALL_BROKERS),
    ];
    for (resource, name, kib, _) in &levels {
        client.edit(resource, &[Set(name, &(kib * KIB).to_string())]);
    }
    let assert_limit = |client: &mut Client, kib: usize, source| {
        assert_eq!(
            client.settings(&of(&topic))["max.message.bytes"],
            ((kib * KIB).to_string(), source)
        );
        assert_eq!(client.largest_taken(&topic, &[1, 3, 5, 7, 9]), [kib - 1; 2]);
    };

    let (broker, mut client) = start(broker.kill());
    for (resource, name, kib, source) in &levels {
        assert_limit(&mut client, *kib, *source);
        client.edit(resource, &[Delete(name)]);
    }
    assert_limit(&mut client, 2, START);
    let (_broker, mut client) = start(broker.kill());
    assert_limit(&mut client, 2, START);
}

#[test]
fn a_refused_change_names_its_cause_and_changes_nothing() {
    let (broker, mut client) = start(setup());
    let topic = client.create("events", 1, &[("retention.ms", AN_HOUR)]);
    let resources =
        [of(&topic), Resource::broker(1), Resource::all_brokers(), Resource::loggers(1)];
    let everything =
        |client: &mut Client| resources.each_ref().map(|resource| client.settings(resource));
    let before = everything(&mut client);

    let sound = [
        Set("max.message.bytes", "1"),
        Set("message.max.bytes", "1"),
        Set("message.max.bytes", "1"),
        Set("root", "TRACE"),
    ];
    for (index, name, value, error) in [
        (0, "retention.ms", "soon", InvalidConfig),
        (0, "skidway.cores", "2", InvalidConfig),
        (1, "log.segment.bytes", "17", InvalidRequest),
        (1, "max.connections", "1", InvalidRequest),
        (2, "log.flush.interval.ms", "-5", InvalidRequest),
        (3, "skidway_broker", "LOUD", InvalidConfig),
        (3, "kafka.log", "INFO", InvalidConfig),
    ] {
        let result = client
            .ask(&resources[index].edit(&[sound[index], Set(name, value)]))
            .responses
            .remove(0);
        assert_eq!(outcome(result.error_code), Err(error), "{name}");
        assert_mentions(&result.error_message.unwrap(), &[name]);
    }
    let mut strange = resources[0].edit(&sound[..1]);
    strange.resources[0].configs[0].config_operation = 4;
    assert_eq!(outcome(client.ask(&strange).responses[0].error_code), Err(InvalidRequest));
    for (resource, edit) in resources.iter().zip(sound) {
        let validated = client.ask(&resource.edit(&[edit]).with_validate_only(true));
        assert_eq!(outcome(validated.responses[0].error_code), Ok(()));
    }
    assert_eq!(everything(&mut client), before);
    client.assert_round_trip(&topic, 0);

    let (_broker, mut client) = start(broker.kill());
    assert_eq!(everything(&mut client), before);
}

#[test]
fn stored_settings_that_contradict_the_next_starts_leave_every_partition_served() {
    let (broker, mut client) = start(setup());
    let topic = client.create("events", 1, &[]);
    client.edit(&Resource::all_brokers(), &[Set("log.cleaner.min.compaction.lag.ms", "100")]);
    let (broker, mut client) = start(broker.kill().set("log.cleaner.max.compaction.lag.ms", 1));
    wait_until("the broker has warned", || {
        broker.stderr().contains("log.cleaner.min.compaction.lag.ms")
    });
    client.assert_round_trip(&topic, 0);
    client.edit(&Resource::all_brokers(), &[Delete("log.cleaner.min.compaction.lag.ms")]);
}

#[test]
fn edits_from_many_connections_at_once_all_survive() {
    const LIST: &str = "leader.replication.throttled.replicas";
    let (broker, mut client) = start(setup());
    let topic = of(&client.create("events", 1, &[]));
    thread::scope(|scope| {
        for writer in 0..6 {
            let (mut client, topic) = (Client::of(&broker), &topic);
            scope.spawn(move || {
                (0..10).for_each(|n| client.edit(topic, &[Append(LIST, &format!("{writer}:{n}"))]))
            });
        }
    });
    assert_eq!(client.settings(&topic)[LIST].0.split(',').count(), 60);
}

/// Sends no more than this, and once the broker has hung up gives how its log names the client.
fn hung_up_on(broker: &Broker, bytes: &[u8]) -> String {
    let mut stream = TcpStream::connect(broker.address()).unwrap();
    stream.write_all(bytes).unwrap();
    stream.shutdown(Shutdown::Write).ok();
    let peer = format!("peer={}\n", stream.local_addr().unwrap());
    Client(Connection::over(stream).unwrap()).assert_closed("a bad frame");
    peer
}

/// A frame cut short is logged at `debug`. A negative size is a warning, which shows that the log
/// has been read that far.
fn logs_at_debug(broker: &Broker) -> bool {
    let [debug, warning] =
        [&[0, 0, 0, 9, 0][..], &[0xff; 4]].map(|bytes| hung_up_on(broker, bytes));
    wait_until("the warning is logged", || broker.stderr().contains(&warning));
    broker.stderr().contains(&debug)
}

#[test]
fn log_levels_change_what_is_logged_until_the_next_start() {
    const MODULE: &str = "skidway_broker.connection";
    let (broker, mut client) = start(setup());
    let loggers = Resource::loggers(1);
    for (edits, is_logged) in [
        (&[][..], false),
        (&[Set("root", "DEBUG")], true),
        (&[Set("skidway_broker", "INFO")], false),
        (&[Set("root", "INFO"), Set(MODULE, "TRACE")], true),
        (&[Delete(MODULE), Set("openraft", "ERROR")], false),
    ] {
        client.edit(&loggers, edits);
        assert_eq!(logs_at_debug(&broker), is_logged, "after {edits:?}");
    }
    assert_eq!(client.settings(&loggers)["openraft"].0, "ERROR");
    let (_broker, mut client) = start(broker.kill());
    assert_eq!(client.settings(&loggers)["openraft"].0, "WARN");
}

#[test]
fn a_resource_named_200_000_times_is_described_once_and_not_altered() {
    let (_broker, mut client) = start(setup());
    let resource = Resource::broker(1);
    let mut describe = resource.describe(&[]).with_include_documentation(true);
    describe.resources = vec![describe.resources.remove(0); 200_000];
    assert_eq!(client.ask(&describe).results.len(), 1);

    let mut edit = resource.edit(&[]);
    edit.resources = vec![edit.resources.remove(0); 200_000];
    assert!(
        client
            .ask(&edit)
            .responses
            .iter()
            .all(|one| outcome(one.error_code) == Err(PolicyViolation))
    );
}
