use bytes::Bytes;
use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::*;
use crate::LeaderEpoch;

/// A record's timestamp, key, value and headers.
type Owned = (i64, Option<Vec<u8>>, Option<Vec<u8>>, Vec<(Vec<u8>, Option<Vec<u8>>)>);

/// Records at times 2, 4, 6 and 8.
pub(super) fn sample(codec: Codec) -> Vec<u8> {
    let add = |batch: Builder, time| batch.record(time, Some(b"key"), Some(b"value"));
    [2, 4, 6, 8].into_iter().fold(Builder::new(codec), add).build().into()
}

/// Overwrites bytes and mends the CRC, as if a client had meant them.
pub(super) fn patched(mut batch: Vec<u8>, at: usize, bytes: &[u8]) -> Vec<u8> {
    batch[at..at + bytes.len()].copy_from_slice(bytes);
    let crc = crc32c::crc32c(&batch[21..]);
    batch[17..21].copy_from_slice(&crc.to_be_bytes());
    batch
}

/// The records of a sound batch, whose offsets must run without a gap.
pub(super) fn read_back(bytes: &[u8]) -> Vec<Owned> {
    let batch = Batch::parse(bytes).unwrap();
    assert_eq!((batch.bytes().len(), batch.verify_crc()), (bytes.len(), Ok(())));
    let mut records = Vec::new();
    let read = batch.for_each_record(|Record { offset, timestamp, key, value, headers }| {
        assert_eq!(offset, batch.header().base_offset + records.len() as i64);
        let headers = headers.map(|(key, value)| (key.into(), value.map(Vec::from))).collect();
        records.push((timestamp, key.map(Vec::from), value.map(Vec::from), headers));
    });
    assert_eq!(read, Ok(()));
    assert_eq!(batch.header().next_offset() - batch.header().base_offset, records.len() as i64);
    records
}

pub(super) fn stored(validated: &Validated) -> Vec<u8> {
    let mut bytes = Vec::new();
    validated.write_to(&mut bytes, Offset(100), LeaderEpoch(7));
    let stamped = Header::parse(&bytes).unwrap();
    let mut expected = *validated.header();
    (expected.base_offset, expected.leader_epoch) = (Offset(100), LeaderEpoch(7));
    assert_eq!(stamped, expected);
    bytes
}

fn build(codec: Codec, records: &[Owned]) -> Bytes {
    let add = |batch: Builder, (timestamp, key, value, headers): &Owned| {
        let headers = headers.iter().map(|(key, value)| (&key[..], value.as_deref()));
        batch.record_with_headers(*timestamp, key.as_deref(), value.as_deref(), headers)
    };
    records.iter().fold(Builder::new(codec), add).build()
}

fn any_records() -> impl Strategy<Value = Vec<Owned>> {
    let bytes = |most| vec(0..4u8, 0..most);
    let headers = vec((bytes(8), option::of(bytes(8))), 0..3);
    let timestamp = prop_oneof![-1..1000i64, any::<i64>()];
    vec((timestamp, option::of(bytes(8)), option::of(bytes(200)), headers), 1..8)
}

fn any_codec() -> impl Strategy<Value = Codec> {
    select(&Codec::ALL[..])
}

#[test]
fn a_batch_has_kafkas_layout() {
    let batch = Builder::new(Codec::None)
        .producer(0x0102, 3, 4)
        .record(0x0500, None, Some(b"v"))
        .record_with_headers(0x0540, Some(b"k"), None, [(&b"h"[..], None)])
        .build();
    let expected: [&[u8]; 15] = [
        &0i64.to_be_bytes(),
        &69i32.to_be_bytes(),
        &(-1i32).to_be_bytes(),
        &[2],
        &crc32c::crc32c(&batch[21..]).to_be_bytes(),
        &[0, 0],
        &1i32.to_be_bytes(),
        &0x0500i64.to_be_bytes(),
        &0x0540i64.to_be_bytes(),
        &0x0102i64.to_be_bytes(),
        &3i16.to_be_bytes(),
        &4i32.to_be_bytes(),
        &2i32.to_be_bytes(),
        &[14, 0, 0, 0, 1, 2, b'v', 0],
        &[22, 0, 0x80, 1, 2, 2, b'k', 1, 2, 2, b'h', 1],
    ];
    assert_eq!(batch, expected.concat());
}

#[test]
fn a_header_needs_none_of_its_records() {
    let bytes = sample(Codec::Lz4);
    let header = Header::parse(&bytes[..HEADER_BYTES]).unwrap();
    assert_eq!((header.size, header.codec()), (bytes.len(), Codec::Lz4));
    assert_eq!((header.last_offset(), header.next_offset()), (Offset(3), Offset(4)));
    for length in 0..bytes.len() {
        assert_eq!(Batch::parse(&bytes[..length]).unwrap_err(), Malformed::Incomplete);
    }
}

#[test]
fn each_attribute_has_its_bit() {
    let flags = |bits| {
        let header = Header::parse(&patched(sample(Codec::None), 22, &[bits])).unwrap();
        let log_append_time = header.timestamp_type() == TimestampType::LogAppendTime;
        [log_append_time, header.is_transactional(), header.is_control()]
    };
    assert_eq!(flags(0x08), [true, false, false]);
    assert_eq!(flags(0x10), [false, true, false]);
    assert_eq!(flags(0x20), [false, false, true]);
}

