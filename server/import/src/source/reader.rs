//! Takes one file apart into batches, holding one at a time.

use std::fmt;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bytes::Buf;
use skidway_storage::batch::{Batch, HEADER_BYTES, Header, Malformed};
use skidway_storage::{MAX_BATCH_BYTES, Offset};

use super::{search, text};

const READ_BYTES: usize = 1 << 20;

/// An entry's offset and length, in every format.
const PREFIX_BYTES: u64 = 12;
/// What follows those in a v0 message with no key and no value.
const LEAST_OLD_BYTES: u64 = 14;

pub(super) struct Reader {
    path: PathBuf,
    file: BufReader<File>,
    size: u64,
    /// Of the entry that was last read, and of the next.
    position: u64,
    pub(super) next_position: u64,
    buffer: Vec<u8>,
}

pub(super) enum Entry {
    /// Its CRC is right, and [`Reader::batch`] has it.
    Batch(Header),
    /// In format v0 or v1. The offset is that of its last record.
    Old {
        offset: Offset,
        magic: u8,
    },
    End,
    /// Only zeros follow, as in a preallocated file.
    Zeros,
    Fault(Fault),
}

/// Bytes that are not the batch that was due.
#[derive(Debug)]
pub(crate) struct Fault {
    path: PathBuf,
    position: u64,
    cause: String,
    /// Whether no data follows it, as when a write was interrupted.
    pub(crate) is_last: bool,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} is damaged at byte {}: {}", self.path, self.position, self.cause)
    }
}

impl Reader {
    pub(super) fn open(path: &Path) -> Result<Self> {
        let file = text::open(path)?.with_context(|| format!("{path:?} has gone"))?;
        let size = file.metadata().with_context(|| format!("cannot read {path:?}"))?.len();
        let file = BufReader::with_capacity(READ_BYTES.min(size as usize), file);
        Ok(Self {
            path: path.into(),
            file,
            size,
            position: 0,
            next_position: 0,
            buffer: Vec::new(),
        })
    }

    /// `position` must be within the file.
    pub(super) fn skip_to(&mut self, position: u64) -> Result<()> {
        self.next_position = position;
        let sought = self.file.seek(SeekFrom::Start(position));
        sought.map(drop).with_context(|| format!("cannot read {:?}", self.path))
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn next(&mut self) -> Result<Entry> {
        self.position = self.next_position;
        self.read_entry().with_context(|| format!("cannot read {:?}", self.path))
    }

    pub(super) fn batch(&self) -> Batch<'_> {
        Batch::parse(&self.buffer).expect("it was checked as it was read")
    }

    /// About the entry that was last read.
    pub(super) fn fault(&self, cause: impl ToString, is_last: bool) -> Fault {
        Fault {
            path: self.path.clone(),
            position: self.position,
            cause: cause.to_string(),
            is_last,
        }
    }

    /// About zeros where an entry was to be read.
    pub(super) fn zeros(&self, is_last: bool) -> Fault {
        self.fault("there are zeros where a batch was due", is_last)
    }

    /// Whether a batch at one of `offsets` may begin after the entry that was last read does.
    pub(super) fn may_hide_batch(&self, offsets: RangeInclusive<Offset>) -> Result<bool> {
        search::may_hold_batch(self.file.get_ref(), self.position + 1..self.size, offsets)
            .with_context(|| format!("cannot read {:?}", self.path))
    }

    fn read_entry(&mut self) -> io::Result<Entry> {
        let left = self.size - self.position;
        if left == 0 {
            return Ok(Entry::End);
        }
        self.buffer.clear();
        self.fill(left.min(HEADER_BYTES as u64) as usize)?;
        if self.buffer.iter().all(|&byte| byte == 0) {
            let is_end = self.only_zeros_follow()?;
            return Ok(if is_end { Entry::Zeros } else { Entry::Fault(self.zeros(false)) });
        }
        if let Some((entry, bytes)) = old_message(&self.buffer).filter(|old| old.1 <= left) {
            self.file.seek_relative(bytes.cast_signed() - self.buffer.len() as i64)?;
            self.next_position += bytes;
            return Ok(entry);
        }
        let checked = match Header::parse(&self.buffer) {
            Ok(header) if header.size as u64 > left => {
                return Ok(Entry::Fault(self.fault(Malformed::Incomplete, true)));
            }
            Ok(Header { size, .. }) if size > MAX_BATCH_BYTES => {
                let cause =
                    format!("a batch takes {size} bytes, and the limit is {MAX_BATCH_BYTES}");
                return Ok(Entry::Fault(self.fault(cause, false)));
            }
            Ok(header) => {
                self.fill(header.size)?;
                self.next_position += header.size as u64;
                self.batch().verify_crc().map(|()| header)
            }
            malformed => malformed,
        };
        Ok(match checked {
            Ok(header) => Entry::Batch(header),
            Err(cause) => {
                let is_last = self.only_zeros_follow()?;
                Entry::Fault(self.fault(cause, is_last))
            }
        })
    }

    fn fill(&mut self, bytes: usize) -> io::Result<()> {
        let more = bytes - self.buffer.len();
        self.buffer.reserve(more);
        let read = self.file.by_ref().take(more as u64).read_to_end(&mut self.buffer)?;
        if read == more { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
    }

    fn only_zeros_follow(&mut self) -> io::Result<bool> {
        static ZEROS: [u8; 4096] = [0; 4096];
        loop {
            let bytes = self.file.fill_buf()?;
            let count = bytes.len().min(ZEROS.len());
            if count == 0 || bytes[..count] != ZEROS[..count] {
                return Ok(count == 0);
            }
            self.file.consume(count);
        }
    }
}

/// Also gives its size. A header that was torn has zeros for both the CRC and the magic.
fn old_message(mut head: &[u8]) -> Option<(Entry, u64)> {
    let (offset, length) = (head.try_get_i64().ok()?, u64::from(head.try_get_u32().ok()?));
    let (crc, magic) = (head.try_get_u32().ok()?, head.try_get_u8().ok()?);
    let is_old = magic < 2 && crc != 0 && offset >= 0 && length >= LEAST_OLD_BYTES;
    is_old.then_some((Entry::Old { offset: Offset(offset), magic }, PREFIX_BYTES + length))
}
