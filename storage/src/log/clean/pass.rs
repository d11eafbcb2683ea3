//! One pass over one log: map the dirty keys, then rewrite and swap the segments, oldest first.

use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use super::transfer::{Sink, Source, Throttle};
use crate::batch::Batch;
use crate::compaction::{Aborts, Draft, KeyMap, Sieve, may_merge};
use crate::files::Handle;
use crate::partition::{Open, Segment};
use crate::{CleanerSettings, Compaction, Log, Offset, Result};

/// A segment, and the offset after it.
type Span = (Segment, Offset);

pub(super) struct Pass<'a> {
    log: &'a Rc<Log>,
    throttle: &'a Throttle<'a>,
    sieve: Arc<Sieve>,
}

impl Pass<'_> {
    /// Gives the first offset that is still dirty. The caller holds `reshaping`.
    pub(super) async fn run(
        log: &Rc<Log>,
        settings: CleanerSettings,
        compaction: Compaction,
        dirty: Range<Offset>,
    ) -> Result<Offset> {
        let throttle = &Throttle::new(log, settings.bytes_per_second);
        let holds_markers = log.are_markers_held();
        let aborts = Arc::new(Aborts::new(log.aborted_on_disk(dirty.clone()).await?));
        let keys = map_keys(log, throttle, dirty.clone(), &aborts, settings.key_map_bytes).await?;
        let end = keys.end();
        let last_batches = {
            let state = log.state.borrow();
            // A later one that a power cut or a truncation could take is not yet the last.
            let end = state.progress.synced.offset.min(state.stable_end());
            state.summary.producers.last_batches(end).collect()
        };
        let tombstone_ms = compaction.tombstone_ms;
        let sieve = Arc::new(Sieve {
            keys,
            aborts,
            first_dirty: dirty.start,
            last_batches,
            tombstone_ms,
            holds_markers,
        });

        let mut spans = spans(log, log.start_offset()..end);
        if dirty.is_empty() {
            spans.retain(|&(_, segment_end)| segment_end <= end);
        }
        let pass = Pass { log, throttle, sieve };
        let outcome = pass.clean_all(&spans, dirty.is_empty()).await;
        // Giving back a large map takes milliseconds.
        let sieve = pass.sieve;
        log.shard.off_core(move || drop(sieve)).await;
        outcome.map(|()| end)
    }

    async fn clean_all(&self, mut spans: &[Span], is_for_tombstones: bool) -> Result<()> {
        while let [first @ (segment, _), rest @ ..] = spans {
            let now_ms = self.log.shard.host.runtime.wall_clock_ms();
            let is_worth_it = if is_for_tombstones {
                segment.delete_horizon_ms <= now_ms
            } else {
                self.may_merge(segment, rest.first()) || self.changes(first, now_ms).await?
            };
            spans = if is_worth_it { self.replace_first(spans, now_ms).await? } else { rest };
        }
        Ok(())
    }

    fn may_merge(&self, draft: &Segment, next: Option<&Span>) -> bool {
        next.is_some_and(|(next, end)| may_merge(draft, next, *end, &self.log.settings()))
    }

    /// Reads as far as the first change, which spares the disk a copy of a segment with none.
    async fn changes(&self, &(ref segment, end): &Span, now_ms: i64) -> Result<bool> {
        let sieve = self.sieve.clone();
        let look = move |(changes, open): &mut (bool, Open), batch: Batch<'_>| {
            *changes = *changes || sieve.changes(batch, open, end, now_ms)?;
            Ok(())
        };
        let (mut source, start) =
            (Source::new(self.throttle, segment, end), (false, self.open_before(segment)));
        Ok(source.feed(start, look, async |(changes, _)| Ok(*changes)).await?.0)
    }

    fn open_before(&self, segment: &Segment) -> Open {
        self.log.state.borrow().summary.open_before(segment.base)
    }

    /// Replaces the first segment and as many more as fit in one file, and gives the rest.
    async fn replace_first<'s>(&self, spans: &'s [Span], now_ms: i64) -> Result<&'s [Span]> {
        let file = self.log.dir.cleaned(self.log.next_swap());
        match self.write(&file, spans, now_ms).await {
            Ok((cleaned, erased_before, count)) => {
                self.log.swap(cleaned, spans[count - 1].1, erased_before).await?;
                Ok(&spans[count..])
            }
            Err(error) => self.log.discard(&file).await.and(Err(error)),
        }
    }

    /// Also tells how far tombstones were removed, and how many of `spans` went into the file.
    async fn write(
        &self,
        file: &Handle,
        spans: &[Span],
        now_ms: i64,
    ) -> Result<(Segment, Offset, usize)> {
        let (first, interval) = (&spans[0].0, self.log.settings().index_interval_bytes);
        let mut draft = Draft::new(first.base, self.open_before(first), interval);
        let (mut sink, mut count) = (Sink::new(self.throttle, file), 0);
        while count == 0 || self.may_merge(&draft.segment, spans.get(count)) {
            let ((segment, end), sieve) = (&spans[count], self.sieve.clone());
            draft.latest_ms = draft.latest_ms.max(segment.latest_ms());
            let add = move |draft: &mut Draft, batch: Batch<'_>| draft.add(&sieve, batch, now_ms);
            let write =
                async |draft: &mut Draft| sink.write(draft.take_blocks()).await.map(|()| false);
            draft = Source::new(self.throttle, segment, *end).feed(draft, add, write).await?;
            count += 1;
        }
        let erased_before = draft.erased_before.get();
        let (cleaned, rest) = draft.finish();
        sink.write(rest).await?;
        sink.finish().await?;
        self.log.check_compacted()?;
        Ok((cleaned, erased_before, count))
    }
}

async fn map_keys(
    log: &Log,
    throttle: &Throttle<'_>,
    dirty: Range<Offset>,
    aborts: &Arc<Aborts>,
    budget_bytes: usize,
) -> Result<KeyMap> {
    let secret = [(); 2].map(|()| log.shard.host.runtime.random());
    let (start, records) = (dirty.start, (dirty.end - dirty.start) as usize);
    let mut keys =
        log.shard.off_core(move || KeyMap::new(start, records, budget_bytes, secret)).await;
    for (segment, end) in spans(log, dirty) {
        let aborts = aborts.clone();
        let add = move |keys: &mut KeyMap, batch: Batch<'_>| keys.add(batch, &aborts);
        let is_full = async |keys: &mut KeyMap| Ok(keys.is_full());
        keys = Source::new(throttle, &segment, end).feed(keys, add, is_full).await?;
        if keys.is_full() {
            break;
        }
    }
    Ok(keys)
}

/// The segments that hold any of `offsets`.
fn spans(log: &Log, offsets: Range<Offset>) -> Vec<Span> {
    let summary = &log.state.borrow().summary;
    let spans = summary.spans_from(offsets.start).filter(|_| !offsets.is_empty());
    let spans = spans.take_while(|(segment, _)| segment.base < offsets.end);
    spans.map(|(segment, end)| (segment.clone(), end)).collect()
}
