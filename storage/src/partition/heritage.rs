//! What a log knows of the records before some offset, for a copy that begins there.
//!
//! ```text
//! in an envelope: epochs, producers
//! ```

use super::Summary;
use super::epochs::Epochs;
use crate::envelope::Format;
use crate::producers::Producers;
use crate::{LeaderEpoch, Offset, Result};

const FORMAT: Format = Format { magic: *b"SKIDHRTG", version: 2 };

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Heritage {
    epochs: Epochs,
    producers: Producers,
}

impl Heritage {
    pub(crate) fn of(summary: &Summary, start: Offset) -> Self {
        let mut producers = summary.producers.clone();
        producers.forget_from(start);
        Self { epochs: summary.epochs.before(start), producers }
    }

    /// From each epoch and its first offset, oldest first. It knows no producers.
    pub fn of_epochs(starts: impl IntoIterator<Item = (LeaderEpoch, Offset)>) -> Self {
        let mut heritage = Self::default();
        starts.into_iter().for_each(|(epoch, start)| heritage.epochs.record(epoch, start));
        heritage
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut body = Vec::new();
        self.epochs.encode(&mut body);
        self.producers.encode(&mut body);
        FORMAT.seal(&body)
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let name = "a leader's epochs and producers";
        FORMAT.open_by_version(name.as_ref(), bytes, |body, version| {
            let as_in_checkpoint = if version < 2 { 3 } else { 4 };
            let epochs = Epochs::decode(body)?;
            Some(Self { epochs, producers: Producers::decode(body, as_in_checkpoint)? })
        })
    }

    /// That of an empty log.
    pub(super) fn into_summary(self, start: Offset) -> Summary {
        let mut summary = Summary::starting_at(start);
        (summary.epochs, summary.producers) = (self.epochs.before(start), self.producers);
        summary
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_1_opens_with_no_forgotten_batches() {
        let (one, [epoch, delta, sequence]) = (1u32.to_be_bytes(), [3, 0, 9].map(i32::to_be_bytes));
        let [offset, id, time] = [40, 7, 1000].map(i64::to_be_bytes);
        let epochs = [&one[..], &epoch, &offset].concat();
        let batch = [&sequence[..], &delta, &offset, &time].concat();
        let body = [&epochs[..], &one, &id, &[0; 2], &time, &[1], &batch, &[0]].concat();

        let opened = Heritage::decode(&Format { version: 1, ..FORMAT }.seal(&body)).unwrap();
        assert_eq!(opened.encode(), FORMAT.seal(&[&body[..], &[0; 4]].concat()));
    }
}
