//! Fetch sessions (KIP-227): the broker remembers what a reader wants, so that requests and
//! replies list only what has changed.
//!
//! A session lives with its connection. A client that reconnects is told that its session is gone,
//! and starts another with one full fetch.

use std::hash::RandomState;
use std::sync::Arc;

use hashlink::LinkedHashMap;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::{FetchRequest, TopicName};
use skidway_storage::{LeaderEpoch, Offset};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use uuid::Uuid;

use super::read::Fetched;
use crate::api::text;
use crate::view::TopicKey;

const TOPIC_IDS_SINCE: i16 = 13;

const OPENING_EPOCH: i32 = 0;
const CLOSING_EPOCH: i32 = -1;

/// Clients keep one. Any more take the place of the oldest.
const MAX_PER_CONNECTION: usize = 8;

/// For all sessions on the node: some 300,000 partitions.
const MAX_BYTES: usize = 64 << 20;
const PARTITION_BYTES: usize = 200;

/// Past either limit a fetch is served in full, with no session.
pub(crate) struct SessionLimits {
    slots: Arc<Semaphore>,
    bytes: Arc<Semaphore>,
}

/// One connection's, least recently used first. The one in use is taken out.
#[derive(Default)]
pub(crate) struct Sessions(Vec<Session>);

/// The partitions of a fetch, whether or not they outlast it.
pub(super) struct Session {
    /// In the order in which they get their share of a reply.
    partitions: LinkedHashMap<(TopicKey, i32), Entry, RandomState>,
    is_incremental: bool,
    kept: Option<Kept>,
}

struct Kept {
    id: i32,
    next_epoch: i32,
    uses_topic_ids: bool,
    _slot: OwnedSemaphorePermit,
    memory: Option<OwnedSemaphorePermit>,
}

struct Entry {
    wanted: Wanted,
    /// The log's start, last stable offset and end, as the reader last heard them.
    reported: Option<[Offset; 3]>,
}

#[derive(Clone, Copy)]
pub(super) struct Wanted {
    pub(super) offset: Offset,
    pub(super) max_bytes: usize,
    pub(super) believed_epoch: Option<LeaderEpoch>,
    pub(super) last_read_epoch: Option<LeaderEpoch>,
}

impl SessionLimits {
    pub(crate) fn new(slots: usize) -> Self {
        Self { slots: Arc::new(Semaphore::new(slots)), bytes: Arc::new(Semaphore::new(MAX_BYTES)) }
    }
}

impl Sessions {
    /// Hand the session back to [`Self::keep`].
    pub(super) fn resume(
        &mut self,
        request: &FetchRequest,
        version: i16,
        limits: &SessionLimits,
    ) -> Result<Session, ResponseError> {
        let uses_topic_ids = version >= TOPIC_IDS_SINCE;
        let named = self.0.iter().position(|session| session.id() == request.session_id);
        let mut session = if let OPENING_EPOCH | CLOSING_EPOCH = request.session_epoch {
            drop(named.map(|place| self.0.remove(place)));
            let slot = (request.session_epoch == OPENING_EPOCH)
                .then(|| limits.slots.clone().try_acquire_owned());
            let kept = slot.and_then(Result::ok).map(|_slot| Kept {
                id: fastrand::i32(1..),
                next_epoch: 1,
                uses_topic_ids,
                _slot,
                memory: None,
            });
            Session { partitions: LinkedHashMap::default(), is_incremental: false, kept }
        } else {
            let place = named.ok_or(ResponseError::FetchSessionIdNotFound)?;
            let kept = self.0[place].kept.as_mut().ok_or(ResponseError::FetchSessionIdNotFound)?;
            if kept.next_epoch != request.session_epoch {
                return Err(ResponseError::InvalidFetchSessionEpoch);
            }
            if kept.uses_topic_ids != uses_topic_ids {
                return Err(ResponseError::FetchSessionTopicIdError);
            }
            kept.next_epoch = kept.next_epoch.checked_add(1).unwrap_or(1);
            Session { is_incremental: true, ..self.0.remove(place) }
        };

        session.update(request, uses_topic_ids);
        if !session.charge(limits) || (session.is_incremental && session.partitions.is_empty()) {
            session.kept = None;
            if session.is_incremental && !session.partitions.is_empty() {
                return Err(ResponseError::FetchSessionIdNotFound);
            }
        }
        Ok(session)
    }

