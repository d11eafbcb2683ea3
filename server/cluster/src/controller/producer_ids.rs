//! Producer ids, given to brokers in blocks so that a new producer seldom waits for the quorum.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{Command, Decision, Image, Record};

/// The number of ids in a block.
pub const PRODUCER_ID_BLOCK: i64 = 1000;

/// Replies with ids that nobody has had. Those the broker leaves unused are never given out again.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct AllocateProducerIds;

impl Command for AllocateProducerIds {
    type Reply = Range<i64>;

    fn decide(self, image: &Image) -> Decision<Range<i64>> {
        let first = image.next_producer_id();
        let next = first + PRODUCER_ID_BLOCK;
        Decision { records: vec![Record::ProducerIdsAllocated { next }], reply: first..next }
    }
}
