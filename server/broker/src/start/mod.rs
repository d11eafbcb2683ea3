//! The life of a broker, on the main thread: check the machine, recover, serve, stop.

mod capacity;
mod cores;
pub mod importing;
mod leave;
mod log_dirs;
mod marker;
mod quorum;
mod recover;
mod versions;

use std::net::SocketAddr;
use std::pin::pin;

use futures_util::FutureExt;
use futures_util::future::join_all;
use skidway_cluster::NodeId;
use skidway_config::{Listener, Settings};
use skidway_quorum::CommandError;
use skidway_tiering::{Client, Marker};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;

pub(crate) use self::capacity::Capacity;
pub use self::capacity::memory_bytes;
use self::cores::Waiting;
use self::log_dirs::LogDirs;
pub use self::quorum::{ControllerAddresses, run_controller};
use self::recover::recover;
use crate::http::Http;
use crate::listener::{self, Census};
use crate::node::{Node, Phase};
use crate::reconcile::{Errand, Reconciler};
use crate::security::Security;
use crate::{Error, Loggers};

/// Where the broker listens.
#[derive(Clone, Copy, Debug)]
pub struct Addresses {
    /// Of the first listener.
    pub kafka: SocketAddr,
    pub http: SocketAddr,
}

struct Bound {
    settings: Listener,
    socket: TcpListener,
    address: SocketAddr,
}

/// Serves until SIGTERM or SIGINT, or until the quorum or the last log directory fails.
pub fn run(
    settings: Settings,
    loggers: Loggers,
    on_ready: impl FnOnce(Addresses),
) -> Result<(), Error> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime =
        runtime.map_err(|cause| Error::System("start the main thread's runtime", cause))?;
    let cpus = capacity::cpus(&settings)?;
    let capacity = Capacity::claim(&settings, cpus.len())?;
    let waiting = Waiting::spawn(&cpus, capacity)?;
    let security = Security::start(&settings)?;
    let store = open_store(&settings)?;

    let (stop, listeners, http) = runtime.block_on(async {
        let listeners = settings.listeners.iter().map(|listener| bind(listener, &settings));
        let listeners = listeners.collect::<Result<Vec<_>, _>>()?;
        let http = listener::bind("skidway.http.listener", &settings.http_listener, &settings)?;
        Ok::<_, Error>((stop_signal()?.shared(), listeners, http))
    })?;
    let addresses = Addresses { kafka: listeners[0].address, http: address_of(&http)? };
    let http = Http::start(http, security.clone())?;

    let node_id = NodeId(settings.node_id);
    let mut dirs = LogDirs::open(&settings.log_dirs, node_id)?;
    let quorum = match runtime.block_on(quorum::join(&settings, &security, &mut dirs, stop.clone()))
    {
        Ok(quorum) => quorum,
        Err(error) => return quorum::stopped(Err(error)),
    };

    if let Some(store) = &store {
        let quorum = quorum.clone();
        store.keep_probing(settings.tiering.task_interval, move || Marker::of(&quorum.image()));
    }

    let census = Census::new(cpus.len(), capacity.connections, settings.max_connections_per_ip);
    let (errands, queued) = mpsc::unbounded_channel();
    let cores = waiting.start(capacity, |cores| {
        let _main_thread = runtime.enter();
        Node::new(settings, loggers, security.clone(), quorum.clone(), cores, store, errands)
    });
    let served = runtime.block_on(async {
        let node = cores.node();
        http.show_broker(node.clone());
        let (reconciler, broker_epoch) = recover(&cores, &mut dirs, &listeners, stop.clone()).await?;

        node.phase.send_replace(Phase::Serving);
        tracing::info!(kafka = %addresses.kafka, http = %addresses.http, cores = cpus.len(), "serving");
        on_ready(addresses);
        let stop = stop.then(|()| leave::hand_over(node, broker_epoch));
        supervise(node, reconciler, queued, serve(node, &census, listeners, stop)).await?;
        leave::sign_off(node, broker_epoch).await;
        quorum.hand_over().await;
        cores.close_shards().await
    });
    security.audit.flush();
    cores.exit()?;
    quorum.shutdown()?;
    quorum::stopped(served)
}

fn open_store(Settings { tiering, .. }: &Settings) -> Result<Option<Client>, Error> {
    Ok(tiering.store.as_ref().map(|store| Client::start(store, tiering.timeout)).transpose()?)
}

fn bind(listener: &Listener, settings: &Settings) -> Result<Bound, Error> {
    let socket = listener::bind("listeners", &listener.bind, settings)?;
    Ok(Bound { settings: listener.clone(), address: address_of(&socket)?, socket })
}

fn address_of(socket: &TcpListener) -> Result<SocketAddr, Error> {
    socket.local_addr().map_err(|cause| Error::System("read a listener's address", cause))
}

/// A signal that comes during recovery is kept until that ends.
fn stop_signal() -> Result<impl Future<Output = ()> + use<>, Error> {
    let listen = |kind| signal(kind).map_err(|cause| Error::System("listen for signals", cause));
    let (mut terminate, mut interrupt) =
        (listen(SignalKind::terminate())?, listen(SignalKind::interrupt())?);
    Ok(async move {
        futures_lite::future::or(terminate.recv(), interrupt.recv()).await;
    })
}

/// Accepts connections until `stop`, then waits for them to finish what they have begun.
async fn serve(
    node: &Node,
    census: &Census,
    listeners: Vec<Bound>,
    stop: impl Future<Output = ()>,
) {
    let acceptors = listeners.into_iter().map(async |Bound { settings, socket, .. }| {
        listener::accept(node, census, &settings.name, socket).await;
    });
    futures_lite::future::or(stop, async { drop(join_all(acceptors).await) }).await;
    tracing::info!("stopping");
    node.phase.send_replace(Phase::Stopping);
    census.until_empty().await;
}

/// Follows the metadata and the health of the directories while `serving` runs, and leaves no
/// change half made when that ends.
async fn supervise(
    node: &Node,
    mut reconciler: Reconciler,
    mut errands: mpsc::UnboundedReceiver<Errand>,
    serving: impl Future<Output = ()>,
) -> Result<(), Error> {
    let (served, mut has_served) = tokio::sync::oneshot::channel::<()>();
    let mut images = node.quorum.watch();
    let mut following = pin!(async {
        let mut superseded = pin!(node.quorum.superseded());
        loop {
            tokio::select! {
                biased;
                () = &mut superseded => return Err(Error::Superseded(node.id)),
                Some(errand) = errands.recv() => reconciler.run(errand).await?,
                changed = images.changed() => {
                    changed.map_err(|_| CommandError::Stopped)?;
                    let image = images.borrow_and_update().clone();
                    reconciler.follow(image).await?;
                }
                _ = &mut has_served => return Ok(()),
            }
        }
    });
    tokio::select! {
        failure = &mut following => return failure,
        () = serving => drop(served),
    }
    following.await
}
