use super::*;
use crate::batch::Builder;
use crate::batch::tests::{patched, read_back, sample, stored};

const NOW: i64 = 1_700_000_000_000;
const HOUR: i64 = 3_600_000;

/// A record with offset delta 0, no key and the value "v".
const RECORD: [u8; 8] = [14, 0, 0, 0, 1, 2, b'v', 0];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Outcome {
    Accepted,
    Corrupt,
    Invalid,
    BadTime,
    TooLarge,
    Unsupported,
    Undecodable,
}
use Outcome::*;

fn outcome(bytes: Vec<u8>, rules: &Rules) -> Outcome {
    match validate(bytes.into(), rules, NOW) {
        Ok(validated) => {
            read_back(&stored(&validated));
            Accepted
        }
        Err(Rejection::Corrupt { .. }) => Corrupt,
        Err(Rejection::InvalidRecord { .. }) => Invalid,
        Err(Rejection::InvalidTimestamp { .. }) => BadTime,
        Err(Rejection::TooLarge { .. }) => TooLarge,
        Err(Rejection::UnsupportedCodec { .. }) => Unsupported,
        Err(Rejection::Undecodable { .. }) => Undecodable,
    }
}

#[track_caller]
fn check(rules: Rules, cases: impl IntoIterator<Item = (&'static str, Vec<u8>, Outcome)>) {
    for (name, bytes, expected) in cases {
        assert_eq!(outcome(bytes, &rules), expected, "{name}");
    }
}

fn plain() -> Vec<u8> {
    sample(Codec::None)
}

fn bad_crc(mut batch: Vec<u8>) -> Vec<u8> {
    batch[17] ^= 1;
    batch
}

fn marked_log_append_time(batch: Vec<u8>) -> Vec<u8> {
    let attributes = batch[22] | 0x08;
    patched(batch, 22, &[attributes])
}

/// A batch that claims `count` records and whose payload is exactly `payload`.
fn around(codec: Codec, count: i32, payload: &[u8]) -> Vec<u8> {
    let mut header = Header::parse(&sample(codec)).unwrap();
    (header.record_count, header.last_offset_delta) = (count, count - 1);
    header.seal(payload);
    [&header.encode(), payload].concat()
}

fn holding(codec: Codec, count: i32, records: &[u8]) -> Vec<u8> {
    let mut payload = Vec::new();
    codec.compress(records, Levels::default(), &mut payload);
    around(codec, count, &payload)
}

fn at_times(times: &[i64]) -> Vec<u8> {
    let add = |batch: Builder, &time| batch.record(time, None, Some(b"v"));
    times.iter().fold(Builder::new(Codec::None), add).build().into()
}

fn times_stored(batch: Vec<u8>, rules: &Rules) -> (Header, Vec<i64>) {
    let validated = validate(batch.into(), rules, NOW).unwrap();
    let times = read_back(&stored(&validated)).iter().map(|record| record.0).collect();
    (*validated.header(), times)
}

#[test]
fn a_request_holds_exactly_one_v2_batch() {
    let length = |length: i32| patched(plain(), 8, &length.to_be_bytes());
    let followed_by = |rest: &[u8]| [&plain(), rest].concat();
    let cases = [
        ("one batch", plain(), Accepted),
        ("nothing", vec![], Invalid),
        ("part of a prefix", plain()[..11].into(), Invalid),
        ("part of a batch", plain()[..70].into(), Invalid),
        ("two batches", followed_by(&plain()), Invalid),
        ("a batch and part of another", followed_by(&plain()[..70]), Accepted),
        ("a batch and a few bytes", followed_by(&[0; 11]), Accepted),
        ("a batch and an empty prefix", followed_by(&[0; 12]), Corrupt),
        ("a negative length", length(-1), Corrupt),
        ("a length short of the header", length(48)[..60].into(), Corrupt),
        ("the largest length", length(i32::MAX), Invalid),
        ("magic 0", patched(plain(), 16, &[0]), Invalid),
        ("magic 1", patched(plain(), 16, &[1]), Invalid),
        ("magic 3", patched(plain(), 16, &[3]), Corrupt),
        ("magic -1", patched(plain(), 16, &[0xff]), Corrupt),
    ];
    check(Rules::default(), cases);
}

#[test]
fn a_header_must_be_one_that_a_producer_may_send() {
    let with = |at, value: i32| patched(plain(), at, &value.to_be_bytes());
    let sequence = |first| Builder::new(Codec::None).producer(1, 0, first).record(0, None, None);
    let cases = [
        ("a wrong CRC", bad_crc(plain()), Corrupt),
        ("base offset 1", with(4, 1), Invalid),
        ("base offset 1 and a wrong CRC", bad_crc(with(4, 1)), Invalid),
        ("any leader epoch", with(12, 99), Accepted),
        ("no records", around(Codec::None, 0, &[]), Invalid),
        ("a negative count", with(57, -1), Invalid),
        ("a negative count and a wrong CRC", bad_crc(with(57, -1)), Corrupt),
        ("more offsets than records", with(23, 4), Invalid),
        ("fewer offsets than records", with(23, 2), Invalid),
        ("the largest offset delta", with(23, i32::MAX), Invalid),
        ("a control batch", patched(plain(), 22, &[0x20]), Invalid),
        ("an unknown attribute", patched(plain(), 21, &[0x80]), Accepted),
        ("codec 5", patched(plain(), 22, &[5]), Undecodable),
        ("sequence 0", sequence(0).build().into(), Accepted),
        ("a negative sequence", sequence(-1).build().into(), Invalid),
    ];
    check(Rules::default(), cases);
}

#[test]
fn records_must_be_well_formed_under_every_codec() {
    for codec in Codec::ALL {
        let one = |record: &[u8]| holding(codec, 1, record);
        let cases = [
            ("a sound record", one(&RECORD), Accepted),
            ("fewer records than counted", holding(codec, 2, &RECORD), Invalid),
            ("the largest count", holding(codec, i32::MAX, &RECORD), Invalid),
            ("more records than counted", one(&RECORD.repeat(2)), Invalid),
            ("a byte after the last record", one(&[14, 0, 0, 0, 1, 2, b'v', 0, 0]), Invalid),
            ("a length past the end", one(&[16, 0, 0, 0, 1, 2, b'v', 0]), Invalid),
            ("a length short of the fields", one(&[12, 0, 0, 0, 1, 2, b'v', 0]), Invalid),
            ("a length beyond the fields", one(&[16, 0, 0, 0, 1, 2, b'v', 0, 0]), Invalid),
            ("a negative length", one(&[1, 0, 0, 0, 1, 2, b'v', 0]), Invalid),
            ("a value past the record", one(&[14, 0, 0, 0, 1, 20, b'v', 0]), Invalid),
            ("a key of length -2", one(&[14, 0, 0, 0, 3, 2, b'v', 0]), Accepted),
            ("a negative header count", one(&[12, 0, 0, 0, 1, 1, 1]), Invalid),
            ("a missing header", one(&[12, 0, 0, 0, 1, 1, 2]), Invalid),
            ("a null header key", one(&[16, 0, 0, 0, 1, 1, 2, 1, 1]), Invalid),
            ("a header key that is not text", one(&[18, 0, 0, 0, 1, 1, 2, 2, 0xff, 1]), Accepted),
            ("a six-byte varint", one(&[22, 0, 0, 128, 128, 128, 128, 128, 0, 1, 1, 0]), Invalid),
            ("a repeated offset", holding(codec, 3, &RECORD.repeat(3)), Accepted),
        ];
        check(Rules::default(), cases);
    }
}

#[test]
fn a_payload_must_decompress_within_the_limit() {
    for codec in &Codec::ALL[1..] {
        check(Rules::default(), [("noise", around(*codec, 1, b"not compressed"), Undecodable)]);
    }
    assert_eq!(outcome(around(Codec::Zstd, 1, &[]), &Rules::default()), Invalid);
    let claims_4_gib = around(Codec::Snappy, 1, &[0xff, 0xff, 0xff, 0xff, 0x0f]);
    assert_eq!(outcome(claims_4_gib, &Rules::default()), TooLarge);
}

#[test]
fn only_the_producers_own_zstd_needs_a_new_request() {
    let old_request = Rules { allow_zstd: false, codec: Some(Codec::Zstd), ..Rules::default() };
    let cases = [("zstd", sample(Codec::Zstd), Unsupported), ("lz4", sample(Codec::Lz4), Accepted)];
    check(old_request, cases);
}

#[test]
fn the_size_limit_holds_before_and_after_recompression() {
    let zeros = |codec, size| Builder::new(codec).record(0, None, Some(&vec![0; size])).build();
    let limit = Rules { max_batch_bytes: zeros(Codec::None, 1000).len(), ..Rules::default() };
    let cases = [
        ("at the limit", zeros(Codec::None, 1000).into(), Accepted),
        ("a byte over", zeros(Codec::None, 1001).into(), TooLarge),
        ("over, with a wrong CRC", bad_crc(zeros(Codec::None, 1001).into()), TooLarge),
        ("over only when inflated", zeros(Codec::Gzip, 1001).into(), Accepted),
    ];
    check(limit, cases);
    check(
        Rules { codec: Some(Codec::None), ..limit },
        [("over as stored", zeros(Codec::Gzip, 1001).into(), TooLarge)],
    );
    check(
        Rules { codec: Some(Codec::Gzip), ..limit },
        [("over as sent", zeros(Codec::None, 1001).into(), TooLarge)],
    );
}

fn within_hours() -> Rules {
    Rules { timestamp_before_max_ms: 2 * HOUR, timestamp_after_max_ms: HOUR, ..Rules::default() }
}

#[test]
fn a_producers_timestamps_must_be_near_the_brokers() {
    let cases = [
        ("the earliest", at_times(&[NOW - 2 * HOUR]), Accepted),
        ("too early", at_times(&[NOW, NOW - 2 * HOUR - 1]), BadTime),
        ("the latest", at_times(&[NOW + HOUR]), Accepted),
        ("too late", at_times(&[NOW + HOUR + 1, NOW]), BadTime),
        ("no timestamp", at_times(&[NO_TIMESTAMP]), Accepted),
        ("the extremes", at_times(&[i64::MIN, i64::MAX]), BadTime),
        ("marked, with no timestamp", marked_log_append_time(at_times(&[NO_TIMESTAMP])), BadTime),
        ("marked, with a timestamp", marked_log_append_time(at_times(&[NOW])), Accepted),
    ];
    check(within_hours(), cases);
    let cases = [
        ("too early, but replaced", at_times(&[0]), Accepted),
        ("marked by the producer", marked_log_append_time(at_times(&[NOW])), BadTime),
    ];
    check(Rules { timestamp_type: TimestampType::LogAppendTime, ..within_hours() }, cases);
}

#[test]
fn a_compacted_topic_needs_keys() {
    let keyed = |time, key| Builder::new(Codec::Lz4).record(time, key, None);
    let cases = [
        ("an empty key", keyed(NOW, Some(b"")).build().into(), Accepted),
        ("no key", keyed(NOW, None).build().into(), Invalid),
        ("no key and too early", keyed(0, None).build().into(), Invalid),
        ("one of each", keyed(0, Some(b"k")).record(NOW, None, None).build().into(), BadTime),
    ];
    check(Rules { require_keys: true, ..within_hours() }, cases);
}

#[test]
fn bad_records_are_named_up_to_a_bound() {
    let named = |times: &[i64]| -> Vec<_> {
        let rejection = validate(at_times(times).into(), &within_hours(), NOW).unwrap_err();
        rejection.record_errors().iter().map(|error| error.index).collect()
    };
    assert_eq!(named(&[NOW, 0, NOW, 0]), [1, 3]);
    assert_eq!(named(&[0; MAX_RECORD_ERRORS + 1]).len(), MAX_RECORD_ERRORS);
}

#[test]
fn a_batch_in_the_right_codec_is_stored_as_sent_and_not_copied_before() {
    for codec in Codec::ALL {
        let sent = Bytes::from(sample(codec));
        let rules = Rules { codec: Some(codec), ..Rules::default() };
        let validated = validate(sent.clone(), &rules, NOW).unwrap();
        assert_eq!(validated.payload.as_ptr(), sent[HEADER_BYTES..].as_ptr());
        assert_eq!(stored(&validated)[16..], sent[16..]);
    }
}

#[test]
fn a_false_max_timestamp_is_corrected() {
    for claimed in [NO_TIMESTAMP, 5, 1000] {
        let batch = patched(sample(Codec::Gzip), 35, &claimed.to_be_bytes());
        let (header, times) = times_stored(batch, &Rules::default());
        assert_eq!((header.max_timestamp, times), (8, vec![2, 4, 6, 8]));
    }
}

#[test]
fn log_append_time_replaces_every_timestamp() {
    for codec in [None, Some(Codec::Snappy)] {
        let timestamp_type = TimestampType::LogAppendTime;
        let rules = Rules { timestamp_type, codec, ..Rules::default() };
        let (header, times) = times_stored(plain(), &rules);
        assert_eq!((header.timestamp_type(), times), (timestamp_type, vec![NOW; 4]));
    }
}

#[test]
fn a_producers_log_append_mark_is_removed_and_hides_no_timestamp() {
    let batch = marked_log_append_time(at_times(&[0, NOW]));
    let (header, times) = times_stored(batch.clone(), &Rules::default());
    assert_eq!((header.timestamp_type(), times), (TimestampType::CreateTime, vec![0, NOW]));
    assert_eq!(outcome(batch, &within_hours()), BadTime);
}

#[test]
fn recompression_keeps_the_producer_and_its_transaction() {
    let batch = Builder::new(Codec::None).producer(9, 2, 40).record(0, None, None).build();
    let rules = Rules { codec: Some(Codec::Zstd), ..Rules::default() };
    let (header, _) = times_stored(patched(batch.into(), 22, &[0x10]), &rules);
    assert_eq!((header.producer_id, header.producer_epoch, header.base_sequence), (9, 2, 40));
    assert!(header.is_transactional());
}
