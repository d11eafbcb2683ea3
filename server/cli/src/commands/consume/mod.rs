//! `skidway consume`.

mod consumer;
mod format;
mod membership;
mod printer;
mod reader;
mod visible;

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::builder::{NonEmptyStringValueParser, PossibleValuesParser, TypedValueParser};
use clap::{Args, value_parser};
use skidway_client::cluster::Isolation;
use skidway_client::request::{EARLIEST, LATEST};
use skidway_client::{Cluster, TopicPartition};

use self::consumer::{Consumer, Limits, Source};
use self::format::{Fields, Format};
use self::membership::Membership;
use self::reader::Reader;
use super::offsets;
use super::property::{Adjustable, Property};
use super::signals::stop_on_signals;
use super::target::Target;

#[derive(Args)]
pub(crate) struct Arguments {
    /// The topic, which must exist
    #[arg(long)]
    topic: String,
    /// Share the topic with this group's other members, and commit what has been printed
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    group: Option<String>,
    /// Start at the first record, unless the group has an offset [default: at the end]
    #[arg(long)]
    from_beginning: bool,
    /// Read this partition alone
    #[arg(long, conflicts_with = "group", value_parser = value_parser!(i32).range(0..))]
    partition: Option<i32>,
    /// Where to start in it: a number, earliest or latest
    #[arg(long, requires = "partition", conflicts_with_all = ["from_beginning", "group"])]
    #[arg(value_parser = offset)]
    offset: Option<i64>,
    /// Stop after this many records
    #[arg(long, value_name = "COUNT")]
    max_messages: Option<u64>,
    /// Stop once nothing new has come for this long; 0 stops at the end of the topic
    #[arg(long, value_name = "MS")]
    timeout_ms: Option<u64>,
    /// Whether to print the records of open and aborted transactions
    #[arg(long, value_name = "LEVEL", default_value = "read_uncommitted")]
    #[arg(value_parser = PossibleValuesParser::new(ISOLATIONS).map(isolation))]
    isolation_level: Isolation,
    /// What to print of a record; may be repeated
    ///
    /// The properties and their defaults are print.timestamp, print.partition, print.offset,
    /// print.epoch, print.headers and print.key (all false), print.value=true,
    /// key.separator=<tab>, line.separator=<newline>, headers.separator="," and null.literal=null.
    #[arg(long, visible_alias = "property", value_name = "KEY=VALUE")]
    #[arg(value_parser = Fields::property)]
    formatter_property: Vec<Property>,
    /// Print each whole record as a line of JSON
    #[arg(long, conflicts_with = "formatter_property")]
    json: bool,
    #[command(flatten)]
    target: Target,
}

const ISOLATIONS: [&str; 2] = ["read_uncommitted", "read_committed"];

impl Arguments {
    pub(super) fn run(self) -> Result<()> {
        let mut cluster = self.target.connect()?;
        let (source, reader) = self
            .start(&mut cluster)
            .with_context(|| format!("cannot consume topic {:?}", self.topic))?;
        let format = match self.json {
            true => Format::Json,
            false => Format::Text(Fields::with(&self.formatter_property)),
        };
        let limits = Limits {
            records: self.max_messages.unwrap_or(u64::MAX),
            quiet: self.timeout_ms.map_or(Duration::MAX, Duration::from_millis),
            stall: self.target.timeout(),
        };
        Consumer::new(cluster, source, reader, format, limits, stop_on_signals()?).run()
    }

    fn start(&self, cluster: &mut Cluster) -> Result<(Source, Reader)> {
        let topic = cluster.topic(&self.topic)?;
        let start = self.offset.unwrap_or(if self.from_beginning { EARLIEST } else { LATEST });
        let fallback = if start == LATEST { LATEST } else { EARLIEST };
        let mut reader = Reader::new(self.isolation_level, fallback);

        if let Some(group) = &self.group {
            return Ok((Source::Group(Membership::new(group, &self.topic)), reader));
        }
        let Some(index) = self.partition else {
            reader.start(cluster, topic.each_partition().collect(), start)?;
            return Ok((Source::Topic(self.topic.clone()), reader));
        };
        let last = topic.partitions.len() as i32 - 1;
        ensure!(index <= last, "its last partition is {last}");
        let partition = TopicPartition::new(&self.topic, index);
        if start < 0 {
            reader.start(cluster, vec![partition], start)?;
        } else {
            let ends = offsets::at(cluster, [&partition], LATEST, Isolation::ReadUncommitted)?;
            let end = ends[&partition];
            ensure!(start <= end, "offset {start} is past the end of {partition}, which is {end}");
            reader.positions.insert(partition, start);
        }
        Ok((Source::Partition, reader))
    }
}

fn offset(text: &str) -> Result<i64, &'static str> {
    match text.to_lowercase().as_str() {
        "earliest" => Ok(EARLIEST),
        "latest" => Ok(LATEST),
        number => number.parse().ok().filter(|&it| it >= 0).ok_or("expected a number from 0 up"),
    }
}

fn isolation(name: String) -> Isolation {
    if name == ISOLATIONS[0] { Isolation::ReadUncommitted } else { Isolation::ReadCommitted }
}
