//! A small client for any broker that speaks Kafka's protocol.
//!
//! [`wire`] turns requests into frames and frames into responses, and does no I/O.
//! [`Connection`] carries those frames over a blocking socket. [`request`] builds the common
//! requests. Record batches are opaque bytes throughout, and nothing here retries or routes.

mod connection;
mod error;
pub mod request;
pub mod wire;

pub use connection::{Connection, DEFAULT_TIMEOUT, MAX_RESPONSE_BYTES};
pub use error::Error;
pub use request::Topic;
pub use wire::Pending;
