//! When a group's member sends heartbeats, commits and joins again.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use skidway_client::Cluster;
use skidway_client::cluster::Offsets;
use skidway_client::group::{Member, Standing};

use super::reader::Reader;
use crate::commands::output;

/// Between heartbeats, and between commits.
const INTERVAL: Duration = Duration::from_secs(1);

const UNCOMMITTED: &str = "the group moved on before a commit, so some records will be read again";

pub(super) struct Membership {
    member: Member,
    must_join: bool,
    last_heartbeat: Instant,
    committed: Offsets,
}

impl Membership {
    pub(super) fn new(group: &str, topic: &str) -> Self {
        let member = Member::new(group, vec![topic.to_owned()]);
        Self { member, must_join: true, last_heartbeat: Instant::now(), committed: Offsets::new() }
    }

    pub(super) fn must_join(&self) -> bool {
        self.must_join
    }

    /// Gives up the reader's partitions, and sets it to those that the group assigns next.
    pub(super) fn join(&mut self, cluster: &mut Cluster, reader: &mut Reader) -> Result<()> {
        if !self.commit(cluster, &reader.positions)? {
            output::warn(UNCOMMITTED);
        }
        reader.clear();
        let assigned = self.member.join(cluster).with_context(|| self.cannot("join"))?;
        (self.must_join, self.last_heartbeat) = (false, Instant::now());

        let committed = cluster.committed_offsets(self.member.group());
        self.committed = committed.with_context(|| self.cannot("read the offsets of"))?;
        let mut new = Vec::new();
        for partition in assigned {
            match self.committed.get(&partition) {
                Some(&offset) => _ = reader.positions.insert(partition, offset),
                None => new.push(partition),
            }
        }
        reader.start(cluster, new, reader.fallback)
    }

    /// Does nothing unless a heartbeat is due.
    pub(super) fn keep_alive(&mut self, cluster: &mut Cluster, positions: &Offsets) -> Result<()> {
        if positions.is_empty() && self.must_join || self.last_heartbeat.elapsed() < INTERVAL {
            return Ok(());
        }
        let is_committed = self.commit(cluster, positions)?;
        let standing = self.member.heartbeat(cluster).with_context(|| self.cannot("stay in"))?;
        self.must_join |= !is_committed || standing == Standing::MustJoin;
        self.last_heartbeat = Instant::now();
        Ok(())
    }

    pub(super) fn commit_last(&mut self, cluster: &mut Cluster, positions: &Offsets) -> Result<()> {
        ensure!(self.commit(cluster, positions)?, UNCOMMITTED);
        Ok(())
    }

    pub(super) fn leave(self, cluster: &mut Cluster) -> Result<()> {
        let context = self.cannot("leave");
        self.member.leave(cluster).context(context)
    }

    /// Whether the group now has these positions.
    fn commit(&mut self, cluster: &mut Cluster, positions: &Offsets) -> Result<bool> {
        let mut moved = positions.clone();
        moved.retain(|partition, offset| self.committed.get(partition) != Some(offset));
        if moved.is_empty() {
            return Ok(true);
        }
        let standing = self.member.commit(cluster, &moved);
        let is_current = standing.with_context(|| self.cannot("commit to"))? == Standing::Current;
        if is_current {
            self.committed.extend(moved);
        }
        Ok(is_current)
    }

    fn cannot(&self, act: &str) -> String {
        format!("cannot {act} group {:?}", self.member.group())
    }
}
