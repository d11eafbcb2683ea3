//! A coordinator that was paused or cut off may have a successor that it has not heard of. It can
//! commit nothing, but it could still give out an old offset, whose records would be processed twice.

use std::time::Duration;

use futures_util::future::join_all;
use skidway_coordinator::{Error, Result};
use skidway_replication::find;
use skidway_storage::PartitionId;

use crate::Hosting;
use crate::questions::Question;

const PATIENCE: Duration = Duration::from_secs(1);

impl Hosting {
    /// True only if no successor had begun when this was called, short of an unclean election.
    /// It writes nothing. After a false, a record that gets committed proves the same.
    pub async fn is_surely_leader(&self, id: PartitionId) -> bool {
        let Ok((_, term)) = self.leader(id) else { return false };
        let ask = |heir| self.ask_node::<i32>(heir, id, &Question::LeaderEpoch);
        let answers = self.within(PATIENCE, join_all(term.heirs().into_iter().map(ask))).await;
        let agrees = |answer: Result<i32>| answer.is_ok_and(|epoch| epoch <= term.epoch().0);
        answers.is_some_and(|answers| answers.into_iter().all(agrees))
    }

    pub(crate) fn leader_epoch(&self, id: PartitionId) -> Result<i32> {
        let image = self.replicator.image();
        find(&image, id).map(|(_, it)| it.leader_epoch).ok_or(Error::UnknownTopicOrPartition)
    }
}
