//! The cases that make up a [`Ceiling`] and an [`Overwrite`].
//!
//! Reads go over what the last case wrote, so a cache beneath the kernel, such as a hypervisor's,
//! can flatter them. It would do the same for a broker.

use std::path::Path;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bytesize::MIB;

use super::crew::{Crew, Shape};
use super::scratch::{Scratch, settle};
use super::{Ceiling, Overwrite};
use crate::threads::join;
use crate::wait;

const SHAPES: [Shape; 3] = [
    Shape { block_bytes: 256 << 10, depth: 4 },
    Shape { block_bytes: 256 << 10, depth: 16 },
    Shape { block_bytes: MIB, depth: 16 },
];
/// Of the writes beside reads.
const SMALL: Shape = Shape { block_bytes: 64 << 10, depth: 4 };
/// One of the largest blocks to read, and as much to write beside it.
const MIN_BUDGET_BYTES: u64 = 2 * MIB;
/// Bytes a second that no drive reaches. It keeps a large budget from being preallocated in vain.
const UNREACHED_RATE: f64 = 32e9;
/// Paced writes have kept up if they reach this share of their rate, the last sync included.
const KEPT_UP_SHARE: f64 = 0.9;

impl Ceiling {
    /// Runs twelve cases, each until its patience ends or it has written `budget_bytes`.
    ///
    /// If writes cannot keep up with `beside_write` while reads go on, the result has the rate
    /// that they did reach.
    pub fn measure(
        dir: &Path,
        budget_bytes: u64,
        beside_write: f64,
        patience_per_case: Duration,
    ) -> Result<Self> {
        ensure!(budget_bytes >= MIN_BUDGET_BYTES, "measuring a drive takes at least 2 MiB");
        ensure!(
            (0.0..UNREACHED_RATE).contains(&beside_write),
            "cannot pace writes at {beside_write} bytes a second"
        );
        let usable = (UNREACHED_RATE * patience_per_case.as_secs_f64()) as u64;
        let room_bytes = usable.clamp(MIN_BUDGET_BYTES, budget_bytes) / MIB * MIB;
        let cases = Cases { dir, room_bytes, patience: patience_per_case };
        let ceiling = cases.run(beside_write).and_then(|ceiling| settle(dir).map(|()| ceiling));
        ceiling.with_context(|| format!("cannot measure the drive under {}", dir.display()))
    }
}

impl Overwrite {
    /// One for each of a few sizes and depths, on a new file of about `file_bytes`.
    pub fn measure(dir: &Path, file_bytes: u64) -> Result<Vec<Self>> {
        ensure!(file_bytes >= MIB, "measuring overwrites takes at least 1 MiB");
        let cases = Cases { dir, room_bytes: file_bytes / MIB * MIB, patience: Duration::MAX };
        let measure = |shape @ Shape { block_bytes, depth }| {
            let file = cases.new_file(cases.room_bytes)?;
            let fresh = cases.synced_write(&file, shape)?;
            Ok(Self { block_bytes, depth, fresh, written: cases.synced_write(&file, shape)? })
        };
        let all: Result<_> = [SMALL].into_iter().chain(SHAPES).map(measure).collect();
        all.with_context(|| format!("cannot measure the drive under {}", dir.display()))
    }
}

pub(super) struct Cases<'a> {
    pub(super) dir: &'a Path,
    /// For all files at once, in whole MiB.
    pub(super) room_bytes: u64,
    pub(super) patience: Duration,
}

/// Bytes a second at the same time.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Mixed {
    read: f64,
    write: f64,
}

