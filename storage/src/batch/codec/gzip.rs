//! Gzip: one member, or several end to end. As in Kafka, other bytes after one are not read.

use std::io::{self, Read, Write};

use flate2::Compression;
use flate2::bufread::GzDecoder;
use flate2::write::GzEncoder;

use super::scratch::{STEP_BYTES, Scratch};

const MAGIC: [u8; 2] = [0x1f, 0x8b];

pub(super) fn inflate(input: &[u8], out: &mut Scratch) -> io::Result<()> {
    let mut decoder = GzDecoder::new(input);
    loop {
        while out.fill(STEP_BYTES, |room| decoder.read(room))? > 0 {}
        let rest = *decoder.get_ref();
        if !rest.starts_with(&MAGIC) {
            return Ok(());
        }
        decoder.reset(rest);
    }
}

/// A negative `level` asks for the default.
pub(super) fn compress(records: &[u8], level: i32, out: &mut Vec<u8>) -> io::Result<()> {
    let level = u32::try_from(level).map(|level| Compression::new(level.min(9)));
    let mut encoder = GzEncoder::new(out, level.unwrap_or_default());
    encoder.write_all(records)?;
    encoder.try_finish()
}
