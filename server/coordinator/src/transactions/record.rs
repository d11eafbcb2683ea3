//! What `__transaction_state` holds, in Kafka's format: the whole state of one transactional id.

use super::{Producer, Protocol, Reach, State, Transaction};
use crate::record::{Read, Reader, Writer};
use crate::{Entry, Unreadable};

const KEY_TYPE: i16 = 0;
const FLEXIBLE: i16 = 1;

const FORMER_ID_TAG: u32 = 0;
const NEXT_ID_TAG: u32 = 1;
const PROTOCOL_TAG: u32 = 2;
/// Kafka keeps this in memory alone, so its next coordinator fences a producer whose reply was lost.
/// Its readers pass over a tag that they do not know.
const FORMER_EPOCH_TAG: u32 = 10_000;

const SECOND_PROTOCOL: i16 = 2;

pub(super) fn encode(id: &str, transaction: Option<&Transaction>) -> Entry {
    let key = Writer::versioned(KEY_TYPE, false).text(id).finish();
    Entry { key, value: transaction.map(encode_value), topic_id: None }
}

fn encode_value(it: &Transaction) -> Vec<u8> {
    let former_id = it.former.map(|former| former.id).filter(|&id| id != it.producer.id);
    Writer::versioned(FLEXIBLE, true)
        .i64(it.producer.id)
        .i16(it.producer.epoch)
        .i32(it.timeout_ms)
        .i8(it.state.number() as i8)
        .array(&it.partitions, |topic, (name, partitions)| {
            topic.text(name).array(partitions, |out, &index| out.i32(index)).end()
        })
        .i64(it.updated_ms)
        .i64(it.started_ms)
        .end_with_all([
            (FORMER_ID_TAG, former_id.map(|id| id.to_be_bytes().into())),
            (NEXT_ID_TAG, it.next_id.map(|id| id.to_be_bytes().into())),
            (
                PROTOCOL_TAG,
                (it.protocol == Protocol::Second).then(|| SECOND_PROTOCOL.to_be_bytes().into()),
            ),
            (FORMER_EPOCH_TAG, it.former.map(|former| former.epoch.to_be_bytes().into())),
        ])
        .finish()
}

/// `None` is a type of key that this release does not know.
pub(super) fn decode(entry: Entry<&[u8]>) -> Read<Option<(&str, Option<Transaction>)>> {
    let (KEY_TYPE, mut key) = Reader::versioned(entry.key)? else { return Ok(None) };
    Ok(Some((key.str()?, entry.value.map(decode_value).transpose()?)))
}

fn decode_value(bytes: &[u8]) -> Read<Transaction> {
    let (_, mut value) = Reader::value(bytes, FLEXIBLE, FLEXIBLE)?;
    let (producer, timeout_ms) = (Producer { id: value.i64()?, epoch: value.i16()? }, value.i32()?);
    let state = value.i8()?;
    let state = *State::BY_NUMBER.get(state as usize).ok_or(Unreadable::State(state))?;
    let partitions: Reach = value.array(|topic| {
        let listed = (topic.text()?, topic.array(Reader::i32)?);
        topic.end(|_, _| Ok(())).map(|()| listed)
    })?;
    let (updated_ms, started_ms) = (value.i64()?, value.i64()?);
    let (mut former_id, mut former_epoch) = (producer.id, None);
    let (mut next_id, mut protocol) = (None, Protocol::Classic);
    value.end(|tag, field| {
        match tag {
            FORMER_ID_TAG => former_id = field.i64()?,
            NEXT_ID_TAG => next_id = Some(field.i64()?).filter(|&id| id >= 0),
            PROTOCOL_TAG if field.i16()? >= SECOND_PROTOCOL => protocol = Protocol::Second,
            FORMER_EPOCH_TAG => former_epoch = Some(field.i16()?),
            _ => {}
        }
        Ok(())
    })?;
    let former = former_epoch.map(|epoch| Producer { id: former_id, epoch });
    Ok(Transaction {
        producer,
        state,
        partitions,
        timeout_ms,
        started_ms,
        updated_ms,
        former,
        next_id,
        protocol,
    })
}
