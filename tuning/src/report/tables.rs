//! The figures, as tables for a terminal or a page.

use std::time::Duration;

use bytesize::{ByteSize, MIB};
use skidway_bench::disk::Survey;
use skidway_bench::report::{Cell, Table, rounded};

use crate::reading::{Figure, Runs, Trial};
use crate::statistics::spread;

/// One row for each label and its runs.
pub(super) fn candidates(title: &str, rows: &[(String, Runs)]) -> Table {
    let figures = Figure::ALL.map(Figure::heading);
    let header = ["Settings", "Runs"].map(str::to_owned).into_iter().chain(figures);
    let mut table = Table::new(title, header.chain(["rolls".to_owned()]));
    for (label, runs) in rows {
        let mut cells = vec![label.as_str().into(), runs.count().to_string().into()];
        cells.extend(Figure::ALL.map(|figure| Cell::from(&runs.samples(figure))));
        cells.push(runs.0.iter().map(|it| it.rolls).sum::<u64>().to_string().into());
        table.rows.push(cells);
    }
    table
}

/// What a reader should know before trusting the figures.
pub(super) fn caveats(trials: &[Trial], window: Duration) -> Vec<String> {
    let count = |holds: &dyn Fn(&Trial) -> bool| trials.iter().filter(|it| holds(it)).count();
    let counted = [
        (
            count(&|it| it.reading.generator_was_the_limit),
            "the load generator was busy or late, so it and not the broker may have set the figures",
        ),
        (count(&|it| it.reading.cut_short), "--disk-budget ended the window early"),
        (
            count(&|it| Duration::from_millis(it.candidate.loss_bound_ms()) > 2 * window),
            "the window was under half of flush.ms, so more can be unsynced than was measured",
        ),
    ];
    let counted = counted.into_iter().filter(|&(count, _)| count > 0);
    let standing = [
        "Each figure is the median of the runs, with their range. \"Unsynced\" is the most that a power \
         cut could have taken. \"Rolls\" are those within all the windows.",
        "A roll stall is the slowest acknowledgement in a separate short run, in which up to 16 young \
         segments roll.",
        "Recovery follows kill -9 after one run. A broker that has run longer may have up to 512 MiB \
         a core to read, or 2 GiB with 1,000 active partitions.",
    ];
    let counted =
        counted.map(|(count, what)| format!("In {count} of {} runs {what}.", trials.len()));
    standing.map(str::to_owned).into_iter().chain(counted).collect()
}

/// The figures that a benchmark can check.
const PREDICTED: [Figure; 3] = [Figure::Throughput, Figure::P99, Figure::P99_9];

pub(super) fn prediction(evidence: &Runs) -> Table {
    let title = format!("What to expect, from {} runs", evidence.count());
    let mut table = Table::new(&title, ["Figure", "Median", "19 of 20 further runs"]);
    for figure in PREDICTED {
        let median = evidence.median(figure).map(Cell::from).unwrap_or_default();
        let spread = match spread(&evidence.values(figure)) {
            Some((least, most)) => format!("{} to {}", rounded(least), rounded(most)),
            None => "too few runs to tell".to_owned(),
        };
        table.rows.push(vec![figure.heading().into(), median, spread.into()]);
    }
    table
}

pub(crate) fn drive_in_brief(survey: &Survey) -> String {
    let (best, ms) = (survey.best_writes(), |it: Duration| rounded(it.as_secs_f64() * 1e3));
    format!(
        "up to {} MiB/s synced, best with {} writes of {} in flight; \
         a small write and its sync take {} ms, and {} ms at p99",
        rounded(survey.bandwidth() / MIB as f64),
        best.depth,
        ByteSize(best.block_bytes),
        ms(survey.sync_median),
        ms(survey.sync_p99)
    )
}

pub(super) fn drive(survey: &Survey) -> Table {
    let by_size = Vec::from_iter(survey.writes.chunk_by(|a, b| a.block_bytes == b.block_bytes));
    let depths = by_size[0].iter().map(|it| format!("{} in flight", it.depth));
    let header = ["Size".to_owned()].into_iter().chain(depths);
    let mut table = Table::new("Synced writes in MiB/s, with no broker", header);
    for writes in by_size {
        let rates = writes.iter().map(|it| Cell::from(it.bytes_per_second / MIB as f64));
        let size = Cell::from(ByteSize(writes[0].block_bytes).to_string());
        table.rows.push([size].into_iter().chain(rates).collect());
    }
    table
}
