//! Validates and appends producers' batches.
//!
//! Each connection with batches waiting has one task here, which keeps them in order. So a request
//! that is slow to validate, or that waits for a slow disk, holds up only its own connection.
//!
//! That task is made anew for most requests, so the futures of rare steps are boxed to keep it small.

use std::collections::VecDeque;
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use kafka_protocol::ResponseError;
use skidway_cluster::TopicId;
use skidway_coordinator::{Producer, Text, TransactionProtocol};
use skidway_hosting::{Applicant, Pass};
use skidway_replication::{CommitError, Term};
use skidway_security::quota::Meter;
use skidway_storage::batch::{
    Header, MAX_RECORD_ERRORS, Rejection, Rules, TimestampType, Validated, validate,
    validate_briefly,
};
use skidway_storage::producers::SequenceError;
use skidway_storage::{AppendError, Log, Offset, PartitionId, Receipt, Runtime, by_deadline};
use tokio::sync::oneshot;

use super::{Core, billing, commit_error};
use crate::budget::Charge;
use crate::huge_pages;
use crate::listener::ConnectionId;
use crate::metrics::{Passage, Stage, Stages, Traffic};
use crate::runtime::{Executor, off_core, yield_if_needed};

/// Few enough that what they touch is still in the CPU's cache when their turn comes.
const PREFETCHED_BATCHES: usize = 16;

pub(crate) struct Append {
    pub(crate) partition: PartitionId,
    pub(crate) records: Bytes,
    pub(crate) may_be_zstd: bool,
    /// For acks=all: until when to wait for the followers.
    pub(crate) commit_by: Option<Instant>,
    pub(crate) writer: Option<Writer>,
}

/// A request's transactional id, and the protocol of its version.
pub(crate) type Writer = (Text, TransactionProtocol);

impl Append {
    fn applicant(&self) -> Option<Applicant> {
        let (transactional_id, protocol) = self.writer.clone()?;
        let header = Header::parse(&self.records).ok().filter(Header::is_transactional)?;
        let producer = Producer { id: header.producer_id, epoch: header.producer_epoch };
        Some(Applicant { transactional_id, producer, protocol })
    }
}

/// A batch that is in the log, or is out of order with what is.
///
/// The latter's answer waits as an acknowledgement does. A leader that has been replaced unawares lacks the
/// producer's latest batches, and its word would have the producer send them all again as new ones.
struct Pending {
    term: Rc<Term>,
    receipt: Result<Receipt, SequenceError>,
    /// The answer rests on the records before this.
    end: Offset,
    has_append_time: bool,
    log_start: Offset,
    commit_by: Option<Instant>,
}

pub(super) struct AppendJob {
    pub(super) batches: Vec<Append>,
    pub(super) memory: Arc<Charge>,
    pub(super) payer: Option<Meter>,
    pub(super) passage: Arc<Passage>,
    /// How long it took to reach this core.
    pub(super) hop: Duration,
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

impl AppendFailure {
    /// Whether the producer will send the batch again.
    fn may_pass(&self) -> bool {
        matches!(self, Self::Refused(_) | Self::Log(AppendError::Storage(_)))
    }
}

impl Core {
    pub(super) fn queue_append(self: &Rc<Self>, connection: ConnectionId, mut job: AppendJob) {
        job.hop = job.passage.age();
        let mut queues = self.append_queues.borrow_mut();
        let queue = queues.entry(connection).or_insert_with(|| {
            let core = self.clone();
            self.executor.spawn(async move {
                while let Some(mut job) = core.next_append(connection) {
                    let payer = job.payer.take();
                    billing::billed(|| payer.clone(), pin!(core.append(job))).await;
                }
            });
            VecDeque::new()
        });
        queue.push_back(job);
    }

