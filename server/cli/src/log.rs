//! `skidway log dump` and `skidway log verify`.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::rc::Rc;

use anyhow::bail;
use clap::Subcommand;
use skidway_storage::batch::{Batch, Record};
use skidway_storage::disk::Uring;
use skidway_storage::{BytePosition, Finding, inspect};

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Print a line for each batch
    Dump {
        /// A log directory, or one partition's directory
        dir: PathBuf,
        /// Print each record too, with its bytes escaped
        #[arg(long)]
        records: bool,
    },
    /// Check every batch, index and journal, and fail if any record is damaged or missing
    Verify {
        /// A log directory, or one partition's directory
        dir: PathBuf,
    },
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Detail {
    Problems,
    Batches,
    Records,
}

struct Printer<Out> {
    out: Out,
    detail: Detail,
    partitions: u64,
    batches: u64,
    records: u64,
    damaged: u64,
}

impl Command {
    pub(crate) fn run(self) -> anyhow::Result<()> {
        let (dir, detail) = match self {
            Self::Dump { dir, records: true } => (dir, Detail::Records),
            Self::Dump { dir, records: false } => (dir, Detail::Batches),
            Self::Verify { dir } => (dir, Detail::Problems),
        };
        let out = BufWriter::new(io::stdout().lock());
        let mut printer =
            Printer { out, detail, partitions: 0, batches: 0, records: 0, damaged: 0 };
        let report = |finding: Finding<'_>| printer.print(finding).unwrap_or_else(exit_unheard);
        skidway_broker::runtime::block_on(None, async |_| {
            inspect(Rc::new(Uring), &dir, report).await
        })??;

        let Printer { mut out, partitions, batches, records, damaged, .. } = printer;
        if detail == Detail::Problems {
            writeln!(out, "checked: partitions={partitions} batches={batches} records={records}")?;
        }
        out.flush().unwrap_or_else(exit_unheard);
        match damaged {
            0 => Ok(()),
            1 => bail!("found damage in one place"),
            _ => bail!("found damage in {damaged} places"),
        }
    }
}

/// A dump is long, and often piped to something that stops reading.
fn exit_unheard(error: io::Error) {
    if error.kind() != io::ErrorKind::BrokenPipe {
        eprintln!("skidway: cannot write the output: {error}");
    }
    std::process::exit(1);
}

impl<Out: Write> Printer<Out> {
    fn print(&mut self, finding: Finding<'_>) -> io::Result<()> {
        let out = &mut self.out;
        match finding {
            Finding::Partition(_) => self.partitions += 1,
            Finding::Start(start) if start.0 > 0 && self.detail >= Detail::Batches => {
                writeln!(out, "log start offset={start}")?
            }
            Finding::Segment(path) if self.detail >= Detail::Batches => {
                writeln!(out, "segment {path:?}")?
            }
            Finding::Start(_) | Finding::Segment(_) => {}
            Finding::Batch(position, batch) => self.print_batch(position, batch)?,
            Finding::Damage(error) => {
                self.damaged += 1;
                writeln!(out, "damage: {error}")?;
            }
            Finding::TornTail(error) => {
                writeln!(out, "note: the next start mends an unfinished write: {error}")?
            }
            Finding::Rebuildable(path) => {
                writeln!(out, "note: {path:?} is missing or damaged, and will be rebuilt")?
            }
            Finding::Unreplayed(path, bytes) => writeln!(
                out,
                "note: {path:?} was not closed; the next start moves its {bytes} bytes of batches to their segments"
            )?,
        }
        Ok(())
    }

    fn print_batch(&mut self, position: BytePosition, batch: Batch<'_>) -> io::Result<()> {
        let header = batch.header();
        self.batches += 1;
        self.records += header.record_count as u64;
        if self.detail >= Detail::Batches {
            writeln!(
                self.out,
                "batch offsets={}-{} records={} position={position} bytes={} epoch={} codec={} \
                 max_timestamp={} producer={} producer_epoch={} sequence={}",
                header.base_offset,
                header.last_offset(),
                header.record_count,
                header.size,
                header.leader_epoch,
                header.codec(),
                header.max_timestamp,
                header.producer_id,
                header.producer_epoch,
                header.base_sequence,
            )?;
        }
        if self.detail == Detail::Records {
            let print = |record: Record<'_>| {
                print_record(&mut self.out, record).unwrap_or_else(exit_unheard)
            };
            if let Err(cause) = batch.for_each_record(print) {
                self.damaged += 1;
                writeln!(self.out, "damage: {cause}")?;
            }
        }
        Ok(())
    }
}

fn print_record(out: &mut impl Write, record: Record<'_>) -> io::Result<()> {
    let quoted = |bytes: Option<&[u8]>| {
        bytes.map_or("null".into(), |bytes| format!("\"{}\"", bytes.escape_ascii()))
    };
    let Record { offset, timestamp, key, value, headers } = record;
    write!(
        out,
        "  record offset={offset} timestamp={timestamp} key={} value={}",
        quoted(key),
        quoted(value)
    )?;
    for (key, value) in headers {
        write!(out, " header:{}={}", quoted(Some(key)), quoted(value))?;
    }
    writeln!(out)
}
