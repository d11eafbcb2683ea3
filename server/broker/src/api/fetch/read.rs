//! Reads a fetch's partitions on their cores, and trims the whole to the fetch's limit.

use std::sync::Arc;

use bytes::Bytes;
use kafka_protocol::ResponseError;
use kafka_protocol::protocol::StrBytes;
use skidway_cluster::NodeId;
use skidway_cluster::acl::Operation;
use skidway_storage::{Aborted, LeaderEpoch, Limit, Offset, PartitionId, Watch};
use skidway_tiering::Reading;

use super::session::{Session, Wanted};
use crate::api::Access;
use crate::api::scatter::scatter;
use crate::core::{Core, read_error};
use crate::runtime::yield_if_needed;

/// So that a small limit is filled in the partitions' order, wherever the records are.
const MIN_SHARE_BYTES: usize = 4 << 20;

#[derive(Clone)]
pub(super) struct Reader {
    /// Whether it claims to be one of Kafka's followers.
    pub(super) is_replica: bool,
    pub(super) is_read_committed: bool,
    pub(super) may_use_followers: bool,
    /// Its rack, if a leader is to send it to a follower there (KIP-392).
    pub(super) nearer_rack: Option<StrBytes>,
}

pub(super) struct Fetched {
    pub(super) start: Offset,
    pub(super) stable: Offset,
    pub(super) end: Offset,
    /// Set when the reader has records that this log does not: the last epoch that they share,
    /// and where it ends here.
    pub(super) diverges_at: Option<(LeaderEpoch, Offset)>,
    /// Set when the reader is to ask this follower instead.
    pub(super) nearer: Option<NodeId>,
    pub(super) batches: Vec<Bytes>,
    pub(super) aborted: Vec<Aborted>,
    /// Its records are on their way from the object store.
    is_pending: bool,
}

impl Fetched {
    pub(super) fn is_routine(&self) -> bool {
        self.diverges_at.is_none() && self.nearer.is_none()
    }
}

pub(super) struct Read {
    /// In the session's order.
    pub(super) partitions: Vec<Result<Fetched, ResponseError>>,
    pub(super) bytes: usize,
}

/// What is left of a limit on a whole reply. Its first batch may exceed any limit (KIP-74).
#[derive(Clone, Copy)]
struct Room {
    bytes: usize,
    is_untouched: bool,
}

impl Room {
    fn limit(self, wanted: &Wanted) -> Limit {
        Limit { max_bytes: self.bytes.min(wanted.max_bytes), at_least_one: self.is_untouched }
    }

    fn take(&mut self, bytes: usize) {
        self.bytes = self.bytes.saturating_sub(bytes);
        self.is_untouched &= bytes == 0;
    }
}

impl Read {
    /// No core knows what the others find, so each reads up to its partitions' share of the limit.
    ///
    /// Rights are checked at each reading, so none outlasts its ACL in a session or in a wait.
    pub(super) async fn gather(
        core: &Core,
        access: &Access<'_>,
        session: &Session,
        reader: &Reader,
        max_bytes: usize,
        watch: Option<&Arc<Watch>>,
    ) -> Self {
        let (view, mut room) = (core.view(), Room { bytes: max_bytes, is_untouched: true });
        let as_replica = reader.is_replica.then(|| access.check_cluster(Operation::ClusterAction));
        let routes = |topic| match as_replica {
            None => access.routes(&view, Operation::Read, topic),
            Some(Ok(())) => view.routes(topic),
            Some(Err(_)) => Err(ResponseError::TopicAuthorizationFailed),
        };
        let mut last_topic = None;
        let questions = session.wanted().map(|(topic, index, wanted)| {
            last_topic.take_if(|(last, _)| *last != topic);
            let (_, routes) = *last_topic.get_or_insert_with(|| (topic, routes(topic)));
            let (owner, id) = routes?.to(index)?;
            match (reader.is_replica, wanted.believed_epoch) {
                (false, _) => Ok((owner, (id, *wanted))),
                // Our followers do not use Fetch, so this one's metadata is not ours.
                (true, None) => Err(ResponseError::NotLeaderOrFollower),
                (true, Some(_)) => Err(ResponseError::UnknownLeaderEpoch),
            }
        });
        let count = session.wanted().count();
        let send = |owner, questions: Vec<(PartitionId, Wanted)>| {
            let share = (max_bytes * questions.len()).div_ceil(count).max(MIN_SHARE_BYTES);
            let (mut room, watch) = (Room { bytes: share.min(max_bytes), ..room }, watch.cloned());
            let reader = reader.clone();
            core.mailbox(owner).ask(async move |owner| {
                let mut answers = Vec::with_capacity(questions.len());
                for (id, wanted) in questions {
                    answers.push(
                        read_partition(&owner, &reader, id, wanted, &mut room, watch.as_ref())
                            .await,
                    );
                    yield_if_needed().await;
                }
                answers
            })
        };
        let mut partitions = scatter(questions, send).await;

        let mut bytes = 0;
        for (outcome, (_, _, wanted)) in partitions.iter_mut().zip(session.wanted()) {
            if let Ok(fetched) = outcome {
                let kept = trim(&mut fetched.batches, room.limit(wanted));
                if kept == 0 {
                    fetched.aborted.clear();
                }
                room.take(kept);
                bytes += kept;
            }
        }
        Self { partitions, bytes }
    }

