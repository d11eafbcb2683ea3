//! The core that leads a partition of an internal topic coordinates its groups, or its transactions.

use std::rc::Rc;
use std::sync::Arc;

use async_trait::async_trait;
use skidway_cluster::TopicChange;
use skidway_hosting::{Host, Hosting, Settings};
use skidway_replication::Replicator;

use super::Core;
use crate::node::Node;
use crate::runtime::{Executor, yield_if_needed};

struct Broker(Arc<Node>);

#[async_trait(?Send)]
impl Host for Broker {
    async fn producer_id(&self) -> Option<i64> {
        self.0.producer_id().await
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
            self.hosting.follow(view.image.changes_since(&earlier.image).iter().any(is_removal));
            earlier = view;
            if views.changed().await.is_err() {
                return;
            }
        }
    }

    /// When the oldest open transaction began, in the partitions that it leads.
    pub(crate) fn open_since_ms(&self) -> Option<i64> {
        let replicas = self.replicas.borrow();
        replicas.values().filter_map(|replica| replica.term().ok()?.log().open_since_ms()).min()
    }
}
