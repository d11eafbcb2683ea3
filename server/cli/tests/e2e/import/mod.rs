//! `skidway import`, on directories that these tests lay out as Kafka would. `server/compat` has
//! the test with a directory that Kafka itself wrote.

mod brokers;
mod coordinators;
mod damage;
mod holes;
mod kafka;
mod limits;
mod metadata;
mod properties;
mod records;
mod refusals;
mod replicas;
mod resume;
mod segments;

use std::process::Command;

use bytes::Bytes;
use skidway_client::{Topic, request};
use skidway_harness::Setup;
use skidway_storage::batch::{Builder, Codec};

use self::kafka::Kafka;
use crate::rig::{Client, Finished, assert_mentions, batches, files, setup, skidway, wait_until};

/// A node with one core, and a broker 1 that has stopped cleanly.
fn pair() -> (Setup, Kafka) {
    (setup().cores(1), Kafka::broker(1))
}

/// One record, as a leader of epoch 0 stored it.
fn record(offset: i64, value: &str) -> Bytes {
    kafka::stored(offset, 0, &batches::of(Codec::None, &[value]))
}

/// The same, in a transaction.
fn transactional(offset: i64, producer: i64, sequence: i32, value: &str) -> Bytes {
    let batch = Builder::new(Codec::None).producer(producer, 0, sequence).transactional();
    kafka::stored(offset, 0, &batch.record(batches::now_ms(), None, Some(value.as_bytes())).build())
}

/// An import that has yet to run.
struct Import<'a> {
    from: Vec<&'a Kafka>,
    command: Command,
}

fn import<'a>(from: &[&'a Kafka], to: &Setup) -> Import<'a> {
    let mut command = skidway();
    command.args(["import", "--override", &format!("log.dirs={}", to.log_dir().display())]);
    from.iter().for_each(|kafka| _ = command.arg("--from").arg(kafka.dir()));
    Import { from: from.into(), command }
}

impl Import<'_> {
    fn with(mut self, arguments: &str) -> Self {
        self.command.args(arguments.split(' '));
        self
    }

    /// Gives all that it printed.
    #[track_caller]
    fn succeeds(self, words: &[&str]) -> String {
        self.ends_with(0, words)
    }

    #[track_caller]
    fn fails(self, words: &[&str]) -> String {
        self.ends_with(1, words)
    }

    /// However it ends, Kafka's directories must be as they were.
    #[track_caller]
    fn ends_with(mut self, code: i32, words: &[&str]) -> String {
        let sources = || Vec::from_iter(self.from.iter().map(|it| files::fingerprint(it.dir())));
        let (before, finished) = (sources(), Finished::running(&mut self.command));
        let printed = finished.everything_printed();
        assert_eq!(finished.code, Some(code), "{printed}");
        assert_eq!(sources(), before, "the source has changed");
        assert_mentions(&printed, words);
        printed
    }
}

/// What a partition serves.
#[derive(Debug, PartialEq)]
struct Served {
    start: i64,
    /// Each as `offset=value`.
    records: Vec<String>,
    end: i64,
}

impl Client {
    #[track_caller]
    fn served(&mut self, topic: &Topic, index: i32) -> Served {
        let earliest = |client: &mut Self| client.list_offset(topic, index, request::EARLIEST);
        wait_until("it has a leader", || earliest(self).error_code == 0);
        let (start, end) = (earliest(self).offset, self.end_offset(topic, index));
        let (mut next, mut records) = (start, Vec::new());
        while next < end {
            let fetched = batches::fetched(&self.fetch(topic, index, next));
            next = batches::header(fetched.last().expect("a reader is stuck")).next_offset().0;
            let lines = fetched.iter().flat_map(|batch| {
                batches::map_records(batch, |it| {
                    let value = it.value.unwrap_or_default().escape_ascii();
                    (it.offset.0 >= start).then(|| format!("{}={value}", it.offset))
                })
            });
            records.extend(lines.flatten());
        }
        Served { start, records, end }
    }

    #[track_caller]
    fn assert_serves(&mut self, topic: &Topic, index: i32, range: [i64; 2], records: &[&str]) {
        let ([start, end], records) = (range, records.iter().map(ToString::to_string).collect());
        assert_eq!(self.served(topic, index), Served { start, records, end });
    }
}
