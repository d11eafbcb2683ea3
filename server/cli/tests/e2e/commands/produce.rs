//! `skidway produce`, judged by what is in the log.

use skidway_client::Topic;
use skidway_storage::batch::Codec;

use super::relay::Relay;
use super::{numbers, setup, start, start_with};
use crate::rig::batches::{header, map_records};
use crate::rig::{Client, MIB, wait_until};

/// Each record as `headers|key|value`.
fn stored(client: &mut Client, topic: &Topic, partition: i32) -> Vec<String> {
    let show =
        |bytes: Option<&[u8]>| bytes.map_or("null".into(), |it| it.escape_ascii().to_string());
    let records = client.read_log(topic, partition).into_iter().flat_map(|batch| {
        map_records(&batch, |record| {
            let headers = record.headers.map(|(k, v)| format!("{}={}", show(Some(k)), show(v)));
            let headers = Vec::from_iter(headers).join("&");
            format!("{headers}|{}|{}", show(record.key), show(record.value))
        })
    });
    records.collect()
}

/// The values, a line each.
fn values(client: &mut Client, topic: &Topic, partition: i32) -> String {
    stored(client, topic, partition).iter().map(|it| it.replace("|null|", "") + "\n").collect()
}

#[test]
fn each_line_is_a_record_with_its_bytes_unchanged() {
    let (_broker, mut client, cli) = start();
    let topic = client.create("t", 1, &[]);
    cli.feed("produce --topic t", b"\xef\xbb\xbfa\tb \r\n\n\xff\0\nunended").success();
    cli.feed("produce --topic t", "").success();
    assert_eq!(values(&mut client, &topic, 0), "a\\tb \n\n\\xff\\x00\nunended\n");
}

#[test]
fn properties_split_a_line_into_headers_key_and_value() {
    let (_broker, mut client, cli) = start();
    let topic = client.create("t", 1, &[]);
    let produce = |properties: &str, input: &str| {
        let properties = properties.replace(' ', " --reader-property ");
        cli.feed(&format!("produce --topic t --property {properties}"), input).success()
    };
    produce("parse.key=true key.separator=::", "k::v::w\r\n\r\n::\n");
    produce("parse.key=true parse.headers=TRUE null.marker=~", "a:1,b:~\tk\t~\n~\t~\tv\n");
    produce("parse.key=true parse.headers=true ignore.error=true", "bare\nflag\tv\n");
    let expected =
        ["|k|v::w", "||", "a=1&b=null|k|null", "|null|v", "|null|bare", "flag=null|null|v"];
    assert_eq!(stored(&mut client, &topic, 0), expected);
}

#[test]
fn keys_go_where_the_java_client_puts_them() {
    let (_broker, mut client, cli) = start();
    let topic = client.create("t", 7, &[]);
    let command = "produce --topic t --property parse.key=true";
    cli.feed(command, "k0\t1\nk1\t2\nk2\t3\nk3\t4\nk0\t5\n").success();
    cli.feed(&format!("{command} --partition 6"), "k0\t6\n").success();

    let log = (0..7).map(|partition| stored(&mut client, &topic, partition).join(" "));
    let expected = ["|k1|2", "", "|k0|1 |k2|3 |k0|5", "", "|k3|4", "", "|k0|6"];
    assert_eq!(Vec::from_iter(log), expected);
    cli.feed("produce --topic t --partition 7", "x\n").failure(&["last partition is 6"]);
}

#[test]
fn a_file_leaves_in_compressed_idempotent_batches_spread_over_the_partitions() {
    let (_broker, mut client, cli) = start();
    for (name, codec) in ["none", "gzip", "snappy", "lz4", "zstd"].into_iter().zip(Codec::ALL) {
        let topic = client.create(name, 2, &[]);
        let command =
            format!("produce --topic {name} --batch-size 4096 --compression-codec {name}");
        cli.feed(&command, numbers(0..2000)).success();

        let mut all = Vec::new();
        for partition in 0..2 {
            let log = client.read_log(&topic, partition);
            assert!((2..50).contains(&log.len()), "{} batches", log.len());
            assert!(
                log.iter().map(|it| header(it)).all(|it| it.codec() == codec && it.has_producer())
            );
            let values = values(&mut client, &topic, partition);
            let values = Vec::from_iter(values.lines().map(|it| it.parse::<usize>().unwrap()));
            assert!(values.is_sorted());
            all.extend(values);
        }
        all.sort();
        assert_eq!(all, Vec::from_iter(0..2000));
    }
}

