//! A well-behaved producer and consumer, who must be served whatever the crowd does.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use skidway_client::{Connection, Topic, request};
use skidway_storage::batch::{Builder, Codec, HEADER_BYTES};

use crate::report::Samples;
use crate::wall_clock::now_ms;
use crate::{topic, wait};

/// Kafka's clients give a request this long.
pub(super) const TIMEOUT: Duration = Duration::from_secs(30);

const PAUSE: Duration = Duration::from_millis(100);

pub(super) struct Bystander {
    producer: Connection,
    consumer: Connection,
    topic: Topic,
    record_bytes: usize,
}

impl Bystander {
    pub(super) fn connect(address: SocketAddr, record_bytes: usize) -> Result<Self> {
        let (mut producer, mut consumer) =
            (Connection::connect(address)?, Connection::connect(address)?);
        let topic = topic::create(&mut producer, &format!("bystander-{record_bytes}"), 1, &[])?;
        producer.set_timeout(TIMEOUT);
        consumer.set_timeout(TIMEOUT);
        Ok(Self { producer, consumer, topic, record_bytes })
    }

    /// Writes a record and reads it back, again and again. Gives the seconds that each trip took.
    pub(super) fn work(mut self, is_over: &AtomicBool) -> Result<Samples> {
        let mut seconds = Samples::default();
        for offset in (0..).take_while(|_| !is_over.load(Ordering::Relaxed)) {
            let (began, bytes) = (Instant::now(), self.record_bytes);
            self.round_trip(offset)
                .with_context(|| format!("a well-behaved client of {bytes}-byte records failed"))?;
            seconds.add(began.elapsed().as_secs_f64());
            wait::pause(PAUSE)?;
        }
        Ok(seconds)
    }

    fn round_trip(&mut self, offset: i64) -> Result<()> {
        let mut value = vec![0; self.record_bytes];
        fastrand::fill(&mut value);
        let batch = Builder::new(Codec::None).record(now_ms()?, None, Some(&value)).build();
        topic::append(&mut self.producer, &self.topic, 0, batch.clone()).context("in a produce")?;

        let fetch = request::fetch(&self.topic, [(0, offset)]);
        let response = self.consumer.call(12, &fetch).context("in a fetch")?;
        let data = response.responses.iter().flat_map(|topic| &topic.partitions).next();
        let records = data.and_then(|data| data.records.as_ref()?.get(HEADER_BYTES..));
        ensure!(records == batch.get(HEADER_BYTES..), "offset {offset} did not come back as sent");
        Ok(())
    }
}
