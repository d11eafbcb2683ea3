//! Keeps the replicas of a partition equal. It reaches the machine only through storage's
//! [`Runtime`](skidway_storage::Runtime) and a [`Host`], so it runs unchanged in a simulation.
//!
//! Each core has one [`Replicator`], which gives its [`Replica`]s the roles that the metadata says.
//! A follower's core keeps one connection to each leader's core. On it, the follower says where each
//! log ends, the leader sends what comes next as soon as it is appended, and the follower says what
//! it has stored. The leader's [`Term`] turns that into the high watermark and the in-sync set.

mod channel;
mod continuity;
mod errands;
mod follower;
mod host;
mod leader;
mod message;
mod peers;
mod proof;
mod relay;
mod relocation;
mod remote;
mod repair;
mod replica;
mod replicator;
mod throttle;
mod unsent;

pub use host::{Errand, Host, Settings, Wire};
pub use leader::{CommitError, Term};
pub use message::{Hello, HelloError, Purpose};
pub use proof::{Ending, Run};
pub use relocation::Progress;
pub use remote::find_remote;
pub use replica::{Policy, Replica, TierPolicy};
pub use replicator::{Replicator, find};
pub use throttle::{Throttle, Throttles};
pub use unsent::Unsent;
