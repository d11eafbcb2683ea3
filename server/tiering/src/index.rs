//! A remote segment's index, and the check of each block against it.
//!
//! ```text
//! in an envelope:  attempt u64, block count u32, blocks, aborted count u32, aborted by rising marker
//! block:           end offset i64, part u32, position u32, length u32, max timestamp i64, digest u32
//! aborted:         producer i64, first offset i64, marker's offset i64
//! ```

use std::ops::Range;

use bytes::{Buf, BufMut, Bytes};
use skidway_cluster::SegmentName;
use skidway_storage::batch::{self, HEADER_BYTES};
use skidway_storage::{Aborted, Format, Offset};

use crate::Error;

const FORMAT: Format = Format { magic: *b"SKIDTIER", version: 1 };

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Index {
    pub(crate) blocks: Vec<Entry>,
    /// All that overlap the segment, wherever their markers are.
    pub(crate) aborted: Vec<Aborted>,
}

/// Where one block is. It holds whole batches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Entry {
    pub(crate) end: Offset,
    pub(crate) part: u32,
    pub(crate) position: u32,
    pub(crate) bytes: u32,
    pub(crate) max_timestamp: i64,
    /// Of the batches' headers, whose offsets and epochs their own CRCs leave out.
    pub(crate) digest: u32,
}

/// One whose every batch has been checked.
pub(crate) struct Block {
    bytes: Bytes,
    /// For each batch, the offset after it and where it ends.
    ends: Vec<(Offset, u32)>,
}

pub(crate) fn extend_digest(digest: u32, batch: &[u8]) -> u32 {
    crc32c::crc32c_append(digest, &batch[..HEADER_BYTES])
}

impl Index {
    /// The place of the block that holds `offset`, or of the first after it.
    pub(crate) fn place_of(&self, offset: Offset) -> usize {
        self.blocks.partition_point(|entry| entry.end <= offset)
    }

    pub(crate) fn aborted_within(&self, offsets: Range<Offset>) -> Vec<Aborted> {
        let ended = self.aborted.partition_point(|it| it.marker < offsets.start);
        let begun = self.aborted[ended..].iter().filter(|it| it.first_offset < offsets.end);
        begun.copied().collect()
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        size_of_val(&self.blocks[..]) + size_of_val(&self.aborted[..])
    }

    pub(crate) fn encode(&self, name: SegmentName) -> Bytes {
        let mut body = Vec::new();
        body.put_u64(name.attempt);
        body.put_u32(self.blocks.len() as u32);
        for entry in &self.blocks {
            body.put_i64(entry.end.0);
            [entry.part, entry.position, entry.bytes].into_iter().for_each(|it| body.put_u32(it));
            body.put_i64(entry.max_timestamp);
            body.put_u32(entry.digest);
        }
        body.put_u32(self.aborted.len() as u32);
        for Aborted { producer_id, first_offset, marker } in &self.aborted {
            [*producer_id, first_offset.0, marker.0].into_iter().for_each(|it| body.put_i64(it));
        }
        FORMAT.seal(&body).into()
    }

    /// `bytes` came from `key`.
    pub(crate) fn decode(key: &str, bytes: &[u8], name: SegmentName) -> Result<Self, Error> {
        let offset = |body: &mut &[u8]| body.try_get_i64().ok().map(Offset);
        let entry = |body: &mut &[u8]| {
            Some(Entry {
                end: offset(body)?,
                part: body.try_get_u32().ok()?,
                position: body.try_get_u32().ok()?,
                bytes: body.try_get_u32().ok()?,
                max_timestamp: body.try_get_i64().ok()?,
                digest: body.try_get_u32().ok()?,
            })
        };
        let aborted = |body: &mut &[u8]| {
            let producer_id = body.try_get_i64().ok()?;
            Some(Aborted { producer_id, first_offset: offset(body)?, marker: offset(body)? })
        };
        let opened = FORMAT.open(key.as_ref(), bytes, |body| {
            body.try_get_u64().ok().filter(|&attempt| attempt == name.attempt)?;
            Some(Self { blocks: list(body, entry)?, aborted: list(body, aborted)? })
        });
        opened.map_err(|error| Error::Damaged(error.to_string()))
    }
}

