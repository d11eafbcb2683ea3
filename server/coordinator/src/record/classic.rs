//! The value of a classic group: all of it, as of its last whole rebalance.

use bytes::Bytes;

use super::{Read, Reader, Writer};
use crate::Text;

const WITH_REBALANCE_TIMEOUT: i16 = 1;
const WITH_STATE_TIME: i16 = 2;
const WITH_INSTANCE_ID: i16 = 3;
const FLEXIBLE: i16 = 4;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ClassicRecord {
    pub(crate) protocol_type: Text,
    pub(crate) generation: i32,
    pub(crate) protocol: Option<Text>,
    pub(crate) leader: Option<Text>,
    /// The wall time of its last change of state, or -1.
    pub(crate) since_ms: i64,
    pub(crate) members: Vec<ClassicRecordMember>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ClassicRecordMember {
    pub(crate) id: Text,
    pub(crate) instance_id: Option<Text>,
    pub(crate) client_id: Text,
    pub(crate) client_host: Text,
    pub(crate) rebalance_timeout_ms: i32,
    pub(crate) session_timeout_ms: i32,
    /// For the group's protocol alone.
    pub(crate) metadata: Bytes,
    pub(crate) assignment: Bytes,
}

impl ClassicRecord {
    pub(super) fn encode(&self) -> Vec<u8> {
        Writer::versioned(WITH_INSTANCE_ID, false)
            .text(&self.protocol_type)
            .i32(self.generation)
            .nullable_text(self.protocol.as_deref())
            .nullable_text(self.leader.as_deref())
            .i64(self.since_ms)
            .array(&self.members, |out, member| {
                out.text(&member.id)
                    .nullable_text(member.instance_id.as_deref())
                    .text(&member.client_id)
                    .text(&member.client_host)
                    .i32(member.rebalance_timeout_ms)
                    .i32(member.session_timeout_ms)
                    .bytes(&member.metadata)
                    .bytes(&member.assignment)
            })
            .finish()
    }

    pub(super) fn decode(bytes: &[u8]) -> Read<Self> {
        let (version, mut value) = Reader::value(bytes, FLEXIBLE, FLEXIBLE)?;
        Ok(Self {
            protocol_type: value.text()?,
            generation: value.i32()?,
            protocol: value.nullable_text()?,
            leader: value.nullable_text()?,
            since_ms: if version >= WITH_STATE_TIME { value.i64()? } else { -1 },
            members: value.array(|value| ClassicRecordMember::decode(value, version))?,
        })
    }
}

impl ClassicRecordMember {
    fn decode(value: &mut Reader<'_>, version: i16) -> Read<Self> {
        let id = value.text()?;
        let instance_id = if version >= WITH_INSTANCE_ID { value.nullable_text()? } else { None };
        let (client_id, client_host) = (value.text()?, value.text()?);
        let rebalance_timeout_ms =
            (version >= WITH_REBALANCE_TIMEOUT).then(|| value.i32()).transpose()?;
        let session_timeout_ms = value.i32()?;
        let member = Self {
            id,
            instance_id,
            client_id,
            client_host,
            rebalance_timeout_ms: rebalance_timeout_ms.unwrap_or(session_timeout_ms),
            session_timeout_ms,
            metadata: value.bytes()?,
            assignment: value.bytes()?,
        };
        value.end(|_, _| Ok(()))?;
        Ok(member)
    }
}
