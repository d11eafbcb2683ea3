//! The directories in `log.dirs`, from empty to a node's.

mod ledger;
mod space;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use skidway_broker::importing::{Claim, LEDGER, name_each_other};
use skidway_cluster::{ClusterId, NodeId, Record};
use skidway_config::Settings;
use skidway_quorum::{DIRECTORY_NAME, Options, Quorum};

use self::ledger::Head;
pub(crate) use self::ledger::Ledger;
use crate::plan::Job;
use crate::source::{Source, names_in};

/// What an empty ext4 file system has.
pub(crate) const LOST: &str = "lost+found";

/// Directories that are empty or missing, or hold part of an import from the same source.
pub(crate) struct Target<'a> {
    settings: &'a Settings,
    head: Head,
    /// The place in `log.dirs` of everything that is there, by its name.
    present: BTreeMap<String, usize>,
}

/// The same, once they are locked and no broker will start on them.
pub(crate) struct Site<'a> {
    pub(crate) dirs: &'a [PathBuf],
    pub(crate) ledger: Ledger,
    /// Each job's place in `dirs`.
    pub(crate) places: Vec<usize>,
    node: NodeId,
    claim: Claim,
}

impl<'a> Target<'a> {
    /// Changes nothing.
    pub(crate) fn inspect(settings: &'a Settings, source: &Source) -> Result<Self> {
        let dirs = settings.log_dirs.iter().map(|dir| resolved(dir));
        let head = Head::new(source.fingerprint, settings, dirs.collect::<Result<_>>()?);
        for dir in &head.log_dirs {
            if let Some(kafkas) = source.dirs.iter().find(|it| dir.starts_with(&it.path)) {
                bail!(
                    "log.dirs has {dir:?}, and nothing may be written within {:?}; give the import \
                     somewhere else, as in --override log.dirs=/var/lib/skidway",
                    kafkas.path
                );
            }
        }
        Ok(Self { settings, present: survey(&head)?, head })
    }

    pub(crate) fn claim(mut self, cluster: ClusterId, jobs: &[Job]) -> Result<Site<'a>> {
        let (dirs, node) = (&self.settings.log_dirs, NodeId(self.settings.node_id));
        let claim = Claim::new(dirs, node)?;
        // Until they were locked, a broker or another import could have written there.
        self.present = survey(&self.head)?;
        let is_ours = claim.cluster_id().is_none_or(|marked| marked == cluster);
        ensure!(is_ours, "one of log.dirs belongs to another cluster");
        let places = self.place(jobs)?;
        Ok(Site { dirs, ledger: Ledger::open(dirs, &self.head)?, places, node, claim })
    }
}

/// Gives the place of everything in the directories, all of which must be this import's own.
fn survey(head: &Head) -> Result<BTreeMap<String, usize>> {
    let (mut present, mut is_resuming, mut bare) = (BTreeMap::new(), false, None);
    for (place, dir) in head.log_dirs.iter().enumerate() {
        let mut names = if dir.exists() { names_in(dir)? } else { Vec::new() };
        names.retain(|name| name != LOST && *name != ledger::draft_name());
        let has_ledger = names.iter().any(|name| name == LEDGER);
        if has_ledger {
            head.check_against(dir)?;
            // The first directory is the first to get its ledger, and the last to lose it.
            is_resuming |= place == 0;
        }
        if let Some(name) = names.first() {
            // None loses its ledger before all are marked.
            let is_ours = is_resuming && (has_ledger || name_each_other(&head.log_dirs[0], dir)?);
            ensure!(
                is_ours,
                "{dir:?} is not empty: it has {name:?}; an import needs empty log.dirs"
            );
        } else {
            bare = Some(dir);
        }
        present.extend(names.into_iter().map(|name| (name, place)));
    }
    // Each gets its ledger before any gets anything else.
    if let Some(dir) = bare.filter(|_| present.keys().any(|name| name != LEDGER)) {
        bail!(
            "{dir:?} is missing or empty, and this import has written there; mount it, or empty all \
             of log.dirs and import again"
        );
    }
    Ok(present)
}

impl Site<'_> {
    /// The partitions must be whole and synced. Afterwards everything is, and a broker may start.
    pub(crate) fn finish(&mut self, cluster: ClusterId, records: Vec<Record>) -> Result<()> {
        let (dir, metadata) = (&self.dirs[0], self.dirs[0].join(DIRECTORY_NAME));
        match fs::remove_dir_all(&metadata) {
            Err(error) if error.kind() != ErrorKind::NotFound => {
                return Err(error).with_context(|| format!("cannot remove {metadata:?}"));
            }
            _ => skidway_quorum::found(dir, self.node, records)?,
        }
        // Proves that it opens, and lets it do what a first start does.
        let options =
            Options { cluster_id: Some(cluster), ..Options::alone(dir.clone(), self.node) };
        Quorum::start(options)?.shutdown()?;
        self.claim.mark(cluster)?;
        ledger::remove(self.dirs)
    }
}

/// With links followed as far as it exists.
fn resolved(dir: &Path) -> Result<PathBuf> {
    let mut resolved = PathBuf::new();
    for part in path::absolute(dir).with_context(|| format!("cannot use {dir:?}"))?.components() {
        if part == path::Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(part);
            resolved = resolved.canonicalize().unwrap_or(resolved);
        }
    }
    Ok(resolved)
}
