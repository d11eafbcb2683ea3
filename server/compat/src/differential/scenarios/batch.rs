//! Which batches are admitted, and what is stored of them.

use std::io::Write;

use anyhow::Result;
use bytes::Bytes;
use lz4_flex::frame::{BlockMode, BlockSize, FrameEncoder, FrameInfo};
use skidway_client::request;
use skidway_storage::batch::{Builder, Codec, HEADER_BYTES, NO_TIMESTAMP};

use crate::batches::{
    CONTROL, LOG_APPEND_TIME, around, at, at_times, flagged, gzip, now_ms, pair, patched, plain,
    sequenced, with_wrong_crc, zeros,
};
use crate::differential::probe::Probe;

scenarios!(batch: envelope, header, plain_records, compressed_records, payloads, framings, codecs, size_limit, create_time, log_append_time, compacted_topic, many_bad_records);

/// A record with offset delta 0, no key and the value "v".
const RECORD: [u8; 8] = [14, 0, 0, 0, 1, 2, b'v', 0];
const DAY_MS: i64 = 86_400_000;

/// Sends each batch to a partition of its own, and notes the verdict and what a consumer gets.
fn offer<L: AsRef<str>>(
    probe: &mut Probe,
    topic: &str,
    settings: &[(&str, &str)],
    cases: impl IntoIterator<Item = (L, Bytes)>,
) -> Result<()> {
    let cases: Vec<_> = cases.into_iter().collect();
    let topic = probe.topic(topic, cases.len().try_into()?, settings)?;
    for (partition, (label, batch)) in (0..).zip(cases) {
        let verdict = probe.unnoted(&request::produce(&topic, [(partition, batch)]))?;
        let stored = probe.unnoted(&request::fetch(&topic, [(partition, 0)]))?;
        let verdict = verdict.responses[0].partition_responses[0].clone().with_index(0);
        let stored = stored.responses[0].partitions[0].records.clone();
        probe.note(label.as_ref(), 13, &(verdict, stored));
    }
    Ok(())
}

fn envelope(probe: &mut Probe) -> Result<()> {
    let length = |length: i32| patched(&plain(), at::LENGTH, &length.to_be_bytes());
    let magic = |magic| patched(&plain(), at::MAGIC, &[magic]);
    let followed_by = |rest: &[u8]| Bytes::from([&plain(), rest].concat());
    let cases = [
        ("one batch", plain()),
        ("nothing", Bytes::new()),
        ("part of a prefix", plain().slice(..11)),
        ("part of a batch", plain().slice(..70)),
        ("two batches", followed_by(&plain())),
        ("a batch and part of another", followed_by(&plain()[..70])),
        ("a batch and a few bytes", followed_by(&[0; 11])),
        ("a batch and an empty prefix", followed_by(&[0; 12])),
        ("a negative length", length(-1)),
        ("a length short of the header", length(48).slice(..60)),
        ("the largest length", length(i32::MAX)),
        ("magic 0", magic(0)),
        ("magic 1", magic(1)),
        ("magic 3", magic(3)),
        ("magic -1", magic(0xff)),
    ];
    offer(probe, "t", &[], cases)
}

fn header(probe: &mut Probe) -> Result<()> {
    let with = |at, value: i32| patched(&plain(), at, &value.to_be_bytes());
    let base_offset = |offset: i64| patched(&plain(), at::BASE_OFFSET, &offset.to_be_bytes());
    let max_time = |codec, time: i64| patched(&pair(codec), at::MAX_TIMESTAMP, &time.to_be_bytes());
    let cases = [
        ("a wrong CRC", with_wrong_crc(&plain())),
        ("base offset 1", base_offset(1)),
        ("base offset -1", base_offset(-1)),
        ("base offset 1 and a wrong CRC", with_wrong_crc(&base_offset(1))),
        ("any leader epoch", with(at::LEADER_EPOCH, 99)),
        ("no records", around(Codec::None, 0, &[])),
        ("a negative count", with(at::RECORD_COUNT, -1)),
        ("a negative count and a wrong CRC", with_wrong_crc(&with(at::RECORD_COUNT, -1))),
        ("more offsets than records", with(at::LAST_OFFSET_DELTA, 2)),
        ("fewer offsets than records", with(at::LAST_OFFSET_DELTA, 0)),
        ("a negative offset delta", with(at::LAST_OFFSET_DELTA, -2)),
        ("the largest offset delta", with(at::LAST_OFFSET_DELTA, i32::MAX)),
        ("a control batch", flagged(&plain(), CONTROL)),
        ("a delete horizon", flagged(&plain(), 1 << 6)),
        ("an unknown attribute", flagged(&plain(), 1 << 15)),
        ("codec 5", flagged(&plain(), 5)),
        ("a negative sequence", sequenced(1, 0, -1)),
        ("a negative producer epoch", sequenced(1, -1, 0)),
        ("producer -2", sequenced(-2, 0, 0)),
        ("a sequence with no producer", sequenced(-1, 0, 5)),
        ("too low a max timestamp", max_time(Codec::None, 3)),
        ("too high a max timestamp", max_time(Codec::None, 1000)),
        ("no max timestamp, compressed", max_time(Codec::Gzip, NO_TIMESTAMP)),
    ];
    offer(probe, "t", &[], cases)
}