    /// Whether the reader would rather wait than have this.
    pub(super) fn is_short_of(&self, min_bytes: usize) -> bool {
        let is_routine =
            |outcome: &Result<Fetched, _>| outcome.as_ref().is_ok_and(Fetched::is_routine);
        self.bytes < min_bytes
            && !self.partitions.is_empty()
            && self.partitions.iter().all(is_routine)
    }

    /// Whether it has nothing to say yet, and would have if the object store answered.
    pub(super) fn awaits_store(&self) -> bool {
        self.is_short_of(1) && self.partitions.iter().flatten().any(|fetched| fetched.is_pending)
    }
}

/// Returns the bytes that are left.
fn trim(batches: &mut Vec<Bytes>, limit: Limit) -> usize {
    let mut bytes = 0;
    let fitting = batches.iter().take_while(|batch| {
        let fits = bytes + batch.len() <= limit.max_bytes || (limit.at_least_one && bytes == 0);
        bytes += if fits { batch.len() } else { 0 };
        fits
    });
    let count = fitting.count();
    batches.truncate(count);
    bytes
}

async fn read_partition(
    core: &Core,
    reader: &Reader,
    id: PartitionId,
    wanted: Wanted,
    room: &mut Room,
    watch: Option<&Arc<Watch>>,
) -> Result<Fetched, ResponseError> {
    let replica = core.replica(id)?;
    let whole = replica.whole_log();
    let log = whole.local();
    replica.check_epoch(wanted.believed_epoch.map_or(-1, |epoch| epoch.0))?;
    let fetched = |diverges_at, batches| Fetched {
        start: whole.start_offset(),
        stable: log.last_stable_offset(),
        end: log.high_watermark(),
        diverges_at,
        nearer: None,
        batches,
        aborted: Vec::new(),
        is_pending: false,
    };

    match (replica.term(), &reader.nearer_rack) {
        (Err(error), _) if !reader.may_use_followers || wanted.last_read_epoch.is_some() => {
            return Err(error);
        }
        (Ok(term), Some(rack)) => {
            let view = core.view();
            let is_near =
                |id| view.image.broker(id).is_some_and(|it| it.rack.as_deref() == Some(rack));
            if let nearer @ Some(_) = term.follower_with(wanted.offset, is_near) {
                return Ok(Fetched { nearer, ..fetched(None, Vec::new()) });
            }
        }
        _ => {}
    }

    if let Some(last_read) = wanted.last_read_epoch {
        let shared =
            whole.end_of_epoch(last_read).filter(|_| wanted.offset >= whole.start_offset());
        let (epoch, end) = shared.ok_or(ResponseError::OffsetOutOfRange)?;
        if epoch < last_read || end < wanted.offset {
            return Ok(fetched(Some((epoch, end)), Vec::new()));
        }
    }

    let limit = room.limit(&wanted);
    let reading = whole.read(wanted.offset, limit, reader.is_read_committed, watch).await;
    let Reading::Done(read, aborted) = reading.map_err(read_error)? else {
        return Ok(Fetched { is_pending: true, ..fetched(None, Vec::new()) });
    };
    room.take(read.bytes);
    let end =
        if reader.is_read_committed { log.last_stable_offset() } else { log.high_watermark() };
    if read.bytes == 0 && read.next < end && limit.max_bytes < wanted.max_bytes {
        // The reply is all but full. Looking for a batch that fits could cost a disk read each.
        room.take(room.bytes);
    }
    if let Some(watch) = watch.filter(|watch| watch.add(read.bytes as u64)) {
        match reader.is_read_committed {
            true => log.watch_stable(watch, read.next),
            false => log.watch(watch, read.next),
        }
    }
    Ok(Fetched { aborted, ..fetched(None, read.batches) })
}
