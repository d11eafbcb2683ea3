//! What must hold of tiered topics, throughout and in the end, and a consumer of their old records.

use std::collections::BTreeSet;
use std::rc::Rc;

use futures_lite::FutureExt;
use futures_lite::future::{block_on, poll_once};
use skidway_replication::find_remote;
use skidway_storage::{Aborted, Batches, Limit, Log, Offset, Watch};
use skidway_tiering::keys::Keys;
use skidway_tiering::plan::Local;
use skidway_tiering::{Error, Reading, WholeLog};

use crate::controller::CONTROLLER;
use crate::settings::tier_policy;
use crate::verdict::records;
use crate::world::{Subject, World};

impl World {
    fn keys(&self) -> Keys {
        Keys::of(&self.image()).expect("a store is adopted before the first upload")
    }

    fn tiered(&self) -> impl Iterator<Item = Subject> {
        self.scenario.subjects().filter(|&subject| tier_policy(self.scenario, subject).is_some())
    }

    /// One fetch, which waits for the store.
    pub(crate) async fn read_whole(
        &self,
        log: &WholeLog,
        from: Offset,
        max_bytes: usize,
        only_stable: bool,
    ) -> Result<(Batches, Vec<Aborted>), Error> {
        loop {
            let (limit, watch) = (Limit { max_bytes, at_least_one: true }, Watch::new(1));
            match log.read(from, limit, only_stable, Some(&watch)).await? {
                Reading::Done(read, aborted) => {
                    if from < log.local().start_offset() {
                        self.note(if aborted.is_empty() { "cold read" } else { "cold abort" });
                    }
                    return Ok((read, aborted));
                }
                Reading::Pending => watch.wait().or(self.sleep(500..=500)).await,
            }
        }
    }

    /// Reads from anywhere on any replica. What it is given must be right.
    pub(crate) async fn browse_old_records(self: Rc<Self>) {
        while self.is_writing.get() {
            self.sleep(1..200).await;
            let node = self.random.borrow_mut().choice(&self.nodes).unwrap();
            let (Some(log), world) = (node.whole_log(Subject::Kept), self.clone()) else {
                continue;
            };
            let (start, end) = (log.start_offset(), log.local().high_watermark());
            if start == end {
                continue;
            }
            let from = Offset(self.number(start.0 as u64..end.0 as u64) as i64);
            node.spawn(async move {
                let max_bytes = world.number(..1_000) as usize;
                let Ok((read, _)) = world.read_whole(&log, from, max_bytes, false).await else {
                    return;
                };
                let (found, history) = (records(&read), world.history(Subject::Kept).borrow());
                assert!(found.contains_key(&from), "a read from {from} gives {found:?}");
                for (offset, (epoch, entry)) in found {
                    assert_eq!(entry, history.entry(offset, epoch));
                }
            });
        }
    }

    /// Cuts a follower off until its leader has released records that it lacks, and has it rebuilt
    /// before it hears from the controller again. A storm seldom comes to that.
    pub(crate) async fn leave_a_follower_behind(&self) {
        self.wait_until_all_have_records().await;
        let id = Subject::Kept.in_image(&self.image()).unwrap().replicas[2];
        let others = self.nodes.iter().map(|node| node.id).chain([CONTROLLER]);
        self.network.cuts.borrow_mut().extend(others.flat_map(|it| [(id, it), (it, id)]));
        // Until its connections have timed out, with the records that were on their way.
        self.sleep(7_000..=7_000).await;

        let log = || self.node(id).replica(Subject::Kept).unwrap().log();
        let is_passed = || {
            let leader = self.any_leader(Subject::Kept);
            leader.is_some_and(|(_, it)| it.log().start_offset() > log().appended_offset())
        };
        self.wait_until("the leader has released what a follower lacks", is_passed).await;
        let end = log().appended_offset();
        self.network.cuts.borrow_mut().retain(|&way| way == (CONTROLLER, id));
        self.network.mended.notify_waiters();
        self.wait_until("the follower is rebuilt", || log().start_offset() > end).await;
        self.look();
        self.network.cuts.borrow_mut().clear();
        self.network.mended.notify_waiters();
    }

