//! `skidway produce`.
//!
//! No timer forms the batches. Whatever was read while the last round was in flight makes the
//! next, so a typed line leaves at once and a file leaves in large batches.

mod format;
mod lines;
mod producer;

use std::io;

use anyhow::{Context, Result};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, value_parser};
use skidway_storage::batch::Codec;

use self::format::Format;
use self::lines::Lines;
use self::producer::Producer;
use super::property::{Adjustable, Property};
use super::target::Target;

/// About how much is sent between two waits for acknowledgements.
const ROUND_BYTES: usize = 4 << 20;

/// In the order of [`Codec::ALL`].
const CODECS: [&str; 5] = ["none", "gzip", "snappy", "lz4", "zstd"];

#[derive(Args)]
pub(crate) struct Arguments {
    /// The topic, which a broker may create
    #[arg(long)]
    topic: String,
    /// Send every record here, whatever its key
    #[arg(long, value_parser = value_parser!(i32).range(0..))]
    partition: Option<i32>,
    /// How to compress batches; gzip if no codec is named
    #[arg(long, value_name = "CODEC", default_value = "none")]
    #[arg(num_args = 0..=1, default_missing_value = "gzip")]
    #[arg(value_parser = PossibleValuesParser::new(CODECS).map(codec))]
    compression_codec: Codec,
    /// The most bytes of lines in a batch, unless one line is longer
    #[arg(long, value_name = "BYTES", default_value_t = 512 << 10)]
    batch_size: usize,
    /// How to split a line; may be repeated
    ///
    /// The properties and their defaults are parse.key=false, key.separator=<tab>,
    /// parse.headers=false, headers.delimiter=<tab>, headers.separator=",",
    /// headers.key.separator=":", ignore.error=false, and null.marker, which has none.
    #[arg(long, visible_alias = "property", value_name = "KEY=VALUE")]
    #[arg(value_parser = Format::property)]
    reader_property: Vec<Property>,
    #[command(flatten)]
    target: Target,
}

impl Arguments {
    pub(super) fn run(self) -> Result<()> {
        let Self { topic, partition, compression_codec, batch_size, .. } = self;
        let format = Format::with(&self.reader_property);
        let cluster = self.target.connect()?;
        let mut producer = Producer::new(cluster, &topic, partition, compression_codec, batch_size)
            .with_context(|| format!("cannot produce to topic {topic:?}"))?;
        send(Lines::read(io::stdin()), &format, &mut producer).with_context(|| {
            format!("stopped with {} acknowledged", records(producer.acknowledged))
        })
    }
}

fn send(mut lines: Lines, format: &Format, producer: &mut Producer) -> Result<()> {
    while let Some(round) = lines.next_round(ROUND_BYTES) {
        producer.refresh()?;
        let queued = round.into_iter().try_for_each(|line| {
            let line = line?;
            let record = format.parse(&line).with_context(|| format!("line {}", line.number))?;
            record.into_iter().for_each(|record| producer.queue(record));
            anyhow::Ok(())
        });
        // A bad line ends the input, however that happened to be cut into rounds.
        producer.flush()?;
        queued?;
    }
    Ok(())
}

fn records(count: u64) -> String {
    if count == 1 { "1 record".into() } else { format!("{count} records") }
}

fn codec(name: String) -> Codec {
    Codec::ALL[CODECS.iter().position(|&known| known == name).expect("it is a possible value")]
}