fn records(probe: &mut Probe, holding: impl Fn(i32, &[u8]) -> Bytes) -> Result<()> {
    let one = |record: &[u8]| holding(1, record);
    let cases = [
        ("a sound record", one(&RECORD)),
        ("fewer records than counted", holding(2, &RECORD)),
        ("the largest count", holding(i32::MAX, &RECORD)),
        ("more records than counted", one(&RECORD.repeat(2))),
        ("a byte after the last record", one(&[14, 0, 0, 0, 1, 2, b'v', 0, 0])),
        ("a length past the end", one(&[16, 0, 0, 0, 1, 2, b'v', 0])),
        ("a length short of the fields", one(&[12, 0, 0, 0, 1, 2, b'v', 0])),
        ("a length beyond the fields", one(&[16, 0, 0, 0, 1, 2, b'v', 0, 0])),
        ("a negative length", one(&[1, 0, 0, 0, 1, 2, b'v', 0])),
        ("a value past the record", one(&[14, 0, 0, 0, 1, 20, b'v', 0])),
        ("a key of length -2", one(&[14, 0, 0, 0, 3, 2, b'v', 0])),
        ("a negative header count", one(&[12, 0, 0, 0, 1, 1, 1])),
        ("a missing header", one(&[12, 0, 0, 0, 1, 1, 2])),
        ("a null header key", one(&[16, 0, 0, 0, 1, 1, 2, 1, 1])),
        ("a header key that is not text", one(&[18, 0, 0, 0, 1, 1, 2, 2, 0xff, 1])),
        ("a six-byte varint", one(&[22, 0, 0, 128, 128, 128, 128, 128, 0, 1, 1, 0])),
        ("a record attribute", one(&[14, 1, 0, 0, 1, 2, b'v', 0])),
        ("a repeated offset", holding(3, &RECORD.repeat(3))),
    ];
    offer(probe, "t", &[], cases)
}

fn plain_records(probe: &mut Probe) -> Result<()> {
    records(probe, |count, records| around(Codec::None, count, records))
}

fn compressed_records(probe: &mut Probe) -> Result<()> {
    records(probe, |count, records| around(Codec::Gzip, count, &gzip(records)))
}

fn payloads(probe: &mut Probe) -> Result<()> {
    let cases = Codec::ALL[1..].iter().flat_map(|&codec| {
        let sound = at_times(codec, &[2]).slice(HEADER_BYTES..);
        [
            ("noise", b"not compressed".to_vec()),
            ("nothing", Vec::new()),
            ("half a stream", sound[..sound.len() / 2].into()),
            ("a stream without its last byte", sound[..sound.len() - 1].into()),
            ("a stream and noise", [&sound[..], b"not compressed"].concat()),
        ]
        .map(|(label, payload)| (format!("{codec}: {label}"), around(codec, 1, &payload)))
    });
    offer(probe, "t", &[], cases)
}

fn framings(probe: &mut Probe) -> Result<()> {
    let lz4 = |frame| -> Result<_> {
        let mut encoder = FrameEncoder::with_frame_info(frame, Vec::new());
        encoder.write_all(&RECORD)?;
        Ok(around(Codec::Lz4, 1, &encoder.finish()?))
    };
    let with_everything = FrameInfo::new()
        .block_size(BlockSize::Max4MB)
        .block_checksums(true)
        .content_checksum(true)
        .content_size(Some(RECORD.len() as u64));
    let (head, tail) = RECORD.split_at(3);
    // Each holds the record as a literal. A zstd frame starts by asking for a window.
    let raw_snappy = [&[8, 7 << 2], &RECORD[..]].concat();
    let zstd = |window_log: u8| {
        let start = [0x28, 0xb5, 0x2f, 0xfd, 0, (window_log - 10) << 3, 8 << 3 | 1, 0, 0];
        around(Codec::Zstd, 1, &[&start, &RECORD[..]].concat())
    };
    let cases = [
        ("two gzip members", around(Codec::Gzip, 1, &[gzip(head), gzip(tail)].concat())),
        ("raw snappy", around(Codec::Snappy, 1, &raw_snappy)),
        ("lz4 with every option", lz4(with_everything)?),
        ("lz4 with linked blocks", lz4(FrameInfo::new().block_mode(BlockMode::Linked))?),
        ("a zstd window of 128 MiB", zstd(27)),
        ("a zstd window of 256 MiB", zstd(28)),
    ];
    offer(probe, "t", &[], cases)
}

