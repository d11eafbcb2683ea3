//! Gets a decided transaction's markers into its partitions, for as long as that takes.

use std::rc::Rc;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use skidway_coordinator::{Decision, Error, Text, Transactions};
use skidway_storage::PartitionId;

use crate::markers::Sequence;
use crate::questions::Question;
use crate::{Hosted, Order};

/// For each transaction.
const MARKERS_AT_ONCE: usize = 1024;

/// Between attempts. It doubles.
const FIRST_REST: Duration = Duration::from_millis(5);
const LONGEST_REST: Duration = Duration::from_millis(250);

impl Hosted<Transactions> {
    /// It ends early if the coordinator does. The next one finds the decision in the log.
    pub(crate) async fn carry_out(self: Rc<Self>, decision: Decision) {
        let Decision { id, producer, commits, partitions } = decision;
        let decided_by = self.term.log().appended_offset();
        if self.ask(|_, _| ()).await.is_err() {
            return;
        }
        let order = Order { producer, commits, coordinator_epoch: self.term.epoch().0 };
        let sequence = Sequence(self.term.epoch(), decided_by);
        let each =
            partitions.iter().flat_map(|(topic, all)| all.iter().map(move |&it| (topic, it)));
        stream::iter(each)
            .for_each_concurrent(MARKERS_AT_ONCE, |(topic, index)| {
                self.deliver(topic, index, order, sequence)
            })
            .await;
        // Whatever follows waits for this to be committed, so nothing need wait here.
        drop(self.begin(|transactions, now| transactions.complete(now, &id)).await);
        self.freed.notify_waiters();
    }

    /// Returns when the marker is committed or moot, or the coordinator has stopped for good.
    async fn deliver(&self, topic: &Text, index: i32, order: Order, sequence: Sequence) {
        let mut rest = FIRST_REST;
        while self.check().is_ok() {
            // This image is no older than the one by which the partition was added.
            let image = self.hosting.replicator.image();
            let Some(topic) = image.topic(topic) else { return };
            let Some(state) = topic.partitions.get(index as usize) else { return };
            let question = Question::Mark { order, sequence, leader_epoch: state.leader_epoch };
            match self
                .hosting
                .ask::<()>(&image, PartitionId { topic: topic.id.0, index }, &question)
                .await
            {
                // A partition that knows a later epoch has nothing open under this one.
                Ok(()) | Err(Error::InvalidProducerEpoch) => return,
                Err(error) => {
                    tracing::debug!(topic = &*topic.name, index, %error, "a marker will be sent again")
                }
            }
            self.hosting.sleep(rest).await;
            rest = LONGEST_REST.min(2 * rest);
        }
    }
}
