//! What a group knows while it handles one event, and how its effects get out.

use fastrand::Rng;
use skidway_cluster::Image;
use skidway_config::GroupSettings;

use crate::record::Record;
use crate::{Entry, Joined, Producer, Result, Synced, Text};

/// Leaves room in a 16-bit length for the rest of a member's id.
const MAX_ID_PREFIX_BYTES: usize = 1024;

/// The world at the time of an event.
#[derive(Clone, Copy)]
pub struct Now<'a> {
    /// Since 1970. It dates records, and may jump.
    pub wall_ms: i64,
    /// Since any moment. It times deadlines, and never goes back.
    pub steady_ms: i64,
    /// No older than the image of any earlier event, in this process or another.
    pub image: &'a Image,
}

/// Chosen by the caller, to name a request that may be answered at a later event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ticket(pub u64);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    Joined(Joined),
    Synced(Result<Synced>),
}

#[derive(Debug, Default)]
#[must_use]
pub struct Output {
    pub entries: Vec<Entry>,
    /// Set if the entries belong to this producer's transaction.
    pub producer: Option<Producer>,
    /// Each ticket is answered exactly once.
    pub answers: Vec<(Ticket, Answer)>,
}

pub(crate) struct Turn<'a> {
    pub(crate) group: &'a Text,
    pub(crate) now: Now<'a>,
    pub(crate) settings: &'a GroupSettings,
    /// How many more bytes the coordinator may hold.
    pub(crate) room: usize,
    pub(crate) rng: &'a mut Rng,
    pub(crate) output: &'a mut Output,
    pub(crate) wake_at: Option<i64>,
}

impl Turn<'_> {
    pub(crate) fn write(&mut self, record: impl Into<Record>) {
        self.output.entries.push(record.into().encode(self.group));
    }

    pub(crate) fn answer(&mut self, ticket: Ticket, answer: Answer) {
        self.output.answers.push((ticket, answer));
    }

    /// Has the group woken at this steady time or before. Each waking forgets all such requests.
    pub(crate) fn wake_by(&mut self, deadline: i64) {
        self.wake_at = Some(self.wake_at.map_or(deadline, |earlier| earlier.min(deadline)));
    }

    /// The steady time after a delay, by which the group will be woken.
    pub(crate) fn deadline_in(&mut self, delay_ms: impl Into<i64>) -> i64 {
        let deadline = self.now.steady_ms + delay_ms.into().max(0);
        self.wake_by(deadline);
        deadline
    }

    /// Whether a deadline has come. If not, the group will be woken for it.
    pub(crate) fn is_past(&mut self, deadline: i64) -> bool {
        let is_past = deadline <= self.now.steady_ms;
        if !is_past {
            self.wake_by(deadline);
        }
        is_past
    }

    pub(crate) fn random_uuid(&mut self) -> uuid::Uuid {
        uuid::Builder::from_random_bytes(self.rng.u128(..).to_be_bytes()).into_uuid()
    }

    pub(crate) fn new_member_id(&mut self, prefix: &str) -> Text {
        let prefix = &prefix[..prefix.floor_char_boundary(MAX_ID_PREFIX_BYTES)];
        format!("{prefix}-{}", self.random_uuid()).into()
    }
}
