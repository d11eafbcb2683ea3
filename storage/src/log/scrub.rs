//! Reads sealed segments through to find their damage, and keeps the record of it.

use std::ops::Range;
use std::rc::Rc;

use bytes::Bytes;

use super::Log;
use super::clean::transfer::Throttle;
use crate::batch::Header;
use crate::partition::{Digest, Scanner};
use crate::{Error, Offset, Result};

/// The most that a producer's write may find ahead of it.
const CHUNK_BYTES: usize = 256 << 10;

/// Goes through a sealed segment with every check there is, and on past any damage.
pub(super) struct Walk<'a> {
    log: &'a Log,
    scanner: Scanner,
    /// The offsets that are yet to be accounted for.
    rest: Range<Offset>,
    recorded: Digest,
    /// `None` once a batch has been missed.
    digest: Option<Digest>,
    /// The last batch came after damage, so only the next can confirm its offset.
    is_unconfirmed: bool,
}

pub(super) enum Step {
    /// A sound batch, and the offsets that are lost just before it, if any.
    Sound {
        lost: Range<Offset>,
        header: Header,
        bytes: Bytes,
    },
    End {
        lost: Range<Offset>,
    },
    /// The end, where it turns out that one of the batches may have had a wrong offset. Any may be it.
    Misnumbered,
}

impl<'a> Walk<'a> {
    pub(super) fn new(log: &'a Log, base: Offset) -> Self {
        let state = log.state.borrow();
        let (segment, rest) =
            (state.summary.segment(base), base..state.summary.end_of_segment(base));
        let mut scanner = Scanner::from_start(log.dir.records(base), base, segment.size);
        (scanner.chunk_bytes, scanner.gaps_until) = (CHUNK_BYTES, state.gaps_until(base));
        let digest = Some(Digest::default());
        Self { log, scanner, rest, recorded: segment.digest, digest, is_unconfirmed: false }
    }

    pub(super) async fn step(&mut self) -> Result<Step> {
        let (from, mut has_missed) = (self.rest.start, false);
        let found = loop {
            let passed = match self.scanner.next().await {
                Ok(Some((_, header, _))) if !self.belongs(&header) => Ok(()),
                Ok(found) => break found,
                Err(Error::Damaged { .. }) => self.scanner.skip_damage().await,
                Err(error) => Err(error),
            };
            (has_missed, self.digest) = (true, None);
            match passed {
                Err(error) if error.is_unreadable() => break None,
                passed => passed?,
            }
        };
        let follows_on = !has_missed && (found.is_some() || self.rest.is_empty());
        if std::mem::replace(&mut self.is_unconfirmed, has_missed) && !follows_on {
            return Ok(Step::Misnumbered);
        }
        let Some((_, header, bytes)) = found else {
            let is_misnumbered =
                self.rest.is_empty() && self.digest.is_some_and(|digest| digest != self.recorded);
            return Ok(if is_misnumbered {
                Step::Misnumbered
            } else {
                Step::End { lost: self.rest.clone() }
            });
        };
        self.rest.start = header.next_offset();
        if let Some(digest) = &mut self.digest {
            digest.add(&header);
        }
        Ok(Step::Sound {
            lost: from..if has_missed { header.base_offset } else { from },
            header,
            bytes,
        })
    }

    fn belongs(&self, header: &Header) -> bool {
        let is_within =
            self.rest.start <= header.base_offset && header.next_offset() <= self.rest.end;
        is_within && self.log.check_epoch(header).is_ok()
    }
}

impl Log {
    /// The offsets that are known to be unreadable, in order.
    pub fn damage(&self) -> Vec<Range<Offset>> {
        let state = self.state.borrow();
        state.summary.damage.within(state.bounds.start..Offset::MAX).collect()
    }

    /// Whether records that were once synced are, or may be, damaged or missing.
    pub fn was_damaged(&self) -> bool {
        self.state.borrow().is_in_doubt || !self.damage().is_empty()
    }

    pub(super) fn note_damage(&self, offsets: Range<Offset>) {
        let Range { start: from, end: until } = offsets;
        if self.state.borrow_mut().summary.damage.add(offsets) {
            tracing::error!(partition = self.dir.name(), dir = ?self.dir.path(), %from, %until, "records are damaged or missing");
            self.tell_observer();
        }
    }

    /// Goes once through the segments that are sealed by now, starting with any of them.
    pub(crate) async fn scrub(self: &Rc<Self>, bytes_per_second: f64) -> Result<()> {
        let mut bases = {
            let state = self.state.borrow();
            state.summary.bases_covering(state.bounds.start..state.sealed_before)
        };
        let first = self.shard.host.runtime.random() as usize % bases.len().max(1);
        bases.rotate_left(first);
        let throttle = Throttle::new(self, bytes_per_second);
        for base in bases {
            if let Err(error) = self.scrub_segment(base, &throttle).await {
                self.check()?;
                tracing::warn!(%error, "a segment could not be scrubbed");
            }
        }
        // So that a crash does not make the log forget.
        if self.damage().is_empty() { Ok(()) } else { self.checkpoint().await }
    }

    /// Holds nothing while it pauses, and gives up on a segment that is replaced or removed.
    async fn scrub_segment(&self, base: Offset, throttle: &Throttle<'_>) -> Result<()> {
        let (serial, mut walk) = (self.serial.get(), Walk::new(self, base));
        let whole = walk.rest.clone();
        loop {
            let reading = self.enter_to_read().await?;
            if self.serial.get() != serial || self.state.borrow().summary.segment(base).base != base
            {
                return Ok(());
            }
            let (start, mut has_ended) = (walk.scanner.position(), false);
            while !has_ended && walk.scanner.position() - start < CHUNK_BYTES {
                let step = walk.step().await?;
                has_ended = !matches!(step, Step::Sound { .. });
                self.note_damage(match step {
                    Step::Sound { lost, .. } | Step::End { lost } => lost,
                    Step::Misnumbered => whole.clone(),
                });
            }
            drop(reading);
            throttle.pay(walk.scanner.position() - start).await?;
            if has_ended {
                return Ok(());
            }
        }
    }
}
