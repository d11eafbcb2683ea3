//! Groups, their offsets and transactions, with no I/O, clock or outside randomness.
//!
//! A [`Coordinator`] is the state of one partition of `__consumer_offsets`, and [`Transactions`] that
//! of one of `__transaction_state`. A request and the time
//! go in; a reply and [`Output`] come out. The state changes at once, so the caller must append the
//! output's entries in order, and let no reply leave, not even that of a read, until all entries so
//! far are stored. If an append fails, the coordinator is of no further use.
//!
//! [`Loader`] and [`TransactionLoader`] make one from those entries again, whether or not they were compacted.

mod assign;
mod classic;
mod consumer;
mod coordinator;
mod embedded;
mod group;
mod loader;
mod membership;
mod offsets;
mod pattern;
mod pending;
mod record;
mod survey;
mod tally;
mod transactions;
mod turn;

use std::sync::Arc;

pub use assign::{Partition, Partitions, by_topic};
pub use classic::{
    DescribedMember, Description, Join, Joined, JoinedMember, MemberRef, Protocol, Sync, Synced,
};
pub use consumer::{ConsumerDescription, DescribedConsumer, Heartbeat, Refusal, Standing, Viewer};
pub use coordinator::Coordinator;
pub use loader::Loader;
pub use membership::{Caller, Listing};
pub use offsets::{Commit, CommitOffset, Committed, TopicOffsets};
pub use pattern::Pattern;
pub use record::{Entry, TOPIC_ID_HEADER, Unreadable};
pub use survey::{Bookmark, Sighting};
pub use transactions::{
    Decision, Halt, Producer, Protocol as TransactionProtocol, Reach, State, Transaction,
    TransactionLoader, Transactions,
};
pub use turn::{Answer, Now, Output, Ticket};

pub type Text = Arc<str>;

/// Kafka's own error codes are the vocabulary of its group protocols.
pub type Error = kafka_protocol::ResponseError;
pub type Result<T> = std::result::Result<T, Error>;

pub const OFFSETS_TOPIC: &str = "__consumer_offsets";
pub const TRANSACTIONS_TOPIC: &str = "__transaction_state";

/// Past this, one coordinator takes no new member, offset or transactional id. It is room for a million offsets.
pub const MAX_COORDINATOR_BYTES: usize = 128 << 20;

/// For the members of one group: what they say of themselves, and again for what they are assigned.
pub const MAX_GROUP_BYTES: usize = 16 << 20;

/// For the records of one commit: some 50,000 offsets.
pub const MAX_COMMIT_BYTES: usize = 8 << 20;

/// The partition of [`OFFSETS_TOPIC`] that has a group, or of [`TRANSACTIONS_TOPIC`] that has a
/// transactional id. It goes by Java's hash of the id, so that the topic means the same to Kafka.
pub fn partition_for(id: &str, partitions: usize) -> i32 {
    let hash =
        id.encode_utf16().fold(0i32, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into()));
    hash.checked_abs().unwrap_or(0) % partitions as i32
}