#[test]
fn an_impossible_header_is_refused() {
    let offsets = |base, last_delta| Malformed::Offsets { base: Offset(base), last_delta };
    let cases: [(usize, &[u8], Malformed); 9] = [
        (0, &[0; HEADER_BYTES], Malformed::Magic(0)),
        (16, &[3], Malformed::Magic(3)),
        (8, &48i32.to_be_bytes(), Malformed::Length(48)),
        (8, &(-1i32).to_be_bytes(), Malformed::Length(-1)),
        (0, &(-1i64).to_be_bytes(), offsets(-1, 3)),
        (0, &(i64::MAX - 3).to_be_bytes(), offsets(i64::MAX - 3, 3)),
        (23, &(-1i32).to_be_bytes(), offsets(0, -1)),
        (57, &(-1i32).to_be_bytes(), Malformed::RecordCount(-1)),
        (22, &[5], Malformed::UnknownCodec(5)),
    ];
    for (at, bytes, expected) in cases {
        assert_eq!(Header::parse(&patched(sample(Codec::None), at, bytes)), Err(expected));
    }
}

#[test]
fn any_flipped_bit_from_the_crc_on_is_noticed() {
    let sound = sample(Codec::None);
    for bit in 17 * 8..sound.len() * 8 {
        let mut bytes = sound.clone();
        bytes[bit / 8] ^= 1 << (bit % 8);
        assert!(Batch::parse(&bytes).and_then(|batch| batch.verify_crc()).is_err(), "bit {bit}");
    }
}

#[test]
fn iteration_stops_after_an_error() {
    let (first, second) = (sample(Codec::None), sample(Codec::Gzip));
    let log = [&first[..], &second, &[0; HEADER_BYTES], &first].concat();
    let found: Vec<_> = batches(&log).map(|batch| batch.map(|batch| batch.bytes())).collect();
    assert_eq!(found, [Ok(&first[..]), Ok(&second[..]), Err(Malformed::Magic(0))]);
    assert_eq!(batches(&first).count(), 1);
}

#[test]
fn a_time_is_looked_up_inside_a_compressed_batch() {
    for codec in Codec::ALL {
        let bytes = sample(codec);
        let find = |time| Batch::parse(&bytes).unwrap().first_at_or_after(Offset(0), time).unwrap();
        assert_eq!(find(0), Some((Offset(0), 2)));
        assert_eq!(find(5), Some((Offset(2), 6)));
        assert_eq!(find(8), Some((Offset(3), 8)));
        assert_eq!(find(9), None);
    }
}

#[test]
fn a_visitor_may_read_another_compressed_batch() {
    let bytes = sample(Codec::Zstd);
    let mut seen = Vec::new();
    let visit = |record: Record<'_>| seen.push((record.timestamp, read_back(&bytes).len()));
    Batch::parse(&bytes).unwrap().for_each_record(visit).unwrap();
    assert_eq!(seen, [(2, 4), (4, 4), (6, 4), (8, 4)]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn varints_round_trip_at_their_stated_size(bits: i64, shift in 0..64) {
        let value = bits >> shift;
        let mut bytes = Vec::new();
        varint::write(&mut bytes, value);
        prop_assert_eq!(bytes.len(), varint::size(value));
        prop_assert_eq!(varint::read_i64(&mut &bytes[..]), Some(value));
        prop_assert_eq!(varint::read_i64(&mut &bytes[..bytes.len() - 1]), None);
        if let Ok(value) = i32::try_from(value) {
            prop_assert_eq!(varint::read_i32(&mut &bytes[..]), Some(value));
        }
    }

    #[test]
    fn records_survive_any_pair_of_codecs(
        records in any_records(),
        sent in any_codec(),
        wanted in option::of(any_codec()),
    ) {
        let batch = build(sent, &records);
        prop_assert_eq!(&read_back(&batch), &records);
        let validated = validate(batch, &Rules { codec: wanted, ..Rules::default() }, 0).unwrap();
        prop_assert_eq!(validated.header().codec(), wanted.unwrap_or(sent));
        prop_assert_eq!(read_back(&stored(&validated)), records);
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(2),
        ..ProptestConfig::with_cases(2000)
    })]

    #[test]
    fn a_mutated_batch_is_refused_or_can_be_read_back(
        records in any_records(),
        codec in any_codec(),
        wanted in option::of(any_codec()),
        mutations in vec(any::<(Index, u8)>(), 1..4),
    ) {
        let mut bytes = build(codec, &records).to_vec();
        for (at, byte) in mutations {
            let at = at.index(bytes.len());
            bytes = patched(bytes, at, &[byte]);
        }
        let readable = Batch::parse(&bytes).and_then(|batch| batch.for_each_record(|_| ()));
        if let Ok(validated) = validate(bytes.into(), &Rules { codec: wanted, ..Rules::default() }, 0) {
            prop_assert_eq!(readable, Ok(()));
            let times = read_back(&stored(&validated)).into_iter().map(|record| record.0);
            prop_assert_eq!(validated.header().max_timestamp, times.fold(NO_TIMESTAMP, i64::max));
        }
    }
}
