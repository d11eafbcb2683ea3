//! HdrHistogram's interval log, which its plotters and log processors read.

use std::time::{Duration, SystemTime};

use anyhow::Result;
use hdrhistogram::serialization::V2DeflateSerializer;
use hdrhistogram::serialization::interval_log::IntervalLogWriterBuilder;

use super::figure::Kind;
use super::text::slug;
use crate::results::Mode;
use crate::results::{Latencies, Trial};

const LEGEND: &str =
    "\"StartTimestamp\",\"Interval_Length\",\"Interval_Max\",\"Interval_Compressed_Histogram\"\n";

/// Within the report's directory. The trial's place in the results keeps it unique.
pub(super) fn path(index: usize, trial: &Trial, kind: Kind) -> String {
    let parts =
        [trial.workload.as_str(), trial.mode.map_or("", Mode::name), &trial.broker, kind.name()];
    let parts: Vec<_> = parts.into_iter().filter(|part| !part.is_empty()).map(slug).collect();
    format!("hlog/{:03}_{}.hlog", index + 1, parts.join("_"))
}

pub(super) fn encode(started: SystemTime, latencies: &Latencies) -> Result<Vec<u8>> {
    let (mut log, mut serializer) = (Vec::new(), V2DeflateSerializer::new());
    IntervalLogWriterBuilder::new()
        .add_comment("[Histogram log format version 1.3]")
        .add_comment("Values are in microseconds.")
        .with_start_time(started)
        .with_base_time(started)
        .begin_log_with(&mut log, &mut serializer)?;
    // Other implementations write this line, and this one has no call for it.
    log.extend(LEGEND.as_bytes());
    let mut writer = IntervalLogWriterBuilder::new().begin_log_with(&mut log, &mut serializer)?;
    let mut start = Duration::ZERO;
    for (length, histogram) in &latencies.intervals {
        writer.write_histogram(histogram, start, *length, None)?;
        start += *length;
    }
    Ok(log)
}
