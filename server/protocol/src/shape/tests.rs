//! Holds every shape to kafka-protocol's decoder, at every served version.
//!
//! Frames are drawn from the shapes with random contents, so a field that a shape lacks, misplaces
//! or invents throws the decoder off. A new row in the table is covered with no code here.

use allocation_counter::measure;
use bytes::{BufMut, Bytes};
use fastrand::Rng;
use kafka_protocol::messages::RequestHeader;
use kafka_protocol::protocol::Decodable;

use super::{ELEMENT_BYTES, Field, Shape, walk};
use crate::api::{Api, SERVED};
use crate::{DecodeError, decode};

/// What decoding may allocate whatever the frame: a shared count, or an error and its backtrace.
const FIXED_BYTES: usize = 16 << 10;

struct Case {
    api: &'static Api,
    version: i16,
    seed: u64,
    rng: Rng,
    /// The longest array to draw.
    max_items: usize,
}

/// Runs `check` for each seed of each version of each API.
fn for_all(seeds: u64, check: impl Fn(&mut Case)) {
    for api in SERVED {
        for version in api.versions.min..=api.versions.max {
            for seed in 0..seeds {
                check(&mut Case { api, version, seed, rng: Rng::with_seed(seed), max_items: 3 });
            }
        }
    }
}

impl Drop for Case {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("failed for {:?} v{}, seed {}", self.api.key, self.version, self.seed);
        }
    }
}

impl Case {
    fn header_version(&self) -> i16 {
        self.api.key.request_header_version(self.version)
    }

    fn flexible(&self) -> bool {
        self.header_version() >= 2
    }

    fn frame(&mut self) -> Vec<u8> {
        let mut frame = Vec::new();
        frame.put_i16(self.api.key as i16);
        frame.put_i16(self.version);
        frame.put_i32(self.rng.i32(..));
        frame.put_slice(b"\x00\x06client");
        self.tagged_fields(&[], &mut frame);
        self.value(self.api.shape, &mut frame);
        frame
    }

    fn value(&mut self, shape: Shape, out: &mut Vec<u8>) {
        match shape {
            Shape::Fixed(bytes) => out.extend((0..bytes).map(|_| self.rng.u8(..))),
            Shape::Text => {
                let bytes = self.length(200, size_of::<i16>(), out);
                out.extend((0..bytes).map(|_| self.rng.alphanumeric() as u8));
            }
            Shape::Blob => {
                let bytes = self.length(200, size_of::<i32>(), out);
                self.value(Shape::Fixed(bytes), out);
            }
            Shape::Array(item) => {
                for _ in 0..self.length(self.max_items, size_of::<i32>(), out) {
                    self.value(*item, out);
                }
            }
            Shape::Optional(value) => {
                let marker = self.rng.choice([1, 1, 0xff, 0, 2]).unwrap();
                out.push(marker);
                if marker == 1 {
                    self.value(*value, out);
                }
            }
            Shape::Struct(fields) => {
                for field in fields {
                    if field.tag.is_none() && field.is_in(self.version) {
                        self.value(field.shape, out);
                    }
                }
                self.tagged_fields(fields, out);
            }
        }
    }

    /// Low tags that the shape lacks are sent as junk, which exposes any that the decoder knows.
    fn tagged_fields(&mut self, fields: &[Field], out: &mut Vec<u8>) {
        if !self.flexible() {
            return;
        }
        let mut tagged = Vec::new();
        for tag in [0, 1, 2, 3, 4, 300] {
            let shape = match fields.iter().find(|field| field.tag == Some(tag)) {
                Some(field) if field.is_in(self.version) => field.shape,
                Some(_) => continue,
                None => Shape::Fixed(self.rng.usize(..8)),
            };
            if self.rng.u8(..6) == 0 {
                let mut value = Vec::new();
                self.value(shape, &mut value);
                tagged.push((tag as usize, value));
            }
        }
        put_varint(tagged.len(), out);
        for (tag, value) in tagged {
            put_varint(tag, out);
            put_varint(value.len(), out);
            out.extend(value);
        }
    }

