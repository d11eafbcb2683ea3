//! Tells the controller which replicas are unusable, and which are removed. The controller may be
//! away, so this has a task of its own, which says it again until it is heard.

use std::sync::Arc;
use std::time::Duration;

use skidway_cluster::{ForgetDeleted, ForgetRemoved, ReportOffline, TopicId};
use skidway_quorum::CommandError;
use tokio::sync::watch;

use super::Reconciler;
use super::delete::Removals;
use crate::node::Node;

const RETRY_AFTER: Duration = Duration::from_millis(200);

#[derive(Clone, Default, PartialEq)]
pub(super) struct Reports {
    broker_epoch: i64,
    offline: Vec<(TopicId, i32)>,
    removals: Removals,
}

impl Reconciler {
    pub(super) fn report(&self, removals: Option<Removals>) {
        let Some(run) = &self.run else { return };
        let is_news = |&(topic, index): &(TopicId, i32)| {
            let topic = self.view.image.topic_by_id(topic);
            let partition = topic.and_then(|topic| topic.partitions.get(index as usize));
            partition.is_some_and(|partition| !partition.offline.contains(&self.node.id))
        };
        self.reports.send_if_modified(|reports| {
            let next = Reports {
                broker_epoch: run.broker_epoch,
                offline: self.unusable.iter().copied().filter(is_news).collect(),
                removals: removals.unwrap_or_else(|| reports.removals.clone()),
            };
            std::mem::replace(reports, next) != *reports
        });
    }
}

/// The task ends with the sender.
pub(super) fn start(node: Arc<Node>) -> watch::Sender<Reports> {
    let (sender, mut reports) = watch::channel(Reports::default());
    tokio::spawn(async move {
        while reports.changed().await.is_ok() {
            let latest = reports.borrow_and_update().clone();
            if let Err(error) = send(&node, latest).await {
                tracing::debug!(%error, "the controller will be told again about replicas");
                tokio::time::sleep(RETRY_AFTER).await;
                reports.mark_changed();
            }
        }
    });
    sender
}

async fn send(node: &Node, reports: Reports) -> Result<(), CommandError> {
    let Reports { broker_epoch, offline, removals: Removals { topics, replicas } } = reports;
    let (quorum, broker) = (&node.quorum, node.id);
    if !offline.is_empty() {
        quorum.submit(ReportOffline { broker, broker_epoch, partitions: offline }).await?;
    }
    if !topics.is_empty() {
        quorum.submit(ForgetDeleted { broker, topics }).await?;
    }
    if !replicas.is_empty() {
        quorum.submit(ForgetRemoved { broker, replicas }).await?;
    }
    Ok(())
}
