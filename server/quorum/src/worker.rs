//! The quorum's thread: opens the files, runs every task, and carries out the handles' calls.

use std::convert::Infallible;
use std::future::pending;
use std::path::Path;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use skidway_cluster::{ClusterId, Image};
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::client::{Answer, Client, Patience};
use crate::database::Database;
use crate::directory::Directory;
use crate::format::Cluster;
use crate::joining::{self, failed};
use crate::network::{self, Network, Order, RaftLinks};
use crate::node::{Node, Seat};
use crate::peers::{Controller, Peers};
use crate::raft::{self, Raft};
use crate::state_machine::{self, StateMachine};
use crate::{
    CommandError, DIRECTORY_NAME, Failure, Options, Role, StartError, election, feed, heartbeats,
    office,
};

/// Further calls stay in the queue.
const MAX_RUNNING_CALLS: usize = 256;

/// For the disk, for long computations, and for name lookups, which may hang.
const MAX_HELPER_THREADS: usize = 64;

/// How long a stop waits for commands that need other nodes.
const STOP_PATIENCE: Duration = Duration::from_secs(1);

pub(crate) enum Call {
    Order(Order, Patience, oneshot::Sender<Answer>),
    HandOver(oneshot::Sender<()>),
}

/// The thread's ends of its channels.
pub(crate) struct Channels {
    pub(crate) calls: mpsc::Receiver<Call>,
    /// Ends when its sender is dropped.
    pub(crate) stop: oneshot::Receiver<()>,
    pub(crate) started: oneshot::Sender<Result<ClusterId, StartError>>,
    pub(crate) images: watch::Sender<Arc<Image>>,
    pub(crate) controller: watch::Sender<Option<Controller>>,
    pub(crate) broker_epoch: watch::Receiver<Option<i64>>,
}

pub(crate) fn run(options: Options, channels: Channels) -> Result<(), Failure> {
    let dir = options.dir.join(DIRECTORY_NAME);
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(MAX_HELPER_THREADS)
        .thread_name("quorum-helper")
        .build()
        .map_err(Failure::new)?;
    let Channels { mut calls, mut stop, started, images, controller, broker_epoch } = channels;
    let mut directory = None;

    let outcome = runtime.block_on(async {
        let opened = open(options, &mut directory, images, controller, broker_epoch).await;
        let (node, listener) = match opened {
            Ok(opened) => opened,
            Err(error) => {
                drop(started.send(Err(error)));
                return Ok(());
            }
        };
        let client = Arc::new(Client::new(node.clone()));
        let (surveyed, may_stand) = oneshot::channel();
        let mut tasks = pin!(tasks(&node, listener, may_stand));
        let join = async {
            joining::survey(&node).await?;
            let _ = surveyed.send(());
            joining::join(&node, &client, &dir).await
        };
        let joined = tokio::select! {
            joined = join => Some(joined),
            Err(failure) = &mut tasks => Some(Err(failed(&dir, failure))),
            _ = &mut stop => None,
        };
        let has_joined = matches!(joined, Some(Ok(_)));
        drop(joined.map(|joined| started.send(joined)));

        let served = match has_joined {
            true => serve(&node, &client, &mut calls, stop, tasks).await,
            false => Ok(()),
        };
        if let Some(seat) = &node.seat {
            seat.raft.shutdown().await.map_err(Failure::new)?;
        }
        served
    });
    if let Err(failure) = &outcome {
        tracing::error!(?dir, %failure, "the metadata quorum has stopped");
    }
    // The runtime's tasks hold the database, which must close before the lock is released.
    drop(runtime);
    drop(directory);
    outcome
}

async fn open(
    options: Options,
    directory: &mut Option<Directory>,
    images: watch::Sender<Arc<Image>>,
    controller: watch::Sender<Option<Controller>>,
    broker_epoch: watch::Receiver<Option<i64>>,
) -> Result<(Arc<Node>, Option<TcpListener>), StartError> {
    let dir = options.dir.join(DIRECTORY_NAME);
    let (network, peers) =
        (Arc::new(Network::new(options.transport.clone())), Arc::new(Peers::new(&options)));
    let (mut cluster_id, mut seat) = (options.cluster_id, None);
    let is_alone = matches!(options.role, Role::Alone);

    if !matches!(options.role, Role::Observer) {
        let (opened, database) = Directory::open(&options)?;
        let opened = directory.insert(opened);
        let stored = database.get().map_err(|error| opened.database_error(error))?;
        match (stored, cluster_id) {
            (Some(Cluster(found)), Some(expected)) if found != expected => {
                return Err(StartError::WrongCluster { dir, found, expected });
            }
            (Some(Cluster(found)), _) => cluster_id = Some(found),
            (None, _) => {}
        }
        let links = RaftLinks { network: network.clone(), peers: peers.clone() };
        seat = Some(take_seat(&options.role, opened, database, links).await?);
    }
    if let Some(id) = cluster_id {
        network.cluster_id.set(id).ok();
    }

    let listener = match options.role {
        Role::Voter { listener, .. } => Some(adopt(listener, &dir)?),
        Role::Alone | Role::Observer => None,
    };
    let (id, maintain) = (options.node_id, options.maintain);
    let node =
        Node { id, is_alone, maintain, network, peers, seat, images, controller, broker_epoch };
    if let Some(seat) = &node.seat {
        joining::check_log(&node, seat, &dir).await?;
    }
    Ok((Arc::new(node), listener))
}

