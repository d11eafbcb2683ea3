//! Every framing of every codec inflates to what its own library reads, and never past a limit.

use std::io::{Read, Write};

use bytes::{BufMut, Bytes};
use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use lz4_flex::frame::{BlockSize, FrameDecoder, FrameEncoder, FrameInfo};
use skidway_storage::batch::{
    Builder, Codec, HEADER_BYTES, MAX_INFLATED_BYTES, Rejection, Rules, validate, validate_briefly,
};

use crate::batches::{records, seal};
use crate::input::Input;
use crate::{Outcome, mutate, with_peak};

/// What a core inflates itself. A helper takes anything larger.
const BRIEF_BYTES: usize = 8 << 20;

/// A decoder's own state, and room for one block of LZ4's largest size.
const SLACK_BYTES: usize = 5 << 20;

const RUN_BYTES: usize = 64 << 10;

const XERIAL_HEADER: &[u8] = b"\x82SNAPPY\0\0\0\0\x01\0\0\0\x01";
const ZSTD_SKIPPABLE_FRAME: &[u8] = b"\x50\x2a\x4d\x18\x01\0\0\0x";

pub fn codecs(bytes: &[u8]) -> Outcome {
    let mut input = Input::new(bytes);
    let codec = input.pick(&Codec::ALL[1..]);
    // These take thousands of times as long as the rest.
    match input.below(1 << 16) {
        0xfffe => near_limit(&mut input, codec, MAX_INFLATED_BYTES),
        0xff00.. => near_limit(&mut input, codec, BRIEF_BYTES),
        _ => damaged(&mut input, codec),
    }
}

fn damaged(input: &mut Input, codec: Codec) -> Outcome {
    let value = input.bytes(40).repeat(1 << input.below(12));
    let plain = Builder::new(Codec::None).record(0, None, Some(&value)).build();
    let (header, inflated) = plain.split_at(HEADER_BYTES);
    let (first, second) = inflated.split_at(input.below(inflated.len()));
    let mut payload = match first {
        [] => compress(input, codec, &[(second, 1)]),
        _ => compress(input, codec, &[(first, 1), (second, 1)]),
    };
    let is_damaged = mutate::perhaps(input, &mut payload);
    let sent = Bytes::from(seal(header, codec, &payload));

    let (verdict, peak) = with_peak(|| validate_briefly(&sent, &Rules::default(), 0));
    // Zstandard has the best ratio: four bytes stand for 128 KiB.
    assert_within(peak, BRIEF_BYTES.min(payload.len() << 15));
    if !matches!(verdict, Ok(Some(_))) {
        assert!(is_damaged, "{codec}: {verdict:?}");
        return Outcome::Refused;
    }
    let expected = if is_damaged { by_library(codec, &payload) } else { Some(inflated.to_vec()) };
    if let Some(expected) = expected {
        assert!(records(&sent) == records(&seal(header, Codec::None, &expected)), "{codec}");
    }
    Outcome::Accepted
}

/// One record of zeros, which inflates to within two bytes of `limit`.
fn near_limit(input: &mut Input, codec: Codec, limit: usize) -> Outcome {
    let total = limit + input.below(5) - 2;
    // Its lengths take the widest form, so that they do not depend on themselves.
    let wide = |length: usize| {
        [0, 7, 14, 21, 28]
            .map(|shift| (length << 1 >> shift) as u8 & 0x7f | u8::from(shift < 28) << 7)
    };
    let opening = [&wide(total - 5)[..], &[0, 0, 0, 1], &wide(total - 15)].concat();
    let (zeros, run) = (total - opening.len(), [0; RUN_BYTES]);
    let pieces = [(&opening[..], 1), (&run, zeros / RUN_BYTES), (&run[..zeros % RUN_BYTES], 1)];
    let one = Builder::new(Codec::None).record(0, None, None).build();
    let sent = Bytes::from(seal(&one[..HEADER_BYTES], codec, &compress(input, codec, &pieces)));

    let (brief, peak) = with_peak(|| validate_briefly(&sent, &Rules::default(), 0));
    assert_within(peak, BRIEF_BYTES);
    assert_eq!(brief.map(|batch| batch.is_some()), Ok(total <= BRIEF_BYTES), "{codec}");

    let (verdict, peak) = with_peak(|| validate(sent, &Rules::default(), 0));
    assert_within(peak, total.min(MAX_INFLATED_BYTES));
    match verdict {
        Ok(_) => assert!(total <= MAX_INFLATED_BYTES, "{codec}"),
        Err(Rejection::TooLarge { .. }) if total > MAX_INFLATED_BYTES => {}
        Err(rejection) => panic!("{codec}, {total} bytes: {rejection}"),
    }
    Outcome::of(total <= limit)
}

