//! The cases that make up a [`Survey`].

use std::path::Path;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bytesize::{KIB, MIB};

use super::ceiling::Cases;
use super::crew::{Crew, Shape};
use super::scratch::{PAGE_BYTES, settle};
use super::{Survey, SyncedWrites};

const BLOCK_BYTES: [u64; 3] = [128 * KIB, 512 * KIB, 2 * MIB];
const DEPTHS: [usize; 4] = [1, 4, 16, 64];
/// No broker gains from more.
const MAX_IN_FLIGHT_BYTES: u64 = 32 * MIB;
const CASES: u32 = (BLOCK_BYTES.len() * DEPTHS.len()) as u32;
/// Writes that reach this share of the highest rate are as good.
const AS_GOOD: f64 = 0.95;

impl Survey {
    /// Writes for about `time` in all, to one file of up to `room_bytes` at a time.
    pub fn measure(dir: &Path, room_bytes: u64, time: Duration) -> Result<Self> {
        ensure!(room_bytes >= 2 * MIB, "measuring a drive takes at least 2 MiB");
        let cases = Cases { dir, room_bytes: room_bytes / MIB * MIB, patience: time / CASES };
        let measure = || -> Result<_> {
            let syncs = time_syncs(&cases)?;
            let mut writes = Vec::new();
            let shapes = BLOCK_BYTES.iter().flat_map(|&bytes| DEPTHS.map(|depth| (bytes, depth)));
            for (block_bytes, depth) in
                shapes.filter(|it| it.0 * it.1 as u64 <= MAX_IN_FLIGHT_BYTES)
            {
                let file = cases.new_file(cases.room_bytes)?;
                let bytes_per_second = cases.synced_write(&file, Shape { block_bytes, depth })?;
                writes.push(SyncedWrites { block_bytes, depth, bytes_per_second });
            }
            settle(dir)?;
            let at = |percent: usize| syncs[syncs.len() * percent / 100];
            Ok(Self { sync_median: at(50), sync_p99: at(99), writes })
        };
        measure().with_context(|| format!("cannot measure the drive under {}", dir.display()))
    }

    /// The highest rate of synced writes, in bytes a second.
    pub fn bandwidth(&self) -> f64 {
        self.writes.iter().map(|it| it.bytes_per_second).fold(0.0, f64::max)
    }

    /// Of the fastest, that with the least in flight, since a small write waits behind all of it.
    pub fn best_writes(&self) -> SyncedWrites {
        let good =
            self.writes.iter().filter(|it| it.bytes_per_second >= self.bandwidth() * AS_GOOD);
        *good.min_by_key(|it| it.block_bytes * it.depth as u64).expect("there are cases")
    }
}

/// At least one, in rising order.
fn time_syncs(cases: &Cases) -> Result<Vec<Duration>> {
    let (file, block_bytes) = (cases.new_file(cases.room_bytes)?, PAGE_BYTES as u64);
    let times = Mutex::new(Vec::new());
    let mut writer = Crew::new(Shape { block_bytes, depth: 1 });
    writer.run(0..cases.room_bytes / block_bytes, cases.patience, |n, block| {
        let started = Instant::now();
        file.write(block, n * block_bytes)?;
        file.sync()?;
        times.lock().expect("there is one writer").push(started.elapsed());
        Ok(())
    })?;
    let mut times = times.into_inner()?;
    times.sort_unstable();
    Ok(times)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_best_writes_have_the_least_in_flight_among_the_fastest() {
        let cases = [(128, 4, 90.0), (512, 4, 96.0), (128, 64, 97.0), (2048, 16, 100.0)];
        let writes = cases.map(|(kib, depth, bytes_per_second)| SyncedWrites {
            block_bytes: kib * KIB,
            depth,
            bytes_per_second,
        });
        let (sync_median, sync_p99) = Default::default();
        let survey = Survey { sync_median, sync_p99, writes: writes.into() };
        assert_eq!((survey.bandwidth(), survey.best_writes()), (100.0, writes[1]));
    }
}
