//! Shares the partitions out among the log directories, and checks that they will fit.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use skidway_storage::arrival_dir_name;
use walkdir::WalkDir;

use super::Target;
use crate::copy::{JOURNAL_BYTES, workers};
use crate::plan::Job;

/// For a partition's directory and small files, and its part of the metadata.
const PARTITION_BYTES: u64 = 32 << 10;

/// A file system, which several log directories may share.
struct Disk<'a> {
    dir: &'a Path,
    free: u64,
    needed: u64,
}

impl Target<'_> {
    /// Gives each job's place in `log.dirs`. One that has been begun stays where it is.
    pub(crate) fn place(&self, jobs: &[Job]) -> Result<Vec<usize>> {
        let (dirs, mut disks, mut devices) = (&self.head.log_dirs, BTreeMap::new(), Vec::new());
        for dir in dirs {
            let (device, free) = free_space(dir).with_context(|| format!("cannot use {dir:?}"))?;
            let disk = Disk { dir, free, needed: self.settings.min_free_bytes };
            let disk = disks.entry(device).or_insert(disk);
            disk.needed = disk.needed.saturating_add(JOURNAL_BYTES * workers(self.settings) as u64);
            devices.push(device);
        }

        let begun = |job: &Job| {
            let names = [job.name.clone(), arrival_dir_name(job.id)];
            names.into_iter().find_map(|name| Some((*self.present.get(&name)?, name)))
        };
        let mut order = Vec::from_iter(jobs.iter().enumerate());
        order.sort_by_cached_key(|(_, job)| (begun(job).is_none(), Reverse(estimate(job))));
        let (mut places, mut counts) = (vec![0; jobs.len()], vec![0; dirs.len()]);
        for (index, job) in order {
            let (place, needed) = match begun(job) {
                Some((place, name)) if name == job.name => (place, 0),
                Some((place, name)) => {
                    (place, estimate(job).saturating_sub(bytes_in(&dirs[place].join(name))))
                }
                // By count, as a broker balances them, among those with room.
                None => {
                    let rank = |&place: &usize| {
                        let Disk { free, needed, .. } = disks[&devices[place]];
                        (needed.saturating_add(estimate(job)).saturating_sub(free), counts[place])
                    };
                    ((0..dirs.len()).min_by_key(rank).expect("there is one"), estimate(job))
                }
            };
            let disk = disks.get_mut(&devices[place]).expect("each has its disk");
            disk.needed = disk.needed.saturating_add(needed);
            counts[place] += 1;
            places[index] = place;
        }
        for Disk { dir, free, needed } in disks.into_values() {
            ensure!(
                needed <= free,
                "the disk of {dir:?} has {} free, and the import needs about {} there, \
                 skidway.min.free.bytes included",
                ByteSize(free),
                ByteSize(needed)
            );
        }
        Ok(places)
    }
}

/// Indexes take up to a part in 200. Each gap that compaction has left takes an empty batch.
fn estimate(job: &Job) -> u64 {
    let active = job.replica.segments.last();
    let bytes = job.replica.bytes() - active.map_or(0, |it| it.bytes - it.allocated_bytes);
    PARTITION_BYTES + bytes + bytes / if job.settings.compaction.is_some() { 4 } else { 100 }
}

/// Also gives the device. The directory need not exist yet.
fn free_space(dir: &Path) -> Result<(u64, u64)> {
    let existing = dir.ancestors().find(|dir| dir.exists()).context("it has no parent")?;
    let space = rustix::fs::statvfs(existing)?;
    // A file system with no fixed size reports none.
    let free = (space.f_blocks > 0).then(|| space.f_bavail.saturating_mul(space.f_frsize));
    Ok((existing.metadata()?.dev(), free.unwrap_or(u64::MAX)))
}

fn bytes_in(dir: &Path) -> u64 {
    let files = WalkDir::new(dir).max_depth(1).into_iter().flatten();
    files.flat_map(|file| file.metadata()).map(|status| status.len()).sum()
}
