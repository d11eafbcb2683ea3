//! Gives tiered storage its store and its way to the controller.

use std::rc::Rc;
use std::sync::Arc;

use async_trait::async_trait;
use kafka_protocol::ResponseError;
use skidway_cluster::{AdoptStore, AlterRemoteLog, ForgetRemoteTopic};
use skidway_quorum::Forwardable;
use skidway_replication::Replicator;
use skidway_storage::ReadError;
use skidway_tiering::{Error, Host, Settings, Store, Tiering};

use super::{CoreId, client_error};
use crate::node::Node;
use crate::runtime::{Executor, yield_if_needed};

/// A store works harder for each byte of a smaller range: SeaweedFS by half, at 2 MiB.
const BLOCK_BYTES: usize = 4 << 20;
const PART_BYTES: usize = 8 << 20;

struct Controller(Arc<Node>);

impl Controller {
    async fn submit(&self, command: impl Forwardable) {
        match self.0.quorum.submit(command).await {
            Ok(committed) => self.0.caught_up(committed.image.version()).await,
            Err(error) => {
                tracing::debug!(%error, "the controller will be told again about the store")
            }
        }
    }
}

#[async_trait(?Send)]
impl Host for Controller {
    async fn adopt(&self, command: AdoptStore) {
        self.submit(command).await;
    }

    async fn alter(&self, command: AlterRemoteLog) {
        self.submit(command).await;
    }

    async fn forget(&self, command: ForgetRemoteTopic) {
        self.submit(command).await;
    }

    async fn yield_if_needed(&self) {
        yield_if_needed().await;
    }
}

pub(super) fn start_tiering(
    core: CoreId,
    node: &Arc<Node>,
    executor: &Executor,
    replicator: Rc<Replicator>,
) -> Rc<Tiering> {
    let given = &node.settings.tiering;
    let settings = Settings {
        node: node.id,
        removes_topics: core == CoreId(0),
        interval: given.task_interval,
        sweep_interval: given.sweep_interval,
        block_bytes: BLOCK_BYTES,
        part_bytes: PART_BYTES,
        cache_bytes: given.cache_bytes / node.cores.len(),
        prefetch_bytes: given.prefetch_bytes,
    };
    let (host, runtime) = (Rc::new(Controller(node.clone())), Rc::new(executor.clone()));
    let store = node.store.clone().map(|client| Rc::new(client) as Rc<dyn Store>);
    Tiering::start(host, runtime, replicator, store, settings, node.tiering_throttles.clone())
}

/// Clients retry whatever went wrong with the store.
pub(crate) fn read_error(error: Error) -> ResponseError {
    match error {
        Error::Log(ReadError::OutOfRange) => ResponseError::OffsetOutOfRange,
        Error::Log(ReadError::Storage(error)) => client_error(error),
        Error::Behind => ResponseError::NotLeaderOrFollower,
        Error::TimedOut => ResponseError::RequestTimedOut,
        _ => ResponseError::KafkaStorageError,
    }
}
