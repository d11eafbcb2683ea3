//! Which figures go in which table.

use std::collections::BTreeSet;

use bytesize::MIB;

use super::figure::Figure::{self, *};
use super::figure::{Kind, P50, P99, P99_9, PERCENTILES};
use super::samples::grouped;
use super::study::{Case, Study, mode_warning};
use super::{Cell, Samples, Table, caveats};
use crate::disk::Ceiling;
use crate::results::{KAFKA, Mode, Results, SKIDWAY};

pub(super) fn facts(facts: &[(impl AsRef<str>, String)], header: [&str; 2]) -> Table {
    let row = |(name, value): &(_, String)| {
        vec![AsRef::<str>::as_ref(name).into(), value.as_str().into()]
    };
    Table { rows: facts.iter().map(row).collect(), ..Table::new("", header) }
}

pub(super) fn method(results: &Results) -> Table {
    facts(&results.method, ["Item", "In this run"])
}

pub(super) fn modes(results: &Results) -> Table {
    let mut table = Table::new("", ["Mode", "What an acknowledgement promises"]);
    for mode in results.trials.iter().filter_map(|trial| trial.mode).collect::<BTreeSet<_>>() {
        let promise = match mode {
            Mode::Timed => "Both brokers will sync the record within a second.",
            Mode::Synced => "Both brokers have synced the record.",
            Mode::Defaults => {
                "Unequal durability: Skidway has synced the record, and Kafka leaves that to the kernel."
            }
        };
        table.rows.push(vec![mode.name().into(), promise.into()]);
    }
    if let Some(rounds @ 2..) = results.trials.iter().map(|trial| trial.round).max() {
        table.notes.push(format!(
            "Each figure is the median of up to {rounds} rounds, with its range. Ratios are of medians."
        ));
    }
    if results.trials.iter().any(|trial| trial.usage.is_some()) {
        let note = "Costs are per byte of keys and values produced, before compression, and include \
            serving any consumers. Resident memory leaves out the page cache.";
        table.notes.push(note.to_owned());
    }
    table
}

pub(super) fn ceilings(results: &Results) -> Table {
    let mut table = Table::new("", ["The disk alone, with O_DIRECT", "MiB/s"]);
    let mut row = |name: &str, speed: fn(&Ceiling) -> f64| {
        if !results.ceilings.is_empty() {
            table.rows.push(vec![name.into(), (&ceiling_mib(results, speed)).into()]);
        }
    };
    row("Writes, with one sync at the end", |ceiling| ceiling.write);
    row("Synced writes", |ceiling| ceiling.synced_write);
    row("Reads", |ceiling| ceiling.read);
    row("Spare reads, beside a steady load of synced writes", |ceiling| ceiling.spare_read);
    row("That steady load", |ceiling| ceiling.beside_write);
    table
}

pub(super) fn ceiling_mib(results: &Results, speed: fn(&Ceiling) -> f64) -> Samples {
    results.ceilings.iter().map(|ceiling| speed(ceiling) / MIB as f64).collect()
}

/// Throughput and cost, then each kind of latency, with ratios.
pub(super) fn in_full(study: &Study) -> [Table; 3] {
    let cost = [CpuPerGib, ResidentMib, DiskBytesPerByte, OwnCpuPercent];
    let mut volume = by_case(study, &[&throughput(study)[..], &cost].concat(), true);
    volume.title = "Throughput and cost".to_owned();
    volume.notes = caveats::notes(study);

    let [ack, end_to_end] = Kind::ALL.map(|kind| {
        let mut table = by_case(study, &PERCENTILES.map(|at| Latency(kind, at)), true);
        table.header.truncate(LABELS.len());
        table.header.extend(PERCENTILES.map(|at| at.0.to_owned()));
        let queuing =
            if study.is_at_full_speed() { " (at full speed, mostly queuing)" } else { "" };
        table.title = format!("{} latency in ms{queuing}", kind.name());
        if study.cases.iter().flat_map(|case| &case.trials).all(|trial| kind.of(trial).is_none()) {
            table.rows.clear();
        }
        table
    });
    [volume, ack, end_to_end]
}

/// The figures that the workload is about. Ratios are left to the table of targets.
pub(super) fn in_brief(study: &Study) -> Table {
    let mut figures = throughput(study);
    if study.is_at_full_speed() {
        figures.extend([CpuPerGib, ResidentMib, DiskBytesPerByte]);
    } else {
        figures.retain(|figure| match figure {
            // A fixed rate is already in its own column.
            ProducedRecords => study.cases.iter().any(|case| case.rate.is_none()),
            _ => true,
        });
        figures.extend([P50, P99, P99_9].map(|at| Latency(Kind::Ack, at)));
        figures.extend([Latency(Kind::EndToEnd, P99), CpuPerGib]);
    }
    Table { notes: caveats::notes(study), ..by_case(study, &figures, false) }
}

fn throughput(study: &Study) -> Vec<Figure> {
    let consumed = (study.workload.consumer_groups > 0).then_some(ConsumedMib);
    [ProducedMib, ProducedRecords].into_iter().chain(consumed).chain([RemovedPercent]).collect()
}

const LABELS: [&str; 3] = ["Mode", "Offered/s", "Broker"];

fn by_case(study: &Study, figures: &[Figure], with_ratios: bool) -> Table {
    let mut table = Table::new("", LABELS);
    table.header.extend(figures.iter().map(|figure| figure.name()));
    for peers in study.cases.chunk_by(|a, b| (a.mode, a.rate) == (b.mode, b.rate)) {
        let Case { mode, rate, .. } = peers[0];
        let mut labels = Some([
            Cell::from(mode.map_or("", Mode::name)).with_aside(mode_warning(mode)),
            rate.map(grouped).unwrap_or_default().into(),
        ]);
        let mut row = |broker: &str, cell: &dyn Fn(Figure) -> Cell| {
            let labels = labels.take().unwrap_or_default().into_iter().chain([broker.into()]);
            table.rows.push(labels.chain(figures.iter().copied().map(cell)).collect());
        };
        for case in peers {
            row(case.broker, &|figure| (&case.samples(figure)).into());
        }
        if let [ours, theirs] = peers
            && (ours.broker, theirs.broker) == (SKIDWAY, KAFKA)
            && with_ratios
        {
            row("Skidway/Kafka", &|figure| match figure {
                OwnCpuPercent => Cell::default(),
                _ => Cell::ratio(&ours.samples(figure), &theirs.samples(figure)),
            });
        }
    }
    table
}