#[test]
fn a_typed_line_is_sent_before_the_next_is_finished() {
    let (_broker, mut client, cli) = start();
    let topic = client.create("t", 1, &[]);
    let mut producer = cli.spawn("produce --topic t");
    for (typed, end) in [("one\r\n", 1), ("two\nthr", 2)] {
        producer.type_in(typed);
        wait_until("the line is stored", || client.end_offset(&topic, 0) == end);
    }
    producer.type_in("ee\n");
    producer.wait().success();
    assert_eq!(values(&mut client, &topic, 0), "one\ntwo\nthree\n");
}

#[test]
fn a_bad_line_is_named_and_exactly_the_lines_before_it_are_sent() {
    let (_broker, mut client, cli) = start();
    let topic = client.create("t", 1, &[("max.message.bytes", "1000")]);
    let around = |line: String| format!("k\tbefore\n{line}\nk\tafter\n");
    for (input, cause) in [
        (around("no separator".into()), "key.separator"),
        (around(format!("k\t{}", "x".repeat(1000))), "MessageTooLarge"),
        (around(format!("k\t{}", "x".repeat(16 * MIB))), "over 16777216 bytes"),
    ] {
        cli.feed("produce --topic t --property parse.key=true", input).failure(&[
            "1 record acknowledged",
            "line 2",
            cause,
        ]);
    }
    cli.feed("produce --topic t", b"\xff\xfea\0\n\0").failure(&["UTF-16"]);
    assert_eq!(stored(&mut client, &topic, 0), ["|k|before"; 3]);
}

#[test]
fn batches_shrink_to_what_the_topic_accepts() {
    let (_broker, mut client, cli) = start();
    let topic = client.create("t", 1, &[("max.message.bytes", "1000")]);
    cli.feed("produce --topic t", numbers(0..1000)).success();
    assert_eq!(values(&mut client, &topic, 0), numbers(0..1000));
}

#[test]
fn a_missing_topic_is_created_only_if_the_broker_does_that() {
    let (_broker, mut client, cli) = start();
    cli.feed("produce --topic t", "x\n").success();
    assert_eq!(client.topic_names(), ["t"]);

    let (_broker, _client, cli) = start_with(setup().set("auto.create.topics.enable", false));
    cli.feed("produce --topic t --api-timeout-ms 3000", "x\n").failure(&["no such topic"]);
}

#[test]
fn lost_replies_and_a_restart_neither_lose_nor_double_a_record() {
    let relay = Relay::new(Some(3));
    let broker = relay.start(setup());
    let topic = Client::of(&broker).create("t", 1, &[]);
    let mut producer = relay.cli().spawn("produce --topic t --batch-size 200");
    producer.type_in(&numbers(0..300));
    wait_until("some replies are lost", || relay.produces() >= 9);

    let stopped = relay.kill(broker);
    producer.type_in(&numbers(300..600));
    let broker = relay.start(stopped);
    producer.wait().success();
    assert_eq!(values(&mut Client::of(&broker), &topic, 0), numbers(0..600));
}

#[test]
fn a_record_that_is_never_acknowledged_fails_the_command() {
    let relay = Relay::new(Some(1));
    let broker = relay.start(setup());
    let mut client = Client::of(&broker);
    client.create("t", 1, &[]);
    client.producer_id();
    let ended = relay.cli().feed("produce --topic t --api-timeout-ms 3000", "x\n");
    ended.failure(&["0 records acknowledged", "t-0 did not acknowledge line 1"]);
}
