//! LZ4: one frame of independent blocks.
//!
//! The frame is walked here because lz4_flex's reader accepts linked blocks and a missing end
//! mark, at which Java consumers would stop, and allocates two whole blocks for each batch.
//! As in Kafka, the content's size and checksum, and anything after the end mark, are not read.

use std::io::{self, Write};

use bytes::Buf;
use lz4_flex::frame::{BlockMode, BlockSize, FrameEncoder, FrameInfo};
use twox_hash::XxHash32;

use super::scratch::Scratch;
use super::{ensure, take};

const MAGIC: u32 = 0x184d_2204;

const VERSION_1: u8 = 1 << 6;
const INDEPENDENT_BLOCKS: u8 = 1 << 5;
const BLOCK_CHECKSUMS: u8 = 1 << 4;
const CONTENT_SIZE: u8 = 1 << 3;
const CONTENT_CHECKSUM: u8 = 1 << 2;

/// Set in the length of a block that is not compressed.
const STORED: u32 = 1 << 31;

/// At best, each byte lengthens a match by 255.
const MAX_RATIO: usize = 255;

struct Descriptor {
    flags: u8,
    max_block_bytes: usize,
}

pub(super) fn inflate(mut input: &[u8], out: &mut Scratch) -> io::Result<()> {
    let Descriptor { flags, max_block_bytes } = read_descriptor(&mut input)?;
    loop {
        let word = take(&mut input, 4)?.get_u32_le();
        let block = take(&mut input, (word & !STORED) as usize)?;
        if block.is_empty() {
            break;
        }
        ensure(block.len() <= max_block_bytes, "a block is larger than its frame allows")?;
        if flags & BLOCK_CHECKSUMS != 0 {
            let checksum = take(&mut input, 4)?.get_u32_le();
            ensure(checksum == XxHash32::oneshot(0, block), "a block's checksum is wrong")?;
        }
        out.fill(max_block_bytes.min(block.len() * MAX_RATIO), |mut room| match word & STORED {
            0 => lz4_flex::block::decompress_into(block, room).map_err(io::Error::other),
            _ => room.write(block),
        })?;
    }
    if flags & CONTENT_CHECKSUM != 0 {
        take(&mut input, 4)?;
    }
    Ok(())
}

fn read_descriptor(input: &mut &[u8]) -> io::Result<Descriptor> {
    ensure(take(input, 4)?.get_u32_le() == MAGIC, "the frame's magic number is wrong")?;
    let has_size = input.first().is_some_and(|flags| flags & CONTENT_SIZE != 0);
    let descriptor = take(input, if has_size { 10 } else { 2 })?;
    let checksum = (XxHash32::oneshot(0, descriptor) >> 8) as u8;
    ensure(take(input, 1)? == [checksum], "the frame descriptor's checksum is wrong")?;

    let flags = descriptor[0];
    ensure(
        flags & !(BLOCK_CHECKSUMS | CONTENT_SIZE | CONTENT_CHECKSUM)
            == VERSION_1 | INDEPENDENT_BLOCKS,
        "the frame must be of version 1, with independent blocks and no dictionary",
    )?;
    let max_block_bytes = match descriptor[1] {
        0x40 => 64 << 10,
        0x50 => 256 << 10,
        0x60 => 1 << 20,
        0x70 => 4 << 20,
        _ => return Err(io::Error::other("the frame's block size is unknown")),
    };
    Ok(Descriptor { flags, max_block_bytes })
}

pub(super) fn compress(records: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
    let frame = FrameInfo::new().block_size(BlockSize::Max64KB).block_mode(BlockMode::Independent);
    let mut encoder = FrameEncoder::with_frame_info(frame, out);
    encoder.write_all(records)?;
    Ok(encoder.try_finish()?)
}
