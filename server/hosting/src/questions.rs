//! What partitions and coordinators ask each other, over replication's relay.

use std::rc::Rc;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use skidway_cluster::{Image, NodeId};
use skidway_coordinator::{Error, Producer, Result, Text, TransactionProtocol, Transactions};
use skidway_replication::find;
use skidway_storage::{LeaderEpoch, PartitionId};

use crate::markers::Sequence;
use crate::{Hosting, Order};

/// After this, a question is asked afresh of whoever leads by then.
const PATIENCE: Duration = Duration::from_secs(4);

/// postcard names nothing, so any change but a new last variant takes a new version of replication's protocol.
#[derive(Serialize, Deserialize)]
pub(crate) enum Question {
    /// To a coordinator. The answer has its epoch, and says whether each partition is in the transaction.
    Enlist {
        id: Text,
        producer: Producer,
        partitions: Vec<(Text, i32)>,
        protocol: TransactionProtocol,
    },
    /// To a partition. The answer comes once the marker is committed.
    Mark { order: Order, sequence: Sequence, leader_epoch: i32 },
    /// To any replica. The answer is the latest leader epoch that it knows.
    LeaderEpoch,
    /// To any broker. The answer has the high watermark of each partition that it leads.
    HighWatermarks(Vec<PartitionId>),
}

impl Hosting {
    /// After an error that is not the leader's own, the question may yet take effect.
    pub(crate) async fn ask<T: DeserializeOwned>(
        &self,
        image: &Image,
        id: PartitionId,
        question: &Question,
    ) -> Result<T> {
        let leader = find(image, id).and_then(|(_, partition)| partition.leader);
        self.ask_node(leader.ok_or(Error::LeaderNotAvailable)?, id, question).await
    }

    pub(crate) async fn ask_node<T: DeserializeOwned>(
        &self,
        node: NodeId,
        id: PartitionId,
        question: &Question,
    ) -> Result<T> {
        let relayed = self.replicator.relay(node, id, encode(question));
        let answer = self.within(PATIENCE, relayed).await.flatten();
        let answer =
            answer.and_then(|it| postcard::from_bytes::<std::result::Result<T, i16>>(&it).ok());
        let refusal = |code| Error::try_from_code(code).unwrap_or(Error::UnknownServerError);
        answer.ok_or(Error::NetworkException)?.map_err(refusal)
    }

    /// Asks `node` about partitions that it leads. `None` if it has not answered in time.
    pub async fn high_watermarks(
        &self,
        node: NodeId,
        partitions: &[PartitionId],
        patience: Duration,
    ) -> Option<Vec<Option<i64>>> {
        let question = Question::HighWatermarks(partitions.to_vec());
        self.within(patience, self.ask_node(node, *partitions.first()?, &question)).await?.ok()
    }

    /// For the replicator's host. A core that does not own the partition says that it does not lead.
    pub async fn answer(self: &Rc<Self>, partition: PartitionId, question: &[u8]) -> Vec<u8> {
        match postcard::from_bytes(question) {
            Ok(Question::Enlist { id, producer, partitions, protocol }) => {
                reply(self.enlist(partition, &id, producer, &partitions, protocol).await)
            }
            Ok(Question::Mark { order, sequence, leader_epoch }) => reply(
                self.mark(partition, order, Some((sequence, LeaderEpoch(leader_epoch)))).await,
            ),
            Ok(Question::LeaderEpoch) => reply(self.leader_epoch(partition)),
            Ok(Question::HighWatermarks(ids)) => reply(Ok(self.host.high_watermarks(ids).await)),
            Err(_) => reply::<()>(Err(Error::InvalidRequest)),
        }
    }

    async fn enlist(
        self: &Rc<Self>,
        partition: PartitionId,
        id: &Text,
        producer: Producer,
        partitions: &[(Text, i32)],
        protocol: TransactionProtocol,
    ) -> Result<(i32, Vec<bool>)> {
        let coordinator = self.coordinator::<Transactions>(partition)?;
        let enlisted = coordinator.request(|transactions, now| {
            if protocol == TransactionProtocol::Second {
                transactions.add(now, id, producer, partitions, protocol)?;
            }
            transactions.verify(id, producer, partitions)
        });
        Ok((coordinator.term.epoch().0, enlisted.await?))
    }
}

fn reply<T: Serialize>(outcome: Result<T>) -> Vec<u8> {
    encode(&outcome.map_err(|error| error.code()))
}

fn encode(message: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(message).expect("a Vec takes any message")
}