/// The counting allocator never grows in place. So a buffer that doubles is held beside its copy.
#[track_caller]
fn assert_within(peak: usize, inflated: usize) {
    assert!(peak <= 3 * (inflated + SLACK_BYTES), "{peak} bytes to inflate {inflated}");
}

/// Each piece, so many times over, as a block or stream of its own in one of the codec's framings.
pub(crate) fn compress(input: &mut Input, codec: Codec, pieces: &[(&[u8], usize)]) -> Vec<u8> {
    let each = |encode: &dyn Fn(&[u8]) -> Vec<u8>| {
        Vec::from_iter(pieces.iter().map(|&(piece, times)| encode(piece).repeat(times))).concat()
    };
    let snappy = |piece: &[u8]| snap::raw::Encoder::new().compress_vec(piece).unwrap();
    match (codec, pieces) {
        (Codec::None, _) => each(&<[u8]>::to_vec),
        (Codec::Gzip, _) => {
            let level = Compression::new(input.pick(&[1, 2]));
            each(&|piece| {
                let mut encoder = GzEncoder::new(Vec::new(), level);
                encoder.write_all(piece).unwrap();
                encoder.finish().unwrap()
            })
        }
        (Codec::Snappy, &[(piece, 1)]) if input.flag() => snappy(piece),
        (Codec::Snappy, _) => {
            let between = input.pick(&[&[], XERIAL_HEADER]);
            let blocks = each(&|piece| {
                let (block, mut framed) = (snappy(piece), Vec::new());
                framed.put_u32(block.len() as u32);
                [&framed, &block, between].concat()
            });
            [XERIAL_HEADER, &blocks].concat()
        }
        (Codec::Lz4, _) => {
            let total = pieces.iter().map(|(piece, times)| (piece.len() * times) as u64).sum();
            let sizes = [BlockSize::Max64KB, BlockSize::Max256KB, BlockSize::Max4MB];
            let frame = FrameInfo::new().block_size(input.pick(&sizes));
            let frame = frame.block_checksums(input.flag());
            if let &[(piece, 1)] = pieces {
                let frame = frame.content_size(input.flag().then_some(total));
                return lz4(frame.content_checksum(input.flag()), piece);
            }
            // There may be only one frame, so the blocks of several share a descriptor and an end.
            let empty = lz4(frame.clone(), &[]);
            let (descriptor, end) = empty.split_at(7);
            let blocks = each(&|piece| {
                let whole = lz4(frame.clone(), piece);
                whole[descriptor.len()..whole.len() - end.len()].to_vec()
            });
            [descriptor, &blocks, end].concat()
        }
        (Codec::Zstd, _) => {
            let (between, is_sized) = (input.pick(&[&[], ZSTD_SKIPPABLE_FRAME]), input.flag());
            each(&|piece| {
                let frame = match is_sized {
                    true => zstd::bulk::compress(piece, 1),
                    false => zstd::encode_all(piece, 1),
                };
                [&frame.unwrap(), between].concat()
            })
        }
    }
}

fn lz4(frame: FrameInfo, bytes: &[u8]) -> Vec<u8> {
    let mut encoder = FrameEncoder::with_frame_info(frame, Vec::new());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// `None` where the library is stricter than Kafka, or does not know the framing.
fn by_library(codec: Codec, payload: &[u8]) -> Option<Vec<u8>> {
    let mut inflated = Vec::new();
    match codec {
        Codec::Gzip => MultiGzDecoder::new(payload).read_to_end(&mut inflated).ok()?,
        Codec::Lz4 => FrameDecoder::new(payload).read_to_end(&mut inflated).ok()?,
        Codec::Zstd => return zstd::decode_all(payload).ok(),
        Codec::Snappy if !payload.starts_with(&XERIAL_HEADER[..8]) => {
            return snap::raw::Decoder::new().decompress_vec(payload).ok();
        }
        Codec::Snappy | Codec::None => return None,
    };
    Some(inflated)
}
