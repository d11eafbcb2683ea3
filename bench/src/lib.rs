//! Starts Skidway and Apache Kafka on loopback, and measures one against the other.
//!
//! A broker is known only by its process and its wire protocol, so both are treated alike.

mod broker;
pub mod disk;
mod kafka;
mod process;
pub mod producer_perf;
pub mod report;
pub mod results;
mod skidway;
pub mod topic;
pub mod wait;
pub mod workload;

pub use broker::{Broker, Launch};
pub use kafka::{Jvm, Kafka};
pub use process::Process;
pub use skidway::Skidway;
