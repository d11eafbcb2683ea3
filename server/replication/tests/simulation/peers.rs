//! What replication, the coordinators and tiering ask of a simulated broker.

use std::io;
use std::rc::{Rc, Weak};

use async_trait::async_trait;
use skidway_cluster::{AdoptStore, AlterRemoteLog, Broker, ForgetRemoteTopic, NodeId};
use skidway_replication::{Errand, Host, Wire};
use skidway_storage::PartitionId;
use tokio::sync::oneshot;

use crate::broker::Process;
use crate::world::World;

pub(crate) struct Peers {
    pub(crate) world: Rc<World>,
    pub(crate) node: NodeId,
    pub(crate) process: Weak<Process>,
}

#[async_trait(?Send)]
impl Host for Peers {
    async fn connect(&self, broker: &Broker) -> io::Result<Box<dyn Wire>> {
        self.world.connect(self.node, broker.id).await
    }

    async fn submit(&self, errand: Errand) {
        match errand {
            Errand::AlterIsr(command) => self.world.submit(self.node, command).await,
            Errand::ReportLogEnds(command) => self.world.submit(self.node, command).await,
        }
    }

    /// A question is sometimes held up for longer than its asker waits. Sometimes it comes twice, as
    /// when one that was given up on arrives after its successor.
    async fn answer(&self, partition: PartitionId, question: Vec<u8>) -> Vec<u8> {
        let (world, (reply, answer)) = (self.world.clone(), oneshot::channel());
        let subject = world.scenario.subjects().find(|it| it.id() == partition).unwrap();
        let Some(hosting) = self.process.upgrade().map(|it| it.hosting(subject)) else {
            return Vec::new();
        };
        self.world.node(self.node).spawn(async move {
            if world.network.is_slow.get() && world.one_in(40) {
                world.sleep(4_000..6_000).await;
                world.note("late question");
            }
            drop(reply.send(hosting.answer(partition, &question).await));
            if world.one_in(5) {
                world.sleep(..500).await;
                world.note("question repeated");
                hosting.answer(partition, &question).await;
            }
        });
        answer.await.unwrap_or_default()
    }

    fn core_of(&self, partition: PartitionId) -> Option<usize> {
        let subject = self.world.scenario.subjects().find(|subject| subject.id() == partition)?;
        Some(self.process.upgrade()?.replicas.borrow().get(&subject)?.0)
    }
}

#[async_trait(?Send)]
impl skidway_hosting::Host for Peers {
    async fn producer_id(&self) -> Option<i64> {
        self.world.sleep(..20).await;
        Some(self.world.number(..1 << 62) as i64)
    }

    /// Only a scrape asks, and the simulation has none.
    async fn high_watermarks(&self, partitions: Vec<PartitionId>) -> Vec<Option<i64>> {
        vec![None; partitions.len()]
    }

    async fn yield_if_needed(&self) {}
}

#[async_trait(?Send)]
impl skidway_tiering::Host for Peers {
    async fn adopt(&self, command: AdoptStore) {
        self.world.submit(self.node, command).await;
        self.world.sleep(..60).await;
    }

    /// The image that shows the outcome has mostly come by the end, but not always.
    async fn alter(&self, command: AlterRemoteLog) {
        self.world.submit(self.node, command).await;
        self.world.sleep(..60).await;
    }

    async fn forget(&self, command: ForgetRemoteTopic) {
        self.world.submit(self.node, command).await;
    }

    async fn yield_if_needed(&self) {}
}
