//! Validates and appends producers' batches. One task does so for the whole core, which keeps them
//! in order; it waits for memory, and leaves waiting for the disk to others.

use std::rc::Rc;

use bytes::Bytes;
use kafka_protocol::ResponseError;
use skidway_storage::batch::{Rejection, Rules, TimestampType, validate};
use skidway_storage::{AppendError, Offset, PartitionId, Receipt, Runtime};
use tokio::sync::oneshot;

use super::{Core, Replica};
use crate::runtime::yield_if_needed;

pub(crate) struct Append {
    pub(crate) partition: PartitionId,
    pub(crate) records: Bytes,
    pub(crate) may_be_zstd: bool,
}

pub(super) struct AppendJob {
    pub(super) batches: Vec<Append>,
    pub(super) reply: oneshot::Sender<Vec<Result<Appended, AppendFailure>>>,
}

pub(crate) struct Appended {
    pub(crate) base_offset: Offset,
    /// Given for a topic on LogAppendTime and, as in Kafka, for a duplicate.
    pub(crate) append_time_ms: Option<i64>,
    pub(crate) log_start: Offset,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum AppendFailure {
    #[error(transparent)]
    Refused(#[from] ResponseError),
    #[error(transparent)]
    Rejected(#[from] Rejection),
    #[error(transparent)]
    Log(#[from] AppendError),
}

impl Core {
    pub(super) async fn append(&self, AppendJob { batches, reply }: AppendJob) {
        let mut receipts = Vec::with_capacity(batches.len());
        for batch in batches {
            receipts.push(self.append_batch(batch).await);
            yield_if_needed().await;
        }
        self.executor.spawn(async move {
            let mut outcomes = Vec::with_capacity(receipts.len());
            for receipt in receipts {
                outcomes.push(async { once_stored(receipt?).await }.await);
            }
            drop(reply.send(outcomes));
        });
    }

    async fn append_batch(&self, batch: Append) -> Result<(Rc<Replica>, Receipt), AppendFailure> {
        let replica = self.replica(batch.partition)?;
        replica.log.room().await;
        let rules = Rules { allow_zstd: batch.may_be_zstd, ..replica.rules };
        let validated = validate(batch.records, &rules, self.executor.wall_clock_ms())?;
        let receipt = replica.log.append(&validated, replica.durability)?;
        Ok((replica, receipt))
    }
}

async fn once_stored(
    (replica, receipt): (Rc<Replica>, Receipt),
) -> Result<Appended, AppendFailure> {
    replica.log.stored(receipt.next_offset).await.map_err(AppendError::Storage)?;
    let has_time =
        receipt.is_duplicate || replica.rules.timestamp_type == TimestampType::LogAppendTime;
    Ok(Appended {
        base_offset: receipt.base_offset,
        append_time_ms: has_time.then_some(receipt.max_timestamp),
        log_start: replica.log.start_offset(),
    })
}
