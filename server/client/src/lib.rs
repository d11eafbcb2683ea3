//! A small client for any broker that speaks Kafka's protocol.
//!
//! [`wire`] turns requests into frames and frames into responses, and does no I/O.
//! [`Connection`] carries those frames over a blocking socket, with TLS and a [`Login`] if need be. [`request`] builds the common
//! requests. None of the three retries or routes.
//!
//! [`Cluster`] does both: it agrees on versions with each broker, finds leaders and coordinators,
//! and follows them when they move. [`group`] builds on it. Record batches are opaque throughout.

pub mod cluster;
pub mod configs;
mod connection;
mod error;
pub mod group;
mod login;
mod partitioner;
pub mod request;
mod stream;
mod transactor;
pub mod wire;

pub use cluster::{Cluster, Failure, TopicPartition};
pub use connection::{Connection, DEFAULT_TIMEOUT, MAX_RESPONSE_BYTES};
pub use error::Error;
pub use login::Login;
pub use partitioner::partition_for_key;
pub use request::Topic;
pub use skidway_security::ClientSecurity;
pub use stream::Stream;
pub use transactor::Transactor;
pub use wire::Pending;
