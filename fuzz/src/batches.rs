//! A batch that is admitted obeys its topic's rules, and reads back as the records that were sent.

use bytes::Bytes;
use skidway_storage::batch::{
    Batch, Builder, Codec, HEADER_BYTES, MAX_RECORD_ERRORS, Malformed, NO_TIMESTAMP, Rules,
    TimestampType, Validated, validate, validate_briefly,
};
use skidway_storage::{LeaderEpoch, Offset};

use crate::input::Input;
use crate::{Outcome, codecs, mutate};

const NOW_MS: i64 = 1 << 12;

const LENGTH_AT: usize = 8;
const CRC_AT: usize = 17;
const ATTRIBUTES_AT: usize = 21;
/// The byte of the attributes that is in use, and its bits.
const FLAGS_AT: usize = 22;
const CODEC_BITS: u8 = 0b111;
const LOG_APPEND_TIME: u8 = 1 << 3;

type Field = Option<Vec<u8>>;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Record {
    pub(crate) timestamp: i64,
    pub(crate) key: Field,
    pub(crate) value: Field,
    pub(crate) headers: Vec<(Vec<u8>, Field)>,
}

pub fn batches(bytes: &[u8]) -> Outcome {
    let input = &mut Input::new(bytes);
    let (rules, codec) = (rules(input), input.pick(&Codec::ALL));
    let meant = Vec::from_iter((0..=input.below(6)).map(|_| record(input)));
    let mut plain = build(input, &meant);
    let is_damaged = mutate::perhaps(input, &mut plain);
    plain.resize(plain.len().max(HEADER_BYTES), 0);
    let (header, payload) = plain.split_at(HEADER_BYTES);
    let mut sent = seal(header, codec, &codecs::compress(input, codec, &[(payload, 1)]));
    let is_unsealed = input.one_in(4) && mutate::perhaps(input, &mut sent);
    let sent = Bytes::from(sent);

    let verdict = validate(sent.clone(), &rules, NOW_MS).map(|batch| stored(&batch));
    if let Some(brief) = validate_briefly(&sent, &rules, NOW_MS).transpose() {
        assert_eq!(brief.map(|batch| stored(&batch)), verdict);
    }
    let stored = match verdict {
        Ok(stored) => stored,
        Err(rejection) => {
            assert!(rejection.record_errors().len() <= MAX_RECORD_ERRORS);
            let is_sound = validate(sent, &Rules::default(), NOW_MS).is_ok();
            assert!(is_sound || is_damaged || is_unsealed, "{rejection}");
            return Outcome::Refused;
        }
    };

    // The records' own times count, whatever the producer has marked the batch as.
    let mut unmarked = header.to_vec();
    unmarked[FLAGS_AT] &= !LOG_APPEND_TIME;
    let mut expected = match is_damaged {
        // An edit of the sealed batch may have undone an earlier one.
        true if is_unsealed => records(&stored).expect("it was admitted"),
        true => records(&seal(&unmarked, Codec::None, payload)).expect("it was admitted"),
        false => meant,
    };
    if rules.timestamp_type == TimestampType::LogAppendTime {
        expected.iter_mut().for_each(|record| record.timestamp = NOW_MS);
    }
    assert_eq!(records(&stored).as_ref(), Ok(&expected));
    check_stored(&stored, &expected, &rules);
    Outcome::Accepted
}

fn check_stored(stored: &[u8], records: &[Record], rules: &Rules) {
    let batch = Batch::parse(stored).expect("it was admitted");
    let header = batch.header();
    assert!(header.size == stored.len() && header.size <= rules.max_batch_bytes);
    assert_eq!(header.crc, crc32c::crc32c(&stored[ATTRIBUTES_AT..]));
    assert!(!header.is_control() && rules.codec.is_none_or(|codec| codec == header.codec()));

    let mut offsets = Vec::new();
    batch.for_each_record(|record| offsets.push(record.offset.0)).expect("it was admitted");
    assert_eq!(offsets, Vec::from_iter(header.base_offset.0..header.next_offset().0));

    let times = records.iter().map(|record| record.timestamp);
    assert_eq!(header.max_timestamp, times.clone().fold(NO_TIMESTAMP, i64::max));
    for timestamp in times.filter(|&timestamp| timestamp != NO_TIMESTAMP) {
        assert!(NOW_MS.saturating_sub(timestamp) <= rules.timestamp_before_max_ms);
        assert!(timestamp.saturating_sub(NOW_MS) <= rules.timestamp_after_max_ms);
    }
    assert!(!rules.require_keys || records.iter().all(|record| record.key.is_some()));
}

fn rules(input: &mut Input) -> Rules {
    let mut limit = || input.pick(&[i64::MAX, i64::MAX, i64::MAX, 100]);
    Rules {
        timestamp_before_max_ms: limit(),
        timestamp_after_max_ms: limit(),
        max_batch_bytes: input.pick(&[usize::MAX, usize::MAX, 200]),
        codec: input.flag().then(|| input.pick(&Codec::ALL)),
        timestamp_type: input.pick(&[TimestampType::CreateTime, TimestampType::LogAppendTime]),
        require_keys: input.one_in(4),
        allow_zstd: !input.one_in(4),
        ..Rules::default()
    }
}

fn record(input: &mut Input) -> Record {
    let field = |input: &mut Input| (!input.one_in(4)).then(|| input.bytes(12).to_vec());
    let (timestamp, key, value) = (input.number(), field(input), field(input));
    let headers = (0..input.below(3)).map(|_| (input.bytes(4).to_vec(), field(input)));
    Record { timestamp, key, value, headers: headers.collect() }
}

fn build(input: &mut Input, records: &[Record]) -> Vec<u8> {
    let mut builder = Builder::new(Codec::None);
    if input.flag() {
        builder = builder.producer(input.number(), 0, input.pick(&[0, i32::MAX]));
    }
    for Record { timestamp, key, value, headers } in records {
        let headers = headers.iter().map(|(key, value)| (&key[..], value.as_deref()));
        builder =
            builder.record_with_headers(*timestamp, key.as_deref(), value.as_deref(), headers);
    }
    builder.build().to_vec()
}

/// A batch of these parts, with the right length and CRC.
pub(crate) fn seal(header: &[u8], codec: Codec, payload: &[u8]) -> Vec<u8> {
    let mut batch = [header, payload].concat();
    batch[FLAGS_AT] = batch[FLAGS_AT] & !CODEC_BITS | codec as u8;
    let length = (batch.len() - LENGTH_AT - size_of::<u32>()) as u32;
    mutate::overwrite(&mut batch, LENGTH_AT, &length.to_be_bytes());
    let crc = crc32c::crc32c(&batch[ATTRIBUTES_AT..]);
    mutate::overwrite(&mut batch, CRC_AT, &crc.to_be_bytes());
    batch
}

fn stored(batch: &Validated) -> Vec<u8> {
    let mut bytes = Vec::new();
    batch.write_to(&mut bytes, Offset(1 << 40), LeaderEpoch(3));
    bytes
}

pub(crate) fn records(batch: &[u8]) -> Result<Vec<Record>, Malformed> {
    let mut records = Vec::new();
    Batch::parse(batch)?.for_each_record(|record| {
        let owned = |field: Option<&[u8]>| field.map(<[u8]>::to_vec);
        records.push(Record {
            timestamp: record.timestamp,
            key: owned(record.key),
            value: owned(record.value),
            headers: record.headers.map(|(key, value)| (key.to_vec(), owned(value))).collect(),
        });
    })?;
    Ok(records)
}
