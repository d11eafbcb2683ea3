//! Runs a real `skidway` process for a test.
//!
//! A [`Setup`] is a stopped broker: its settings and its directory. Starting it gives a
//! [`Broker`], and stopping that gives the setup back, so a restart reads as one line:
//! `broker.kill().cores(3).start()`. Ports are chosen by the kernel, anew at each start.
//!
//! Anything unexpected panics, and a broker dropped in a panic prints its log. Dropping a broker
//! kills it and removes its directory.

mod broker;
mod process;
mod setup;

pub use broker::Broker;
pub use setup::Setup;
