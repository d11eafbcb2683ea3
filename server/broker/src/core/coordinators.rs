//! The core that leads a partition of an internal topic coordinates its groups, or its transactions.

use std::rc::Rc;
use std::sync::Arc;

use async_trait::async_trait;
use skidway_cluster::{TopicChange, TopicId};
use skidway_hosting::{Host, Hosting, Settings};
use skidway_replication::Replicator;
use skidway_storage::PartitionId;

use super::Core;
use crate::node::Node;
use crate::runtime::{Executor, yield_if_needed};

struct Broker(Arc<Node>);

#[async_trait(?Send)]
impl Host for Broker {
    async fn producer_id(&self) -> Option<i64> {
        self.0.producer_id().await
    }

    async fn high_watermarks(&self, partitions: Vec<PartitionId>) -> Vec<Option<i64>> {
        let (view, mut ends) = (self.0.view.borrow().clone(), vec![None; partitions.len()]);
        let mut by_core = vec![Vec::new(); self.0.cores.len()];
        for (place, id) in partitions.into_iter().enumerate() {
            if let Ok(owner) = view.owner(TopicId(id.topic), id.index) {
                by_core[owner.0].push((place, id));
            }
            yield_if_needed().await;
        }
        for (core, wanted) in self.0.cores.iter().zip(by_core).filter(|(_, it)| !it.is_empty()) {
            let found = core.ask(async move |core| {
                let end = |id| Some(core.replica(id).ok()?.term().ok()?.log().high_watermark().0);
                let mut found = Vec::with_capacity(wanted.len());
                for (place, id) in wanted {
                    found.push((place, end(id)));
                    yield_if_needed().await;
                }
                found
            });
            found.await.into_iter().flatten().for_each(|(place, end)| ends[place] = end);
        }
        ends
    }

    async fn yield_if_needed(&self) {
        yield_if_needed().await;
    }
}

pub(super) fn start_hosting(
    node: &Arc<Node>,
    executor: &Executor,
    replicator: Rc<Replicator>,
) -> Rc<Hosting> {
    let (groups, transactions) = (node.settings.groups.clone(), node.settings.transactions.clone());
    let (host, runtime) = (Rc::new(Broker(node.clone())), Rc::new(executor.clone()));
    Hosting::start(host, runtime, replicator, Settings { groups, transactions })
}

impl Core {
    pub(super) async fn coordinate(self: Rc<Self>) {
        let (mut views, mut earlier) = (self.node.view.subscribe(), self.view());
        loop {
            let view = self.view();
            let is_removal = |change: &TopicChange| matches!(change, TopicChange::Removed(_));
            let has_lost_a_topic = view.image.changes_since(&earlier.image).iter().any(is_removal);
            self.hosting.follow(has_lost_a_topic);
            if has_lost_a_topic {
                self.instruments.borrow_mut().forget_deleted_topics(&view.image);
            }
            earlier = view;
            if views.changed().await.is_err() {
                return;
            }
        }
    }
}
