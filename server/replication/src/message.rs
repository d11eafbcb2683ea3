//! What followers and leaders say to each other.
//!
//! ```text
//! length u32, then the message in postcard's encoding, then any record batches
//! ```
//!
//! postcard names nothing, so any change to these types takes a new [`VERSION`].

use std::time::Duration;

use serde::{Deserialize, Serialize};
use skidway_cluster::NodeId;
use skidway_storage::{LeaderEpoch, MAX_BATCH_BYTES, Offset, PartitionId};
use uuid::Uuid;

use crate::continuity::Origin;

/// Read as a Kafka request, this begins with an API key that is negative.
const MAGIC: [u8; 4] = *b"\xffSKR";
const VERSION: u8 = 2;

/// The largest batch, and room for what goes before it.
pub(crate) const MAX_RECORDS_MESSAGE_BYTES: usize = MAX_BATCH_BYTES + (1 << 10);

/// A follower's first message, framed as a Kafka request is. It sends no other until it has heard
/// from the leader, so the socket can move to another core with nothing half read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hello {
    pub cluster: Uuid,
    pub follower: NodeId,
    pub broker_epoch: i64,
    pub leader: NodeId,
    pub purpose: Purpose,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Purpose {
    /// The leader may have fewer cores by now. Any of them will then do.
    Follow { core: usize },
    /// A damaged replica wants the batches from an offset on. Any other replica may answer, with one
    /// [`Loan`].
    Borrow(PartitionId, Offset),
    /// [`Relayed`] questions, each answered when it can be. Any core will do.
    Relay { core: usize },
}

/// Batches follow it. The fields are those of [`skidway_storage::Copies`].
#[derive(Serialize, Deserialize)]
pub(crate) struct Loan {
    pub(crate) cleaned_before: Offset,
    pub(crate) erased_before: Offset,
}

/// What either end of a relay says. The bytes of the question or the answer follow it.
#[derive(Serialize, Deserialize)]
pub(crate) enum Relayed {
    Ping,
    Question(u64, PartitionId),
    Answer(u64),
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum HelloError {
    #[error("a follower speaks version {0} of replication, and this broker version {VERSION}")]
    Version(u8),
    #[error("a follower's greeting is malformed")]
    Malformed,
}

#[derive(Serialize)]
pub(crate) struct Greeting([u8; 4], u8, Hello);

impl Hello {
    /// `None` if the frame is not a follower's.
    pub fn parse(frame: &[u8]) -> Option<Result<Self, HelloError>> {
        Some(match frame.strip_prefix(&MAGIC)? {
            [VERSION, hello @ ..] => postcard::from_bytes(hello).map_err(|_| HelloError::Malformed),
            &[other, ..] => Err(HelloError::Version(other)),
            [] => Err(HelloError::Malformed),
        })
    }

    pub(crate) fn greeting(self) -> Greeting {
        Greeting(MAGIC, VERSION, self)
    }
}

/// One attempt to follow one partition. Whatever is said of an earlier attempt is ignored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct StreamId(pub(crate) u64);

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum ToLeader {
    Ping,
    Follow(StreamId, Position),
    /// It may come right after `Follow`: a leader that ends the stream ignores it.
    Stored(StreamId, Extent),
    Unfollow(StreamId),
    /// Holds back the throttled streams for this long.
    Rest(Duration),
}

/// Where a follower's log ends, and whom it takes to lead.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Position {
    pub(crate) partition: PartitionId,
    pub(crate) leader_epoch: LeaderEpoch,
    pub(crate) last_epoch: Option<LeaderEpoch>,
    pub(crate) end: Offset,
    /// Its start, if no deletion that it knows of accounts for that.
    pub(crate) lost_before: Option<Offset>,
    /// It holds no record that a tombstone before this has deleted, or will get that tombstone.
    pub(crate) erased_before: Offset,
    pub(crate) awaits_marker: bool,
}

/// On a follower, from its start to how far it is stored. On a leader, from how far it has deleted
/// to how far it is committed: the loss of its own files must not take the followers' too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Extent {
    pub(crate) start: Offset,
    pub(crate) end: Offset,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum ToFollower {
    Ping,
    /// The batches that follow it continue the follower's log. There may be none.
    Records {
        stream: StreamId,
        committed: Extent,
        is_throttled: bool,
    },
    /// With [`Why::Rebuild`] of a tiered log, its [`skidway_storage::Heritage`] follows.
    Ended(StreamId, Why),
}

/// Why a leader ends a stream, or never starts it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Why {
    /// It does not lead in that epoch, as far as it knows, or cannot read its log.
    NotNow,
    OtherCore(usize),
    /// The logs differ. This is the last epoch that they may share, and where it ends on the leader.
    Diverged {
        epoch: LeaderEpoch,
        end: Offset,
    },
    /// The leader no longer has all that the follower lacks, so the follower must start afresh.
    Rebuild(Origin),
}
