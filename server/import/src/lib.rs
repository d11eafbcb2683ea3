//! Turns a stopped Kafka broker's directories into a Skidway node's.
//!
//! `source` reads Kafka's files, and `metadata` replays its metadata log. `plan` decides from those
//! what the node is to hold. `scan` verifies one partition's batches, and `copy` appends them as a
//! follower would, in the directories of `target`. The metadata is recorded last, and only then may
//! a broker start there.
//!
//! This crate knows Kafka's files, and none of Skidway's formats but that of its own ledger.

mod copy;
mod metadata;
mod plan;
mod report;
mod scan;
mod source;
mod target;

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use skidway_config::Settings;

use crate::copy::Work;
use crate::plan::Plan;
pub use crate::report::{Notes, Report, TopicSummary};
use crate::source::Source;
use crate::target::Target;

pub struct Request<'a> {
    /// Log directories and metadata directories, all of one Kafka cluster.
    pub from: &'a [PathBuf],
    /// Those of the node that is to serve the data.
    pub settings: &'a Settings,
    pub skipped_topics: BTreeSet<String>,
    /// Whether to go on where something acknowledged may be missing.
    pub accepts_loss: bool,
    /// Whether to do everything but write.
    pub is_dry_run: bool,
}

/// Told how many of the source's bytes are done, and of how many, from any thread.
pub type Progress<'a> = &'a (dyn Fn(u64, u64) + Sync);

/// Carries on from an earlier call with the same source, if that did not finish.
pub fn import(request: &Request<'_>, progress: Progress<'_>) -> Result<Report> {
    check_node(request.settings)?;
    let source = Source::open(request.from)?;
    let target = Target::inspect(request.settings, &source)?;
    let plan = Plan::new(request, &source)?;
    plan.notes.check_losses(request.accepts_loss)?;
    // For its check of the space, before any directory is made.
    target.place(&plan.partitions)?;

    let work = Work::new(request, &plan.partitions, progress);
    if request.is_dry_run {
        let outcomes = work.verify()?;
        source.check_unchanged()?;
        return Ok(Report::new(plan, outcomes, 0));
    }
    let mut site = target.claim(plan.cluster_id, &plan.partitions)?;
    let (outcomes, resumed) = work.copy(&site)?;
    source.check_unchanged()?;
    site.finish(plan.cluster_id, plan.records_after(&outcomes))?;
    Ok(Report::new(plan, outcomes, resumed))
}

/// Two imports that name each other would be two clusters under one id.
fn check_node(Settings { quorum, node_id, .. }: &Settings) -> Result<()> {
    let names_others =
        quorum.voters.keys().any(|id| id != node_id) || !quorum.bootstrap_servers.is_empty();
    ensure!(
        quorum.is_broker && quorum.is_controller && !names_others,
        "an import makes a cluster of one node, so its settings must make that both broker and \
         controller, and name no other voter; import on one machine, and then add empty nodes"
    );
    Ok(())
}
