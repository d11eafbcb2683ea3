//! The replicated metadata log: [`skidway_cluster`]'s state machine on Raft.
//!
//! [`Quorum`] queues a command for the quorum's own thread. There `leader` decides it and proposes
//! the records, `log` syncs them, `state_machine` replays them into the next image, and only then
//! does the caller get its reply. A lone node is a quorum of one, and runs the same protocol on
//! the same files as a larger one would.

mod database;
mod directory;
mod error;
mod format;
mod handle;
mod leader;
mod log;
mod network;
mod raft;
mod state_machine;

pub use directory::DIRECTORY_NAME;
pub use error::{CommandError, Failure, StartError};
pub use handle::{Committed, Options, Quorum, random_topic_id};
