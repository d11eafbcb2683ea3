//! What `/metrics` shows. Latencies are since the start, in microseconds. Each core records its own, and a scrape merges them.

use std::fmt;
use std::time::Duration;

use hdrhistogram::Histogram;

const QUANTILES: [f64; 4] = [0.5, 0.99, 0.999, 1.0];

/// Anything longer is recorded as this.
const MAX_MICROS: u64 = 3_600_000_000;

#[derive(Default)]
pub(crate) struct Metrics {
    pub(crate) latencies: Latencies,
    pub(crate) oldest_transaction_ms: i64,
}

#[derive(Clone, Default)]
pub(crate) struct Latencies {
    pub(crate) produce: Latency,
    pub(crate) fetch: Latency,
    pub(crate) sync: Latency,
}

#[derive(Clone)]
pub(crate) struct Latency {
    micros: Histogram<u64>,
    sum: u64,
}

impl Default for Latency {
    fn default() -> Self {
        let micros = Histogram::new_with_max(MAX_MICROS, 3).expect("the bounds are valid");
        Self { micros, sum: 0 }
    }
}

impl Latency {
    pub(crate) fn record(&mut self, took: Duration) {
        let micros = took.as_micros() as u64;
        self.micros.saturating_record(micros);
        self.sum += micros;
    }

    fn merge(&mut self, other: &Self) {
        self.micros.add(&other.micros).expect("all histograms have the same bounds");
        self.sum += other.sum;
    }

    /// As a Prometheus summary.
    fn write(&self, out: &mut fmt::Formatter<'_>, subject: &str, help: &str) -> fmt::Result {
        let name = format!("skidway_{subject}_latency_microseconds");
        writeln!(out, "# HELP {name} {help}\n# TYPE {name} summary")?;
        for quantile in QUANTILES {
            let micros = self.micros.value_at_quantile(quantile);
            writeln!(out, "{name}{{quantile=\"{quantile}\"}} {micros}")?;
        }
        writeln!(out, "{name}_sum {}\n{name}_count {}", self.sum, self.micros.len())
    }
}

impl Latencies {
    pub(crate) fn merge(&mut self, other: &Self) {
        self.produce.merge(&other.produce);
        self.fetch.merge(&other.fetch);
        self.sync.merge(&other.sync);
    }
}

/// Prometheus's text format.
impl fmt::Display for Metrics {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = "skidway_oldest_open_transaction_age_seconds";
        let help = "In the partitions that this broker leads, or 0 if none is open.";
        write!(out, "{}# HELP {name} {help}\n# TYPE {name} gauge\n", self.latencies)?;
        writeln!(out, "{name} {}", self.oldest_transaction_ms as f64 / 1000.0)
    }
}

impl fmt::Display for Latencies {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.produce.write(out, "produce", "From reading a Produce request to its reply.")?;
        self.fetch.write(
            out,
            "fetch",
            "Serving a Fetch request, less any wait for new records.",
        )?;
        self.sync.write(out, "sync", "One group sync of a core's journal and segments.")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_are_over_all_cores() {
        let mut cores = [Latencies::default(), Latencies::default()];
        for micros in 1..=1000 {
            cores[usize::from(micros > 100)].sync.record(Duration::from_micros(micros));
        }
        let [mut merged, other] = cores;
        merged.merge(&other);
        let text = merged.to_string();
        let lines =
            text.lines().filter_map(|l| l.strip_prefix("skidway_sync_latency_microseconds"));
        let expected = [
            r#"{quantile="0.5"} 500"#,
            r#"{quantile="0.99"} 990"#,
            r#"{quantile="0.999"} 999"#,
            r#"{quantile="1"} 1000"#,
            "_sum 500500",
            "_count 1000",
        ];
        assert_eq!(lines.collect::<Vec<_>>(), expected);
    }
}
