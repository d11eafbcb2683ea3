//! `import.jsonl`, which every log directory has while an import is unfinished.
//!
//! Its first line is a [`Head`]. In the first directory, a line follows for each partition that is
//! whole. Those are never synced: a partition whose line is lost is merely read again.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use skidway_broker::importing::{LEDGER, log_settings};
use skidway_cluster::Overrides;
use skidway_config::Settings;

use crate::scan::Outcome;

const FORMAT: u32 = 1;

const MAX_HEAD_BYTES: u64 = 1 << 20;

#[derive(Serialize, Deserialize)]
pub(super) struct Head {
    format: u32,
    /// The source's fingerprint, in hex.
    source: String,
    node_id: i32,
    pub(super) log_dirs: Vec<PathBuf>,
    /// Whether `log.cleanup.policy` compacts, which decides what gaps are losses.
    compacts: bool,
}

#[derive(Deserialize)]
struct AnyFormat {
    format: u32,
}

impl Head {
    pub(super) fn new(fingerprint: u128, settings: &Settings, log_dirs: Vec<PathBuf>) -> Self {
        let none = Overrides::new();
        let compacts = log_settings(&settings.live(&none, &none).topic(&none)).compaction.is_some();
        let (source, node_id) = (format!("{fingerprint:032x}"), settings.node_id);
        Self { format: FORMAT, source, node_id, log_dirs, compacts }
    }

    /// Whether the ledger in `dir` is of this same import.
    pub(super) fn check_against(&self, dir: &Path) -> Result<()> {
        let (path, mut line) = (dir.join(LEDGER), Vec::new());
        let read =
            |file: File| BufReader::new(file.take(MAX_HEAD_BYTES)).read_until(b'\n', &mut line);
        File::open(&path).and_then(read).with_context(|| format!("cannot read {path:?}"))?;
        let damaged = || format!("{path:?} is damaged; empty log.dirs and import again");
        let AnyFormat { format } = serde_json::from_slice(&line).with_context(damaged)?;
        ensure!(
            format == FORMAT,
            "{path:?} has format version {format}; finish the import with the release that began it"
        );
        let begun: Self = serde_json::from_slice(&line).with_context(damaged)?;
        ensure!(
            begun.source == self.source,
            "{dir:?} holds part of an import from other directories, or Kafka's have changed \
             since; empty log.dirs and import again"
        );
        ensure!(
            (begun.node_id, &begun.log_dirs) == (self.node_id, &self.log_dirs),
            "{dir:?} holds part of an import for node.id {} with log.dirs {:?}; use those again",
            begun.node_id,
            begun.log_dirs
        );
        ensure!(
            begun.compacts == self.compacts,
            "{dir:?} holds part of an import under another log.cleanup.policy; use that again, or \
             empty log.dirs and import again"
        );
        Ok(())
    }
}

pub(crate) struct Ledger {
    path: PathBuf,
    file: Mutex<File>,
    /// From earlier runs, by the name of each partition's directory.
    pub(crate) earlier: HashMap<String, Outcome>,
}

impl Ledger {
    /// Durably gives each directory its ledger, unless it has one.
    pub(super) fn open(dirs: &[PathBuf], head: &Head) -> Result<Self> {
        for dir in dirs.iter().filter(|dir| !dir.join(LEDGER).exists()) {
            create(dir, head).with_context(|| format!("cannot write {:?}", dir.join(LEDGER)))?;
        }
        let path = dirs[0].join(LEDGER);
        let read = || {
            let mut file = File::options().read(true).append(true).open(&path)?;
            let mut earlier = HashMap::new();
            for line in BufReader::new(&file).split(b'\n').skip(1) {
                earlier.extend(serde_json::from_slice::<(String, Outcome)>(&line?).ok());
            }
            // Ends any line that was torn.
            file.write_all(b"\n")?;
            io::Result::Ok((file, earlier))
        };
        let (file, earlier) = read().with_context(|| format!("cannot use {path:?}"))?;
        Ok(Self { path, file: Mutex::new(file), earlier })
    }

    pub(crate) fn add(&self, name: &str, outcome: &Outcome) -> Result<()> {
        let line = serde_json::to_string(&(name, outcome))? + "\n";
        let written = self.file.lock().expect("nothing panics under it").write_all(line.as_bytes());
        written.with_context(|| format!("cannot write {:?}", self.path))
    }
}

pub(super) fn draft_name() -> String {
    format!("{LEDGER}.new")
}

fn create(dir: &Path, head: &Head) -> io::Result<()> {
    let draft = dir.join(draft_name());
    fs::write(&draft, serde_json::to_string(head)? + "\n")?;
    File::open(&draft)?.sync_all()?;
    fs::rename(draft, dir.join(LEDGER))?;
    File::open(dir)?.sync_all()
}

/// Durably, and the first directory's last.
pub(super) fn remove(dirs: &[PathBuf]) -> Result<()> {
    dirs.iter().rev().try_for_each(|dir| {
        let removed = fs::remove_file(dir.join(LEDGER)).and_then(|()| File::open(dir)?.sync_all());
        removed.with_context(|| format!("cannot remove {:?}", dir.join(LEDGER)))
    })
}
