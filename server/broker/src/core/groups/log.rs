//! A coordinator's entries as record batches, and back.

use std::rc::Rc;

use skidway_coordinator::{Entry, Loader, MAX_COMMIT_BYTES, TOPIC_ID_HEADER, Unreadable};
use skidway_storage::batch::{Batch, Builder, Codec, Malformed, Record, Rules, validate};
use skidway_storage::{AppendError, Error as StorageError, Limit, Log, Offset, ReadError};
use uuid::Uuid;

use crate::core::Replica;
use crate::runtime::yield_if_needed;

const READ: Limit = Limit { max_bytes: 1 << 20, at_least_one: true };

#[derive(Debug, thiserror::Error)]
pub(super) enum LoadError {
    #[error("it is closed")]
    Closed,
    #[error(transparent)]
    Storage(StorageError),
    #[error(transparent)]
    Batch(#[from] Malformed),
    #[error("the record at offset {0} is not a coordinator's: {1}")]
    Record(Offset, Unreadable),
}

/// Returns the end of the entries, if there are any. A crash keeps all of a batch or none, and
/// only what is larger than any commit takes more than one.
pub(super) fn append(
    replica: &Replica,
    mut entries: &[Entry],
    now_ms: i64,
) -> Result<Option<Offset>, AppendError> {
    let mut end = None;
    while !entries.is_empty() {
        let (mut batch, mut bytes) = (Builder::new(Codec::None), 0);
        while bytes < MAX_COMMIT_BYTES
            && let Some(Entry { key, value, topic_id }) = entries.split_off_first()
        {
            bytes += key.len() + value.as_ref().map_or(0, Vec::len);
            let header = topic_id.as_ref().map(|id| (TOPIC_ID_HEADER, Some(&id.as_bytes()[..])));
            batch = batch.record_with_headers(now_ms, Some(key), value.as_deref(), header);
        }
        let batch = validate(batch.build(), &Rules::default(), now_ms).expect("it was just built");
        end = Some(replica.log().append(&batch, replica.durability())?.next_offset);
    }
    Ok(end)
}

/// Fails on any damage. Skipping it could hand a group an old offset, or none.
pub(super) async fn load(log: &Rc<Log>) -> Result<Loader, LoadError> {
    let (mut loader, mut next) = (Loader::default(), log.start_offset());
    while next < log.high_watermark() {
        let read = match log.read(next, READ).await {
            Ok(read) => read,
            Err(ReadError::OutOfRange) => {
                next = log.start_offset();
                continue;
            }
            Err(ReadError::Storage(StorageError::Closed)) => return Err(LoadError::Closed),
            Err(ReadError::Storage(error)) => return Err(LoadError::Storage(error)),
        };
        for batch in &read.batches {
            let mut outcome = Ok(());
            Batch::parse(batch)?.for_each_record(|record| {
                if outcome.is_ok() && record.offset >= next {
                    outcome = loader
                        .replay(entry(&record))
                        .map_err(|why| LoadError::Record(record.offset, why));
                }
            })?;
            outcome?;
            yield_if_needed().await;
        }
        next = read.next;
    }
    Ok(loader)
}

fn entry<'a>(record: &Record<'a>) -> Entry<&'a [u8]> {
    let header = record.headers.clone().find(|&(name, _)| name == TOPIC_ID_HEADER);
    let topic_id = header.and_then(|(_, id)| Uuid::from_slice(id?).ok());
    Entry { key: record.key.unwrap_or_default(), value: record.value, topic_id }
}
