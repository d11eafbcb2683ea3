//! Replaces a replica's damaged records with another's, whichever of them leads.
//!
//! An offset and a leader epoch name one record for ever, and storage checks both. So nothing here
//! needs to know what is committed.

use std::io;
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use skidway_cluster::NodeId;
use skidway_storage::{Copies, Offset, PartitionId, RepairError, by_deadline};
use tokio::sync::oneshot;

use crate::channel::{Channel, Outbox};
use crate::message::{Loan, MAX_RECORDS_MESSAGE_BYTES};
use crate::replicator::find;
use crate::{Purpose, Replica, Replicator};

/// For one loan, at either end.
const PATIENCE: Duration = Duration::from_secs(10);

/// Between rounds. It doubles while they leave damage.
const FIRST_REST: Duration = Duration::from_secs(2);
const LONGEST_REST: Duration = Duration::from_secs(60);

impl Replicator {
    /// Repairs one log at a time.
    pub(crate) async fn run_repairs(self: Rc<Self>) {
        let mut rest = FIRST_REST;
        loop {
            self.may_repair.notified().await;
            let replicas = self.replicas();
            let mut is_whole = true;
            for replica in replicas.iter().filter(|it| it.is_damaged()) {
                is_whole &= self.repair(replica).await;
            }
            rest = if is_whole { FIRST_REST } else { LONGEST_REST.min(2 * rest) };
            self.runtime.sleep_until(self.runtime.now() + rest).await;
        }
    }

    async fn repair(&self, replica: &Replica) -> bool {
        let image = self.image();
        let Some((_, state)) = find(&image, replica.id) else { return true };
        let is_lender = |&&id: &&NodeId| id != self.settings.node && image.is_active(id);
        let mut lenders = Vec::from_iter(state.replicas.iter().filter(is_lender).copied());
        lenders.sort_by_key(|id| !state.isr.contains(id));

        for first in 0..lenders.len() {
            if self.repair_from(replica, &lenders[first..]).await {
                return true;
            }
        }
        false
    }

    /// Each of `lenders` may be damaged too, in other places.
    async fn repair_from(&self, replica: &Replica, lenders: &[NodeId]) -> bool {
        let (log, partition) = (replica.log(), &replica.name);
        let fetch = async |from| {
            for &lender in lenders {
                match self.within_patience(self.borrow(lender, replica.id, from)).await {
                    Ok(copies) if !copies.batches.is_empty() => return Some(copies),
                    Ok(_) => {}
                    Err(error) => tracing::debug!(partition, %lender, %error, "no copy there"),
                }
            }
            None
        };
        match log.repair(fetch).await {
            Ok(()) => return true,
            Err(RepairError::Storage(_)) => {}
            Err(error) => tracing::warn!(partition, "cannot repair a segment yet: {error}"),
        }
        false
    }

    async fn borrow(&self, lender: NodeId, id: PartitionId, from: Offset) -> io::Result<Copies> {
        let (channel, greeting) = self.call(lender, Purpose::Borrow(id, from)).await?;
        channel.send(&greeting).await?;
        let mut receiver = channel.receiver(MAX_RECORDS_MESSAGE_BYTES);
        let (Loan { cleaned_before, erased_before }, batches) = receiver.next().await?;
        Ok(Copies { batches: Bytes::copy_from_slice(batches), cleaned_before, erased_before })
    }

    pub(crate) async fn lend(
        &self,
        id: PartitionId,
        from: Offset,
        channel: Channel,
    ) -> io::Result<()> {
        let log = self.replicas.borrow().get(&id).map(|replica| replica.log());
        let log = log.ok_or_else(|| io::Error::other("this broker has no such replica"))?;
        // In a task of its own, so that no disk call is abandoned.
        let ((done, read), max_bytes) = (oneshot::channel(), self.settings.chunk_bytes);
        self.spawn(async move {
            let cleaned_before = log.cleaned_before();
            let read = log.read_appended(from, max_bytes).await;
            let loan = Loan { cleaned_before, erased_before: log.erased_before() };
            drop(done.send(read.map(|read| (loan, read.batches))));
        });
        let (loan, batches) = read.await.map_err(io::Error::other)?.map_err(io::Error::other)?;
        let outbox = Outbox::default();
        outbox.push_with(&loan, batches);
        self.within_patience(channel.send(&outbox)).await
    }

    async fn within_patience<T>(&self, work: impl Future<Output = io::Result<T>>) -> io::Result<T> {
        let outcome = by_deadline(&*self.runtime, self.runtime.now() + PATIENCE, work).await;
        outcome.ok_or(io::ErrorKind::TimedOut)?
    }
}

impl Replica {
    fn is_damaged(&self) -> bool {
        let log = self.log();
        log.check().is_ok() && !log.damage().is_empty()
    }
}
