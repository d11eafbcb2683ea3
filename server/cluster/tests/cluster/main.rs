//! The controller's decisions. Error codes are those of Kafka 4.4, except where a test says not.

mod acls;
mod alter_settings;
mod controller;
mod create_partitions;
mod create_topics;
mod delete_topics;
mod elections;
mod ids;
mod in_sync;
mod liveness;
mod membership;
mod model;
mod placement;
mod producer_ids;
mod racks;
mod reassignment;
mod remote_logs;
mod replay;
mod restarts;
mod tenants;
mod transcript;
