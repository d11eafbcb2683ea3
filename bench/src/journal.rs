//! `skidway-bench journal`: where `skidway.journal.bypass.bytes` should lie on this drive.
//!
//! Skidway runs at full speed at each threshold, over a grid of partition counts and append sizes.

use std::collections::BTreeMap;

use anyhow::Result;
use bytesize::{ByteSize, MIB};
use clap::Args;

use crate::options::{Load, Page};
use crate::report::{Cell, Samples, Table};
use crate::results::Mode;
use crate::rig::{self, Rig};

const SECTION: &str = "journal";

/// What a batch of one record adds to its value.
const BATCH_OVERHEAD_BYTES: u64 = 72;

#[derive(Args, Debug)]
pub struct Options {
    /// The values of skidway.journal.bypass.bytes to try. At 0 nothing is journalled
    #[arg(long, value_delimiter = ',', default_value = "0,64KiB,1MiB")]
    thresholds: Vec<ByteSize>,
    #[arg(long, value_delimiter = ',', default_value = "1,16,256,4096")]
    partitions: Vec<u32>,
    /// The sizes of batch to try
    #[arg(long, value_delimiter = ',', default_value = "512,4KiB,32KiB,256KiB")]
    appends: Vec<ByteSize>,
    #[arg(long, default_value = "synced")]
    mode: Mode,
    #[command(flatten)]
    rig: rig::Options,
    #[command(flatten)]
    load: Load,
    #[command(flatten)]
    page: Page,
}

pub fn run(options: &Options) -> Result<()> {
    options.page.check(&[SECTION])?;
    let rig = Rig::for_load(&options.rig, &options.load)?;
    let mut cells = BTreeMap::<_, BTreeMap<_, Samples>>::new();
    let mut notes = Vec::new();
    let grid =
        options.partitions.iter().flat_map(|&n| options.appends.iter().map(move |&a| (n, a)));
    for round in 1..=options.rig.rounds {
        // The thresholds of one cell run together, so that a slow spell of the drive falls on all.
        for (partitions, append) in grid.clone() {
            let record_bytes = append.0.saturating_sub(BATCH_OVERHEAD_BYTES).to_string();
            let changes = [
                ("name", &*format!("{partitions}x{}", append.0)),
                ("partitions", &partitions.to_string()),
                ("record_size", &record_bytes),
                ("batch_size", "0"),
                // Long enough for each partition to have made its first segment.
                ("warm_up", &format!("{}ms", 1000 + u64::from(partitions) * 3 / 2)),
                ("duration", "2s"),
            ];
            let workload = options.load.varied_workload("bulk", &changes)?;
            for threshold in &options.thresholds {
                let setting = ("skidway.journal.bypass.bytes", &*threshold.0.to_string());
                let subject = rig.start_skidway(1, rig.launch(&[setting]))?;
                for trial in rig.measure(&subject, &options.load, &workload, options.mode, round)? {
                    notes.extend(trial.outcome.own_limit.as_ref().map(|why| {
                        format!("{partitions} × {append} at {threshold}: the load generator was the limit: {why}.")
                    }));
                    let mib = trial.outcome.produced.bytes as f64 / MIB as f64;
                    let cell = cells.entry((partitions, append)).or_default().entry(threshold);
                    cell.or_default().add(mib / trial.outcome.elapsed.as_secs_f64());
                }
            }
        }
    }
    drop(rig);

    let thresholds = options.thresholds.iter().map(ByteSize::to_string);
    let header = ["Partitions".to_owned(), "Append".to_owned()].into_iter().chain(thresholds);
    let mut table = Table::new(&format!("MiB/s at each threshold, {}", options.mode), header);
    table.notes = notes;
    for ((partitions, append), speeds) in &cells {
        let labels = [partitions.to_string(), append.to_string()].map(Cell::from);
        let speeds = options.thresholds.iter().map(|threshold| Cell::from(&speeds[threshold]));
        table.rows.push(labels.into_iter().chain(speeds).collect());
    }
    options.page.show(SECTION, &table)
}