fn codecs(probe: &mut Probe) -> Result<()> {
    let varied = |codec| {
        let headers = [(&b"h"[..], Some(&b"x"[..])), (b"", None)];
        let batch = Builder::new(codec).producer(9, 2, 0).record(6, Some(b""), None);
        batch.record_with_headers(2, Some(b"k"), Some(&[7; 100_000]), headers).build()
    };
    for stored in ["producer", "uncompressed", "gzip", "snappy", "lz4", "zstd"] {
        let cases = Codec::ALL.map(|sent| (format!("{sent} to {stored}"), varied(sent)));
        offer(probe, stored, &[("compression.type", stored)], cases)?;
    }
    Ok(())
}

fn size_limit(probe: &mut Probe) -> Result<()> {
    let limit = zeros(Codec::None, 1000).len().to_string();
    let limit = ("max.message.bytes", limit.as_str());
    let (over, inflates_over) = (zeros(Codec::None, 1001), zeros(Codec::Gzip, 1001));
    let cases = [
        ("at the limit", zeros(Codec::None, 1000)),
        ("a byte over", over.clone()),
        ("over, with a wrong CRC", with_wrong_crc(&over)),
        ("over only when inflated", inflates_over.clone()),
    ];
    offer(probe, "t", &[limit], cases)?;
    offer(
        probe,
        "plain",
        &[limit, ("compression.type", "uncompressed")],
        [("over as stored", inflates_over)],
    )?;
    offer(probe, "gzip", &[limit, ("compression.type", "gzip")], [("over as sent", over)])?;

    let sized = |size: usize| zeros(Codec::None, size - 72);
    offer(
        probe,
        "default",
        &[],
        [("at the default limit", sized(1_048_588)), ("over the default limit", sized(1_048_589))],
    )?;
    offer(probe, "inflating", &[], [("inflating past 128 MiB", zeros(Codec::Zstd, 128 << 20))])?;
    let roomy = [("segment.bytes", "1048576"), ("max.message.bytes", "2097152")];
    offer(probe, "roomy", &roomy, [("larger than a segment", sized(1_048_577))])
}

fn create_time(probe: &mut Probe) -> Result<()> {
    let now = now_ms();
    let plain = |times: &[i64]| at_times(Codec::None, times);
    let marked = |codec, times: &[i64]| flagged(&at_times(codec, times), LOG_APPEND_TIME);
    let cases = [
        ("now", plain(&[now])),
        ("too early", plain(&[now, 2, now, 4])),
        ("too early, compressed", at_times(Codec::Lz4, &[now, 2])),
        ("too late", plain(&[now + DAY_MS, now])),
        ("no timestamp", plain(&[NO_TIMESTAMP])),
        ("the extremes", plain(&[i64::MIN, i64::MAX])),
        ("marked, with no timestamp", marked(Codec::None, &[NO_TIMESTAMP])),
        ("marked, with a timestamp", marked(Codec::None, &[now])),
        ("marked, hiding one too early", marked(Codec::None, &[2, now])),
    ];
    offer(probe, "limited", &[("message.timestamp.before.max.ms", "3600000")], cases)?;
    let cases = [
        ("a day ahead, by default", plain(&[now + DAY_MS])),
        ("before 1970", plain(&[-5])),
        ("marked, with two timestamps", marked(Codec::None, &[2, 4])),
        ("marked and compressed", marked(Codec::Gzip, &[2, 4])),
    ];
    offer(probe, "default", &[], cases)
}

fn log_append_time(probe: &mut Probe) -> Result<()> {
    let stamped = ("message.timestamp.type", "LogAppendTime");
    let cases = [
        ("plain", plain()),
        ("compressed", pair(Codec::Lz4)),
        ("too late, but replaced", at_times(Codec::None, &[now_ms() + DAY_MS])),
        ("marked by the producer", flagged(&plain(), LOG_APPEND_TIME)),
    ];
    offer(probe, "t", &[stamped], cases)?;
    offer(probe, "snappy", &[stamped, ("compression.type", "snappy")], [("recompressed", plain())])
}

fn compacted_topic(probe: &mut Probe) -> Result<()> {
    let keyed = |codec, time, key| Builder::new(codec).record(time, key, None);
    let late = now_ms() + DAY_MS;
    let cases = [
        ("an empty key", keyed(Codec::None, 2, Some(b"")).build()),
        ("no key", keyed(Codec::None, 2, Some(b"k")).record(2, None, None).build()),
        ("no key, compressed", keyed(Codec::Lz4, 2, None).build()),
        ("no key and too late", keyed(Codec::None, late, None).build()),
        ("one of each", keyed(Codec::None, late, Some(b"k")).record(2, None, None).build()),
    ];
    offer(probe, "t", &[("cleanup.policy", "compact")], cases)
}

fn many_bad_records(probe: &mut Probe) -> Result<()> {
    let topic = probe.topic("t", 1, &[("cleanup.policy", "compact")])?;
    for count in [100, 101] {
        let request = request::produce(&topic, [(0, at_times(Codec::None, &vec![2; count]))]);
        probe.ask_about(&format!("errors named out of {count}"), 13, &request, |response| {
            response.responses[0].partition_responses[0].record_errors.len()
        })?;
    }
    Ok(())
}
