//! The bytes of a [`Producers`], big-endian. The file that holds them gives version and checksum.
//!
//! ```text
//! producers: count u32, then each by rising id
//! producer:  id i64, epoch i16, last active in ms i64, count u8, its batches, oldest first,
//!            then u8: 0, or 1 and its last marker: offset i64, timestamp i64, coordinator epoch i32,
//!            then the sequence numbers known to be stored before its batches u32
//! batch:     base sequence i32, last offset delta i32, base offset i64, max timestamp i64
//! ```

use bytes::{Buf, BufMut};

use super::{Appended, LastMarker, MAX_FORGOTTEN, MAX_PRODUCERS, Producer, Producers};
use crate::Offset;
use crate::partition::TRANSACTIONS_SINCE;

const FORGOTTEN_SINCE: u32 = 4;

impl Producers {
    /// Appends to `out`. Equal states give equal bytes.
    pub fn encode(&self, out: &mut Vec<u8>) {
        out.put_u32(self.len() as u32);
        for (&id, producer) in &self.by_id {
            out.put_i64(id);
            out.put_i16(producer.epoch);
            out.put_i64(producer.active_ms);
            out.put_u8(producer.batches.len() as u8);
            for batch in &producer.batches {
                out.put_i32(batch.base_sequence);
                out.put_i32(batch.last_offset_delta);
                out.put_i64(batch.base_offset.0);
                out.put_i64(batch.timestamp);
            }
            out.put_u8(producer.last_marker.is_some().into());
            if let Some(marker) = producer.last_marker {
                out.put_i64(marker.offset.0);
                out.put_i64(marker.timestamp);
                out.put_i32(marker.coordinator_epoch);
            }
            out.put_u32(producer.forgotten);
        }
    }

    /// Reads what [`Self::encode`] wrote and advances past it, or finds that it wrote no such thing.
    /// The layout is that of this `version` of a checkpoint.
    pub fn decode(bytes: &mut &[u8], version: u32) -> Option<Self> {
        let count = bytes.try_get_u32().ok().filter(|&count| count as usize <= MAX_PRODUCERS)?;
        let mut producers = Self::default();
        let mut previous_id = -1;
        for _ in 0..count {
            let id = bytes.try_get_i64().ok().filter(|&id| id > previous_id)?;
            producers.by_id.insert(id, Box::new(decode_producer(bytes, version)?));
            previous_id = id;
        }
        Some(producers)
    }
}

fn decode_producer(bytes: &mut &[u8], version: u32) -> Option<Producer> {
    let mut producer = Producer {
        epoch: bytes.try_get_i16().ok()?,
        active_ms: bytes.try_get_i64().ok()?,
        ..Producer::default()
    };
    for _ in 0..bytes.try_get_u8().ok()? {
        let batch = Appended {
            base_sequence: bytes.try_get_i32().ok()?,
            last_offset_delta: bytes.try_get_i32().ok()?,
            base_offset: Offset(bytes.try_get_i64().ok()?),
            timestamp: bytes.try_get_i64().ok()?,
        };
        batch.base_offset.0.checked_add(batch.last_offset_delta.into())?;
        producer.batches.try_push(batch).ok()?;
    }
    if version >= TRANSACTIONS_SINCE && bytes.try_get_u8().ok()? != 0 {
        producer.last_marker = Some(LastMarker {
            offset: Offset(bytes.try_get_i64().ok()?),
            timestamp: bytes.try_get_i64().ok()?,
            coordinator_epoch: bytes.try_get_i32().ok()?,
        });
    }
    if version >= FORGOTTEN_SINCE {
        producer.forgotten = bytes.try_get_u32().ok().filter(|&count| count <= MAX_FORGOTTEN)?;
    }
    Some(producer)
}
