//! One consumer's connection to one broker, on a thread of its own. It fetches as Kafka's Java
//! client does by default, in a session, until it has all that the producers sent.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::time::Instant;

use anyhow::{Context, Result, bail};
use kafka_protocol::ResponseError;
use kafka_protocol::error::ParseResponseErrorCode;
use skidway_client::{Connection, Error, request};

use super::Run;
use super::audit::Audit;
use crate::topic;
use crate::workload::Cleanup;

/// The last that names its topics and has fixed-width fields.
const FETCH_VERSION: i16 = 11;
const MAX_WAIT_MS: i32 = 500;
const MAX_BYTES: i32 = 50 << 20;

pub(super) struct Consumer<'a> {
    run: &'a Run<'a>,
    address: &'a str,
    connection: Connection,
    audits: BTreeMap<i32, Audit>,
    /// Its id and next epoch, if the broker keeps one.
    session: Option<(i32, i32)>,
    /// The partitions whose offsets the session has yet to be told.
    moved: Vec<i32>,
}

impl<'a> Consumer<'a> {
    /// All of one group.
    pub(super) fn group(run: &'a Run<'a>, members: usize) -> Result<Vec<Self>> {
        let mut group = Vec::new();
        for (address, led) in &run.topic.leaders {
            let mut shares = BTreeMap::<_, BTreeMap<_, _>>::new();
            for &partition in led {
                let share = shares.entry(partition as usize % members).or_default();
                share.insert(partition, Audit::new(run.workload));
            }
            for audits in shares.into_values() {
                let connection = run.topic.dialer.connect(address)?;
                let (address, session, moved) = (&**address, None, Vec::new());
                group.push(Self { run, address, connection, audits, session, moved });
            }
        }
        Ok(group)
    }

    pub(super) fn consume(mut self) -> Result<()> {
        // Where they share a CPU, a consumer's work must not delay the producers.
        rustix::process::nice(10)?;
        let mut last_progress = Instant::now();
        while !self.run.has_failed.load(Relaxed) {
            // Read first, so that the fetch sees all that these count.
            let sent = self.run.sent.get();
            let passed = self.fetch(if sent.is_some() { 0 } else { MAX_WAIT_MS })?;
            match sent {
                Some(sent) if passed == 0 => match self.has_all(sent) {
                    // With acks other than all, the last records may still be on their way.
                    Err(_) if last_progress.elapsed() < self.run.timeout => {
                        self.fetch(MAX_WAIT_MS)?
                    }
                    verdict => return verdict,
                },
                _ => {
                    last_progress = Instant::now();
                    continue;
                }
            };
        }
        Ok(())
    }

    fn has_all(&self, sent: &[Vec<u64>]) -> Result<()> {
        self.audits.iter().try_for_each(|(&partition, audit)| {
            let sent = sent.iter().map(|by_partition| by_partition[partition as usize]);
            audit.has_all(sent).with_context(|| format!("partition {partition} is wrong"))
        })?;
        self.run.latest.get().into_iter().flatten().try_for_each(|(&key, (partition, sequence))| {
            let kept = self.audits.get(partition).map_or(Ok(()), |audit| audit.has(key, *sequence));
            kept.with_context(|| format!("partition {partition} is wrong"))
        })
    }

    /// Gives the number of offsets that it has passed.
    fn fetch(&mut self, max_wait_ms: i32) -> Result<u64> {
        let Self { run, address, .. } = *self;
        let (id, epoch) = self.session.unwrap_or_else(|| {
            self.moved = self.audits.keys().copied().collect();
            (0, 0)
        });
        let offsets = self.moved.drain(..).map(|index| (index, self.audits[&index].offset));
        let mut request = request::fetch(&run.topic.topic, offsets)
            .with_session_id(id)
            .with_session_epoch(epoch)
            .with_min_bytes(1)
            .with_max_wait_ms(max_wait_ms)
            .with_max_bytes(MAX_BYTES);
        request.topics.retain(|topic| !topic.partitions.is_empty());
        let response = match self.connection.call(FETCH_VERSION, &request) {
            Err(Error::TimedOut) => bail!(
                "the broker at {address} has stalled: it answered no fetch for {:?}",
                run.timeout
            ),
            response => response.with_context(|| format!("cannot fetch from {address}"))?,
        };
        let now = run.clock.now();
        self.session = match response.error_code.err() {
            None => Some((response.session_id, epoch % i32::MAX + 1)).filter(|&(id, _)| id != 0),
            Some(ResponseError::FetchSessionIdNotFound) => None,
            Some(error) => bail!("the broker at {address} refused a fetch: {error}"),
        };

        let (mut dues, mut passed) = (Vec::new(), 0);
        for fetched in response.responses.iter().flat_map(|topic| &topic.partitions) {
            let partition = fetched.partition_index;
            let audit = self.audits.get_mut(&partition).context("a fetch has a stray partition")?;
            let before = audit.offset;
            match fetched.error_code.err() {
                None => audit.read(fetched.records.as_deref().unwrap_or_default(), &mut dues),
                Some(ResponseError::OffsetOutOfRange)
                    if run.workload.cleanup == Cleanup::Retention =>
                {
                    let (topic, only) = (&run.topic.topic, [partition].into_iter());
                    let start =
                        topic::offsets(&mut self.connection, topic, only, request::EARLIEST)?;
                    audit.skip_to(start.unwrap_or(0) as i64)
                }
                Some(error) => {
                    bail!(
                        "the broker at {address} refused a fetch of partition {partition}: {error}"
                    )
                }
            }
            .with_context(|| format!("partition {partition} is wrong"))?;
            self.moved.extend((audit.offset != before).then_some(partition));
            passed += audit.offset.abs_diff(before);
        }
        // A window's latencies are taken as soon as this count is reached, so they come first.
        run.deliveries.record(now, dues);
        run.passed_offsets.fetch_add(passed, Release);
        Ok(passed)
    }
}
