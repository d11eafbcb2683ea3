//! The core that leads a partition of the offsets topic coordinates that partition's groups.

mod host;
mod log;

use std::rc::Rc;

use kafka_protocol::ResponseError;
use skidway_cluster::TopicChange;
use skidway_coordinator::{Coordinator, OFFSETS_TOPIC};
use skidway_storage::PartitionId;

pub(crate) use self::host::Groups;
use super::Core;
use crate::runtime::yield_if_needed;

impl Core {
    /// Starts to load them, if that has not begun.
    pub(crate) fn groups(self: &Rc<Self>, id: PartitionId) -> Result<Rc<Groups>, ResponseError> {
        let mut all = self.groups.borrow_mut();
        if let Some(groups) = all.get(&id).filter(|groups| groups.check().is_ok()) {
            return Ok(groups.clone());
        }
        let replica = self.replica(id).map_err(|_| ResponseError::NotCoordinator)?;
        let term = replica.term().map_err(|_| ResponseError::NotCoordinator)?;
        term.check().map_err(|_| ResponseError::CoordinatorNotAvailable)?;
        let groups = Groups::start(self.clone(), id, replica, term);
        all.insert(id, groups.clone());
        Ok(groups)
    }

    /// Follows the view, so that sessions end and offsets expire even if nobody asks.
    pub(super) async fn coordinate(self: Rc<Self>) {
        let (mut views, mut earlier) = (self.node.view.subscribe(), self.view());
        loop {
            let view = self.view();
            let lost_a_topic = (view.image.changes_since(&earlier.image).iter())
                .any(|change| matches!(change, TopicChange::Removed(_)));
            self.groups.borrow_mut().retain(|_, groups| groups.check().is_ok());
            if let Some(topic) = view.image.topic(OFFSETS_TOPIC) {
                for index in 0..topic.partitions.len() as i32 {
                    let groups = self.groups(PartitionId { topic: topic.id.0, index });
                    if let (Ok(groups), true) = (groups, lost_a_topic) {
                        self.executor.spawn(async move {
                            yield_if_needed().await;
                            groups.ask(Coordinator::forget_deleted_topics).await.ok();
                        });
                    }
                }
            }
            earlier = view;
            if views.changed().await.is_err() {
                return;
            }
        }
    }
}
