//! `skidway consume` with no group.

use std::fs::File;
use std::io::{self, Read};

use kafka_protocol::messages::DeleteRecordsRequest;
use kafka_protocol::messages::delete_records_request::{
    DeleteRecordsPartition, DeleteRecordsTopic,
};
use serde_json::{Value, json};
use skidway_client::Topic;
use skidway_storage::batch::{Builder, Codec};

use super::relay::Relay;
use super::run::drain;
use super::{numbers, setup, start, start_with};
use crate::rig::{Client, KIB, MIB, batches, wait_until};

const ALL: &str = "consume --topic t --from-beginning --timeout-ms 0";

/// A fetch has room for one record of this size, and a pipe has not.
const STUCK_BYTES: usize = 700 * KIB;

pub(super) fn delete_before(client: &mut Client, topic: &Topic, offset: i64) {
    let partition = DeleteRecordsPartition::default().with_offset(offset);
    let topic = DeleteRecordsTopic::default()
        .with_name(topic.name.clone())
        .with_partitions(vec![partition]);
    let request = DeleteRecordsRequest::default().with_topics(vec![topic]).with_timeout_ms(30_000);
    assert_eq!(client.ask(&request).topics[0].partitions[0].low_watermark, offset);
}

#[test]
fn every_partition_and_codec_is_read_to_its_end() {
    let (_broker, mut client, cli) = start();
    let topic = client.create("t", 6, &[]);
    for (partition, codec) in (0..).zip(Codec::ALL) {
        let values = [format!("{partition}a"), format!("{partition}b")];
        client.produce(&topic, partition, &batches::of(codec, &[&values[0], &values[1]])).unwrap();
    }
    let printed = cli.run(ALL).success();
    let mut lines = Vec::from_iter(printed.lines());
    lines.sort_by_key(|line| &line[..1]);
    assert_eq!(lines.concat(), "0a0b1a1b2a2b3a3b4a4b");
    assert_eq!(cli.run("consume --topic t --timeout-ms 0").success(), "");
}

#[test]
fn a_read_starts_and_stops_inside_a_batch() {
    let (_broker, mut client, cli) = start();
    let topic = client.create("t", 2, &[]);
    client.produce(&topic, 1, &batches::of(Codec::Lz4, &["a", "b", "c", "d"])).unwrap();
    let consume = |flags| cli.run(&format!("consume --topic t --partition {flags}"));
    assert_eq!(consume("1 --offset 1 --max-messages 2").success(), "b\nc\n");
    assert_eq!(consume("1 --offset earliest --max-messages 1").success(), "a\n");
    assert_eq!(consume("1 --offset 4 --timeout-ms 0").success(), "");
    assert_eq!(consume("0 --from-beginning --timeout-ms 0").success(), "");
    consume("1 --offset 5").failure(&["offset 5 is past the end of t-1"]);
    consume("2").failure(&["last partition is 1"]);

    cli.run("consume --topic typo").failure(&["\"typo\"", "no such topic"]);
    assert_eq!(client.topic_names(), ["t"]);
}

