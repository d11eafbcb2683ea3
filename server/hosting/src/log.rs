//! A coordinator's entries as record batches, and back.

use std::rc::Rc;

use skidway_coordinator::{Entry, MAX_COMMIT_BYTES, Producer, TOPIC_ID_HEADER, Unreadable};
use skidway_replication::Replica;
use skidway_storage::batch::{Batch, Builder, Codec, Malformed, Marker, Record};
use skidway_storage::{AppendError, Error as StorageError, Limit, Log, Offset, ReadError};
use uuid::Uuid;

use crate::{Host, Machine};

const READ: Limit = Limit { max_bytes: 1 << 20, at_least_one: true };

#[derive(Debug, thiserror::Error)]
pub(crate) enum LoadError {
    #[error("it is closed")]
    Closed,
    #[error(transparent)]
    Storage(StorageError),
    #[error(transparent)]
    Batch(#[from] Malformed),
    #[error("the record at offset {0} is not a coordinator's: {1}")]
    Record(Offset, Unreadable),
}

/// A crash keeps all of a batch or none, and only what is larger than any commit takes more than one.
pub(crate) fn append(
    replica: &Replica,
    mut entries: &[Entry],
    producer: Option<Producer>,
    now_ms: i64,
) -> Result<(), AppendError> {
    while !entries.is_empty() {
        let (mut batch, mut bytes) = (Builder::new(Codec::None), 0);
        if let Some(Producer { id, epoch }) = producer {
            batch = batch.producer(id, epoch, -1).transactional();
        }
        while bytes < MAX_COMMIT_BYTES
            && let Some(Entry { key, value, topic_id }) = entries.split_off_first()
        {
            bytes += key.len() + value.as_ref().map_or(0, Vec::len);
            let header = topic_id.as_ref().map(|id| (TOPIC_ID_HEADER, Some(&id.as_bytes()[..])));
            batch = batch.record_with_headers(now_ms, Some(key), value.as_deref(), header);
        }
        replica.log().append(&batch.build_own(), replica.durability())?;
    }
    Ok(())
}

/// Fails on any damage. Skipping it could hand a group an old offset, or none.
pub(crate) async fn load<M: Machine>(
    log: &Rc<Log>,
    host: &dyn Host,
) -> Result<M::Loader, LoadError> {
    let (mut loader, mut next) = (M::Loader::default(), log.start_offset());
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
            replay::<M>(&mut loader, Batch::parse(batch)?, next)?;
            host.yield_if_needed().await;
        }
        next = read.next;
    }
    Ok(loader)
}

fn replay<M: Machine>(
    loader: &mut M::Loader,
    batch: Batch<'_>,
    from: Offset,
) -> Result<(), LoadError> {
    let header = batch.header();
    if header.is_control() {
        if let Some(marker) = Marker::of(header, batch.bytes()) {
            M::replay_marker(loader, header.producer_id, marker.commits);
        }
        return Ok(());
    }
    let (producer_id, mut outcome) =
        (header.is_transactional().then_some(header.producer_id), Ok(()));
    batch.for_each_record(|record| {
        if outcome.is_ok() && record.offset >= from {
            let replayed = M::replay(loader, producer_id, entry(&record));
            outcome = replayed.map_err(|why| LoadError::Record(record.offset, why));
        }
    })?;
    outcome
}

fn entry<'a>(record: &Record<'a>) -> Entry<&'a [u8]> {
    let header = record.headers.clone().find(|&(name, _)| name == TOPIC_ID_HEADER);
    let topic_id = header.and_then(|(_, id)| Uuid::from_slice(id?).ok());
    Entry { key: record.key.unwrap_or_default(), value: record.value, topic_id }
}
