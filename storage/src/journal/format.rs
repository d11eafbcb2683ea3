//! The bytes of a journal: one block of header, then a ring of frames that each start a block.
//!
//! ```text
//! header:  generation u64, capacity u64, tail u64, prepared u64          (in an envelope)
//! frame:   CRC-32C of the rest u32, length u32, generation u64, position u64, synced u64, entries
//! entry:   identity, segment's base offset i64, position in it u64, length u32, whole batches
//! ```
//!
//! A frame's position counts bytes since the generation began, and does not wrap. With the
//! generation, it tells a frame from all that were ever written to the same place.

use std::path::Path;

use bytes::{Buf, BufMut, Bytes};

use crate::disk::{BLOCK_BYTES, into_block, whole_blocks};
use crate::envelope::Format;
use crate::partition::Identity;
use crate::units::is_possible_count;
use crate::{BytePosition, Offset, Result, crc};

pub(crate) const FORMAT: Format = Format { magic: *b"SKIDJRNL", version: 1 };

pub(super) const FRAME_HEADER_BYTES: usize = 32;
pub(super) const MAX_FRAME_BYTES: usize = 4 << 20;

/// Fits in one sector, so it is replaced atomically.
#[derive(Clone, Copy, Debug)]
pub(super) struct Header {
    /// Random for each start, or [`Self::CLOSED`].
    pub(super) generation: u64,
    /// Of the ring, in whole blocks.
    pub(super) capacity: u64,
    /// Frames before this position are synced in their segments.
    pub(super) tail: u64,
    /// How much of the ring has been written at least once.
    pub(super) prepared: u64,
}

impl Header {
    /// Marks a clean stop.
    pub(super) const CLOSED: u64 = 0;

    pub(super) fn encode(&self) -> Bytes {
        let fields = [self.generation, self.capacity, self.tail, self.prepared];
        FORMAT.seal(fields.map(u64::to_be_bytes).as_flattened()).into()
    }

    pub(super) fn decode(path: &Path, block: &[u8]) -> Result<Self> {
        FORMAT.open(path, block, |body| {
            let mut field = || body.try_get_u64().ok();
            let generation = field()?;
            let mut blocks = || field().filter(|&it| into_block(it) == 0 && is_possible_count(it));
            let (capacity, tail, prepared) = (blocks()?, blocks()?, blocks()?);
            (capacity > 0).then_some(Self { generation, capacity, tail, prepared })
        })
    }

    /// Where `position` lies in the file, and how many bytes follow before the ring wraps.
    pub(super) fn locate(&self, position: u64) -> (BytePosition, usize) {
        let into_ring = position % self.capacity;
        (BytePosition(into_ring) + BLOCK_BYTES, (self.capacity - into_ring) as usize)
    }

    pub(super) fn file_bytes(&self) -> u64 {
        BLOCK_BYTES as u64 + self.capacity
    }
}

/// Bytes that belong at one place in a segment.
#[derive(Clone, Debug)]
pub(crate) struct Run {
    pub(crate) segment: Offset,
    pub(crate) position: BytePosition,
    pub(crate) pieces: Vec<Bytes>,
}

impl Run {
    pub(crate) fn end(&self) -> BytePosition {
        self.position + self.pieces.iter().map(Bytes::len).sum::<usize>()
    }
}

/// A frame that is being filled.
pub(crate) struct Draft {
    bytes: Vec<u8>,
    /// Where the last entry ends in its log, and where in the frame its batches begin.
    last: Option<((Identity, Offset, BytePosition), usize)>,
}

impl Draft {
    pub(crate) fn with_capacity(bytes: usize) -> Self {
        let mut bytes = Vec::with_capacity(bytes);
        bytes.resize(FRAME_HEADER_BYTES, 0);
        Self { bytes, last: None }
    }

    /// A batch that follows on from the last one joins its entry.
    pub(crate) fn add(&mut self, log: Identity, segment: Offset, at: BytePosition, batch: &[u8]) {
        let start = match self.last {
            Some((end, start)) if end == (log, segment, at) => start,
            _ => {
                log.encode(&mut self.bytes);
                self.bytes.put_i64(segment.0);
                self.bytes.put_u64(at.0);
                self.bytes.put_u32(0);
                self.bytes.len()
            }
        };
        self.bytes.extend_from_slice(batch);
        let len = (self.bytes.len() - start) as u32;
        self.bytes[start - size_of::<u32>()..start].copy_from_slice(&len.to_be_bytes());
        self.last = Some(((log, segment, at + batch.len()), start));
    }

    /// The room that it takes in the ring.
    pub(crate) fn span(&self) -> u64 {
        whole_blocks(self.bytes.len() as u64)
    }

    pub(super) fn seal(self, generation: u64, position: u64, synced: u64) -> Bytes {
        let mut bytes = self.bytes;
        let len = bytes.len();
        assert!(len <= MAX_FRAME_BYTES, "replay would not read a frame of {len} bytes");
        let mut fields = &mut bytes[4..];
        fields.put_u32(len as u32);
        [generation, position, synced].into_iter().for_each(|field| fields.put_u64(field));
        let crc = crc::of(&bytes[4..]);
        bytes[..4].copy_from_slice(&crc.to_be_bytes());
        bytes.into()
    }
}

pub(crate) struct Frame {
    pub(crate) position: u64,
    /// The frames before this position were durable when this one was made, as was all that came
    /// before their entries in the same logs.
    pub(crate) synced: u64,
    pub(crate) entries: Vec<(Identity, Run)>,
}

impl Frame {
    /// The length of the frame that starts `bytes`, if it is meant for this place.
    pub(super) fn claimed_len(bytes: &[u8], generation: u64, position: u64) -> Option<usize> {
        let mut fields = bytes.get(4..FRAME_HEADER_BYTES)?;
        let len = fields.get_u32() as usize;
        let belongs = (fields.get_u64(), fields.get_u64()) == (generation, position);
        (belongs && (FRAME_HEADER_BYTES..=MAX_FRAME_BYTES).contains(&len)).then_some(len)
    }

    /// Takes exactly the [claimed length](Self::claimed_len).
    pub(super) fn decode(mut bytes: Bytes) -> Option<Self> {
        if bytes.get_u32() != crc::of(&bytes) {
            return None;
        }
        let (_len, _generation, position) = (bytes.get_u32(), bytes.get_u64(), bytes.get_u64());
        let mut frame = Self { position, synced: bytes.get_u64(), entries: Vec::new() };
        while bytes.has_remaining() {
            let identity = Identity::decode(&mut bytes)?;
            let segment = Offset(bytes.try_get_i64().ok()?);
            let position = BytePosition(bytes.try_get_u64().ok()?);
            if !segment.is_possible() || !position.is_possible() {
                return None;
            }
            let len = bytes.try_get_u32().ok()? as usize;
            let pieces = vec![(len <= bytes.len()).then(|| bytes.split_to(len))?];
            frame.entries.push((identity, Run { segment, position, pieces }));
        }
        Some(frame)
    }
}
