//! A fresh SSD writes faster than it ever will again, since it has no garbage to collect.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;

use super::crew::{Crew, Shape};
use super::free_bytes;
use super::scratch::{Scratch, settle};

const FILL: Shape = Shape { block_bytes: 1 << 20, depth: 8 };
/// Far smaller than an erase block, so that each of those is left partly stale.
const REWRITE: Shape = Shape { block_bytes: 64 << 10, depth: 16 };
/// Large drives hold more than ext4 allows in one file.
const FILE_BYTES: u64 = 1 << 40;
const REPORT_EVERY: Duration = Duration::from_secs(1);

/// Fills its own files with `bytes`, in whole MiB, writes as much again at random offsets in them,
/// and deletes them. It ages a drive only if `bytes` is most of the drive's free space.
///
/// On a file system mounted with `discard`, deleting the files tells the drive that their blocks
/// are free, which undoes most of the ageing. So does a later `fstrim`.
pub fn precondition(dir: &Path, bytes: u64, progress: &mut dyn FnMut(&str)) -> Result<()> {
    let aged = age(dir, bytes, progress).and_then(|()| settle(dir));
    aged.with_context(|| format!("cannot age the drive under {}", dir.display()))
}

fn age(dir: &Path, bytes: u64, progress: &mut dyn FnMut(&str)) -> Result<()> {
    let (bytes, free) = (bytes - bytes % FILL.block_bytes, free_bytes(dir)?);
    ensure!(bytes > 0, "it takes at least 1 MiB");
    ensure!(bytes <= free, "{} is more than the {} free", ByteSize(bytes), ByteSize(free));
    let sizes = (0..bytes.div_ceil(FILE_BYTES)).map(|n| FILE_BYTES.min(bytes - n * FILE_BYTES));
    let files = sizes.map(|size| Scratch::create(dir, size)).collect::<Result<Vec<_>>>()?;

    for (pass, shape, is_random) in [("filling", FILL, false), ("rewriting", REWRITE, true)] {
        let mut writers = Crew::new(shape);
        let (mut done, blocks) = (0, bytes / shape.block_bytes);
        while done < blocks {
            done += writers.run(done..blocks, REPORT_EVERY, |n, block| {
                let position =
                    if is_random { fastrand::u64(..blocks) } else { n } * shape.block_bytes;
                files[(position / FILE_BYTES) as usize].write(block, position % FILE_BYTES)
            })?;
            progress(&format!(
                "{pass}: {} of {}",
                ByteSize(done * shape.block_bytes),
                ByteSize(bytes)
            ));
        }
        files.iter().try_for_each(Scratch::sync)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::disk::{test_dir, written_bytes};

    #[test]
    fn it_writes_its_bytes_twice_and_leaves_nothing() {
        let (dir, mut lines) = (test_dir(), Vec::new());
        let before = written_bytes(dir.path());
        precondition(dir.path(), (3 << 20) + 1, &mut |line| lines.push(line.to_owned())).unwrap();

        assert!(lines.iter().any(|line| line == "filling: 3.0 MiB of 3.0 MiB"), "{lines:?}");
        assert_eq!(lines.last().unwrap(), "rewriting: 3.0 MiB of 3.0 MiB");
        assert!(written_bytes(dir.path()) >= before.map(|before| before + (6 << 20)));
        assert_eq!(dir.path().read_dir().unwrap().count(), 0);
    }

    #[test]
    fn it_refuses_nothing_to_write_and_more_than_is_free() {
        for (bytes, wanted) in [(1000, "at least 1 MiB"), (u64::MAX, "is more than the")] {
            let error = precondition(test_dir().path(), bytes, &mut |_| ()).unwrap_err();
            assert!(format!("{error:#}").contains(wanted), "{error:#}");
        }
    }
}
