//! The value of a committed offset.

use uuid::Uuid;

use super::{Read, Reader, Writer};
use crate::Committed;

/// The only version with a time of expiry, which old clients may ask for.
const WITH_EXPIRY: i16 = 1;
const WITH_LEADER_EPOCH: i16 = 3;
const FLEXIBLE: i16 = 4;
const TOPIC_ID_TAG: u32 = 0;

pub(super) fn encode(committed: &Committed) -> Vec<u8> {
    let Committed { offset, leader_epoch, ref metadata, committed_ms, expires_ms, .. } = *committed;
    match expires_ms {
        Some(expires_ms) => Writer::versioned(WITH_EXPIRY, false)
            .i64(offset)
            .text(metadata)
            .i64(committed_ms)
            .i64(expires_ms)
            .finish(),
        None => Writer::versioned(WITH_LEADER_EPOCH, false)
            .i64(offset)
            .i32(leader_epoch)
            .text(metadata)
            .i64(committed_ms)
            .finish(),
    }
}

pub(super) fn decode(bytes: &[u8], topic_id: Option<Uuid>) -> Read<Committed> {
    let (version, mut value) = Reader::value(bytes, FLEXIBLE, FLEXIBLE)?;
    let mut committed = Committed {
        offset: value.i64()?,
        leader_epoch: if version >= WITH_LEADER_EPOCH { value.i32()? } else { -1 },
        metadata: value.text()?,
        committed_ms: value.i64()?,
        expires_ms: (version == WITH_EXPIRY)
            .then(|| value.i64())
            .transpose()?
            .filter(|&ms| ms != -1),
        topic_id,
    };
    value.end(|tag, field| {
        if tag == TOPIC_ID_TAG {
            committed.topic_id = Some(field.uuid()?).filter(|id| !id.is_nil());
        }
        Ok(())
    })?;
    Ok(committed)
}
