//! Snappy: one raw block, as librdkafka sends, or the Java client's xerial framing, which is a
//! 16-byte header and then blocks, each after its big-endian length.

use std::io;

use bytes::{Buf, BufMut};

use super::scratch::Scratch;
use super::{ensure, take};

const XERIAL_MAGIC: &[u8] = b"\x82SNAPPY\0";
/// The writer's version and the oldest that can read it. Clients differ in their byte order.
const XERIAL_VERSIONS: [u8; 8] = [0, 0, 0, 1, 0, 0, 0, 1];
const XERIAL_BLOCK_BYTES: usize = 32 << 10;

/// At best, three bytes stand for 64.
const MAX_RATIO: usize = 22;

pub(super) fn inflate(mut input: &[u8], out: &mut Scratch) -> io::Result<()> {
    if !input.starts_with(XERIAL_MAGIC) {
        return inflate_block(input, out);
    }
    while !input.is_empty() {
        // Streams may lie end to end. As a length, the magic would be past 2 GiB.
        if input.starts_with(XERIAL_MAGIC) {
            take(&mut input, XERIAL_MAGIC.len() + XERIAL_VERSIONS.len())?;
        } else {
            let length = take(&mut input, 4)?.get_u32();
            inflate_block(take(&mut input, length as usize)?, out)?;
        }
    }
    Ok(())
}

fn inflate_block(block: &[u8], out: &mut Scratch) -> io::Result<()> {
    // The decoder wants all its room at once, and five bytes can ask for 4 GiB.
    let claimed = snap::raw::decompress_len(block)?;
    out.admit(claimed)?;
    ensure(claimed <= block.len() * MAX_RATIO, "a block claims more than it can hold")?;
    out.fill(claimed, |room| Ok(snap::raw::Decoder::new().decompress(block, room)?))?;
    Ok(())
}

pub(super) fn compress(records: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
    out.put_slice(XERIAL_MAGIC);
    out.put_slice(&XERIAL_VERSIONS);
    let mut encoder = snap::raw::Encoder::new();
    let mut block = vec![0; snap::raw::max_compress_len(records.len().min(XERIAL_BLOCK_BYTES))];
    for chunk in records.chunks(XERIAL_BLOCK_BYTES) {
        let length = encoder.compress(chunk, &mut block)?;
        out.put_u32(length as u32);
        out.put_slice(&block[..length]);
    }
    Ok(())
}
