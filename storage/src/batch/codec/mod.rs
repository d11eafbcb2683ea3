//! The compression of a batch's records, in the framings that Kafka's clients use.
//!
//! Inflating stops at [`MAX_INFLATED_BYTES`], and takes memory as output appears, never because
//! the input claims a size. Each thread reuses its output buffer, unless that has grown large.

mod gzip;
mod lz4;
mod scratch;
mod snappy;
#[cfg(test)]
mod tests;
mod zstd;

use std::ops::Deref;
use std::{fmt, io};

use self::scratch::Scratch;
use super::Malformed;

/// The most that one batch's records may inflate to.
pub const MAX_INFLATED_BYTES: usize = 128 << 20;

/// The largest buffer or decoder that a thread keeps from one batch to the next.
const MAX_KEPT_BYTES: usize = 8 << 20;

/// Numbered as in a batch's attributes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Codec {
    #[default]
    None = 0,
    Gzip = 1,
    Snappy = 2,
    Lz4 = 3,
    Zstd = 4,
}

/// How hard to compress, for the codecs that offer a choice.
#[derive(Clone, Copy, Debug)]
pub(super) struct Levels {
    pub(super) gzip: i32,
    pub(super) zstd: i32,
}

impl Default for Levels {
    fn default() -> Self {
        Self { gzip: -1, zstd: 3 }
    }
}

/// A batch's records, uncompressed.
pub(super) enum Inflated<'a> {
    InPlace(&'a [u8]),
    Scratch(Scratch),
}

impl Deref for Inflated<'_> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::InPlace(records) => records,
            Self::Scratch(scratch) => scratch.filled(),
        }
    }
}

impl Codec {
    /// In the order of their numbers.
    pub const ALL: [Self; 5] = [Self::None, Self::Gzip, Self::Snappy, Self::Lz4, Self::Zstd];

    pub(super) fn inflate(self, payload: &[u8]) -> Result<Inflated<'_>, Malformed> {
        self.inflate_within(payload, MAX_INFLATED_BYTES)
    }

    pub(super) fn inflate_within(
        self,
        payload: &[u8],
        limit: usize,
    ) -> Result<Inflated<'_>, Malformed> {
        let inflate = match self {
            Self::None => return Ok(Inflated::InPlace(payload)),
            Self::Gzip => gzip::inflate,
            Self::Snappy => snappy::inflate,
            Self::Lz4 => lz4::inflate,
            Self::Zstd => zstd::inflate,
        };
        let mut scratch = Scratch::take(limit);
        match inflate(payload, &mut scratch) {
            Ok(()) => Ok(Inflated::Scratch(scratch)),
            Err(error) if error.kind() == scratch::OVER_LIMIT => Err(Malformed::InflatesTooFar),
            Err(error) => Err(Malformed::Compression { codec: self, cause: error.to_string() }),
        }
    }

    /// Appends `records` to `out`, compressed.
    pub(super) fn compress(self, records: &[u8], levels: Levels, out: &mut Vec<u8>) {
        match self {
            Self::None => io::Write::write_all(out, records),
            Self::Gzip => gzip::compress(records, levels.gzip, out),
            Self::Snappy => snappy::compress(records, out),
            Self::Lz4 => lz4::compress(records, out),
            Self::Zstd => zstd::compress(records, levels.zstd, out),
        }
        .expect("compressing into memory cannot fail");
    }
}

impl fmt::Display for Codec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::None => "none",
            Self::Gzip => "gzip",
            Self::Snappy => "snappy",
            Self::Lz4 => "lz4",
            Self::Zstd => "zstd",
        })
    }
}

fn cut_short() -> io::Error {
    io::Error::new(io::ErrorKind::UnexpectedEof, "the stream is cut short")
}

fn take<'a>(input: &mut &'a [u8], bytes: usize) -> io::Result<&'a [u8]> {
    input.split_off(..bytes).ok_or_else(cut_short)
}

fn ensure(holds: bool, otherwise: &'static str) -> io::Result<()> {
    if holds { Ok(()) } else { Err(io::Error::other(otherwise)) }
}
