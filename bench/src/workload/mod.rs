//! What load to offer: the same description for any broker.
//!
//! Every source is first reduced to keys and text, so that one table parses and bounds them all.

mod built_in;
mod describe;
mod keys;
mod load;
mod open_messaging;
#[cfg(test)]
mod tests;
mod toml_file;
mod value;

use std::collections::BTreeMap;
use std::time::Duration;

use skidway_storage::batch::Codec;

pub use built_in::built_in_names;

/// Each value starts with its producer, its sequence number and the time when it was due.
pub const MIN_RECORD_BYTES: usize = 16;

#[derive(Clone, Debug, PartialEq)]
pub struct Workload {
    pub name: String,
    /// One sentence for reports.
    pub about: String,
    pub rate: Rate,
    /// The size of each record's value.
    pub record_bytes: usize,
    /// The share of each value that repeats, from 0 to 1. The rest is random.
    pub compressibility: f64,
    /// How many distinct keys records draw from, which decide their partitions. With none, a
    /// producer fills a batch for one partition and moves to the next.
    pub keys: u32,
    /// The most in one batch, before compression. A batch always takes one record.
    pub batch_bytes: usize,
    /// How long a batch that is not full waits for more records.
    pub linger: Duration,
    /// The most in one request, before compression. A request always takes one batch.
    pub request_bytes: usize,
    /// Unanswered requests on one connection.
    pub in_flight: usize,
    pub codec: Codec,
    pub acks: Acks,
    /// Only with [`Acks::All`] and at most five in flight.
    pub idempotent: bool,
    pub producers: usize,
    /// Each group reads every record.
    pub consumer_groups: usize,
    /// In each group. They divide the partitions between them.
    pub consumers: usize,
    pub partitions: usize,
    pub replicas: i16,
    /// Whether it must go over TLS.
    pub tls: bool,
    pub topic_settings: BTreeMap<String, String>,
    /// What the topic's settings are meant to set off. The audit allows for it, and a run measures it.
    pub cleanup: Cleanup,
    /// Written first, at full speed. Consumers then start with the measurement, which ends early
    /// if they have read this much.
    pub backlog_bytes: u64,
    pub warm_up: Duration,
    pub duration: Duration,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Rate {
    /// As fast as the broker answers.
    Max,
    /// Records a second over all producers. Each is a run of its own, and there is at least one.
    Fixed(Vec<u64>),
    /// The highest rate at which the 99th percentile of acknowledgements is within this.
    Search { p99: Duration },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Acks {
    None = 0,
    Leader = 1,
    All = -1,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cleanup {
    None,
    /// Removes the start of a partition.
    Retention,
    /// Removes any record but the latest of its key.
    Compaction,
}

impl Default for Workload {
    /// Producers have the defaults of Kafka's Java client.
    fn default() -> Self {
        Self {
            name: String::new(),
            about: String::new(),
            rate: Rate::Max,
            record_bytes: 1024,
            compressibility: 0.0,
            keys: 0,
            batch_bytes: 16 << 10,
            linger: Duration::from_millis(5),
            request_bytes: 1 << 20,
            in_flight: 5,
            codec: Codec::None,
            acks: Acks::All,
            idempotent: true,
            producers: 1,
            consumer_groups: 0,
            consumers: 1,
            partitions: 16,
            replicas: 1,
            tls: false,
            topic_settings: BTreeMap::new(),
            cleanup: Cleanup::None,
            backlog_bytes: 0,
            warm_up: Duration::from_secs(3),
            duration: Duration::from_secs(10),
        }
    }
}