    fn length(&mut self, max: usize, classic_bytes: usize, out: &mut Vec<u8>) -> usize {
        let length = self.rng.usize(..=max);
        match self.flexible() {
            true => put_varint(length + 1, out),
            false => out.put_uint(length as u64, classic_bytes),
        }
        length
    }

    /// Writes over part of the frame, past its key and version, mostly with telling lengths.
    fn damage(&mut self, frame: &mut Vec<u8>) {
        let noise = [self.rng.u8(..)];
        let patches: [&[u8]; 7] = [
            &noise,
            &[0],
            &[0xff; 4],
            &[0x7f, 0xff, 0xff, 0xff],
            &[0, 3, 0, 0],
            &[0xff, 0xff, 0x07],
            &[0xff, 0xff, 0xff, 0xff, 0x0f],
        ];
        let patch = patches[self.rng.usize(..patches.len())];
        let start = self.rng.usize(4..frame.len());
        let end = frame.len().min(start + self.rng.usize(..=patch.len()));
        frame.splice(start..end, patch.iter().copied());
    }
}

fn put_varint(mut value: usize, out: &mut Vec<u8>) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// Decodes a frame, and checks its allocations against the elements that the walk counted.
fn decode_within_budget(case: &Case, frame: Vec<u8>) -> Result<(), DecodeError> {
    let mut elements = 0;
    let walking = measure(|| {
        let walked = walk(&frame, case.header_version(), case.version, &case.api.shape);
        elements = walked.map_or(0, |walked| walked.elements);
    });
    assert_eq!(walking.count_total, 0, "the walk allocated");

    let frame = Bytes::from(frame);
    let mut outcome = Ok(());
    let decoding = measure(|| outcome = decode(frame.clone()).map(drop));
    let fixed = if outcome.is_ok() { ELEMENT_BYTES } else { FIXED_BYTES };
    let (peak, budget) = (decoding.bytes_max as usize, fixed + elements * ELEMENT_BYTES);
    assert!(peak <= budget, "{peak} bytes for {elements} elements");
    outcome
}

#[test]
fn the_walk_and_the_decoder_consume_the_same_bytes() {
    for_all(100, |case| {
        let mut frame = case.frame();
        let length = frame.len();
        frame.extend(b"left over");
        let walked = walk(&frame, case.header_version(), case.version, &case.api.shape).unwrap();
        assert_eq!(walked.bytes, length);

        let mut rest = Bytes::from(frame);
        RequestHeader::decode(&mut rest, case.header_version()).unwrap();
        (case.api.decode)(&mut rest, case.version).unwrap();
        assert_eq!(rest, "left over");
    });
}

#[test]
fn a_valid_request_takes_no_more_memory_than_its_elements_stand_for() {
    for_all(20, |case| {
        case.max_items = case.rng.usize(1..12);
        let frame = case.frame();
        decode_within_budget(case, frame).unwrap();
    });
}

#[test]
fn every_truncation_is_caught_before_the_decoder_runs() {
    for_all(3, |case| {
        let frame = Bytes::from(case.frame());
        for length in 0..frame.len() {
            let error = decode(frame.slice(..length)).unwrap_err();
            let caught = matches!(error, DecodeError::NoHeader(_) | DecodeError::Shape { .. });
            assert!(caught, "cut to {length} bytes: {error:?}");
        }
    });
}

#[test]
fn a_damaged_request_neither_panics_nor_outgrows_its_budget() {
    for_all(30, |case| {
        let intact = case.frame();
        for _ in 0..20 {
            let mut frame = intact.clone();
            for _ in 0..case.rng.usize(1..4) {
                case.damage(&mut frame);
            }
            // Some damage leaves a valid request, so either outcome is right.
            let _ = decode_within_budget(case, frame);
        }
    });
}
