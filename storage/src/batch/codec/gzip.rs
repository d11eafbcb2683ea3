//! Gzip: one member, or several end to end.

use std::io::{self, Read, Write};

use flate2::Compression;
use flate2::bufread::MultiGzDecoder;
use flate2::write::GzEncoder;

use super::scratch::{STEP_BYTES, Scratch};

pub(super) fn inflate(input: &[u8], out: &mut Scratch) -> io::Result<()> {
    let mut decoder = MultiGzDecoder::new(input);
    while out.fill(STEP_BYTES, |room| decoder.read(room))? > 0 {}
    Ok(())
}

/// A negative `level` asks for the default.
pub(super) fn compress(records: &[u8], level: i32, out: &mut Vec<u8>) -> io::Result<()> {
    let level = u32::try_from(level).map(|level| Compression::new(level.min(9)));
    let mut encoder = GzEncoder::new(out, level.unwrap_or_default());
    encoder.write_all(records)?;
    encoder.try_finish()
}
