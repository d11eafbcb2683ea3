//! `skidway import`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Mutex;

use anyhow::{Context, Result};
use bytesize::ByteSize;
use clap::Args;
use comfy_table::{Table, presets};
use indicatif::{ProgressBar, ProgressStyle};
use skidway_config::Loaded;
use skidway_import::{Notes, Report, Request, import};
use tracing::Level;

use crate::settings::SettingsArgs;

/// How many lines show the progress where there is no terminal.
const STEPS: u64 = 10;

#[derive(Args)]
pub(crate) struct Arguments {
    /// One of Kafka's log.dirs, or its metadata.log.dir. Repeat it for each, of one broker or several
    #[arg(long, value_name = "KAFKA_LOG_DIR", required = true, value_delimiter = ',')]
    from: Vec<PathBuf>,
    /// Check everything, every batch too, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Leave a topic out
    #[arg(long, value_name = "TOPIC")]
    skip_topic: Vec<String>,
    /// Go on where something that Kafka acknowledged may be missing, and list each case
    #[arg(long)]
    accept_loss: bool,
    #[command(flatten)]
    settings: SettingsArgs,
}

pub(crate) fn run(arguments: Arguments) -> Result<()> {
    let Arguments { from, dry_run, skip_topic, accept_loss, settings } = arguments;
    let Loaded { settings, .. } = settings.load()?;
    // A disk that fails or fills says so there.
    tracing_subscriber::fmt().with_max_level(Level::ERROR).with_writer(io::stderr).init();
    let request = Request {
        from: &from,
        settings: &settings,
        skipped_topics: skip_topic.into_iter().collect(),
        accepts_loss: accept_loss,
        is_dry_run: dry_run,
    };
    let style = ProgressStyle::with_template("{wide_bar} {bytes} of {total_bytes}, {eta} left")?;
    let (bar, steps_shown) = (ProgressBar::no_length().with_style(style), Mutex::new(0));
    let imported = import(&request, &|done, total| {
        if bar.is_hidden() {
            return print_step(&steps_shown, done, total);
        }
        bar.set_length(total);
        bar.set_position(done);
    });
    bar.finish_and_clear();
    print(&imported?, dry_run, &mut io::stdout().lock()).context("cannot write the report")
}

fn print_step(steps_shown: &Mutex<u64>, done: u64, total: u64) {
    let step = (u128::from(done) * u128::from(STEPS) / u128::from(total.max(1))) as u64;
    let mut shown = steps_shown.lock().expect("nothing panics under it");
    if step > *shown {
        *shown = step;
        let (percent, done, total) = (step * 100 / STEPS, ByteSize(done), ByteSize(total));
        // An import whose output is closed goes on all the same.
        _ = writeln!(io::stderr(), "{percent}%: read {done} of {total}");
    }
}

fn print(report: &Report, is_dry_run: bool, out: &mut impl Write) -> io::Result<()> {
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    table.set_header(["TOPIC", "ID", "PARTITIONS", "SETTINGS", "RECORDS", "SIZE"]);
    table.add_rows(report.topics.iter().map(|it| {
        let cells: [&dyn ToString; 6] =
            [&it.name, &it.id, &it.partitions, &it.settings, &it.records, &ByteSize(it.bytes)];
        cells.map(ToString::to_string)
    }));
    table.column_iter_mut().for_each(|column| _ = column.set_padding((2, 0)));
    let verb = if is_dry_run { "Would import" } else { "Imported" };
    writeln!(out, "{verb} cluster {}:\n{}\n", report.cluster_id, table.trim_fmt())?;
    for (what, count) in [
        ("Groups", report.groups),
        ("Transactional ids", report.transactional_ids),
        ("Broker settings", report.broker_settings),
        ("ACLs", report.acls),
        ("SCRAM credentials", report.credentials),
        ("Quotas", report.quotas),
    ] {
        writeln!(out, "  {what}: {count}")?;
    }
    writeln!(out, "  Next producer id: {}", report.next_producer_id)?;
    if report.resumed > 0 {
        writeln!(out, "  Partitions that an earlier run had finished: {}", report.resumed)?;
    }

    let Notes { lost, left, warnings } = &report.notes;
    let file = "The settings in Kafka's server.properties: give them to `skidway serve`.";
    let left = [&left[..], &[file.to_owned()]].concat();
    for (title, lines) in [("Lost", lost), ("Not imported", &left), ("Warnings", warnings)] {
        if !lines.is_empty() {
            writeln!(out, "\n{title}:\n  {}", lines.join("\n  "))?;
        }
    }
    if is_dry_run {
        writeln!(out, "\nThis was a dry run, and nothing was written.")?;
    }
    Ok(())
}