impl Cases<'_> {
    fn run(&self, beside_write: f64) -> Result<Ceiling> {
        let (mut write, mut synced_write, mut read) = (0.0, 0.0, 0.0);
        let mut last_written = None;
        for shape in SHAPES {
            drop(last_written.take());
            synced_write =
                self.synced_write(&self.new_file(self.room_bytes)?, shape)?.max(synced_write);
            let file = self.new_file(self.room_bytes)?;
            let (bytes, rate) = self.write(&file, shape)?;
            write = rate.max(write);
            last_written = Some((file, bytes));
        }

        // Space that was never written reads as zeros without touching the drive.
        let (file, written_bytes) = last_written.expect("there are shapes");
        let paced_bytes = (beside_write * self.patience.as_secs_f64()) as u64;
        let beside_bytes = (paced_bytes / MIB + 1).min(self.room_bytes / MIB / 2) * MIB;
        let readable_bytes = written_bytes.min(self.room_bytes - beside_bytes);
        file.truncate(readable_bytes)?;

        let mut mixes = Vec::new();
        for shape in SHAPES {
            let beside = self.new_file(beside_bytes)?;
            let mut readers = Crew::new(shape);
            let mut read_rate = || self.read(&mut readers, shape, &file, readable_bytes);
            read = read_rate()?.max(read);
            mixes.push(thread::scope(|scope| -> Result<_> {
                let writes = scope.spawn(|| self.paced_write(&beside, beside_bytes, beside_write));
                Ok(Mixed { read: read_rate()?, write: join(writes)? })
            })?);
        }
        let spare = best_mix(&mixes, beside_write);
        Ok(Ceiling { write, synced_write, read, spare_read: spare.read, beside_write: spare.write })
    }

    pub(super) fn new_file(&self, bytes: u64) -> Result<Scratch> {
        let file = Scratch::create(self.dir, bytes)?;
        settle(self.dir)?;
        Ok(file)
    }

    /// Gives the bytes written, and their rate.
    fn write(&self, file: &Scratch, shape: Shape) -> Result<(u64, f64)> {
        let mut writers = Crew::new(shape);
        let started = Instant::now();
        let blocks =
            writers.run(0..self.room_bytes / shape.block_bytes, self.patience, |n, block| {
                file.write(block, n * shape.block_bytes)
            })?;
        file.sync()?;
        let bytes = blocks * shape.block_bytes;
        Ok((bytes, rate(bytes, started.elapsed())))
    }

    pub(super) fn synced_write(&self, file: &Scratch, shape: Shape) -> Result<f64> {
        let blocks = self.room_bytes / shape.block_bytes;
        let (bytes, elapsed) = self.with_group_sync(file, shape, blocks, |n, _| Ok(n))?;
        Ok(rate(bytes, elapsed))
    }

    /// Goes round the file again if the budget left it too small.
    fn paced_write(&self, file: &Scratch, file_bytes: u64, wanted_rate: f64) -> Result<f64> {
        let blocks_per_second = wanted_rate / SMALL.block_bytes as f64;
        let blocks = (blocks_per_second * self.patience.as_secs_f64()).ceil() as u64;
        let (bytes, elapsed) = self.with_group_sync(file, SMALL, blocks, |n, started| {
            let due = Duration::from_secs_f64(n as f64 / blocks_per_second);
            wait::pause(due.saturating_sub(started.elapsed()))?;
            Ok(n % (file_bytes / SMALL.block_bytes))
        })?;
        Ok(rate(bytes, elapsed.max(self.patience)))
    }

    /// Syncs whenever a write has finished since the last sync began. Gives the bytes that syncs
    /// covered, and the time until the last one ended. `place` says where the nth block goes.
    fn with_group_sync(
        &self,
        file: &Scratch,
        shape: Shape,
        blocks: u64,
        place: impl Fn(u64, Instant) -> Result<u64> + Send + Sync,
    ) -> Result<(u64, Duration)> {
        let mut writers = Crew::new(shape);
        let (report, finished) = mpsc::channel();
        let started = Instant::now();
        thread::scope(|scope| {
            let writes = scope.spawn(move || {
                writers.run(0..blocks, self.patience, |n, block| {
                    file.write(block, place(n, started)? * shape.block_bytes)?;
                    Ok(report.send(shape.block_bytes)?)
                })
            });
            // Owned here, so that a failed sync stops the writers.
            let finished = finished;
            let (mut synced_bytes, mut elapsed) = (0, Duration::ZERO);
            while let Ok(first) = finished.recv() {
                let covered = first + finished.try_iter().sum::<u64>();
                file.sync()?;
                (synced_bytes, elapsed) = (synced_bytes + covered, started.elapsed());
            }
            join(writes)?;
            Ok((synced_bytes, elapsed))
        })
    }

    fn read(&self, readers: &mut Crew, shape: Shape, file: &Scratch, bytes: u64) -> Result<f64> {
        let started = Instant::now();
        let blocks = readers.run(0..u64::MAX, self.patience, |n, block| {
            file.read(block, n % (bytes / shape.block_bytes) * shape.block_bytes)
        })?;
        Ok(rate(blocks * shape.block_bytes, started.elapsed()))
    }
}

