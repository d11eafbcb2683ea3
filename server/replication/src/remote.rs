//! What follows for replicas when a partition's older records are in the object store.
//!
//! What the metadata records there was committed, and stands for ever. Each replica releases its own
//! copy when it likes, and a new one is given only what the leader still holds.

use std::sync::Arc;

use skidway_cluster::{Image, RemoteLog, TopicId};
use skidway_storage::{Heritage, LeaderEpoch, Log, Offset, PartitionId};

pub fn find_remote(image: &Image, id: PartitionId) -> Option<&Arc<RemoteLog>> {
    image.remote_logs().get(TopicId(id.topic), id.index)
}

/// A replica that starts no later than this has lost nothing.
pub(crate) fn remote_end(image: &Image, id: PartitionId) -> Offset {
    Offset(find_remote(image, id).map_or(0, |remote| remote.end()))
}

/// What a copy of `log` that begins at `start` is to know of the records before.
pub(crate) fn heritage(image: &Image, id: PartitionId, log: &Log, start: Offset) -> Heritage {
    find_remote(image, id).map(|_| log.heritage(start)).unwrap_or_default()
}

/// Whether a log cannot continue the remote one: it ends too soon, or has uncommitted records in
/// place of the last. Only an election that loses records makes a leader of such a replica.
pub(crate) fn is_superseded(log: &Log, remote: &RemoteLog) -> bool {
    let (end, last) = (Offset(remote.end()), remote.end() - 1);
    let differs = |epoch| log.epoch_at(Offset(last)) != LeaderEpoch(epoch);
    log.appended_offset() < end
        || (log.high_watermark() < end && remote.epoch_at(last).is_some_and(differs))
}

/// For a log that is to begin where the remote one ends.
pub(crate) fn heritage_of_remote(remote: &RemoteLog) -> Heritage {
    let starts = remote.segments().flat_map(|segment| &segment.epochs);
    Heritage::of_epochs(starts.map(|&(epoch, start)| (LeaderEpoch(epoch), Offset(start))))
}
