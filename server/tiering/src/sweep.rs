//! Removes a partition's objects that the metadata will never record again: those of expired segments
//! and of failed uploads.

use std::time::Instant;

use skidway_cluster::{Alteration, Image, SegmentName};

use crate::keys::parse_segment;
use crate::plan::{Fate, fate};
use crate::rounds::Leader;
use crate::{Error, Tiering};

/// In one turn of a partition.
const SEGMENTS_AT_ONCE: usize = 16;

/// Uploads go on while listings fail, until this many have failed too and left objects behind.
const MAX_UNSWEPT_UPLOADS: u32 = 8;

/// Where one partition's sweep stands.
#[derive(Default)]
pub(crate) struct Sweep {
    /// When it last listed the store, and which recorded segment was the oldest then.
    listed: Option<(Instant, Option<SegmentName>)>,
    orphans: Vec<SegmentName>,
    /// Since the last listing.
    failed_uploads: u32,
    /// Set by a listing that fails, which may have taken long, so that uploads have time in between.
    rests_until: Option<Instant>,
}

impl Sweep {
    pub(crate) fn request(&mut self) {
        self.listed = None;
    }

    pub(crate) fn note_failed_upload(&mut self) {
        self.failed_uploads += 1;
        self.request();
    }

    /// Fails if uploads must wait for a listing.
    pub(crate) fn check_litter(&self) -> Result<(), Error> {
        match self.failed_uploads {
            ..MAX_UNSWEPT_UPLOADS => Ok(()),
            count => Err(Error::Unswept(count)),
        }
    }
}

impl Tiering {
    /// Lists the partition's objects, if that is due.
    pub(crate) async fn survey(&self, leader: &Leader, sweep: &mut Sweep) -> Result<(), Error> {
        let Some(remote) = self.replicator.remote_log(leader.id()) else { return Ok(()) };
        let (now, oldest) = (self.runtime.now(), remote.segments().next().map(|it| it.name));
        let is_fresh = |(at, then)| then == oldest && now - at < self.settings.sweep_interval;
        let is_resting = sweep.rests_until.is_some_and(|until| now < until);
        if sweep.orphans.is_empty() && !sweep.listed.is_some_and(is_fresh) && !is_resting {
            let rest =
                |_: &_| sweep.rests_until = Some(self.runtime.now() + self.settings.interval);
            let (orphans, is_complete) = self.find_orphans(leader).await.inspect_err(rest)?;
            let listed = is_complete.then_some((now, oldest));
            *sweep = Sweep { listed, orphans, ..Sweep::default() };
        }
        Ok(())
    }

    /// Removes some of the orphans that a survey found. True if there are more.
    pub(crate) async fn sweep(&self, leader: &Leader, sweep: &mut Sweep) -> Result<bool, Error> {
        for _ in 0..SEGMENTS_AT_ONCE {
            let Some(name) = sweep.orphans.pop() else { break };
            let removed = self.store()?.remove(self.keys()?.segment(leader.id(), name)).await;
            removed.inspect_err(|_| *sweep = Sweep::default())?;
        }
        Ok(!sweep.orphans.is_empty())
    }

    /// Also says whether the fate of all the others is known.
    async fn find_orphans(&self, leader: &Leader) -> Result<(Vec<SegmentName>, bool), Error> {
        let (id, epoch) = (leader.id(), leader.term.epoch());
        let listed = self.store()?.list(self.keys()?.partition(id)).await?;
        let (image, mut unrecorded) = (self.replicator.image(), Vec::new());
        for name in listed.iter().filter_map(|name| parse_segment(name)) {
            unrecorded.extend((fate(&image, id, name) != Fate::Recorded).then_some(name));
            self.host.yield_if_needed().await;
        }
        // This term has given these up, but a request to record one may still be on its way.
        let is_abandoned = |image: &Image, name: SegmentName| {
            name.leader_epoch == epoch.0 && fate(image, id, name) == Fate::Undecided
        };
        if let Some(name) = unrecorded.iter().find(|&&name| is_abandoned(&image, name)) {
            self.alter(id, epoch, Alteration::Fence { generation: name.generation }).await;
        }
        let image = self.replicator.image();
        let is_complete = !unrecorded.iter().any(|&name| is_abandoned(&image, name));
        unrecorded.retain(|&name| fate(&image, id, name) == Fate::Orphaned);
        Ok((unrecorded, is_complete))
    }
}