fn rate(bytes: u64, elapsed: Duration) -> f64 {
    if bytes == 0 { 0.0 } else { bytes as f64 / elapsed.as_secs_f64() }
}

/// Reads that starved the writes were not spare, so keeping up with those comes first.
fn best_mix(mixes: &[Mixed], wanted_write: f64) -> Mixed {
    let credited = mixes.iter().map(|&mix| {
        let kept_up = mix.write >= wanted_write * KEPT_UP_SHARE;
        if kept_up { Mixed { write: wanted_write, ..mix } } else { mix }
    });
    let best = credited.max_by(|a, b| a.write.total_cmp(&b.write).then(a.read.total_cmp(&b.read)));
    best.expect("there are shapes")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::disk::test_dir;

    const BRIEF: Duration = Duration::from_millis(5);

    #[test]
    fn every_rate_is_measured_and_no_file_is_left() {
        for (budget_bytes, beside_write) in [(MIN_BUDGET_BYTES, 1e9), (5 * MIB + 1, 0.0)] {
            let dir = test_dir();
            let ceiling = Ceiling::measure(dir.path(), budget_bytes, beside_write, BRIEF).unwrap();
            for rate in [ceiling.write, ceiling.synced_write, ceiling.read, ceiling.spare_read] {
                assert!(rate.is_normal(), "{ceiling:?}");
            }
            assert!(ceiling.beside_write <= beside_write, "{ceiling:?}");
            assert_eq!(ceiling.beside_write > 0.0, beside_write > 0.0, "{ceiling:?}");
            assert_eq!(dir.path().read_dir().unwrap().count(), 0);
        }
    }

    #[test]
    fn syncs_cover_each_block_once_and_paced_writes_are_never_early() {
        let dir = test_dir();
        let file = Scratch::create(dir.path(), MIB).unwrap();
        let cases = Cases { dir: dir.path(), room_bytes: MIB, patience: Duration::MAX };
        assert_eq!(cases.with_group_sync(&file, SMALL, 16, |n, _| Ok(n)).unwrap().0, MIB);

        let cases = Cases { patience: Duration::from_millis(125), ..cases };
        let wanted_rate = (4 * MIB) as f64;
        let started = Instant::now();
        let reached = cases.paced_write(&file, MIB, wanted_rate).unwrap();
        assert!(0.0 < reached && reached <= wanted_rate, "{reached}");
        assert!(started.elapsed() >= cases.patience * 7 / 8);
    }

    #[test]
    fn spare_reads_are_the_fastest_that_let_the_writes_keep_up() {
        let mixes = [(300.0, 99.0), (400.0, 95.0), (900.0, 40.0)];
        let mixes = mixes.map(|(read, write)| Mixed { read, write });
        assert_eq!(best_mix(&mixes, 100.0), Mixed { read: 400.0, write: 100.0 });
        assert_eq!(best_mix(&mixes, 200.0), Mixed { read: 300.0, write: 99.0 });
    }

    #[test]
    fn what_cannot_be_measured_is_refused_with_its_cause() {
        let dir = test_dir();
        for (dir, budget_bytes, beside_write, wanted) in [
            (dir.path(), MIB, 0.0, "at least 2 MiB"),
            (dir.path(), 4 * MIB, f64::NAN, "cannot pace writes"),
            (&dir.path().join("absent"), 4 * MIB, 0.0, "absent: cannot create a file"),
        ] {
            let error = Ceiling::measure(dir, budget_bytes, beside_write, BRIEF).unwrap_err();
            assert!(format!("{error:#}").contains(wanted), "{error:#}");
        }
    }
}
