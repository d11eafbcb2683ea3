//! Runs real `skidway` processes for a test.
//!
//! A [`Setup`] is a stopped broker: its settings and its directory. Starting it gives a
//! [`Broker`], and stopping that gives the setup back, so a restart reads as one line:
//! `broker.kill().cores(3).start()`. Ports are chosen by the kernel, anew at each start.
//! A [`Cluster`] keeps several of them, by id.
//!
//! Anything unexpected panics, and a broker dropped in a panic prints its log. Dropping a broker
//! kills it and removes its directory.

mod broker;
mod cluster;
mod port;
mod process;
mod setup;
mod starting;

pub use broker::Broker;
pub use cluster::{Cluster, Role};
pub use port::Port;
pub use setup::Setup;
pub use starting::Starting;
