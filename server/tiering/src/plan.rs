//! What to upload, release, expire and remove. Nothing here has I/O or a clock.

use std::ops::Range;

use skidway_cluster::{Image, RemoteLog, SegmentName, TopicId};
use skidway_replication::{find, find_remote};
use skidway_storage::{LeaderEpoch, Log, Offset, PartitionId, Retention, Span};

/// An active segment is sealed for its size only once it has one part in this many of `segment.bytes`.
const SMALLEST_SHARE: u64 = 8;

/// A replica's log, as far as decisions go.
#[derive(Clone, Debug)]
pub struct Local {
    pub start: Offset,
    pub deleted_before: Offset,
    /// The last stable offset, which is never past the high watermark.
    pub stable: Offset,
    pub committed: Offset,
    pub spans: Vec<Span>,
    pub epochs: Vec<(LeaderEpoch, Offset)>,
    pub damage: Vec<Range<Offset>>,
}

/// What decides whether an active segment is sealed before it is full.
#[derive(Clone, Copy, Debug)]
pub struct Sealing {
    /// The local one.
    pub retention: Retention,
    pub segment_bytes: u64,
    /// A time on the broker's clock by which the segment had its first batch.
    pub begun_ms: i64,
    pub least_open_ms: i64,
}

/// What becomes of the objects of a segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Recorded,
    /// A later image may record it.
    Undecided,
    /// No image from this one on records it.
    Orphaned,
}

impl Local {
    pub fn of(log: &Log) -> Self {
        Self {
            start: log.start_offset(),
            deleted_before: log.deleted_before(),
            stable: log.last_stable_offset(),
            committed: log.high_watermark(),
            spans: log.spans(),
            epochs: log.epoch_starts(),
            damage: log.damage(),
        }
    }

    /// The sealed segments that have records after `end`.
    fn sealed_after(&self, end: Offset) -> impl Iterator<Item = &Span> {
        self.spans.iter().filter(move |span| span.is_sealed && span.offsets.end > end)
    }

    /// The rest of the first segment that the store lacks, if that is sealed and stable. Replicas roll
    /// at different offsets, so it may begin inside one.
    pub fn next_upload(&self, remote: &RemoteLog) -> Option<Span> {
        let from = Offset(remote.end()).max(self.start);
        let span = self.sealed_after(from).next().filter(|span| span.offsets.end <= self.stable)?;
        Some(Span { offsets: from..span.offsets.end, ..span.clone() })
    }

    pub fn bytes_to_upload(&self, remote: &RemoteLog) -> u64 {
        self.sealed_after(Offset(remote.end())).map(|span| span.bytes).sum()
    }

    /// The first of `span`'s records that are known to be damaged, so that an upload would fail there.
    pub fn damage_in(&self, span: &Span) -> Option<Range<Offset>> {
        let Range { start, end } = span.offsets;
        self.damage.iter().find(|damage| damage.start < end && start < damage.end).cloned()
    }

    /// The first offset that is neither deleted, nor in the store, nor here, if there is one.
    pub fn lost_from(&self, remote: &RemoteLog) -> Option<Offset> {
        Some(Offset(remote.end()).max(self.deleted_before)).filter(|&end| end < self.start)
    }

    /// How far this replica, or another that starts at `other_start`, has released records that the
    /// store has since given up.
    pub fn discarded_before(&self, remote: &RemoteLog, other_start: Offset) -> Offset {
        // Tiering may be on again.
        let first = remote.segments().next().map_or(i64::MAX, |it| it.name.start);
        let released = self.start.max(other_start.min(self.committed));
        released.min(Offset(remote.discarded_before().min(first)))
    }

    /// Whether local retention wants the active segment gone, which must first be sealed and uploaded.
    /// Each remote segment counts toward the cluster's limit, so a young or small one waits.
    pub fn is_active_overdue(&self, remote: &RemoteLog, sealing: Sealing, now_ms: i64) -> bool {
        let Sealing { retention, segment_bytes, begun_ms, least_open_ms } = sealing;
        self.spans.last().is_some_and(|span| {
            let by_size =
                retention.bytes == Some(0) && span.bytes >= segment_bytes / SMALLEST_SHARE;
            // Its records' own times may be old from the moment that they come.
            let by_time = retention.ms.is_some_and(|ms| {
                now_ms.saturating_sub(span.latest_ms) > ms
                    && now_ms.saturating_sub(begun_ms) > ms.max(least_open_ms)
            });
            (by_size || by_time) && !span.is_sealed && span.offsets.end > Offset(remote.end())
        })
    }

