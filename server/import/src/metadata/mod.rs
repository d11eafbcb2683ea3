//! Reads `__cluster_metadata`: its newest snapshot, then the log from there on.
//!
//! KRaft keeps no high watermark on disk, so every whole batch counts, as it would if that node
//! were elected. Where there are several nodes' logs, the one that Raft would elect is used.

mod fields;
mod state;

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use skidway_storage::batch::Batch;
use skidway_storage::{LeaderEpoch, Offset};

use self::state::Replay;
pub(crate) use self::state::{
    Acl, BROKER_RESOURCE, Entity, Metadata, Partition, TOPIC_RESOURCE, Topic,
};
use crate::Notes;
use crate::source::{Batches, LogFiles, METADATA_DIR, Segment, Source, Step, names_in};

/// The key of the control record that ends a snapshot: its version and type.
const FOOTER_KEY: [u8; 4] = [0, 0, 0, 4];

/// A log's last epoch, and its end.
type Reach = (LeaderEpoch, Offset);

impl Metadata {
    pub(crate) fn read(source: &Source, notes: &mut Notes) -> Result<Self> {
        let (mut furthest, mut failures) = (None::<(Reach, Self)>, Vec::new());
        for dir in source.dirs.iter().filter(|dir| dir.has_metadata) {
            let (was_clean, dir) =
                (source.has_stopped_cleanly(dir.node), dir.path.join(METADATA_DIR));
            match read_log(&dir, was_clean, notes) {
                Ok(read) if furthest.as_ref().is_none_or(|best| read.0 > best.0) => {
                    furthest = Some(read)
                }
                Ok(_) => {}
                Err(cause) => {
                    failures.push(cause.context(format!("cannot use the metadata in {dir:?}")))
                }
            }
        }
        for failure in failures {
            if furthest.is_none() {
                return Err(failure);
            }
            notes.lose(format!("Another node's metadata is taken, and may be older: {failure:#}."));
        }
        furthest.map(|(_, metadata)| metadata).with_context(|| {
            format!(
                "no directory has {METADATA_DIR}; give --from for each of the broker's log.dirs, \
                 and for its metadata.log.dir"
            )
        })
    }
}

fn read_log(dir: &Path, was_clean: bool, notes: &mut Notes) -> Result<(Reach, Metadata)> {
    let (mut replay, mut reach) = (Replay::default(), Reach::default());
    let names = names_in(dir)?;
    if let Some((covered, name)) = names.iter().filter_map(|it| Some((snapshot(it)?, it))).max() {
        read_snapshot(&dir.join(name), &mut replay)?;
        reach = covered;
    }
    let LogFiles { segments, missing, .. } = LogFiles::of(dir)?;
    let mut batches = Batches::new(&segments, reach.1);
    let fault = loop {
        match batches.next()? {
            Step::Batch(header) => {
                let (due, found) = (reach.1, header.base_offset);
                ensure!(found <= due, "offsets {due} to {} are missing", found + -1);
                apply(batches.batch(), due, &mut replay)?;
                reach = (header.leader_epoch, header.next_offset());
            }
            Step::Fault(fault) => break Some(fault),
            Step::End => break batches.take_padding(),
        }
    };
    if let Some(fault) = fault {
        ensure!(fault.is_last && !was_clean, "{fault}");
        notes.leave(format!(
            "A torn write at offset {} of the metadata log, with any change that it made to topics, \
             settings, ACLs or users: {fault}.",
            reach.1
        ));
    }
    if let Some(base) = missing.range(reach.1..).next() {
        bail!("the segment at offset {base} is missing, and only its index is left");
    }
    ensure!(batches.end() <= reach.1, "offsets {} to {} are missing", reach.1, batches.end() + -1);
    Ok((reach, replay.finish()))
}

/// From a name such as `00000000000000000123-0000000004.checkpoint`.
fn snapshot(name: &str) -> Option<Reach> {
    let (end, epoch) = name.strip_suffix(".checkpoint")?.split_once('-')?;
    Some((LeaderEpoch(epoch.parse().ok()?), Offset(end.parse().ok()?)))
}

fn read_snapshot(path: &Path, replay: &mut Replay) -> Result<()> {
    let file = [Segment::at(Offset(0), path.to_owned())?];
    let (mut batches, mut has_ended) = (Batches::new(&file, Offset(0)), false);
    loop {
        match batches.next()? {
            Step::Batch(header) => {
                let batch = batches.batch();
                apply(batch, Offset(0), replay).with_context(|| format!("in {path:?}"))?;
                batch.for_each_record(|record| {
                    has_ended = header.is_control() && record.key == Some(&FOOTER_KEY);
                })?;
            }
            Step::Fault(fault) => bail!("{fault}"),
            Step::End if has_ended => return Ok(()),
            Step::End => bail!("{path:?} is cut short"),
        }
    }
}

/// Control batches are about KRaft's own elections.
fn apply(batch: Batch<'_>, from: Offset, replay: &mut Replay) -> Result<()> {
    let mut outcome = Ok(());
    batch.for_each_record(|record| {
        if outcome.is_ok() && !batch.header().is_control() && record.offset >= from {
            outcome = (replay.apply(record.value.unwrap_or_default())).map_err(|why| {
                anyhow!("cannot read the record at offset {}: {why}", record.offset)
            });
        }
    })?;
    outcome
}
