//! What Skidway sets out to do on the built-in workloads, and whether it did.

use bytesize::{GIB, MIB};

use self::Baseline::*;
use self::Bound::*;
use self::Check::*;
use super::figure::Figure::{self, *};
use super::figure::{Kind, P99, P99_9};
use super::samples::{percent, rounded};
use super::study::{Case, Study, at_rate};
use super::tables::ceiling_mib;
use super::{Cell, Samples, Table};
use crate::results::{KAFKA, Mode, Results, SKIDWAY};

/// A workload, the modes in which it applies, the target in words, and its check.
struct Target(&'static str, &'static [Mode], &'static str, Check);

const TIMED: &[Mode] = &[Mode::Timed];
const SYNCED: &[Mode] = &[Mode::Synced];
const BOTH: &[Mode] = &[Mode::Timed, Mode::Synced];
const ACK_P99: Figure = Latency(Kind::Ack, P99);
const ACK_P99_9: Figure = Latency(Kind::Ack, P99_9);
const INGEST: Baseline = Undisturbed("ingest");
const UPDATES: Baseline = Undisturbed("updates");

#[rustfmt::skip]
const TARGETS: [Target; 18] = [
    Target("bulk", TIMED, "At least 1.5× Kafka's throughput",
        Ratio(ProducedMib, Kafka, AtLeast(1.5))),
    Target("bulk", TIMED, "At most a third of Kafka's CPU per GiB",
        Ratio(CpuPerGib, Kafka, AtMost(1.0 / 3.0))),
    Target("bulk", SYNCED, "At least 2× Kafka's throughput, or 1.5× and 85% of the disk's synced writes",
        ThroughputOrDisk { ratio: 2.0, disk_bound_ratio: 1.5, disk_share: 0.85 }),
    Target("thin", TIMED, "At least 4× Kafka's throughput",
        Ratio(ProducedMib, Kafka, AtLeast(4.0))),
    Target("thin", SYNCED, "At least 20× Kafka's throughput",
        Ratio(ProducedMib, Kafka, AtLeast(20.0))),
    Target("keyed", BOTH, "At most half of Kafka's CPU per record",
        Ratio(CpuPerRecord, Kafka, AtMost(0.5))),
    Target("steady", TIMED, "At most half of Kafka's ack p99",
        Ratio(ACK_P99, Kafka, AtMost(0.5))),
    Target("steady", SYNCED, "Ack p99 no higher than Kafka's in timed mode",
        Ratio(ACK_P99, TimedKafka, AtMost(1.0))),
    Target("tail", BOTH, "At most 1.25× Kafka's CPU per GiB consumed",
        ConsumerCpu(AtMost(1.25))),
    Target("backlog", BOTH, "Drains at 70% or more of the disk's spare reads",
        ShareOfSpareRead(AtLeast(0.7))),
    Target("backlog", BOTH, "Ack p99 at most 2× that of undisturbed ingest",
        Ratio(ACK_P99, INGEST, AtMost(2.0))),
    Target("rolls", BOTH, "Ack p99.9 at most 1.5× that of undisturbed ingest",
        Ratio(ACK_P99_9, INGEST, AtMost(1.5))),
    Target("retention", BOTH, "Ack p99 at most 2× that of undisturbed updates",
        DuringCleanup(ACK_P99, UPDATES, AtMost(2.0))),
    Target("compaction", BOTH, "Ack p99 at most 2× that of undisturbed updates",
        DuringCleanup(ACK_P99, UPDATES, AtMost(2.0))),
    Target("tls", BOTH, "At most half of Kafka's CPU per GiB",
        Ratio(CpuPerGib, Kafka, AtMost(0.5))),
    Target("replicated-bulk", BOTH, "At least 1.5× Kafka's throughput",
        Ratio(ProducedMib, Kafka, AtLeast(1.5))),
    Target("replicated-bulk", BOTH, "At most half of Kafka's CPU per GiB",
        Ratio(CpuPerGib, Kafka, AtMost(0.5))),
    Target("replicated-steady", BOTH, "At most half of Kafka's ack p99",
        Ratio(ACK_P99, Kafka, AtMost(0.5))),
];

#[derive(Clone, Copy)]
enum Check {
    Ratio(Figure, Baseline, Bound),
    /// A ratio that counts only if cleanup ran throughout. Its range over the rounds is given too.
    DuringCleanup(Figure, Baseline, Bound),
    ThroughputOrDisk {
        ratio: f64,
        disk_bound_ratio: f64,
        disk_share: f64,
    },
    ConsumerCpu(Bound),
    ShareOfSpareRead(Bound),
}

#[derive(Clone, Copy)]
enum Baseline {
    Kafka,
    TimedKafka,
    /// The same broker, mode and rate, under a workload with nothing else going on.
    Undisturbed(&'static str),
}

#[derive(Clone, Copy)]
enum Bound {
    AtLeast(f64),
    AtMost(f64),
}

#[derive(Debug)]
pub(super) struct Judged {
    pub(super) workload: &'static str,
    pub(super) mode: Mode,
    pub(super) rate: Option<u64>,
    pub(super) target: &'static str,
    pub(super) finding: Finding,
}

#[derive(Debug)]
pub(super) struct Finding {
    pub(super) measured: String,
    /// The ratio or share, unrounded.
    pub(super) value: Option<f64>,
    /// `None` if the trials ran but cannot settle it.
    pub(super) met: Option<bool>,
}

/// Leaves out the targets whose trials are absent.
pub(super) fn judge(results: &Results) -> Vec<Judged> {
    let studies = Study::all(results);
    let mut judged = Vec::new();
    for Target(workload, modes, target, check) in TARGETS {
        let Some(own) = named(&studies, workload) else { continue };
        let evidence = Evidence { results, own, studies: &studies };
        for case in own.cases.iter().filter(|case| case.broker == SKIDWAY) {
            if let Some(mode) = case.mode.filter(|mode| modes.contains(mode))
                && let Some(mut finding) = evidence.check(check, case)
            {
                if case.trials.iter().any(|trial| trial.outcome.own_limit.is_some()) {
                    finding.measured += ", with the load generator at its limit";
                }
                judged.push(Judged { workload, mode, rate: case.rate, target, finding });
            }
        }
    }
    judged
}

pub(super) fn table(results: &Results) -> Table {
    let mut table = Table::new("", ["Workload", "Mode", "Target", "Measured", "Result"]);
    let judged = judge(results);
    for Judged { workload, mode, rate, target, finding } in &judged {
        let has_other_rates =
            judged.iter().any(|row| row.workload == *workload && row.rate != *rate);
        table.rows.push(vec![
            format!("{workload}{}", at_rate(rate.filter(|_| has_other_rates))).into(),
            mode.name().into(),
            (*target).into(),
            finding.measured.as_str().into(),
            Cell::verdict(finding.met),
        ]);
    }
    table
}

struct Evidence<'a> {
    results: &'a Results,
    own: &'a Study<'a>,
    studies: &'a [Study<'a>],
}

