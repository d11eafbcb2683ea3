//! What one read takes from a segment's blocks.
//!
//! A batch is a slice of its block, so a reply keeps all of that in memory until it is sent, though it
//! is charged only for the batch and the cache may have let the block go.

use bytes::Bytes;
use skidway_storage::{Batches, Limit, Offset};

use crate::index::Block;

/// A read that would keep more than this many times its own size in memory is copied. A consumer's
/// usual 1 MiB is not, unless it straddles two blocks.
const MAX_HELD_RATIO: usize = 8;

pub(crate) struct Excerpt {
    read: Batches,
    until: Offset,
    limit: Limit,
    /// Of the blocks that it has batches from.
    held_bytes: usize,
}

impl Excerpt {
    pub(crate) fn new(from: Offset, until: Offset, limit: Limit) -> Self {
        let read = Batches { batches: Vec::new(), bytes: 0, next: from };
        Self { read, until, limit, held_bytes: 0 }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.read.batches.is_empty()
    }

    pub(crate) fn is_full(&self) -> bool {
        self.read.next >= self.until || self.read.bytes >= self.limit.max_bytes
    }

    /// False if the block has a batch that is wanted and does not fit.
    pub(crate) fn take_from(&mut self, block: &Block) -> bool {
        let (read, mut held_bytes) = (&mut self.read, block.memory_bytes());
        for (batch, next) in block.batches_from(read.next) {
            let is_excused = self.limit.at_least_one && read.batches.is_empty();
            if read.bytes + batch.len() > self.limit.max_bytes && !is_excused {
                return false;
            }
            self.held_bytes += std::mem::take(&mut held_bytes);
            (read.bytes, read.next) = (read.bytes + batch.len(), next);
            read.batches.push(batch);
            if next >= self.until {
                break;
            }
        }
        true
    }

    pub(crate) fn finish(self) -> Batches {
        let mut read = self.read;
        if self.held_bytes > read.bytes * MAX_HELD_RATIO {
            let mut copy = Bytes::from(read.batches.concat());
            for batch in &mut read.batches {
                *batch = copy.split_to(batch.len());
            }
        }
        read
    }
}

#[cfg(test)]
mod tests {
    use skidway_storage::batch::{Builder, Codec};

    use super::*;
    use crate::index::{Entry, extend_digest};

    const BATCHES_PER_BLOCK: i64 = 32;

    /// Each batch has one record, and they are all of one size.
    fn block(first: i64) -> (Bytes, Block) {
        let batch = Builder::new(Codec::None).record(5, None, Some(&[7; 1000])).build();
        let (end, at) =
            (first + BATCHES_PER_BLOCK, |it: i64| [&it.to_be_bytes(), &batch[8..]].concat());
        let batches = Vec::from_iter((first..end).map(at));
        let digest = batches.iter().fold(0, |digest, batch| extend_digest(digest, batch));
        let bytes = Bytes::from(batches.concat());
        let (end, length) = (Offset(end), bytes.len() as u32);
        let entry = Entry { end, part: 0, position: 0, bytes: length, max_timestamp: 5, digest };
        (bytes.clone(), Block::check("key", bytes, entry).unwrap())
    }

    #[test]
    fn a_read_keeps_its_blocks_in_memory_only_if_it_takes_a_fair_part_of_them() {
        for (from, count, keeps) in [
            (0, 1, [false, false]),
            (31, 6, [false, false]),
            (0, 16, [true, false]),
            (31, 16, [true, true]),
            (17, 16, [true, true]),
            (26, 6, [true, false]),
        ] {
            let (bytes, blocks): (Vec<_>, Vec<_>) =
                [0, BATCHES_PER_BLOCK].map(block).into_iter().unzip();
            let batch_bytes = bytes[0].len() / BATCHES_PER_BLOCK as usize;
            let limit = Limit { max_bytes: count * batch_bytes, at_least_one: true };
            let mut excerpt = Excerpt::new(Offset(from), Offset::MAX, limit);
            for block in blocks {
                excerpt.take_from(&block);
            }
            let read = excerpt.finish();
            let kept = Vec::from_iter(bytes.iter().map(|it| !it.is_unique()));
            assert_eq!(kept, keeps, "{count} batches from {from}");
            let whole = bytes.concat();
            let sent = whole.chunks(batch_bytes).skip(from as usize).take(count);
            assert!(read.batches.iter().eq(sent), "{count} batches from {from}");
        }
    }
}
