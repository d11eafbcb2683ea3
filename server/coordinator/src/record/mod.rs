//! What `__consumer_offsets` holds, in Kafka's format.
//!
//! A key is a type, a group's id and whatever else tells it from others of its type. A value
//! replaces the last one with that key, and no value deletes it. So the topic can be compacted.

mod classic;
mod codec;
mod consumer;
mod offset;

use uuid::Uuid;

pub(crate) use self::classic::{ClassicRecord, ClassicRecordMember};
pub use self::codec::Unreadable;
pub(crate) use self::codec::{Read, Reader, Writer};
pub(crate) use self::consumer::ConsumerRecord;
use crate::{Committed, Text};

/// The record header that has the id of an offset's topic. Kafka keeps that in version 4 of the
/// value, which Burrow and other readers of the topic do not know.
pub const TOPIC_ID_HEADER: &[u8] = b"topic.id";

const OLD_OFFSET: i16 = 0;
const OFFSET: i16 = 1;
const CLASSIC_GROUP: i16 = 2;

/// A record as the log has it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry<Bytes = Vec<u8>> {
    pub key: Bytes,
    pub value: Option<Bytes>,
    /// See [`TOPIC_ID_HEADER`].
    pub topic_id: Option<Uuid>,
}

/// A change to one group. `None` is a deletion.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Record {
    Offset { topic: Text, partition: i32, committed: Option<Committed> },
    Classic(Option<ClassicRecord>),
    Consumer(ConsumerRecord),
}

impl From<ConsumerRecord> for Record {
    fn from(record: ConsumerRecord) -> Self {
        Self::Consumer(record)
    }
}

impl Record {
    pub(crate) fn encode(&self, group: &str) -> Entry {
        match self {
            Self::Offset { topic, partition, committed } => Entry {
                key: key(OFFSET, group).text(topic).i32(*partition).finish(),
                value: committed.as_ref().map(offset::encode),
                topic_id: committed.as_ref().and_then(|committed| committed.topic_id),
            },
            Self::Classic(record) => Entry {
                key: key(CLASSIC_GROUP, group).finish(),
                value: record.as_ref().map(ClassicRecord::encode),
                topic_id: None,
            },
            Self::Consumer(record) => record.encode(group),
        }
    }

    /// Gives the group's id too. `None` is a type that is not needed, or is for a kind of group
    /// that is not served.
    pub(crate) fn decode(entry: Entry<&[u8]>) -> Read<Option<(&str, Self)>> {
        let (kind, mut key) = Reader::versioned(entry.key)?;
        let group = key.str()?;
        let record = match kind {
            OLD_OFFSET | OFFSET => Self::Offset {
                topic: key.text()?,
                partition: key.i32()?,
                committed: entry
                    .value
                    .map(|value| offset::decode(value, entry.topic_id))
                    .transpose()?,
            },
            CLASSIC_GROUP => Self::Classic(entry.value.map(ClassicRecord::decode).transpose()?),
            _ => match ConsumerRecord::decode(kind, key, entry.value)? {
                Some(record) => Self::Consumer(record),
                None => return Ok(None),
            },
        };
        Ok(Some((group, record)))
    }
}

fn key(kind: i16, group: &str) -> Writer {
    let mut key = Writer::versioned(kind, false);
    key.text(group);
    key
}
