//! One core: a pinned thread that alone touches its partitions and its connections.

mod appends;
pub(crate) mod billing;
mod coordinators;
mod false_starts;
mod mailbox;
mod moves;
mod peers;
mod replica;
mod shards;
mod tiering;

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use skidway_hosting::Hosting;
pub(crate) use skidway_hosting::{commit_error, storage_error as client_error};
use skidway_replication::Replicator;
use skidway_storage::{Cache, PartitionId, Shard};
use skidway_tiering::Tiering;
use tokio::sync::{Mutex, watch};

use self::appends::AppendJob;
pub(crate) use self::appends::{Append, AppendFailure, Appended, Writer};
pub(crate) use self::mailbox::{Inbox, Mailbox, mailbox};
pub(crate) use self::replica::{Replica, ReplicaSettings, log_settings};
pub(crate) use self::shards::Assignment;
pub(crate) use self::tiering::read_error;
use crate::budget::Budget;
use crate::listener::ConnectionId;
use crate::metrics::Instruments;
use crate::node::{Node, Phase};
use crate::runtime::Executor;
use crate::start::Capacity;
use crate::view::View;

/// Which of this process's cores, from 0. It is stored nowhere, so any number of cores may open
/// any data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct CoreId(pub(crate) usize);

pub(crate) struct Core {
    pub(crate) id: CoreId,
    pub(crate) node: Arc<Node>,
    pub(crate) executor: Executor,
    pub(crate) instruments: Rc<RefCell<Instruments>>,
    pub(crate) request_memory: Rc<Budget>,
    pub(crate) reply_memory: Rc<Budget>,
    pub(crate) replicator: Rc<Replicator>,
    pub(crate) hosting: Rc<Hosting>,
    pub(crate) tiering: Rc<Tiering>,
    pub(crate) cache: Rc<Cache>,
    /// By place in `log.dirs`, for those that have opened.
    shards: RefCell<FxHashMap<usize, Rc<Shard>>>,
    replicas: RefCell<FxHashMap<PartitionId, Rc<Replica>>>,
    append_queues: RefCell<FxHashMap<ConnectionId, VecDeque<AppendJob>>>,
    appended_bytes: Cell<u64>,
    long_validation: Mutex<()>,
    false_starts: false_starts::FalseStarts,
    /// A copy of the node's, so that requests on different cores share no counter.
    view: RefCell<(watch::Receiver<View>, Rc<View>)>,
    is_stopping: watch::Sender<bool>,
}

impl Core {
    /// Serves `inbox` until the main thread says to exit.
    pub(crate) async fn run(
        id: CoreId,
        node: Arc<Node>,
        capacity: Capacity,
        executor: Executor,
        inbox: Inbox,
    ) {
        let mut views = node.view.subscribe();
        views.mark_changed();
        let replicator = peers::start_replicator(&node, &executor);
        let core = Rc::new(Self {
            id,
            hosting: coordinators::start_hosting(&node, &executor, replicator.clone()),
            tiering: tiering::start_tiering(id, &node, &executor, replicator.clone()),
            replicator,
            node,
            executor,
            instruments: Rc::default(),
            request_memory: Budget::new(capacity.request_bytes),
            reply_memory: Budget::new(capacity.reply_bytes),
            cache: Rc::new(Cache::new(capacity.tail_bytes, capacity.read_ahead_bytes)),
            shards: RefCell::default(),
            replicas: RefCell::default(),
            append_queues: RefCell::default(),
            appended_bytes: Cell::new(0),
            long_validation: Mutex::default(),
            false_starts: Default::default(),
            view: RefCell::new((views, Rc::default())),
            is_stopping: watch::Sender::new(false),
        });
        let (mut phase, is_stopping) = (core.node.phase.subscribe(), core.is_stopping.clone());
        core.executor.spawn(async move {
            drop(phase.wait_for(|&phase| phase == Phase::Stopping).await);
            is_stopping.send_replace(true);
        });
        core.executor.spawn(core.clone().coordinate());
        inbox.serve(core).await;
    }

    pub(crate) fn view(&self) -> Rc<View> {
        let (views, latest) = &mut *self.view.borrow_mut();
        if views.has_changed().unwrap_or(false) {
            *latest = Rc::new(views.borrow_and_update().clone());
        }
        latest.clone()
    }

    pub(crate) fn mailbox(&self, core: CoreId) -> &Mailbox {
        &self.node.cores[core.0]
    }

    /// Waits until the broker is asked to stop.
    pub(crate) async fn stopping(&self) {
        drop(self.is_stopping.subscribe().wait_for(|&is_stopping| is_stopping).await);
    }

    /// Waits until a connection on this core is waiting for memory.
    pub(crate) async fn memory_pressure(&self) {
        futures_lite::future::or(self.request_memory.pressure(), self.reply_memory.pressure())
            .await;
    }
}
