//! Turns [`Results`] into tables, plots and files.
//!
//! Trials are grouped into repeats (`study`), measured (`figure`), and laid out (`tables`, `targets`,
//! `plot`) once for every format. Text stays as the user wrote it until a format escapes it.

mod caveats;
mod figure;
mod hlog;
pub mod html;
mod json;
pub mod page;
pub mod plot;
mod samples;
mod study;
mod table;
mod tables;
mod targets;
#[cfg(test)]
mod tests;
mod text;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

pub use self::samples::{Samples, grouped, rounded};
use self::study::Study;
pub use self::table::{Cell, Table, wrap};
pub use self::text::plain;
use crate::results::Results;

/// Every table, within 120 columns.
pub fn terminal(results: &Results) -> String {
    let mut blocks = vec![tables::modes(results).to_string()];
    for study in Study::all(results) {
        let workload = study.workload;
        blocks.push(table::wrap(&format!("== {}: {}", workload.name, workload.summary())));
        blocks.extend(tables::in_full(&study).iter().map(Table::to_string));
    }
    blocks.push(tables::ceilings(results).to_string());
    blocks.push(targets::table(results).to_string());
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n")
}

/// Writes `results.json`, `report.html` and the interval logs, which go in `hlog/`.
pub fn write(results: &Results, dir: &Path) -> Result<()> {
    save(&dir.join("results.json"), format!("{:#}\n", json::document(results)))?;
    for (index, trial) in results.trials.iter().enumerate() {
        for kind in figure::Kind::ALL {
            if let Some(latencies) = kind.of(trial) {
                let log = hlog::encode(trial.outcome.started, latencies)?;
                save(&dir.join(hlog::path(index, trial, kind)), log)?;
            }
        }
    }
    save(&dir.join("report.html"), html::document(results)?)
}

fn save(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    path.parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| fs::write(path, contents))
        .with_context(|| format!("cannot write {}", path.display()))
}
