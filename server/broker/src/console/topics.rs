//! `/api/topics` and `/api/topic`.

use std::sync::Arc;

use axum::extract::State;
use futures_util::future::join_all;
use serde::Serialize;
use skidway_cluster::{Overrides, Topic};
use skidway_config::Flush;
use skidway_coordinator::TRANSACTIONS_TOPIC;

use super::cluster::Trouble;
use super::paging::Page;
use super::partitions::PartitionRow;
use super::query::Query;
use super::reply::{Json, Missing};
use crate::metrics::survey;
use crate::node::Node;
use crate::view::View;

#[derive(Serialize)]
pub(super) struct TopicRow {
    name: Arc<str>,
    partitions: usize,
    replication_factor: usize,
    trouble: Trouble,
    /// This and the rest are this broker's. `None` if a write is synced before it is acknowledged.
    sync_within_ms: Option<u64>,
    replicas: usize,
    size_bytes: u64,
    unsynced_bytes: u64,
}

#[derive(Serialize)]
pub(super) struct TopicDetail {
    topic: TopicRow,
    id: String,
    settings: Overrides,
    partitions: Page<PartitionRow>,
}

pub(super) async fn list(State(node): State<Arc<Node>>, query: Query) -> Json<Page<TopicRow>> {
    let (view, matches) = (node.view.borrow().clone(), query.search());
    let only_troubled = query.text("only") == "troubled";
    let topics = view.image.topics().filter(|topic| {
        matches(&topic.name)
            && (!only_troubled || Trouble::of_topic(&view.image, topic) != Trouble::default())
    });
    let page = Page::of(Vec::from_iter(topics), query.number("page"));
    let rows = join_all(page.rows.iter().map(|topic| row(&node, &view, topic))).await;
    Json(page.with_rows(rows))
}

pub(super) async fn show(
    State(node): State<Arc<Node>>,
    query: Query,
) -> Result<Json<TopicDetail>, Missing> {
    let view = node.view.borrow().clone();
    let topic = find(&view, query.text("name"))?;
    let page = Page::of((0..topic.partitions.len()).zip(&topic.partitions), query.number("page"));
    let rows = join_all(page.rows.iter().map(async |&(index, partition)| {
        let log = survey::segments(&node, &topic.name, index as i32, 0, 0).await;
        PartitionRow::of(&view, topic, (index, partition), log.as_ref())
    }));
    let rows = rows.await;
    Ok(Json(TopicDetail {
        topic: row(&node, &view, topic).await,
        id: topic.id.to_string(),
        settings: topic.settings.clone(),
        partitions: page.with_rows(rows),
    }))
}

pub(super) fn find<'a>(view: &'a View, name: &str) -> Result<&'a Topic, Missing> {
    let topic = view.image.topic(name).map(|topic| &**topic);
    topic.ok_or_else(|| Missing("There is no such topic.".into()))
}

pub(super) fn sync_within_ms(view: &View, topic: &Topic) -> Option<u64> {
    match view.settings.topic(&topic.settings).flush {
        Flush::Timed { ms, .. } if *topic.name != *TRANSACTIONS_TOPIC => Some(ms),
        _ => None,
    }
}

async fn row(node: &Node, view: &View, topic: &Topic) -> TopicRow {
    let replicas = survey::partitions(node, Some(&topic.name)).await;
    TopicRow {
        name: topic.name.clone(),
        partitions: topic.partitions.len(),
        replication_factor: topic.partitions.first().map_or(0, |it| it.target().len()),
        trouble: Trouble::of_topic(&view.image, topic),
        sync_within_ms: sync_within_ms(view, topic),
        replicas: replicas.len(),
        size_bytes: replicas.iter().map(|it| it.size_bytes).sum(),
        unsynced_bytes: replicas.iter().map(|it| it.unsynced_bytes).sum(),
    }
}