impl Evidence<'_> {
    fn check(&self, check: Check, ours: &Case) -> Option<Finding> {
        let disk_share =
            |figure, speed| ours.samples(figure).ratio_to(&ceiling_mib(self.results, speed));
        Some(match check {
            Ratio(figure, baseline, bound) => {
                let baseline = self.baseline(baseline, ours)?;
                // A queue that only grows would make any latency look good beside it.
                if matches!(figure, Latency(..)) && !baseline.kept_up() {
                    return Some(Finding::unsettled("the baseline did not keep up"));
                }
                let ratio = ours.samples(figure).ratio_to(&baseline.samples(figure))?;
                bound.judge(ratio, format!("{}×", rounded(ratio)))
            }
            DuringCleanup(figure, baseline, bound) => {
                let mut finding = self.check(Ratio(figure, baseline, bound), ours)?;
                if ours.trials.iter().any(|trial| trial.outcome.lacks_cleanup()) {
                    return Some(Finding::unsettled("too little was removed in the window"));
                }
                let ratios = ratios_by_round(figure, ours, self.baseline(baseline, ours)?);
                if let Some((least, most)) = ratios.range().filter(|(least, most)| least < most) {
                    finding.measured +=
                        &format!(" ({}–{} by round)", rounded(least), rounded(most));
                }
                finding
            }
            ThroughputOrDisk { ratio, disk_bound_ratio, disk_share: least_share } => {
                let mut finding = self.check(Ratio(ProducedMib, Kafka, AtLeast(ratio)), ours)?;
                if let Some(share) = disk_share(ProducedMib, |ceiling| ceiling.synced_write) {
                    finding.measured += &format!(", {} of the disk", percent(share));
                    if share >= least_share {
                        finding.met = Some(finding.value? >= disk_bound_ratio);
                    }
                }
                finding
            }
            ConsumerCpu(bound) => {
                let theirs = self.baseline(Kafka, ours)?;
                let idle = [self.baseline(INGEST, ours)?, self.baseline(INGEST, theirs)?];
                if !idle.iter().chain(&[ours, theirs]).all(|case| case.kept_up()) {
                    return Some(Finding::unsettled("a run did not keep up"));
                }
                let (ours, theirs) = (consumer_cpu(ours, idle[0])?, consumer_cpu(theirs, idle[1])?);
                let costs = format!("{} against {} CPU-s/GiB", rounded(ours), rounded(theirs));
                if ours <= 0.0 || theirs <= 0.0 {
                    return Some(Finding::unsettled(&format!("lost in the noise: {costs}")));
                }
                bound.judge(ours / theirs, format!("{}×: {costs}", rounded(ours / theirs)))
            }
            ShareOfSpareRead(bound) => {
                let share = disk_share(ConsumedMib, |ceiling| ceiling.spare_read)?;
                bound.judge(share, percent(share))
            }
        })
    }

    fn baseline(&self, baseline: Baseline, case: &Case) -> Option<&Case<'_>> {
        match baseline {
            Kafka => self.own.case(case.mode, case.rate, KAFKA),
            TimedKafka => self.own.case(Some(Mode::Timed), case.rate, KAFKA),
            Undisturbed(name) => named(self.studies, name)?.case(case.mode, case.rate, case.broker),
        }
    }
}