    async fn wait_until_all_have_records(&self) {
        let has_records = |log: &Rc<Log>| log.high_watermark() > Offset(0);
        let holds = || self.logs(Subject::Kept).iter().filter(|it| has_records(it)).count() == 3;
        self.wait_until("every replica has records", holds).await;
    }

    /// A follower that was rebuilt past where its own image says that the store ends must not take
    /// the records in between for lost.
    pub(crate) fn look_at_stale_followers(&self) {
        for node in self.nodes.iter().filter(|_| self.scenario.is_tiered) {
            let Some(log) = node.whole_log(Subject::Kept) else { continue };
            let end = log.last_remote_offset().map_or(0, |(last, _)| last.0 + 1);
            if Offset(end) < log.local().start_offset() && log.local().check().is_ok() {
                let limit = Limit { max_bytes: 1, at_least_one: true };
                let read = block_on(poll_once(log.read(Offset(end), limit, false, None)));
                assert!(matches!(read, Some(Err(Error::Behind))), "offset {end} is passed over");
                self.note("follower behind the store");
            }
        }
    }

    /// No replica has released what the metadata does not record.
    pub(crate) fn look_at_releases(&self) {
        let image = self.image();
        for subject in self.tiered().filter(|&subject| subject != Subject::Expiring) {
            let end = find_remote(&image, subject.id()).map_or(0, |remote| remote.end());
            for replica in self.nodes.iter().filter_map(|node| node.replica(subject)) {
                let start = replica.log().start_offset().0;
                assert!(start <= end, "a replica of {subject:?} starts at {start}, past {end}");
            }
        }
    }

    /// All that the metadata records is in the store, once, and with no gap but for deleted records.
    pub(crate) fn look_at_store(&self) {
        let image = self.image();
        for subject in self.tiered() {
            let remote = find_remote(&image, subject.id()).cloned().unwrap_or_default();
            let (is_whole, mut next) = (subject != Subject::Expiring, 0);
            for segment in remote.segments() {
                let dir = self.keys().segment(subject.id(), segment.name);
                assert!(!self.bucket.removed.borrow().contains(&dir), "{dir} was removed");
                let start = segment.name.start;
                assert!(start == next || (start > next && !is_whole), "{dir} follows {next}");
                next = segment.end;
            }
            if let Some(last) = remote.segments().next_back() {
                let mut objects = self.bucket.under(&self.keys().segment(subject.id(), last.name));
                assert_eq!(objects.pop().map(|(name, _)| name).as_deref(), Some("index.skidway"));
                let bytes = objects.iter().map(|(_, bytes)| bytes.len() as u64);
                assert_eq!(bytes.sum::<u64>(), last.bytes);
            }
        }
    }

    /// In time all is uploaded and released that may be, and the store holds nothing else.
    pub(crate) async fn wait_until_tidy(&self) {
        for subject in self.tiered() {
            let (id, local) = (subject.id(), tier_policy(self.scenario, subject).unwrap().local);
            let remote = || find_remote(&self.image(), id).cloned().unwrap_or_default();
            let is_uploaded = || {
                let leader = self.any_leader(subject);
                leader.is_some_and(|(_, it)| Local::of(&it.log()).bytes_to_upload(&remote()) == 0)
            };
            self.wait_until("all that is sealed is uploaded", is_uploaded).await;
            let is_released = || {
                let mut logs = self.logs(subject).into_iter().map(|log| Local::of(&log));
                logs.all(|it| it.releasable(&remote(), local, 0) == it.start)
            };
            self.wait_until("every replica has released what it may", is_released).await;
            let has_no_orphan = || {
                let (Some(keys), remote) = (Keys::of(&self.image()), remote()) else { return true };
                let stored = self.bucket.dirs_in(&keys.partition(id)).into_iter();
                let stored = stored.map(|name| format!("{}/{name}", keys.partition(id)));
                let recorded = remote.segments().map(|it| keys.segment(id, it.name));
                BTreeSet::from_iter(stored) == BTreeSet::from_iter(recorded)
            };
            self.wait_until("the store holds just what is recorded", has_no_orphan).await;

            if BTreeSet::from_iter(remote().segments().map(|it| it.name.leader_epoch)).len() > 1 {
                self.note("uploaded by several leaders");
            }
        }
    }
}
