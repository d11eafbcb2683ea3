//! The numbers that can be worked out from one trial.

use bytesize::{GIB, MIB};

use crate::results::{Latencies, Trial, ms_at};

#[derive(Clone, Copy, Debug)]
pub(super) enum Figure {
    ProducedMib,
    ProducedRecords,
    ConsumedMib,
    CpuPerGib,
    CpuPerRecord,
    CpuShare,
    ResidentMib,
    DiskBytesPerByte,
    RemovedPercent,
    OwnCpuPercent,
    Latency(Kind, Percentile),
}

/// Where a record's clock stops.
#[derive(Clone, Copy, Debug)]
pub(super) enum Kind {
    Ack,
    EndToEnd,
}

/// A name and a quantile.
#[derive(Clone, Copy, Debug)]
pub(super) struct Percentile(pub(super) &'static str, pub(super) f64);

pub(super) const P50: Percentile = Percentile("p50", 0.5);
pub(super) const P99: Percentile = Percentile("p99", 0.99);
pub(super) const P99_9: Percentile = Percentile("p99.9", 0.999);
pub(super) const PERCENTILES: [Percentile; 6] =
    [P50, Percentile("p90", 0.9), P99, P99_9, Percentile("p99.99", 0.9999), Percentile("max", 1.0)];

impl Figure {
    pub(super) fn name(self) -> String {
        let name = match self {
            Self::ProducedMib => "MiB/s",
            Self::ProducedRecords => "Records/s",
            Self::ConsumedMib => "Read MiB/s",
            Self::CpuPerGib => "Broker CPU-s/GiB",
            Self::CpuPerRecord => "Broker CPU-s/record",
            Self::CpuShare => "Broker CPUs",
            Self::ResidentMib => "Resident MiB",
            Self::DiskBytesPerByte => "Disk bytes per byte",
            Self::RemovedPercent => "Removed, % of written",
            Self::OwnCpuPercent => "Generator CPU %",
            Self::Latency(Kind::Ack, Percentile(name, _)) => &format!("Ack {name} ms"),
            Self::Latency(Kind::EndToEnd, Percentile(name, _)) => &format!("End to end {name} ms"),
        };
        name.to_owned()
    }

    /// `None` if the trial did not measure it.
    pub(super) fn of(self, trial: &Trial) -> Option<f64> {
        let Trial { outcome, usage, .. } = trial;
        let seconds = outcome.elapsed.as_secs_f64();
        let (bytes, records) = (outcome.produced.bytes as f64, outcome.produced.records as f64);
        let cpu_seconds = usage.map(|usage| usage.cpu.as_secs_f64());
        let value = match self {
            Self::ProducedMib => bytes / MIB as f64 / seconds,
            Self::ProducedRecords => records / seconds,
            Self::ConsumedMib => outcome.consumed.bytes as f64 / MIB as f64 / seconds,
            Self::CpuPerGib => cpu_seconds? / (bytes / GIB as f64),
            Self::CpuPerRecord => cpu_seconds? / records,
            Self::CpuShare => cpu_seconds? / seconds,
            Self::ResidentMib => usage.as_ref()?.resident_bytes as f64 / MIB as f64,
            Self::DiskBytesPerByte => usage.as_ref()?.disk_written_bytes? as f64 / bytes,
            Self::RemovedPercent => outcome.removed_share? * 100.0,
            Self::OwnCpuPercent => outcome.own_cpu.as_secs_f64() / seconds * 100.0,
            Self::Latency(kind, Percentile(_, quantile)) => ms_at(&kind.of(trial)?.total, quantile),
        };
        value.is_finite().then_some(value)
    }
}

impl Kind {
    pub(super) const ALL: [Self; 2] = [Self::Ack, Self::EndToEnd];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Ack => "Acknowledgement",
            Self::EndToEnd => "End-to-end",
        }
    }

    /// `None` if no record was timed.
    pub(super) fn of(self, trial: &Trial) -> Option<&Latencies> {
        let latencies = match self {
            Self::Ack => &trial.outcome.ack,
            Self::EndToEnd => &trial.outcome.end_to_end,
        };
        (!latencies.total.is_empty()).then_some(latencies)
    }
}
