//! `/api/partition`: one partition, and this broker's replica of it down to the segments.

use std::sync::Arc;

use axum::extract::State;
use serde::Serialize;
use skidway_cluster::{NodeId, Partition, Topic};
use skidway_storage::{Marks, Offset, SegmentStatus};

use super::cluster::Trouble;
use super::paging::Page;
use super::query::Query;
use super::reply::{Exact, Json, Missing};
use super::topics;
use crate::metrics::survey::{self, LogSurvey};
use crate::node::Node;
use crate::view::View;

#[derive(Serialize)]
pub(super) struct PartitionRow {
    index: usize,
    leader: Option<NodeId>,
    leader_epoch: i32,
    replicas: Vec<NodeId>,
    in_sync: Vec<NodeId>,
    trouble: Trouble,
    /// `None` unless it is open on this broker.
    here: Option<Replica>,
}

#[derive(Serialize)]
struct Replica {
    core: usize,
    /// By place in the summary's disks.
    disk: usize,
    start_offset: Exact<i64>,
    high_watermark: Exact<i64>,
    size_bytes: u64,
    segments: usize,
    unsynced_bytes: u64,
    unsynced_seconds: f64,
}

#[derive(Serialize)]
pub(super) struct PartitionDetail {
    partition: PartitionRow,
    sync_within_ms: Option<u64>,
    marks: Vec<Mark>,
    /// The newest first.
    segments: Page<Segment>,
}

#[derive(Serialize)]
struct Mark {
    stage: &'static str,
    offset: Exact<Offset>,
    /// The records that are appended and have yet to reach it.
    behind: i64,
}

#[derive(Serialize)]
struct Segment {
    base: Exact<Offset>,
    state: &'static str,
    size_bytes: u64,
    max_timestamp_ms: Option<i64>,
}

pub(super) async fn show(
    State(node): State<Arc<Node>>,
    query: Query,
) -> Result<Json<PartitionDetail>, Missing> {
    let view = node.view.borrow().clone();
    let topic = topics::find(&view, query.text("topic"))?;
    let found = query.number("index").and_then(|at| Some((at, topic.partitions.get(at)?)));
    let (index, partition) = found.ok_or_else(|| Missing("There is no such partition.".into()))?;

    let look = |skip, limit| survey::segments(&node, &topic.name, index as i32, skip, limit);
    let count = look(0, 0).await.map_or(0, |log| log.partition.segments);
    let page = Page::of((0..count).rev(), query.number("page"));
    let log = look(page.rows.last().copied().unwrap_or(0), page.rows.len()).await;
    let segments = log.iter().flat_map(|log| log.segments.iter().rev()).map(segment);
    Ok(Json(PartitionDetail {
        partition: PartitionRow::of(&view, topic, (index, partition), log.as_ref()),
        sync_within_ms: topics::sync_within_ms(&view, topic),
        marks: log.as_ref().map(|log| marks(log.marks)).unwrap_or_default(),
        segments: page.with_rows(segments.collect()),
    }))
}

impl PartitionRow {
    pub(super) fn of(
        view: &View,
        topic: &Topic,
        (index, partition): (usize, &Partition),
        log: Option<&LogSurvey>,
    ) -> Self {
        let here = log.map(|LogSurvey { partition: it, .. }| Replica {
            core: it.core,
            disk: it.dir,
            start_offset: Exact(it.start_offset),
            high_watermark: Exact(it.high_watermark),
            size_bytes: it.size_bytes,
            segments: it.segments,
            unsynced_bytes: it.unsynced_bytes,
            unsynced_seconds: it.unsynced_age.as_secs_f64(),
        });
        Self {
            index,
            leader: partition.leader,
            leader_epoch: partition.leader_epoch,
            replicas: partition.replicas.clone(),
            in_sync: partition.isr.clone(),
            trouble: Trouble::default().with(&view.image, topic, partition),
            here,
        }
    }
}

fn marks(Marks { appended, written, synced, stored, filed, flushed }: Marks) -> Vec<Mark> {
    let stages = [
        ("appended", appended),
        ("written", written),
        ("stored", stored),
        ("synced", synced),
        ("filed", filed),
        ("flushed", flushed),
    ];
    stages.map(|(stage, at)| Mark { stage, offset: Exact(at), behind: appended - at }).into()
}

fn segment(status: &SegmentStatus) -> Segment {
    Segment {
        base: Exact(status.base),
        state: status.state.name(),
        size_bytes: status.bytes,
        max_timestamp_ms: status.max_timestamp_ms,
    }
}