fn list<T>(body: &mut &[u8], item: impl Fn(&mut &[u8]) -> Option<T>) -> Option<Vec<T>> {
    (0..body.try_get_u32().ok()?).map(|_| item(body)).collect()
}

impl Entry {
    pub(crate) fn range(self) -> Range<u64> {
        self.position.into()..u64::from(self.position) + u64::from(self.bytes)
    }
}

impl Block {
    /// `bytes` came from `key`.
    pub(crate) fn check(key: &str, bytes: Bytes, entry: Entry) -> Result<Self, Error> {
        let (mut ends, mut digest, mut end) = (Vec::new(), 0, 0);
        let damaged = |at: u32, cause: &dyn std::fmt::Display| {
            let at = entry.range().start + u64::from(at);
            Error::Damaged(format!("{key:?} is damaged at byte {at}: {cause}"))
        };
        for batch in batch::batches(&bytes) {
            let batch = batch.and_then(|batch| batch.verify_crc().map(|()| batch));
            let batch = batch.map_err(|cause| damaged(end, &cause))?;
            digest = extend_digest(digest, batch.bytes());
            end += batch.bytes().len() as u32;
            ends.push((batch.header().next_offset(), end));
        }
        if (end, digest) != (entry.bytes, entry.digest) {
            return Err(damaged(0, &"its batches are not those that were uploaded"));
        }
        Ok(Self { bytes, ends })
    }

    /// The batch that holds `offset` and those after it, each with the offset that follows.
    pub(crate) fn batches_from(&self, offset: Offset) -> impl Iterator<Item = (Bytes, Offset)> {
        let first = self.ends.partition_point(|&(next, _)| next <= offset);
        let mut start = self.ends[..first].last().map_or(0, |&(_, end)| end as usize);
        self.ends[first..].iter().map(move |&(next, end)| {
            (self.bytes.slice(std::mem::replace(&mut start, end as usize)..end as usize), next)
        })
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        self.bytes.len() + size_of_val(&self.ends[..])
    }
}

#[cfg(test)]
mod tests {
    use skidway_storage::batch::{Builder, Codec};

    use super::*;

    const NAME: SegmentName = SegmentName { start: 0, leader_epoch: 1, generation: 2, attempt: 3 };

    fn sample() -> (Bytes, Entry) {
        let batch = Builder::new(Codec::None).record(5, None, Some(b"value")).build();
        let (bytes, digest) = (batch.len() as u32, extend_digest(0, &batch));
        (batch, Entry { end: Offset(1), part: 0, position: 0, bytes, max_timestamp: 5, digest })
    }

    #[test]
    fn every_flipped_bit_and_every_cut_of_a_block_is_damage() {
        let (bytes, entry) = sample();
        let block = Block::check("key", bytes.clone(), entry).unwrap();
        assert_eq!(Vec::from_iter(block.batches_from(Offset(0))), [(bytes.clone(), Offset(1))]);
        for bit in 0..bytes.len() * 8 {
            let mut flipped = bytes.to_vec();
            flipped[bit / 8] ^= 1 << (bit % 8);
            assert!(Block::check("key", flipped.into(), entry).is_err(), "bit {bit}");
            assert!(Block::check("key", bytes.slice(..bit / 8), entry).is_err(), "{bit} bits");
        }
    }

    #[test]
    fn an_index_opens_only_as_its_own_segments_and_in_a_known_version() {
        let aborted = Aborted { producer_id: 9, first_offset: Offset(0), marker: Offset(4) };
        let index = Index { blocks: vec![sample().1], aborted: vec![aborted] };
        let bytes = index.encode(NAME);
        assert_eq!(Index::decode("key", &bytes, NAME).unwrap(), index);
        assert!(Index::decode("key", &bytes, SegmentName { attempt: 4, ..NAME }).is_err());

        let newer = Format { version: 2, ..FORMAT }.seal(b"anything");
        let error = Index::decode("key", &newer, NAME).unwrap_err().to_string();
        assert!(error.contains("format version 2, which needs a newer Skidway"), "{error}");
    }
}
