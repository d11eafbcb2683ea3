//! Validates and appends producers' batches.
//!
//! Each connection with batches waiting has one task here, which keeps them in order. So a request
//! that is slow to validate, or that waits for a slow disk, holds up only its own connection.

use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;

use bytes::Bytes;
use kafka_protocol::ResponseError;
use skidway_storage::batch::{
    MAX_RECORD_ERRORS, Rejection, Rules, TimestampType, validate, validate_briefly,
};
use skidway_storage::{AppendError, Offset, PartitionId, Receipt, Runtime};
use tokio::sync::oneshot;

use super::{Core, Replica};
use crate::budget::Charge;
use crate::huge_pages;
use crate::listener::ConnectionId;
use crate::runtime::{off_core, yield_if_needed};

pub(crate) struct Append {
    pub(crate) partition: PartitionId,
    pub(crate) records: Bytes,
    pub(crate) may_be_zstd: bool,
}

pub(super) struct AppendJob {
    pub(super) batches: Vec<Append>,
    pub(super) memory: Arc<Charge>,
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
    pub(super) fn queue_append(self: &Rc<Self>, connection: ConnectionId, job: AppendJob) {
        let mut queues = self.append_queues.borrow_mut();
        let queue = queues.entry(connection).or_insert_with(|| {
            let core = self.clone();
            self.executor.spawn(async move {
                while let Some(job) = core.next_append(connection) {
                    core.append(job).await;
                }
            });
            VecDeque::new()
        });
        queue.push_back(job);
    }

    /// A queue exists for just as long as its task.
    fn next_append(&self, connection: ConnectionId) -> Option<AppendJob> {
        let mut queues = self.append_queues.borrow_mut();
        let job = queues.get_mut(&connection)?.pop_front();
        if job.is_none() {
            queues.remove(&connection);
        }
        job
    }

    async fn append(&self, AppendJob { batches, memory, reply }: AppendJob) {
        let before = self.appended_bytes.get();
        let bytes = batches.iter().map(|batch| batch.records.len() as u64);
        self.appended_bytes.set(before + bytes.sum::<u64>());
        huge_pages::allow_if_worth_it(before, self.appended_bytes.get());

        let mut receipts = Vec::with_capacity(batches.len());
        // A few bytes can inflate to many bad records, so a request's batches share one allowance.
        let mut record_errors_left = MAX_RECORD_ERRORS;
        for batch in batches {
            let mut receipt = self.append_batch(batch).await;
            if let Err(AppendFailure::Rejected(rejection)) = &mut receipt {
                rejection.truncate(record_errors_left.max(1));
                record_errors_left =
                    record_errors_left.saturating_sub(rejection.record_errors().len());
            }
            receipts.push(receipt);
            yield_if_needed().await;
        }
        drop(memory);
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
        let rules = Rules { allow_zstd: batch.may_be_zstd, ..replica.rules.get() };
        let validated =
            match validate_briefly(&batch.records, &rules, self.executor.wall_clock_ms())? {
                Some(validated) => validated,
                None => {
                    // One at a time, which bounds their memory and leaves a helper free for the disk.
                    let _turn = self.long_validation.lock().await;
                    let now_ms = self.executor.wall_clock_ms();
                    let validated =
                        off_core(move || validate(batch.records, &rules, now_ms)).await?;
                    replica.log.room().await;
                    validated
                }
            };
        let (size, limit) =
            (validated.header().size, replica.log.settings().segment_bytes as usize);
        if size > limit {
            return Err(AppendError::TooLarge { size, limit }.into());
        }
        let receipt = replica.log.append(&validated, replica.durability.get())?;
        Ok((replica, receipt))
    }
}

async fn once_stored(
    (replica, receipt): (Rc<Replica>, Receipt),
) -> Result<Appended, AppendFailure> {
    replica.log.stored(receipt.next_offset).await.map_err(AppendError::Storage)?;
    let has_time =
        receipt.is_duplicate || replica.rules.get().timestamp_type == TimestampType::LogAppendTime;
    Ok(Appended {
        base_offset: receipt.base_offset,
        append_time_ms: has_time.then_some(receipt.max_timestamp),
        log_start: replica.log.start_offset(),
    })
}
