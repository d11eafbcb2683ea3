//! Gives replication its sockets and its way to the controller.

use std::io::{self, IoSlice};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_lite::FutureExt;
use skidway_cluster::{Broker, Endpoint, TopicId};
use skidway_replication::{Errand, Hello, Host, Replicator, Settings, Wire};
use skidway_storage::PartitionId;

use super::{Core, CoreId};
use crate::listener::Admission;
use crate::node::Node;
use crate::runtime::{Executor, yield_if_needed};
use crate::security::{self, Called};
use crate::transport::{Detached, Transport};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

struct Peers(Arc<Node>);

pub(super) fn start_replicator(node: &Arc<Node>, executor: &Executor) -> Rc<Replicator> {
    let settings = Settings {
        node: node.id,
        max_lag: node.settings.replication.replica_lag_time_max,
        chunk_bytes: node.settings.replication.replica_fetch_max_bytes,
    };
    let host = Rc::new(Peers(node.clone()));
    Replicator::start(host, Rc::new(executor.clone()), settings, node.throttles.clone())
}

impl Core {
    /// Moves a follower's socket to the core that it has named, so that its records cross none.
    pub(crate) fn hand_over(&self, hello: Hello, socket: Detached, admission: Admission) {
        let owner = CoreId(self.replicator.core_for(&hello) % self.node.cores.len());
        self.mailbox(owner).tell(async move |core| {
            let feed = core.replicator.clone().serve(hello, Box::new(Transport::new(socket)));
            let stop = async {
                core.stopping().await;
                Ok(())
            };
            let peer = admission.peer;
            match stop.or(feed).await {
                Ok(()) => {}
                Err(cause) if cause.kind() == io::ErrorKind::InvalidData => {
                    tracing::warn!(%peer, "closing a connection: {cause}");
                }
                Err(cause) => tracing::debug!(%peer, "closing a follower's connection: {cause}"),
            }
            drop(admission);
        });
    }
}

#[async_trait(?Send)]
impl Host for Peers {
    async fn connect(&self, broker: &Broker) -> io::Result<Box<dyn Wire>> {
        let listener = self.0.settings.inter_broker_listener_name();
        let Some(Endpoint { host, port }) = broker.endpoints.get(listener).cloned() else {
            return Err(io::Error::other(format!("it has no listener named {listener}")));
        };
        // On the main thread, where looking up a name or logging in holds up no core.
        let listener = self.0.settings.security.listeners[listener].clone();
        let connect = async move {
            let socket = tokio::net::TcpStream::connect((&*host, port)).await?;
            socket.set_nodelay(true)?;
            let (socket, tls) = match security::call(&listener, socket, &host).await? {
                Called::Plain(socket) => (socket, None),
                Called::Tls(stream) => {
                    let (socket, tls) = stream.into_inner();
                    (socket, Some(Box::new(tls.into())))
                }
            };
            socket.into_std().map(|stream| Detached { stream, tls })
        };
        let connected = self
            .0
            .main_thread
            .spawn(async { tokio::time::timeout(CONNECT_TIMEOUT, connect).await });
        Ok(Box::new(Transport::new(connected.await???)))
    }

    async fn submit(&self, errand: Errand) {
        let outcome = match errand {
            Errand::AlterIsr(command) => self.0.quorum.submit(command).await,
            Errand::ReportLogEnds(command) => self.0.quorum.submit(command).await,
        };
        if let Err(error) = outcome {
            tracing::debug!(%error, "the controller will be told again about replicas");
        }
    }

    async fn answer(&self, partition: PartitionId, question: Vec<u8>) -> Vec<u8> {
        let owner = &self.0.cores[self.core_of(partition).unwrap_or(0)];
        let answer = owner.ask(async move |core| core.hosting.answer(partition, &question).await);
        answer.await.unwrap_or_default()
    }

    fn core_of(&self, partition: PartitionId) -> Option<usize> {
        let owner = self.0.view.borrow().owner(TopicId(partition.topic), partition.index);
        owner.ok().map(|core| core.0)
    }
}

#[async_trait(?Send)]
impl Wire for Transport {
    async fn read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        yield_if_needed().await;
        Self::read(self, buffer).await
    }

    async fn write(&self, pieces: &[IoSlice<'_>]) -> io::Result<usize> {
        let written = Self::write(self, pieces).await?;
        self.flush().await?;
        yield_if_needed().await;
        Ok(written)
    }
}
