//! The life of a broker, on the main thread: check the machine, recover, serve, stop.

mod capacity;
mod cores;
mod log_dirs;
mod marker;

use std::net::SocketAddr;
use std::pin::pin;

use futures_util::future::join_all;
use skidway_cluster::{Endpoint, NodeId, RegisterBroker};
use skidway_config::{Listener, Settings};
use skidway_quorum::{CommandError, Options, Quorum};
use skidway_storage::Error as StorageError;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;

pub(crate) use self::capacity::Capacity;
use self::cores::{Cores, Failures, Waiting};
use self::log_dirs::LogDirs;
use crate::listener::{self, Census};
use crate::node::{Node, Phase};
use crate::reconcile::{Reconciler, unlisted};
use crate::{Error, Loggers, http, huge_pages};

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
    huge_pages::hold_back();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime =
        runtime.map_err(|cause| Error::System("start the main thread's runtime", cause))?;
    let cpus = capacity::cpus(&settings)?;
    let capacity = Capacity::claim(&settings, cpus.len())?;
    let waiting = Waiting::spawn(&cpus, capacity)?;

    let (stop, listeners, http) = runtime.block_on(async {
        let listeners = settings.listeners.iter().map(|listener| bind(listener, &settings));
        let listeners = listeners.collect::<Result<Vec<_>, _>>()?;
        let http = listener::bind("skidway.http.listener", &settings.http_listener, &settings)?;
        Ok::<_, Error>((stop_signal()?, listeners, http))
    })?;
    let addresses = Addresses { kafka: listeners[0].address, http: address_of(&http)? };

    let node_id = NodeId(settings.node_id);
    let mut dirs = LogDirs::open(&settings.log_dirs, node_id)?;
    let quorum = Quorum::start(Options {
        dir: dirs.metadata_dir(),
        node_id,
        cluster_id: dirs.cluster_id(),
    })?;
    dirs.mark(quorum.cluster_id(), node_id)?;

    let census = Census::new(cpus.len(), capacity.connections, settings.max_connections_per_ip);
    let cores =
        waiting.start(capacity, |cores| Node::new(settings, loggers, quorum.clone(), cores));
    let served = runtime.block_on(async {
        let node = cores.node();
        tokio::spawn(http::serve(node.clone(), http));
        let (failures, failed) = mpsc::unbounded_channel();
        let reconciler = recover(&cores, &mut dirs, &listeners, &failures).await?;

        node.phase.send_replace(Phase::Serving);
        tracing::info!(kafka = %addresses.kafka, http = %addresses.http, cores = cpus.len(), "serving");
        on_ready(addresses);
        supervise(node, reconciler, failed, serve(node, &census, listeners, stop)).await?;
        cores.close_shards().await
    });
    cores.exit()?;
    quorum.shutdown()?;
    served.inspect(|()| tracing::info!("stopped"))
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

/// Replays the journals, registers with the quorum, and opens every partition.
async fn recover(
    cores: &Cores,
    dirs: &mut LogDirs,
    listeners: &[Bound],
    failures: &Failures,
) -> Result<Reconciler, Error> {
    let node = cores.node();
    let opened = dirs.online().enumerate().map(async |(dir, root)| {
        let root = root?;
        let replayed = cores.open_dir(dir, failures).await;
        Some(replayed.inspect_err(
            |cause| tracing::error!(dir = ?root, %cause, "a log directory is offline"),
        ))
    });
    let opened = join_all(opened).await;
    if opened.iter().flatten().all(Result::is_err) {
        let cause = opened.into_iter().flatten().find_map(Result::err);
        return Err(Error::AllOffline(cause.unwrap_or(StorageError::Closed)));
    }
    let replayed: Vec<_> = opened.into_iter().map(|dir| dir?.ok()).collect();

    let listings: Vec<_> = replayed.iter().flatten().map(|dir| &dir.partitions).collect();
    let unlisted = unlisted(&node.quorum.image(), &listings);
    let lacks_a_directory = dirs.has_absent() || listings.len() < replayed.len();
    let has_directory = |name| listings.iter().any(|listing| listing.contains_key(name));
    for partition in unlisted.iter().filter(|&name| !lacks_a_directory && !has_directory(name)) {
        tracing::warn!(partition, "a partition has no directory, so it starts empty");
    }

    let endpoints = listeners.iter().map(|Bound { settings, address, .. }| {
        let port =
            if settings.advertised.port == 0 { address.port() } else { settings.advertised.port };
        (settings.name.clone(), Endpoint { host: settings.advertised.host.clone(), port })
    });
    let registration = RegisterBroker {
        id: node.id,
        rack: node.settings.broker_rack.clone(),
        endpoints: endpoints.collect(),
        clean: unlisted.is_empty() && replayed.iter().flatten().all(|dir| dir.was_clean),
    };
    let image = node.quorum.register_broker(registration).await?.image;

    let listings = replayed.into_iter().map(|dir| Some(dir?.partitions)).collect();
    let mut reconciler = Reconciler::new(node.clone(), listings, lacks_a_directory);
    reconciler.recover(image).await?;
    if dirs.has_absent() && reconciler.serves_all() {
        dirs.forget_unlisted();
        dirs.mark(node.quorum.cluster_id(), node.id)?;
    }
    Ok(reconciler)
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
    mut failed: mpsc::UnboundedReceiver<(usize, StorageError)>,
    serving: impl Future<Output = ()>,
) -> Result<(), Error> {
    let (served, mut has_served) = tokio::sync::oneshot::channel::<()>();
    let mut images = node.quorum.watch();
    let mut following = pin!(async {
        loop {
            tokio::select! {
                biased;
                Some((dir, cause)) = failed.recv() => reconciler.take_offline(dir, cause)?,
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