    pub(crate) fn queued_appends(&self) -> usize {
        self.append_queues.borrow().values().map(VecDeque::len).sum()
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

    async fn append(&self, AppendJob { batches, memory, passage, hop, reply, .. }: AppendJob) {
        let before = self.appended_bytes.get();
        let bytes = batches.iter().map(|batch| batch.records.len() as u64);
        self.appended_bytes.set(before + bytes.sum::<u64>());
        huge_pages::allow_if_worth_it(before, self.appended_bytes.get());

        let mut receipts = Vec::with_capacity(batches.len());
        // A few bytes can inflate to many bad records, so a request's batches share one allowance.
        let mut record_errors_left = MAX_RECORD_ERRORS;
        let mut stages = Stages::default();
        stages[Stage::Hop] = hop;
        let mut passes = self.admit(&batches).await.into_iter();
        for (place, batch) in batches.iter().enumerate() {
            if place % PREFETCHED_BATCHES == 0 && place + 1 < batches.len() {
                self.prefetch(&batches[place..batches.len().min(place + PREFETCHED_BATCHES)]);
            }
            let mut receipt = self.append_batch(batch, passes.next().flatten(), &mut stages).await;
            if receipt.as_ref().is_err_and(AppendFailure::may_pass)
                && let Ok(header) = Header::parse(&batch.records)
            {
                self.false_starts.note_refusal(batch.partition, &header);
            }
            if let Err(AppendFailure::Rejected(rejection)) = &mut receipt {
                rejection.truncate(record_errors_left.max(1));
                record_errors_left =
                    record_errors_left.saturating_sub(rejection.record_errors().len());
            }
            receipts.push(receipt);
            yield_if_needed().await;
        }
        drop((batches, memory));
        let executor = self.executor.clone();
        self.executor.spawn(async move {
            let mut outcomes = Vec::with_capacity(receipts.len());
            for receipt in receipts {
                outcomes.push(async { receipt?.acknowledge(&executor, &mut stages).await }.await);
            }
            passage.finish(stages);
            drop(reply.send(outcomes));
        });
    }

    /// Each pass is short, so that the CPU has several batches' cache misses under way at once.
    fn prefetch(&self, batches: &[Append]) {
        let all = self.replicas.borrow();
        let found = batches.iter().filter_map(|batch| Some((all.get(&batch.partition)?, batch)));
        let found = Vec::from_iter(found);
        found.iter().for_each(|(replica, _)| replica.prefetch());
        let appends = found.iter().filter_map(|(replica, batch)| {
            Some((replica.log(), Header::parse(&batch.records).ok()?))
        });
        Log::prefetch(&Vec::from_iter(appends));
    }

    /// Asks for all the batches of the request's producer at once, so that they share one sync of its
    /// coordinator. Any other producer's will ask alone.
    async fn admit(&self, batches: &[Append]) -> Vec<Option<Result<Pass, ResponseError>>> {
        let Some(applicant) = batches.iter().find_map(Append::applicant) else { return Vec::new() };
        let is_own = |batch: &&Append| batch.applicant().as_ref() == Some(&applicant);
        let partitions = Vec::from_iter(batches.iter().filter(is_own).map(|it| it.partition));
        let mut passes = Box::pin(self.hosting.admit(&applicant, &partitions)).await.into_iter();
        batches.iter().map(|batch| is_own(&batch).then(|| passes.next()).flatten()).collect()
    }

    async fn append_batch(
        &self,
        batch: &Append,
        pass: Option<Result<Pass, ResponseError>>,
        stages: &mut Stages,
    ) -> Result<Pending, AppendFailure> {
        let replica = self.replica(batch.partition)?;
        let term = replica.term()?;
        let (applicant, pass) = (batch.applicant(), pass.transpose()?);
        let log = term.log();
        stages.time(Stage::Write, log.room()).await;
        let rules = Rules { allow_zstd: batch.may_be_zstd, ..replica.rules.get() };
        let validated =
            match validate_briefly(&batch.records, &rules, self.executor.wall_clock_ms())? {
                Some(validated) => validated,
                None => {
                    let validated =
                        Box::pin(self.validate_off_core(batch.records.clone(), rules)).await?;
                    stages.time(Stage::Write, log.room()).await;
                    validated
                }
            };
        let (size, limit) = (validated.header().size, log.settings().segment_bytes as usize);
        if size > limit {
            return Err(AppendError::TooLarge { size, limit }.into());
        }
        if let Some(applicant) = &applicant {
            Box::pin(self.hosting.await_pass(applicant, batch.partition, &term, pass)).await?;
        }
        match term.check() {
            Err(CommitError::TooFewInSync) if batch.commit_by.is_some() => {
                return Err(ResponseError::NotEnoughReplicas.into());
            }
            Ok(()) | Err(CommitError::TooFewInSync) => {}
            Err(error) => return Err(commit_error(error).into()),
        }
        let appended = (self.false_starts.check(batch.partition, validated.header(), log))
            .map_err(AppendError::from)
            .and_then(|()| log.append(&validated, replica.durability()));
        let (end, receipt) = match appended {
            Ok(receipt) => (receipt.next_offset, Ok(receipt)),
            Err(AppendError::Sequence(
                error @ (SequenceError::OutOfOrder { .. } | SequenceError::StoredLongAgo { .. }),
            )) => (log.appended_offset(), Err(error)),
            Err(error) => return Err(error.into()),
        };
        if receipt.is_ok_and(|it| !it.is_duplicate) {
            let (bytes_in, records_in) = (size as u64, validated.header().record_count as u64);
            let traffic = Traffic { bytes_in, records_in, ..Traffic::default() };
            self.instruments.borrow_mut().count(TopicId(batch.partition.topic), traffic);
        }
        let has_append_time = rules.timestamp_type == TimestampType::LogAppendTime;
        let log_start = replica.whole_log().start_offset();
        Ok(Pending { term, receipt, end, has_append_time, log_start, commit_by: batch.commit_by })
    }

    /// One at a time, which bounds their memory and leaves a helper free for the disk.
    async fn validate_off_core(
        &self,
        records: Bytes,
        rules: Rules,
    ) -> Result<Validated, Rejection> {
        let _turn = self.long_validation.lock().await;
        let (payer, now_ms) = (billing::payer(), self.executor.wall_clock_ms());
        off_core(move || billing::billed_call(payer, || validate(records, &rules, now_ms))).await
    }
}

impl Pending {
    async fn acknowledge(
        self,
        executor: &Executor,
        stages: &mut Stages,
    ) -> Result<Appended, AppendFailure> {
        let Self { term, receipt, end, has_append_time, log_start, commit_by } = self;
        let log = term.log();
        // Whatever is stored has been written, so the first wait only tells the stages apart.
        stages.time(Stage::Write, log.written(end)).await.map_err(AppendError::Storage)?;
        stages.time(Stage::Sync, log.stored(end)).await.map_err(AppendError::Storage)?;
        if let Some(deadline) = commit_by {
            let committed = by_deadline(executor, deadline, term.committed(end));
            let committed = stages.time(Stage::Replicas, committed).await;
            committed.ok_or(ResponseError::RequestTimedOut)?.map_err(commit_error)?;
        }
        let Receipt { base_offset, max_timestamp, is_duplicate, .. } =
            receipt.map_err(AppendError::from)?;
        let append_time_ms = (has_append_time || is_duplicate).then_some(max_timestamp);
        Ok(Appended { base_offset, append_time_ms, log_start })
    }
}
