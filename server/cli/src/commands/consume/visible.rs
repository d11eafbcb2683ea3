//! Which of the fetched records a consumer sees, and where it is after each.

use std::collections::HashSet;

use skidway_client::cluster::Fetched;
use skidway_storage::batch::{Batch, Header, Malformed, Record};

pub(super) struct Visible<'a> {
    /// The next offset to read.
    pub(super) position: i64,
    batches: &'a [u8],
    /// The first offset and the producer of the aborted transactions ahead, the nearest last.
    aborted: Vec<(i64, i64)>,
    /// The producers that are in one now.
    aborting: HashSet<i64>,
}

impl<'a> Visible<'a> {
    pub(super) fn new(fetched: &'a Fetched, position: i64) -> Self {
        let mut aborted = fetched.aborted.clone();
        aborted.sort_unstable_by(|a, b| b.cmp(a));
        Self { position, batches: &fetched.batches, aborted, aborting: HashSet::new() }
    }

    /// Visits the records of the next batch while `allowance` lasts. False if there is none.
    pub(super) fn next_batch(
        &mut self,
        allowance: &mut u64,
        mut visit: impl FnMut(&Header, Record<'_>),
    ) -> Result<bool, Malformed> {
        let batch = match Batch::parse(self.batches) {
            // A fetch may cut its last batch short.
            Err(Malformed::Incomplete) => return Ok(false),
            batch => batch?,
        };
        batch.verify_crc()?;
        let header = batch.header();
        self.batches = &self.batches[header.size..];

        // Compaction leaves gaps and empty batches, so a batch's last record need not end it.
        let mut next = header.next_offset().0;
        if !self.hides(header) && header.record_count > 0 {
            batch.for_each_record(|record| match record.offset.0 {
                offset if offset < self.position => {}
                offset if *allowance == 0 => next = next.min(offset),
                _ => {
                    *allowance -= 1;
                    visit(header, record);
                }
            })?;
        }
        self.position = self.position.max(next);
        Ok(true)
    }

    fn hides(&mut self, batch: &Header) -> bool {
        let has_begun =
            |&mut (first_offset, _): &mut (i64, i64)| first_offset <= batch.last_offset().0;
        while let Some((_, producer)) = self.aborted.pop_if(has_begun) {
            self.aborting.insert(producer);
        }
        if batch.is_control() {
            self.aborting.remove(&batch.producer_id);
            return true;
        }
        batch.is_transactional() && self.aborting.contains(&batch.producer_id)
    }
}

#[cfg(test)]
mod tests {
    use bytes::Bytes;
    use skidway_storage::batch::{Builder, Codec, HEADER_BYTES};

    use super::*;

    const TRANSACTIONAL: u8 = 0x10;
    const CONTROL: u8 = 0x30;
    const RECORD_BYTES: usize = 7;

    /// A batch that once held `count` records, of which those at the `kept` deltas remain.
    fn batch(base: i64, count: usize, kept: &[usize], producer: i64, attributes: u8) -> Vec<u8> {
        let builder = Builder::new(Codec::None).producer(producer, 0, 0);
        let whole = (0..count).fold(builder, |it, _| it.record(0, None, None)).build();
        let mut bytes = whole[..HEADER_BYTES].to_vec();
        for delta in kept {
            bytes.extend(&whole[HEADER_BYTES + delta * RECORD_BYTES..][..RECORD_BYTES]);
        }
        let length = bytes.len() as i32 - 12;
        bytes[..8].copy_from_slice(&base.to_be_bytes());
        bytes[8..12].copy_from_slice(&length.to_be_bytes());
        bytes[22] = attributes;
        bytes[57..61].copy_from_slice(&(kept.len() as i32).to_be_bytes());
        let crc = crc32c::crc32c(&bytes[21..]);
        bytes[17..21].copy_from_slice(&crc.to_be_bytes());
        bytes
    }

    /// The offsets seen, and the position afterwards.
    fn read(
        batches: &[Vec<u8>],
        aborted: &[(i64, i64)],
        from: i64,
        mut allowance: u64,
    ) -> Result<(Vec<i64>, i64), Malformed> {
        let batches = Bytes::from(batches.concat());
        let fetched = Fetched { batches, end_offset: i64::MAX, aborted: aborted.to_vec() };
        let (mut visible, mut seen) = (Visible::new(&fetched, from), Vec::new());
        while allowance > 0 && visible.next_batch(&mut allowance, |_, it| seen.push(it.offset.0))? {
        }
        Ok((seen, visible.position))
    }

    #[test]
    fn gaps_and_empty_batches_are_passed_to_their_end() {
        let log = [batch(0, 5, &[1, 3], -1, 0), batch(20, 4, &[0], -1, 0), batch(30, 3, &[], 1, 0)];
        assert_eq!(read(&log, &[], 0, 9), Ok((vec![1, 3, 20], 33)));
        assert_eq!(read(&log[..1], &[], 4, 9), Ok((vec![], 5)));
    }

    #[test]
    fn a_read_may_start_and_stop_inside_a_batch() {
        let log = [batch(10, 6, &[0, 1, 2, 4, 5], -1, 0)];
        assert_eq!(read(&log, &[], 11, 2), Ok((vec![11, 12], 14)));
    }

    #[test]
    fn markers_and_aborted_transactions_are_hidden() {
        let data = |base, producer| batch(base, 1, &[0], producer, TRANSACTIONAL);
        let marker = |base, producer| batch(base, 1, &[0], producer, CONTROL);
        // Producer 7 commits, aborts and commits again, around a transaction that 8 aborts.
        let log = [
            data(0, 7),
            marker(1, 7),
            data(2, 7),
            data(3, 8),
            marker(4, 7),
            data(5, 7),
            data(6, 8),
            marker(7, 8),
            marker(8, 7),
        ];
        assert_eq!(read(&log, &[], 0, 9), Ok((vec![0, 2, 3, 5, 6], 9)));
        assert_eq!(read(&log, &[(3, 8), (2, 7)], 0, 9), Ok((vec![0, 5], 9)));
    }

    #[test]
    fn a_batch_cut_short_is_left_for_the_next_fetch_and_a_damaged_one_is_an_error() {
        let (first, mut second) = (batch(0, 1, &[0], -1, 0), batch(1, 1, &[0], -1, 0));
        for length in 0..second.len() {
            assert_eq!(
                read(&[first.clone(), second[..length].into()], &[], 0, 9),
                Ok((vec![0], 1))
            );
        }
        second[HEADER_BYTES] ^= 1;
        assert!(matches!(read(&[first, second], &[], 0, 9), Err(Malformed::Crc { .. })));
    }
}
