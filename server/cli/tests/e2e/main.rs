//! The real `skidway` binary, driven over its sockets and inspected through its files.
//!
//! Each module but [`rig`] covers one subject, and each test starts brokers of its own. Random
//! tests print their seed, and `SKIDWAY_SEED` repeats it.

mod acls;
mod backpressure;
mod bad_input;
mod commands;
mod compaction;
mod compression;
mod connections;
mod console;
mod consumer_groups;
mod damage;
mod describe;
mod dev;
mod doctor;
mod fetch;
mod fetch_sessions;
mod fixture;
mod flush;
mod groups;
mod idempotence;
mod import;
mod kill;
mod leader_epochs;
mod limits;
mod list_offsets;
mod live_settings;
mod log_dirs;
mod log_tools;
mod metadata;
mod metrics;
mod observing;
mod pipelining;
mod process;
mod produce;
mod quorum;
mod quotas;
mod refusals;
mod replication;
mod retention;
mod rig;
mod security;
mod segments;
mod settings;
mod tiering;
mod topics;
mod transactions;
mod versions;
