//! The replicated metadata log: [`skidway_cluster`]'s state machine on Raft.
//!
//! [`Quorum`] queues a command for the quorum's own thread, where `client` takes it to the
//! controller: the voter that leads. There `office` decides it and proposes the records, a majority
//! syncs them in `log`, and `state_machine` replays them. `feed` brings the new image to every
//! node, and only then does the caller get its reply.
//!
//! Raft's core waits for the disk, so its timers are not used. Instead every node sends each voter
//! `heartbeats`. `peers` keeps what they say, and from that alone follow `election`s, the fencing
//! of brokers and changes of voters.
//!
//! A lone node is a quorum of one, and runs the same protocol on the same files.

mod client;
mod clock;
mod commands;
mod database;
mod directory;
mod election;
mod error;
mod feed;
mod format;
mod founding;
mod handle;
mod heartbeats;
mod joining;
mod log;
mod member;
mod network;
mod node;
mod office;
mod options;
mod peers;
mod raft;
mod state_machine;
mod worker;

pub use commands::Forwardable;
pub use directory::DIRECTORY_NAME;
pub use error::{CommandError, Failure, StartError, VoterError};
pub use founding::found;
pub use handle::{Committed, Quorum, Starting, random_topic_id};
pub use network::{Stream, Transport};
pub use office::{Description, Replica};
pub use options::{Options, Role, Timing};

/// Keeps work that grows with the metadata off the thread that answers heartbeats.
async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(|error| error.try_into_panic()) {
        Ok(result) => result,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and is about to drop the caller.
        Err(Err(_)) => std::future::pending().await,
    }
}
