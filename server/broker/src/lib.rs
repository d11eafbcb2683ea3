//! Skidway's thread-per-core broker.
//!
//! A record comes in through `listener` to a `connection` on some core. `api` finds its partition
//! in the `view` and passes it to the `core` that owns that partition, which appends it to a
//! [`skidway_storage::Log`]. The main thread does everything that is not per record: `start`,
//! `reconcile` and the accepting of connections. `http` has a thread of its own.

mod api;
mod budget;
mod connection;
mod console;
mod core;
mod durable;
mod error;
mod http;
mod huge_pages;
mod json_log;
mod listener;
mod loggers;
mod metrics;
mod node;
mod reconcile;
pub mod runtime;
mod security;
mod start;
mod transport;
mod view;

pub use error::Error;
pub use huge_pages::{hold_back_huge_pages, set_memory_tight};
pub use json_log::JsonLines;
pub use loggers::Loggers;
pub use start::{Addresses, ControllerAddresses, importing, memory_bytes, run, run_controller};