pub(crate) async fn take_seat(
    role: &Role,
    directory: &Directory,
    database: Database,
    links: RaftLinks,
) -> Result<Seat, StartError> {
    let machine = StateMachine::load(database.clone());
    let machine = machine.map_err(|error| directory.database_error(error))?;
    let history = machine.watch();
    let config = Arc::new(raft::config(matches!(role, Role::Alone)));
    let raft = Raft::new(directory.member, config, links, database.clone(), machine).await;
    Ok(Seat {
        member: directory.member,
        address: if let Role::Voter { address, .. } = role {
            address.clone()
        } else {
            String::new()
        },
        raft: raft.map_err(|error| failed(&directory.path, Failure::new(error)))?,
        database,
        history,
        office: watch::Sender::new(None),
        is_retiring: AtomicBool::new(false),
    })
}

fn adopt(listener: std::net::TcpListener, dir: &Path) -> Result<TcpListener, StartError> {
    let adopted = listener.set_nonblocking(true).and_then(|()| TcpListener::from_std(listener));
    adopted.map_err(|error| failed(dir, Failure::new(error)))
}

/// Everything that runs unasked. It ends only in failure.
async fn tasks(
    node: &Arc<Node>,
    listener: Option<TcpListener>,
    may_stand: oneshot::Receiver<()>,
) -> Result<Infallible, Failure> {
    if let Some(listener) = listener {
        tokio::spawn(network::serve(node.clone(), listener));
    }
    let as_voter = async {
        let Some(seat) = &node.seat else { return pending().await };
        let elections = async {
            let Ok(()) = may_stand.await else { return pending().await };
            election::run(node, seat).await
        };
        tokio::select! {
            biased;
            failure = office::run(node, seat) => failure,
            failure = elections, if !node.is_alone => failure,
            failure = state_machine::keep_snapshot(seat), if !node.is_alone => failure,
        }
    };
    tokio::select! {
        biased;
        failure = as_voter => failure,
        failure = feed::run(node) => failure,
        never = heartbeats::run(node), if !node.is_alone => match never {},
    }
}

/// Serves until a task fails, or until `stop` ends and the calls queued by then are done.
async fn serve(
    node: &Arc<Node>,
    client: &Arc<Client>,
    calls: &mut mpsc::Receiver<Call>,
    mut stop: oneshot::Receiver<()>,
    tasks: impl Future<Output = Result<Infallible, Failure>>,
) -> Result<(), Failure> {
    let mut running = JoinSet::new();
    let take_calls = async {
        loop {
            tokio::select! {
                call = calls.recv(), if running.len() < MAX_RUNNING_CALLS => match call {
                    Some(call) => drop(running.spawn(carry_out(node.clone(), client.clone(), call))),
                    None => break,
                },
                Some(_) = running.join_next() => {}
                _ = &mut stop, if !stop.is_terminated() => {
                    calls.close();
                    if !node.is_alone {
                        break;
                    }
                }
            }
        }
        let patience = if node.is_alone { Duration::MAX } else { STOP_PATIENCE };
        let finish = async { while running.join_next().await.is_some() {} };
        let _ = timeout(patience, finish).await;
        // A snapshot that is under way is then finished too.
        if let Some(office) = node.office().filter(|_| node.is_alone) {
            office.until_idle().await;
        }
    };
    let outcome = tokio::select! {
        Err(failure) = tasks => Err(failure),
        () = take_calls => Ok(()),
    };

    calls.close();
    client.has_stopped.send_replace(true);
    while let Ok(call) = calls.try_recv() {
        if let Call::Order(.., reply) = call {
            drop(reply.send(Err(CommandError::Stopped)));
        }
    }
    running.join_all().await;
    outcome
}

async fn carry_out(node: Arc<Node>, client: Arc<Client>, call: Call) {
    // In both cases the caller may have stopped waiting.
    match call {
        Call::Order(order, patience, reply) => {
            drop(reply.send(client.order(order, patience).await))
        }
        Call::HandOver(done) => {
            office::hand_over(&node).await;
            let _ = done.send(());
        }
    }
}
