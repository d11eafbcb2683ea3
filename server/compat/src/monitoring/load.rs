//! A producer and a consumer group that keep a cluster busy.

use std::collections::BTreeMap;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow};
use skidway_client::cluster::{Isolation, NewTopic, Offsets};
use skidway_client::{Cluster, TopicPartition};
use skidway_storage::batch::{Builder, Codec};

use crate::batches::now_ms;
use crate::rig::PATIENCE;

pub(super) const TOPIC: &str = "orders";
pub(super) const PARTITIONS: i32 = 6;
const GROUP: &str = "billing";
const RECORD_BYTES: usize = 8 << 10;

/// Leaves the CPUs to the brokers and their watchers.
const PAUSE: Duration = Duration::from_millis(50);

/// Makes the topic, with three replicas, and runs `watch` while records flow through it.
pub(super) fn during<T>(bootstrap: &str, watch: impl FnOnce() -> Result<T>) -> Result<T> {
    let mut cluster =
        Cluster::connect(&Vec::from_iter(bootstrap.split(',').map(String::from)), PATIENCE)?;
    let settings = &[("min.insync.replicas".into(), "2".into())];
    let (partitions, replication_factor) = (Some(PARTITIONS), Some(3));
    cluster.create_topic(&NewTopic { name: TOPIC, partitions, replication_factor, settings })?;

    let (watching, watched) = mpsc::channel::<()>();
    let load = thread::spawn(move || {
        let (mut round, partitions) = (0, (0..PARTITIONS).map(|it| TopicPartition::new(TOPIC, it)));
        let producer = cluster.new_producer_id()?;
        while watched.recv_timeout(PAUSE) == Err(RecvTimeoutError::Timeout) {
            let batch = Builder::new(Codec::None).producer(producer.id, producer.epoch, round);
            let batch = batch.record(now_ms(), None, Some(&[0; RECORD_BYTES])).build();
            let batches = BTreeMap::from_iter(partitions.clone().map(|it| (it, batch.clone())));
            cluster.produce(&batches).into_values().collect::<Result<(), _>>()?;
            let offsets = Offsets::from_iter(partitions.clone().map(|it| (it, round.into())));
            cluster.fetch(&offsets, Isolation::ReadUncommitted, Duration::ZERO, 0);
            cluster.set_offsets(GROUP, &offsets)?;
            round += 1;
        }
        anyhow::Ok(())
    });
    let outcome = watch();
    drop(watching);
    load.join().map_err(|_| anyhow!("the load panicked"))?.and(outcome)
}