fn named<'a>(studies: &'a [Study<'a>], workload: &str) -> Option<&'a Study<'a>> {
    studies.iter().find(|study| study.workload.name == workload)
}

fn ratios_by_round(figure: Figure, case: &Case, baseline: &Case) -> Samples {
    let ratios = case.trials.iter().filter_map(|trial| {
        let twin = baseline.trials.iter().find(|twin| twin.round == trial.round)?;
        Some(figure.of(trial)? / figure.of(twin)?)
    });
    ratios.collect()
}

/// The CPU seconds that consumers add for each GiB that they read.
fn consumer_cpu(with: &Case, without: &Case) -> Option<f64> {
    let added = with.samples(CpuShare).median()? - without.samples(CpuShare).median()?;
    let gib_per_second = with.samples(ConsumedMib).median()? * MIB as f64 / GIB as f64;
    Some(added / gib_per_second).filter(|cost| cost.is_finite())
}

impl Bound {
    fn judge(self, value: f64, measured: String) -> Finding {
        let met = match self {
            AtLeast(least) => value >= least,
            AtMost(most) => value <= most,
        };
        Finding { measured, value: Some(value), met: Some(met) }
    }
}

impl Finding {
    fn unsettled(why: &str) -> Self {
        Self { measured: why.to_owned(), value: None, met: None }
    }

    pub(super) fn verdict(&self) -> &'static str {
        super::table::verdict(self.met)
    }
}
