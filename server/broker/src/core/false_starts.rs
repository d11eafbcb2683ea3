//! Keeps a producer's later batches from overtaking a first one that was refused.
//!
//! A log lets a producer that it does not know begin at any sequence. So if the first batch meets a
//! passing refusal, such as too few replicas in sync, the second would be stored ahead of its retry.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use skidway_storage::batch::Header;
use skidway_storage::producers::SequenceError;
use skidway_storage::{Log, PartitionId};

/// Past this many, an arbitrary one is forgotten.
const MAX_REMEMBERED: usize = 65_536;

/// Far longer than a batch that was sent right behind it can be on its way.
const REMEMBERED_FOR: Duration = Duration::from_secs(300);

/// The epoch and time of each refused first batch, by producer and partition.
#[derive(Default)]
pub(super) struct FalseStarts(RefCell<BTreeMap<(i64, PartitionId), (i16, Instant)>>);

impl FalseStarts {
    pub(super) fn note_refusal(&self, partition: PartitionId, header: &Header) {
        if header.has_producer() && header.base_sequence == 0 {
            let mut refused = self.0.borrow_mut();
            if refused.len() >= MAX_REMEMBERED {
                refused.pop_first();
            }
            refused
                .insert((header.producer_id, partition), (header.producer_epoch, Instant::now()));
        }
    }

    pub(super) fn check(
        &self,
        partition: PartitionId,
        header: &Header,
        log: &Log,
    ) -> Result<(), SequenceError> {
        let Header { producer_id, producer_epoch, base_sequence: sequence, .. } = *header;
        let (mut refused, key) = (self.0.borrow_mut(), (producer_id, partition));
        let Some(&(epoch, at)) = refused.get(&key) else { return Ok(()) };
        let is_pending = epoch == producer_epoch && at.elapsed() < REMEMBERED_FOR;
        if is_pending && sequence > 0 && log.producer(producer_id).is_none() {
            return Err(SequenceError::OutOfOrder { producer_id, sequence, expected: 0 });
        }
        refused.remove(&key);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use skidway_storage::batch::{Builder, Codec};
    use uuid::Uuid;

    use super::*;

    #[test]
    fn no_more_than_65_536_are_remembered() {
        let batch = Builder::new(Codec::None).producer(1, 0, 0).record(0, None, None).build();
        let (starts, header) = (FalseStarts::default(), Header::parse(&batch).unwrap());
        for index in 0..70_000 {
            starts.note_refusal(PartitionId { topic: Uuid::nil(), index }, &header);
        }
        assert_eq!(starts.0.borrow().len(), 65_536);
    }
}
