//! Keeps several reads or writes in flight, with a thread and a buffer for each.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread;
use std::time::{Duration, Instant};

use aligned_vec::{AVec, ConstAlign};
use anyhow::{Result, ensure};

use super::scratch::PAGE_BYTES;
use crate::threads::join;
use crate::wait;

#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub(super) block_bytes: u64,
    pub(super) depth: usize,
}

pub(super) struct Crew {
    buffers: Vec<AVec<u8, ConstAlign<PAGE_BYTES>>>,
}

impl Crew {
    /// The buffers are random, in case the drive compresses.
    pub(super) fn new(shape: Shape) -> Self {
        let mut random = vec![0; shape.block_bytes as usize];
        fastrand::fill(&mut random);
        Self { buffers: (0..shape.depth).map(|_| AVec::from_slice(PAGE_BYTES, &random)).collect() }
    }

    /// Calls `transfer` once for each of `blocks` until patience ends, and gives how many that was.
    /// Those done are the first of the range, with no gaps, and at least one if it has any.
    pub(super) fn run(
        &mut self,
        blocks: Range<u64>,
        patience: Duration,
        transfer: impl Fn(u64, &mut [u8]) -> Result<()> + Sync,
    ) -> Result<u64> {
        let (next, has_failed) = (AtomicU64::new(blocks.start), AtomicBool::new(false));
        let started = Instant::now();
        let work = |buffer: &mut [u8]| loop {
            ensure!(!wait::interrupted(), "interrupted");
            let block = next.fetch_add(1, Relaxed);
            if block >= blocks.end || has_failed.load(Relaxed) {
                return Ok(());
            }
            transfer(block, buffer).inspect_err(|_| has_failed.store(true, Relaxed))?;
            if started.elapsed() >= patience {
                return Ok(());
            }
        };
        thread::scope(|scope| {
            let threads: Vec<_> =
                self.buffers.iter_mut().map(|buffer| scope.spawn(|| work(buffer))).collect();
            threads.into_iter().try_for_each(join)
        })?;
        Ok(next.into_inner().min(blocks.end) - blocks.start)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use super::*;

    const SHAPE: Shape = Shape { block_bytes: PAGE_BYTES as u64, depth: 4 };

    #[test]
    fn the_blocks_done_are_the_first_of_the_range_each_once() {
        for (patience, wanted) in [(Duration::MAX, 90), (Duration::ZERO, SHAPE.depth as u64)] {
            let seen = Mutex::new(Vec::new());
            let done = Crew::new(SHAPE).run(10..100, patience, |block, _| {
                seen.lock().unwrap().push(block);
                Ok(())
            });
            let mut seen = seen.into_inner().unwrap();
            seen.sort_unstable();
            assert_eq!((done.unwrap(), seen), (wanted, (10..10 + wanted).collect()));
        }
    }

    #[test]
    fn one_failure_stops_every_thread() {
        let outcome = Crew::new(SHAPE).run(0..u64::MAX, Duration::MAX, |block, _| {
            ensure!(block != 50, "a bad sector");
            Ok(())
        });
        assert_eq!(outcome.unwrap_err().to_string(), "a bad sector");
    }
}