    /// Returns the id for the reply.
    pub(super) fn keep(&mut self, session: Session) -> i32 {
        let id = session.id();
        if session.kept.is_some() {
            if self.0.len() == MAX_PER_CONNECTION {
                self.0.remove(0);
            }
            self.0.push(session);
        }
        id
    }
}

impl Session {
    pub(super) fn wanted(&self) -> impl Iterator<Item = (&TopicKey, i32, &Wanted)> {
        self.partitions.iter().map(|((topic, index), entry)| (topic, *index, &entry.wanted))
    }

    /// The sum of the partitions' own limits.
    pub(super) fn max_bytes(&self) -> usize {
        self.partitions.values().map(|entry| entry.wanted.max_bytes).sum()
    }

    /// Takes an outcome for each of [`Self::wanted`], and keeps those that are news to the reader.
    /// Partitions that gave records go to the back, so that a tight limit starves none.
    pub(super) fn report(
        &mut self,
        outcomes: Vec<Result<Fetched, ResponseError>>,
    ) -> Vec<(TopicKey, i32, Result<Fetched, ResponseError>)> {
        let mut news = Vec::new();
        for (((topic, index), entry), outcome) in self.partitions.iter_mut().zip(outcomes) {
            let fetched = outcome.as_ref().ok();
            let extent = fetched.map(|fetched| [fetched.start, fetched.stable, fetched.end]);
            let is_quiet = fetched.is_some_and(|f| f.batches.is_empty() && f.is_routine());
            if std::mem::replace(&mut entry.reported, extent) != extent || !is_quiet {
                news.push((topic.clone(), *index, outcome));
            }
        }
        if self.is_incremental {
            for (topic, index, outcome) in &news {
                if outcome.as_ref().is_ok_and(|fetched| !fetched.batches.is_empty()) {
                    self.partitions.to_back(&(topic.clone(), *index));
                }
            }
        }
        news
    }

    fn id(&self) -> i32 {
        self.kept.as_ref().map_or(0, |kept| kept.id)
    }

    fn update(&mut self, request: &FetchRequest, uses_topic_ids: bool) {
        // A copy of the name, since the request's own would keep its whole frame in memory.
        let key = |name: &TopicName, id: Uuid| match uses_topic_ids {
            true => TopicKey::Id(id),
            false => TopicKey::Name(text(name.as_str())),
        };
        let epoch = |epoch: i32| (epoch >= 0).then_some(LeaderEpoch(epoch));
        for topic in &request.topics {
            let key = key(&topic.topic, topic.topic_id);
            for partition in &topic.partitions {
                let wanted = Wanted {
                    offset: Offset(partition.fetch_offset),
                    max_bytes: usize::try_from(partition.partition_max_bytes).unwrap_or(0),
                    believed_epoch: epoch(partition.current_leader_epoch),
                    last_read_epoch: epoch(partition.last_fetched_epoch),
                };
                let key = (key.clone(), partition.partition);
                match self.partitions.get_mut(&key) {
                    Some(entry) => entry.wanted = wanted,
                    None => drop(self.partitions.insert(key, Entry { wanted, reported: None })),
                }
            }
        }
        for topic in request.forgotten_topics_data.iter().filter(|_| self.is_incremental) {
            let key = key(&topic.topic, topic.topic_id);
            for &index in &topic.partitions {
                self.partitions.remove(&(key.clone(), index));
            }
        }
    }

    /// False if the node has no memory to keep it.
    fn charge(&mut self, limits: &SessionLimits) -> bool {
        let Some(kept) = &mut self.kept else { return true };
        let bytes = self.partitions.keys().map(|(topic, _)| match topic {
            TopicKey::Name(name) => PARTITION_BYTES + name.len(),
            TopicKey::Id(_) => PARTITION_BYTES,
        });
        let bytes = bytes.sum::<usize>().min(MAX_BYTES + 1);
        if kept.memory.as_ref().is_none_or(|memory| memory.num_permits() != bytes) {
            kept.memory = None;
            kept.memory = limits.bytes.clone().try_acquire_many_owned(bytes as u32).ok();
        }
        kept.memory.is_some()
    }
}