    /// How far the replica may give up its own copy. That is never past what the store has.
    pub fn releasable(&self, remote: &RemoteLog, local: Retention, now_ms: i64) -> Offset {
        let limit = Offset(remote.end()).min(self.committed);
        let ages = self.spans.iter().map(|span| (span.offsets.end, span.bytes, span.latest_ms));
        let bytes = self.spans.iter().map(|span| span.bytes).sum();
        // Where the store's copy is the better one, it serves at once.
        let inferior = self.damage.iter().map(|damage| damage.end).chain(self.differences(remote));
        let ends =
            inferior.filter(|&end| end <= limit).chain(expired(ages, bytes, local, limit, now_ms));
        ends.fold(self.start, Offset::max)
    }

    /// How far the partition's own retention has come, over the remote and local records together.
    pub fn expired_before(
        &self,
        remote: &RemoteLog,
        total: Retention,
        now_ms: i64,
    ) -> Option<Offset> {
        let end = Offset(remote.end());
        // One that is partly uploaded counts only once, so size never takes too much.
        let local = self.spans.iter().filter(|span| span.offsets.end > end).map(|span| {
            let is_counted = span.offsets.start < end && self.start < end;
            (span.offsets.end, if is_counted { 0 } else { span.bytes }, span.latest_ms)
        });
        let bytes = remote.bytes() + local.clone().map(|(_, bytes, _)| bytes).sum::<u64>();
        let remote = remote.segments().map(|it| (Offset(it.end), it.bytes, it.latest_ms));
        expired(remote.chain(local), bytes, total, self.committed, now_ms)
    }

    /// The ends of the remote segments whose last record is another than this log has there. It takes
    /// more than one election that loses records.
    fn differences(&self, remote: &RemoteLog) -> impl Iterator<Item = Offset> {
        let differing = remote.segments_from(self.start.0).filter(|segment| {
            let begun = self.epochs.partition_point(|&(_, start)| start.0 < segment.end);
            let (ours, theirs) = (self.epochs[..begun].last(), segment.epochs.last());
            ours.zip(theirs).is_some_and(|(ours, theirs)| ours.0 != LeaderEpoch(theirs.0))
        });
        differing.map(|segment| Offset(segment.end))
    }
}

/// The end of the run of oldest segments that have expired. Each is its end, its size and its time.
fn expired(
    segments: impl Iterator<Item = (Offset, u64, i64)>,
    total_bytes: u64,
    retention: Retention,
    limit: Offset,
    now_ms: i64,
) -> Option<Offset> {
    let mut bytes_after = total_bytes;
    let run = segments.take_while(|&(end, bytes, latest_ms)| {
        bytes_after -= bytes;
        end <= limit && has_expired(retention, bytes_after, latest_ms, now_ms)
    });
    run.last().map(|(end, ..)| end)
}

fn has_expired(retention: Retention, bytes_after: u64, latest_ms: i64, now_ms: i64) -> bool {
    retention.bytes.is_some_and(|bytes| bytes_after >= bytes)
        || retention.ms.is_some_and(|ms| now_ms.saturating_sub(latest_ms) > ms)
}

/// The image may be of any age. A topic that it lacks may be yet to come, unless it records a deletion.
pub fn fate(image: &Image, id: PartitionId, name: SegmentName) -> Fate {
    let (Some((_, partition)), Some(remote)) = (find(image, id), find_remote(image, id)) else {
        let is_deleted = image.remote_logs().awaits_removal(TopicId(id.topic));
        return if is_deleted { Fate::Orphaned } else { Fate::Undecided };
    };
    if remote.contains(name) {
        Fate::Recorded
    } else if name.leader_epoch < partition.leader_epoch || name.generation < remote.generation() {
        Fate::Orphaned
    } else {
        Fate::Undecided
    }
}
