use std::io::Write;

use lz4_flex::frame::{BlockMode, BlockSize, FrameEncoder, FrameInfo};

use super::*;

const COMPRESSING: [Codec; 4] = [Codec::Gzip, Codec::Snappy, Codec::Lz4, Codec::Zstd];

/// Noise, then text: several blocks of every codec, some stored and some compressed.
fn mixed() -> Vec<u8> {
    let mut bytes = vec![0; 100_000];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    bytes.extend(b"a skidway holds logs ".repeat(10_000));
    bytes
}

fn compressed(codec: Codec, bytes: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    codec.compress(bytes, Levels::default(), &mut out);
    out
}

fn inflated(codec: Codec, payload: &[u8]) -> Result<Vec<u8>, Malformed> {
    codec.inflate(payload).map(|bytes| bytes.to_vec())
}

#[track_caller]
fn assert_refused(codec: Codec, payload: &[u8], because: &str) {
    let error = codec.inflate(payload).err().expect("a refusal").to_string();
    assert!(error.contains(because), "{error}");
}

fn lz4_frame(frame: FrameInfo, bytes: &[u8]) -> Vec<u8> {
    let mut encoder = FrameEncoder::with_frame_info(frame, Vec::new());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// A frame that asks for a window of `2^log` bytes and holds one stored byte.
fn zstd_frame_with_window(log: u8) -> Vec<u8> {
    vec![0x28, 0xb5, 0x2f, 0xfd, 0, (log - 10) << 3, 0x09, 0, 0, b'x']
}

#[test]
fn every_codec_round_trips_many_blocks() {
    let bytes = mixed();
    for codec in COMPRESSING {
        let payload = compressed(codec, &bytes);
        assert!(payload.len() < bytes.len() / 2, "{codec}");
        assert!(inflated(codec, &payload).unwrap() == bytes, "{codec}");
    }
}

#[test]
fn streams_may_lie_end_to_end() {
    for codec in [Codec::Gzip, Codec::Snappy, Codec::Zstd] {
        let payload = [compressed(codec, b"one "), compressed(codec, b"two")].concat();
        assert_eq!(inflated(codec, &payload).unwrap(), b"one two", "{codec}");
    }
}

#[test]
fn noise_after_a_stream_is_ignored_where_kafka_ignores_it() {
    for codec in COMPRESSING {
        let payload = [&compressed(codec, b"records")[..], b"not compressed"].concat();
        let expected = matches!(codec, Codec::Gzip | Codec::Lz4).then(|| b"records".to_vec());
        assert_eq!(inflated(codec, &payload).ok(), expected, "{codec}");
    }
}

#[test]
fn a_stream_cut_anywhere_is_refused_and_spoils_no_other() {
    let bytes = b"a skidway holds logs ".repeat(10);
    for codec in COMPRESSING {
        let payload = compressed(codec, &bytes);
        // These are whole, if empty: a xerial header with no block, and no zstd frame at all.
        let empty = [(Codec::Snappy, 16), (Codec::Zstd, 0)];
        for length in (0..payload.len()).filter(|&length| !empty.contains(&(codec, length))) {
            assert_refused(codec, &payload[..length], "not valid");
            assert_eq!(inflated(codec, &payload).unwrap(), bytes, "{codec} after {length}");
        }
    }
}

#[test]
fn inflation_stops_exactly_at_the_limit_and_its_buffer_is_not_kept() {
    const PIECE: usize = 4 << 20;
    for codec in COMPRESSING {
        let (piece, byte) = (compressed(codec, &vec![0; PIECE]), compressed(codec, &[0]));
        // LZ4 takes one frame, so there the blocks between descriptor and end mark repeat.
        let (head, tail) = if codec == Codec::Lz4 { (7, 4) } else { (0, 0) };
        let (body, end) = piece[head..].split_at(piece.len() - head - tail);
        let full = [&piece[..head], &body.repeat(MAX_INFLATED_BYTES / PIECE)].concat();

        let size = |rest| codec.inflate(&[&full[..], rest].concat()).map(|bytes| bytes.len());
        assert_eq!(size(end), Ok(MAX_INFLATED_BYTES), "{codec}");
        assert_eq!(size(&byte[head..]), Err(Malformed::InflatesTooFar), "{codec}");
        assert!(Scratch::take(0).capacity() <= MAX_KEPT_BYTES, "{codec}");
    }
}

#[test]
fn an_ordinary_buffer_and_decoder_are_kept() {
    let bytes = mixed();
    inflated(Codec::Zstd, &compressed(Codec::Zstd, &bytes)).unwrap();
    assert!(Scratch::take(0).capacity() >= bytes.len());
    assert!(zstd::DECODER.take().is_some());
}

#[test]
fn levels_reach_the_compressors() {
    let numbers: String = (0..20_000).map(|n| format!("{} ", n * n % 9973)).collect();
    for codec in [Codec::Gzip, Codec::Zstd] {
        let [quick, thorough] = [1, 9].map(|level| {
            let mut out = Vec::new();
            codec.compress(numbers.as_bytes(), Levels { gzip: level, zstd: level }, &mut out);
            out.len()
        });
        assert_ne!(quick, thorough, "{codec}");
    }
}

#[test]
fn snappy_is_read_raw_and_written_framed() {
    let raw = snap::raw::Encoder::new().compress_vec(&mixed()).unwrap();
    assert!(inflated(Codec::Snappy, &raw).unwrap() == mixed());
    assert_eq!(
        compressed(Codec::Snappy, b"x"),
        b"\x82SNAPPY\0\0\0\0\x01\0\0\0\x01\0\0\0\x03\x01\0x"
    );
}

#[test]
fn a_size_that_snappy_only_claims_takes_no_memory() {
    let (four_gib, hundred_mib) = ([0xff, 0xff, 0xff, 0xff, 0x0f], [0x80, 0x80, 0x80, 0x32]);
    assert_eq!(inflated(Codec::Snappy, &four_gib), Err(Malformed::InflatesTooFar));
    assert_refused(Codec::Snappy, &hundred_mib, "claims more than it can hold");
}

#[test]
fn lz4_is_written_in_independent_blocks_of_64_kib() {
    assert_eq!(compressed(Codec::Lz4, &mixed())[..7], [0x04, 0x22, 0x4d, 0x18, 0x60, 0x40, 0x82]);
}

#[test]
fn lz4_is_read_with_any_block_size_and_every_option() {
    let bytes = mixed();
    for size in [BlockSize::Max64KB, BlockSize::Max256KB, BlockSize::Max1MB, BlockSize::Max4MB] {
        let frame = FrameInfo::new()
            .block_size(size)
            .block_checksums(true)
            .content_checksum(true)
            .content_size(Some(bytes.len() as u64));
        assert!(inflated(Codec::Lz4, &lz4_frame(frame, &bytes)).unwrap() == bytes, "{size:?}");
    }
}

#[test]
fn lz4_that_a_java_consumer_cannot_read_is_refused() {
    let sound = lz4_frame(FrameInfo::new().block_checksums(true), b"records");
    let flipped = |at: usize| {
        let mut frame = sound.clone();
        frame[at] ^= 1;
        frame
    };
    let linked = lz4_frame(FrameInfo::new().block_mode(BlockMode::Linked), b"records");
    let oversized = [&sound[..7], &65_537u32.to_le_bytes(), &vec![0; 65_545]].concat();

    assert_refused(Codec::Lz4, &sound[..sound.len() - 4], "cut short");
    assert_refused(Codec::Lz4, &flipped(0), "magic number");
    assert_refused(Codec::Lz4, &flipped(6), "descriptor's checksum");
    assert_refused(Codec::Lz4, &flipped(12), "block's checksum");
    assert_refused(Codec::Lz4, &linked, "independent blocks");
    assert_refused(Codec::Lz4, &oversized, "larger than its frame allows");
}

#[test]
fn a_zstd_window_is_bounded_and_a_large_one_is_not_kept() {
    assert_refused(Codec::Zstd, &zstd_frame_with_window(28), "too much memory");
    assert_eq!(inflated(Codec::Zstd, &zstd_frame_with_window(27)).unwrap(), b"x");
    assert!(zstd::DECODER.take().is_none());
}
