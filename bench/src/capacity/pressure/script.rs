//! The topics that the crowd uses, and the requests that it sends.

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use bytesize::KIB;
use kafka_protocol::messages::FetchRequest;
use skidway_client::{Connection, Pending, Topic, request, wire};
use skidway_storage::batch::{self, Builder, Codec};

use crate::topic;
use crate::wall_clock::now_ms;

const FLOOD_PARTITIONS: usize = 64;
const FLOOD_REQUEST_BYTES: usize = 1 << 20;

const BACKLOG_PARTITIONS: i32 = 16;
const BACKLOG_BATCHES: i64 = 1024;
const BACKLOG_BATCH_BYTES: usize = 14 * KIB as usize;

const FETCH_VERSION: i16 = 12;

pub(super) struct Script {
    flood: Topic,
    /// Written first, so that it is soon on disk alone. A batch holds one record.
    backlog: Topic,
}

/// A partition of the backlog, and an offset in it.
#[derive(Clone, Copy)]
pub(super) struct Place(i32, i64);

impl Script {
    pub(super) fn stage(broker: &mut Connection) -> Result<Self> {
        let flood = topic::create(broker, "flood", FLOOD_PARTITIONS as i32, &[])?;
        let backlog = topic::create(broker, "backlog", BACKLOG_PARTITIONS, &[])?;
        let batch = batch_of(BACKLOG_BATCH_BYTES)?;
        let fill =
            request::produce(&backlog, (0..BACKLOG_PARTITIONS).map(|it| (it, batch.clone())));
        for _ in 0..BACKLOG_BATCHES {
            broker.call(9, &fill)?;
        }
        let records = topic::records(broker, &backlog, 0..BACKLOG_PARTITIONS)?;
        let wanted = BACKLOG_BATCHES as u64 * BACKLOG_PARTITIONS as u64;
        ensure!(records == Some(wanted), "the backlog has {records:?} of {wanted} records");
        Ok(Self { flood, backlog })
    }

    /// Requests of up to 1 MiB in batches of this size, which between them cover the partitions.
    pub(super) fn floods(&self, batch_bytes: usize) -> Result<Vec<Bytes>> {
        let (batch, partitions) =
            (batch_of(batch_bytes)?, Vec::from_iter(0..FLOOD_PARTITIONS as i32));
        let frame = |partitions: &[i32]| {
            let batches = partitions.iter().map(|&partition| (partition, batch.clone()));
            Ok(wire::encode(1, 9, &request::produce(&self.flood, batches))?)
        };
        partitions.chunks(FLOOD_REQUEST_BYTES / batch_bytes).map(frame).collect()
    }

    /// All but the last byte of a request.
    pub(super) fn unfinished(&self, bytes: usize) -> Result<Bytes> {
        let frame = wire::encode(1, 9, &request::produce(&self.flood, [(0, batch_of(bytes)?)]))?;
        Ok(frame.slice(..frame.len() - 1))
    }

    pub(super) fn fetch(&self, Place(partition, offset): Place, max_bytes: usize) -> Result<Bytes> {
        let fetch = request::fetch(&self.backlog, [(partition, offset)]);
        Ok(wire::encode(1, FETCH_VERSION, &fetch.with_max_bytes(max_bytes as i32))?)
    }

    /// What the broker has taken from the floods.
    pub(super) fn flooded_bytes(&self, broker: &mut Connection) -> Result<u64> {
        let partitions = Vec::from_iter(0..FLOOD_PARTITIONS as i32);
        let bytes = topic::stored_bytes(broker, &self.flood, &partitions)?;
        bytes.context("a partition of the flood is offline")
    }
}

impl Place {
    pub(super) fn random() -> Self {
        Self(fastrand::i32(0..BACKLOG_PARTITIONS), fastrand::i64(0..BACKLOG_BATCHES))
    }

    /// Where to go on from, after this reply to a fetch.
    pub(super) fn after(self, reply: Bytes) -> Result<Self> {
        let response = Pending::<FetchRequest>::new(1, FETCH_VERSION).decode(reply)?;
        let partitions = response.responses.iter().flat_map(|topic| &topic.partitions);
        let read = partitions.flat_map(|it| &it.records).flat_map(|it| batch::batches(it)).count();
        ensure!(read > 0, "a slow reader was given no records");
        Ok(Self(self.0, (self.1 + read as i64) % BACKLOG_BATCHES))
    }
}

fn batch_of(value_bytes: usize) -> Result<Bytes> {
    Ok(Builder::new(Codec::None).record(now_ms()?, None, Some(&vec![b'.'; value_bytes])).build())
}
