//! `/api/summary`: the overview, and the verdict above every view.

use std::sync::{Arc, LazyLock};
use std::time::Instant;

use axum::extract::State;
use serde::Serialize;
use skidway_cluster::NodeId;

use super::cluster::Cluster;
use super::cores::Cores;
use super::disks::Disk;
use super::findings::{self, Finding};
use super::reply::Json;
use crate::metrics::survey;
use crate::node::Node;

/// Where the clock starts, and a mark of this process. Its pid would not do: in a container it is 1.
static ORIGIN: LazyLock<(Instant, u32)> = LazyLock::new(|| (Instant::now(), fastrand::u32(..)));

#[derive(Serialize)]
pub(super) struct Summary {
    node: NodeId,
    version: &'static str,
    /// Counters and clocks may be compared only while this stays the same.
    process: u32,
    /// When the counters were read.
    clock_seconds: f64,
    findings: Vec<Finding>,
    cluster: Cluster,
    #[serde(flatten)]
    cores: Cores,
    disks: Vec<Disk>,
}

pub(super) async fn show(State(node): State<Arc<Node>>) -> Json<Summary> {
    let dirs = survey::log_dirs(&node).await;
    let cores = survey::cores(&node).await;
    let (process, clock_seconds) = (ORIGIN.1, ORIGIN.0.elapsed().as_secs_f64());

    let view = node.view.borrow().clone();
    // The quorum's image is there while the cores still recover, and the view's is not.
    let cluster = Cluster::of(&node, &node.quorum.image());
    let disks = Disk::all(&node, &view, dirs);
    Json(Summary {
        node: node.id,
        version: env!("CARGO_PKG_VERSION"),
        process,
        clock_seconds,
        findings: findings::all(survey::readiness(&node), &view, &cluster, &disks),
        cores: Cores::of(&view, &cores),
        cluster,
        disks,
    })
}
