//! Offers load to any Kafka-compatible broker, and measures Skidway against Apache Kafka.
//!
//! A broker is known only by its process and its wire protocol, so both are treated alike.

mod broker;
pub mod capacity;
pub mod chaos;
mod closed_loop;
pub mod compare;
pub mod cores;
pub mod disk;
pub mod journal;
mod kafka;
pub mod load;
pub mod method;
pub mod offsets;
pub mod options;
pub mod overwrite;
mod proc;
pub mod process;
pub mod producer_perf;
pub mod progress;
pub mod quotas;
pub mod report;
pub mod resilience;
pub mod results;
mod rig;
pub mod run;
pub mod scrape;
mod seats;
mod seaweed;
mod skidway;
mod tenant;
mod threads;
pub mod tiering;
mod tls;
pub mod topic;
pub mod transactions;
pub mod wait;
mod wall_clock;
pub mod workload;

pub use broker::{Broker, Launch};
pub use kafka::{Jvm, Kafka};
pub use process::Process;
pub use seaweed::Seaweed;
pub use skidway::Skidway;
pub use tenant::Tenant;
