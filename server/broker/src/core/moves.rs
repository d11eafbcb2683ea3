//! A core's part in moving its replicas between log directories.

use std::rc::Rc;

use kafka_protocol::ResponseError;
use skidway_storage::{PartitionId, Result, arrival_dir_name};

use super::{Core, client_error};
use crate::reconcile::Errand;

impl Core {
    /// `None` cancels the move.
    pub(crate) fn begin_move(
        self: &Rc<Self>,
        id: PartitionId,
        dir: Option<usize>,
    ) -> Result<(), ResponseError> {
        let target = dir.map(|dir| self.shard(dir)).transpose().map_err(client_error)?;
        let node = self.node.clone();
        self.replicator.relocate(id, target, move || node.send(Errand::EndMove(id)));
        Ok(())
    }

    /// Gives the log directory that the replica has moved to, if it has.
    pub(crate) async fn end_move(&self, id: PartitionId) -> Option<usize> {
        let target = self.replicator.end_relocation(id).await?;
        self.dir_of(&target)
    }

    /// The log directory that a replica is moving to, its size there, and how many records it lacks.
    pub(crate) fn move_of(&self, id: PartitionId) -> Option<(usize, u64, i64)> {
        let progress = self.replicator.relocation(id)?;
        Some((self.dir_of(&progress.target)?, progress.bytes, progress.lag))
    }

    /// Gives a complete copy its partition's name, or removes it.
    pub(crate) async fn settle_arrival(
        &self,
        id: PartitionId,
        dir: usize,
        name: Option<String>,
    ) -> Result<()> {
        let (shard, arrival) = (self.shard(dir)?, arrival_dir_name(id));
        match name {
            Some(name) => shard.rename_log(&arrival, &name).await,
            None => shard.delete_log(&arrival).await,
        }
    }

    fn dir_of(&self, shard: &Rc<skidway_storage::Shard>) -> Option<usize> {
        self.shards.borrow().iter().find(|(_, it)| Rc::ptr_eq(it, shard)).map(|(&dir, _)| dir)
    }
}
