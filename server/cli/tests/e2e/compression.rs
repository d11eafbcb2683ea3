//! Every codec, kept as sent or changed by `compression.type`.

use bytes::Bytes;
use kafka_protocol::ResponseError::UnsupportedCompressionType;
use skidway_client::request;
use skidway_storage::batch::{Builder, Codec};

use crate::rig::{Client, KIB, batches, setup, start};

/// Null and empty fields, headers, and a value that spans several of a codec's blocks.
fn varied(codec: Codec) -> Bytes {
    let now = batches::now_ms();
    let headers: [(&[u8], Option<&[u8]>); 2] = [(b"trace", Some(b"1")), (b"flag", None)];
    Builder::new(codec)
        .record(now, None, None)
        .record(now - 7, Some(b""), Some(b""))
        .record_with_headers(now + 3, Some(b"key"), Some(b"value"), headers)
        .record(now, Some(b"long"), Some(&b"0123456789".repeat(15 * KIB)))
        .build()
}

/// Everything that a consumer sees of each record but its offset.
fn contents(batch: &[u8]) -> Vec<impl PartialEq + use<>> {
    let own = |bytes: Option<&[u8]>| bytes.map(<[u8]>::to_vec);
    batches::map_records(batch, |record| {
        let headers: Vec<_> =
            record.headers.map(|(key, value)| (key.to_vec(), own(value))).collect();
        (record.timestamp, own(record.key), own(record.value), headers)
    })
}

#[test]
fn every_codec_is_stored_byte_for_byte_by_default() {
    let (broker, mut client) = start(setup());
    let topic = client.create("events", 1, &[]);
    let sent = Codec::ALL.map(varied);
    for batch in &sent {
        client.produce(&topic, 0, batch).unwrap();
    }
    client.assert_log(&topic, 0, &sent);

    let (_broker, mut client) = start(broker.kill());
    client.assert_log(&topic, 0, &sent);
}

#[test]
fn a_topics_compression_type_converts_from_every_codec() {
    let (_broker, mut client) = start(setup());
    let sent = Codec::ALL.map(varied);
    for (name, codec) in
        ["uncompressed", "gzip", "snappy", "lz4", "zstd"].into_iter().zip(Codec::ALL)
    {
        let topic = client.create(name, 1, &[("compression.type", name)]);
        for batch in &sent {
            client.produce(&topic, 0, batch).unwrap();
        }
        let log = client.read_log(&topic, 0);
        assert_eq!(log.len(), sent.len());
        for ((stored, sent), from) in log.iter().zip(&sent).zip(Codec::ALL) {
            assert_eq!(batches::header(stored).codec(), codec);
            assert!(contents(stored) == contents(sent), "{from} to {codec} changed the records");
        }
    }
}

#[test]
fn the_brokers_compression_type_is_each_topics_default() {
    let (_broker, mut client) = start(setup().set("compression.type", "zstd"));
    let inherits = client.create("inherits", 1, &[]);
    let overrides = client.create("overrides", 1, &[("compression.type", "producer")]);
    for (topic, stored) in [(inherits, Codec::Zstd), (overrides, Codec::Lz4)] {
        client.produce(&topic, 0, &varied(Codec::Lz4)).unwrap();
        assert_eq!(batches::header(&client.read_log(&topic, 0)[0]).codec(), stored);
    }
}

#[test]
fn zstd_needs_produce_v7() {
    let (_broker, mut client) = start(setup());
    let topic = client.create("events", 1, &[]);
    let produce = request::produce(&topic, [(0, varied(Codec::Zstd))]);
    for (version, expected) in [(6, Err(UnsupportedCompressionType)), (7, Ok(0))] {
        assert_eq!(Client::base_offsets(client.call(version, &produce).unwrap()), [expected]);
    }
}

#[test]
fn records_that_do_not_decompress_are_refused() {
    let (_broker, mut client) = start(setup());
    let topic = client.create("events", 1, &[]);
    for &codec in &Codec::ALL[1..] {
        let whole = varied(codec);
        let cut = batches::forged(&whole, |batch| batch.truncate(batch.len() - 20));
        for batch in [cut, batches::with_payload(codec, b"not compressed at all")] {
            assert!(client.produce(&topic, 0, &batch).is_err(), "{codec}");
        }
    }
    client.assert_log(&topic, 0, &[]);
}
