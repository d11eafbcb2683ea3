//! How the image reaches a node: from the controller's memory, on voters too, so that a slow disk
//! never keeps a broker from learning who leads its partitions.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use skidway_cluster::{Image, Record, Snapshot};
use tokio::time::{sleep, timeout};

use crate::network::{Request, Response};
use crate::node::{Node, Seat};
use crate::{Failure, off_thread};

/// How long a request waits for a change.
const POLL: Duration = Duration::from_secs(5);

/// The [weight](Record::weight) of the entries that are kept beside the last. A node that is further
/// behind gets a snapshot.
const RECENT_WEIGHT: usize = 20_000;

#[derive(Serialize, Deserialize)]
pub(crate) enum Update {
    Records(Vec<Arc<[Record]>>),
    Snapshot(Snapshot),
}

/// What a voter has applied, and how it came to that.
#[derive(Default)]
pub(crate) struct History {
    pub(crate) image: Arc<Image>,
    pub(crate) is_snapshot_due: bool,
    /// The records of each entry, with the version before them.
    recent: VecDeque<(u64, Arc<[Record]>)>,
    recent_weight: usize,
}

impl History {
    pub(crate) fn starting_at(image: Image) -> Self {
        Self { image: Arc::new(image), ..Self::default() }
    }

    pub(crate) fn advance(&mut self, records: Arc<[Record]>, image: Image) {
        while self.recent_weight > RECENT_WEIGHT
            && let Some((_, oldest)) = self.recent.pop_front()
        {
            self.recent_weight -= weight(&oldest);
        }
        self.recent_weight += weight(&records);
        self.recent.push_back((self.image.version(), records));
        self.image = Arc::new(image);
    }

    fn since(&self, version: u64) -> Option<Vec<Arc<[Record]>>> {
        if version >= self.image.version() {
            return Some(Vec::new());
        }
        let first = self.recent.binary_search_by_key(&version, |&(before, _)| before).ok()?;
        Some(self.recent.range(first..).map(|(_, records)| records.clone()).collect())
    }
}

pub(crate) fn weight(records: &[Record]) -> usize {
    records.iter().map(Record::weight).sum()
}

pub(crate) async fn answer(seat: &Seat, version: u64) -> Update {
    let mut history = seat.history.clone();
    drop(timeout(POLL, history.wait_for(|it| it.image.version() > version)).await);
    // One snapshot is less to send than the records that make the first image.
    let records = history.borrow().since(version).filter(|it| version > 0 || it.is_empty());
    if let Some(records) = records {
        return Update::Records(records);
    }
    let image = seat.image();
    Update::Snapshot(off_thread(move || image.snapshot()).await)
}

/// Keeps the node's image up with that of whoever is the controller.
pub(crate) async fn run(node: &Node) -> Result<Infallible, Failure> {
    let mut controllers = node.controller.subscribe();
    loop {
        let Some(controller) = controllers.borrow_and_update().clone() else {
            drop(controllers.changed().await);
            continue;
        };
        let follow = async {
            match (&controller.address, &node.seat) {
                (Some(address), _) => follow(node, address).await,
                (None, seat) => mirror(node, seat.as_ref().expect("only a voter leads")).await,
            }
        };
        tokio::select! {
            failure = follow => return failure,
            () = node.until_replaced(&controller) => {}
        }
    }
}

async fn mirror(node: &Node, seat: &Seat) -> Result<Infallible, Failure> {
    let mut history = seat.history.clone();
    loop {
        let image = history.borrow_and_update().image.clone();
        publish(node, image);
        if history.changed().await.is_err() {
            // Raft has stopped, and will say why.
            return std::future::pending().await;
        }
    }
}

async fn follow(node: &Node, address: &str) -> Result<Infallible, Failure> {
    loop {
        let image = node.images.borrow().clone();
        let request = Request::Follow { version: image.version() };
        let Ok(Response::Follow(update)) = node.network.call(address, request, POLL * 2).await
        else {
            sleep(node.peers.timing.heartbeat).await;
            continue;
        };
        let next = off_thread(move || match update {
            Update::Records(entries) => {
                entries.iter().try_fold((*image).clone(), |image, records| image.replay(records))
            }
            Update::Snapshot(snapshot) => Image::restore(&snapshot),
        });
        publish(node, Arc::new(next.await.map_err(Failure::new)?));
    }
}

/// A new controller may at first have applied less than this node has already seen.
fn publish(node: &Node, image: Arc<Image>) {
    if let Some(id) = image.cluster_id() {
        node.network.cluster_id.get_or_init(|| id);
    }
    node.images.send_if_modified(|published| {
        let is_newer = image.version() > published.version();
        if is_newer {
            *published = image;
        }
        is_newer
    });
}
