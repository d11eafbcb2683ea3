//! `skidway-bench overwrite`: whether this drive syncs faster into blocks that it has written before.
//!
//! That bounds what a broker could gain by reusing its files. No broker takes part.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use bytesize::{ByteSize, MIB};
use clap::{Args, value_parser};

use crate::disk::Overwrite;
use crate::options::Page;
use crate::report::{Cell, Samples, Table};

const SECTION: &str = "overwrite";

#[derive(Args, Debug)]
pub struct Options {
    /// A directory on the drive to measure; nothing is left in it
    #[arg(long, default_value = ".")]
    dir: PathBuf,
    /// How many files to try at each size and depth
    #[arg(long, default_value_t = 5, value_parser = value_parser!(u32).range(1..=100))]
    rounds: u32,
    /// Of each file
    #[arg(long, default_value = "512MiB")]
    size: ByteSize,
    #[command(flatten)]
    page: Page,
}

pub fn run(options: &Options) -> Result<()> {
    options.page.check(&[SECTION])?;
    let mut rows = BTreeMap::<_, [Samples; 2]>::new();
    for _ in 0..options.rounds {
        for found in Overwrite::measure(&options.dir, options.size.0)? {
            let [fresh, written] = rows.entry((found.block_bytes, found.depth)).or_default();
            fresh.add(found.fresh / MIB as f64);
            written.add(found.written / MIB as f64);
        }
    }
    let header = ["Writes", "Preallocated", "Written before", "Written/preallocated"];
    let mut table = Table::new("Synced writes in MiB/s, with O_DIRECT", header);
    for (&(block_bytes, depth), [fresh, written]) in &rows {
        let label = format!("{}, {depth} in flight", ByteSize(block_bytes));
        let ratio = Cell::ratio(written, fresh);
        table.rows.push(vec![label.into(), fresh.into(), written.into(), ratio]);
    }
    options.page.show(SECTION, &table)
}