#[test]
fn text_has_the_bytes_as_they_are_and_json_has_them_unmistakably() {
    let (_broker, mut client, cli) = start();
    let topic = client.create("t", 1, &[]);
    let headers = [(&b"h"[..], Some(&b"\xfe"[..])), (b"n", None)];
    let obeyed = "é\x1b[2J\x7f\u{9b}\u{202e}\n";
    let batch = Builder::new(Codec::None)
        .record_with_headers(5, Some(b"\xff\0"), Some(obeyed.as_bytes()), headers)
        .record(6, Some(b"{\"base64\":\"/wA=\"}"), None);
    client.produce(&topic, 0, &batch.build()).unwrap();

    assert_eq!(cli.run(ALL).success(), format!("{obeyed}\nnull\n"));

    let fields = ["timestamp", "partition", "offset", "epoch", "headers", "key"];
    let fields = fields.map(|field| format!(" --formatter-property print.{field}=true")).concat();
    let others =
        "--property key.separator=| --property null.literal=- --property print.value=false";
    let expected = b"CreateTime:5|Partition:0|Offset:0|Epoch:0|h:\xfe,n:-|\xff\0\n\
        CreateTime:6|Partition:0|Offset:1|Epoch:0|NO_HEADERS|{\"base64\":\"/wA=\"}\n";
    assert_eq!(cli.run(&format!("{ALL}{fields} {others}")).stdout, expected);

    let printed = cli.run(&format!("{ALL} --json")).success();
    assert!(printed.contains(r#""é\u001b[2J\u007f\u009b\u202e\n""#), "{printed:?}");
    let records: Vec<Value> = printed.lines().map(|line| line.parse().unwrap()).collect();
    let first = json!({
        "topic": "t",
        "partition": 0,
        "offset": 0,
        "timestamp": 5,
        "timestamp_type": "CreateTime",
        "headers": [{ "key": "h", "value": { "base64": "/g==" } }, { "key": "n", "value": null }],
        "key": { "base64": "/wA=" },
        "value": obeyed,
    });
    assert_eq!(records[0], first);
    assert_eq!(records[1]["key"], "{\"base64\":\"/wA=\"}");
    assert_eq!(records[1]["value"], Value::Null);
}

#[test]
fn a_batch_larger_than_a_partitions_share_of_a_fetch_is_read() {
    let (_broker, mut client, cli) = start();
    let topic = client.create("t", 2, &[("max.message.bytes", "4000000")]);
    client.fill(&topic, 0, 1, 10);
    client.fill(&topic, 1, 2, 2 * MIB);
    let ended = cli.run(ALL);
    assert_eq!((ended.code, ended.stdout.len()), (Some(0), 11 + 2 * (2 * MIB + 1)));
}

#[test]
fn a_closed_pipe_is_quiet_and_a_full_disk_is_not() {
    let (_broker, mut client, cli) = start();
    let topic = client.create("t", 1, &[]);
    client.fill(&topic, 0, 4, 512 * KIB);

    let (consumer, mut pipe) = cli.spawn_piped("consume --topic t --from-beginning");
    pipe.read_exact(&mut [0]).unwrap();
    drop(pipe);
    let ended = consumer.wait();
    assert_eq!((ended.code, &*ended.stderr), (Some(141), ""));

    for command in [ALL, "topic list"] {
        let full = File::options().write(true).open("/dev/full").unwrap();
        cli.spawn_to(command, Some(full.into())).wait().failure(&["cannot write the output"]);
    }
}

#[test]
fn a_running_consumer_outlives_a_restart_and_finds_new_partitions() {
    let relay = Relay::new(None);
    let (broker, cli) = (relay.start(setup()), relay.cli());
    cli.feed("produce --topic t", "before\n").success();
    let consumer = cli.spawn("consume --topic t --from-beginning");
    wait_until("it has begun", || consumer.printed() == "before\n");

    let _broker = relay.start(relay.kill(broker));
    cli.run("topic alter --topic t --partitions 2").success();
    cli.feed("produce --topic t --partition 1", "after\n").success();
    wait_until("it has gone on", || consumer.printed() == "before\nafter\n");
    consumer.interrupt().success();
}

#[test]
fn a_lost_broker_or_topic_is_never_taken_for_the_end() {
    let relay = Relay::new(None);
    let (broker, cli) = (relay.start(setup()), relay.cli());
    let mut client = Client::of(&broker);
    let [kept, deleted] = ["kept", "deleted"].map(|name| {
        let topic = client.create(name, 1, &[]);
        client.fill(&topic, 0, 2, STUCK_BYTES);
        let flags = "--from-beginning --timeout-ms 0 --api-timeout-ms 4000";
        let (consumer, mut pipe) = cli.spawn_piped(&format!("consume --topic {name} {flags}"));
        pipe.read_exact(&mut [0]).unwrap();
        move || {
            io::copy(&mut pipe, &mut io::sink()).unwrap();
            consumer.wait()
        }
    });
    cli.run("topic delete --topic deleted").success();
    deleted().failure(&["deleted", "no such topic"]);
    relay.kill(broker);
    kept().failure(&["cannot reach"]);
}

#[test]
fn records_deleted_ahead_of_a_slow_reader_are_skipped_with_a_warning() {
    let (_broker, mut client, cli) = start();
    let topic = client.create("t", 1, &[]);
    let value = "x".repeat(STUCK_BYTES);
    for value in [&value, &value, &value, "last"] {
        client.produce(&topic, 0, &batches::of(Codec::None, &[value])).unwrap();
    }
    let (consumer, mut pipe) = cli.spawn_piped(ALL);
    pipe.read_exact(&mut [0]).unwrap();
    delete_before(&mut client, &topic, 3);

    assert!(drain(pipe) == format!("{}\nlast\n", &value[1..]));
    consumer.wait().warning(&["offset 1 has been deleted from t-0; going on from 3"]);
}

#[test]
fn a_compacted_log_is_read_and_committed_to_its_end() {
    let (_broker, mut client, cli) = start_with(setup().set("log.cleaner.backoff.ms", 10));
    let settings = [
        ("cleanup.policy", "compact"),
        ("min.cleanable.dirty.ratio", "0"),
        ("segment.bytes", "1048576"),
    ];
    client.create("t", 1, &settings);
    let produce = |input: String| {
        cli.feed("produce --topic t --property parse.key=true --batch-size 100", input).success()
    };
    // The first producer's last batch is left empty, to keep its sequence number.
    produce("0\told\n".into());
    produce((0..100).map(|number| format!("{}\t{number}\n", number % 3)).collect());
    produce(format!("roll\t{0}\nroll again\t{0}\n", "x".repeat(600 * KIB)));

    let offsets = format!("{ALL} --property print.offset=true --property print.value=false");
    let read = |flags| cli.run(&format!("{offsets}{flags}")).success().replace("Offset:", "");
    wait_until("the log is compacted", || read("") == numbers(98..103));
    assert_eq!(read(" --group g"), numbers(98..103));
    assert_eq!(cli.json("group describe --group g")[0]["lag"], 0);
}
