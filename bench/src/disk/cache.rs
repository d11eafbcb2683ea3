//! Makes a backlog cold without needing root, or more data than there is memory.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rustix::fs::Advice;
use walkdir::WalkDir;

use crate::wait;

/// Drops every file under `dir` from the page cache, but for pages that a process has mapped.
/// Files may vanish meanwhile.
pub fn evict_cached(dir: &Path) -> Result<()> {
    ensure!(dir.is_dir(), "{} is not a directory", dir.display());
    for entry in WalkDir::new(dir) {
        ensure!(!wait::interrupted(), "interrupted");
        let entry = match entry {
            Err(error) if error.io_error().is_some_and(has_vanished) => continue,
            entry => entry?,
        };
        if entry.file_type().is_file() {
            evict(entry.path())
                .or_else(|error| if has_vanished(&error) { Ok(()) } else { Err(error) })
                .with_context(|| format!("cannot evict {}", entry.path().display()))?;
        }
    }
    Ok(())
}

fn evict(path: &Path) -> io::Result<()> {
    let file = File::open(path)?;
    // The kernel keeps dirty pages, whatever it is advised.
    file.sync_data()?;
    Ok(rustix::fs::fadvise(&file, 0, None, Advice::DontNeed)?)
}

fn has_vanished(error: &io::Error) -> bool {
    error.kind() == ErrorKind::NotFound
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::disk::test_dir;

    fn bytes_read_from_drives() -> usize {
        let counts = fs::read_to_string("/proc/thread-self/io").unwrap();
        counts.lines().find_map(|line| line.strip_prefix("read_bytes: ")).unwrap().parse().unwrap()
    }

    #[test]
    fn a_file_just_written_is_then_read_from_the_drive() {
        let (dir, content) = (test_dir(), vec![7; 1 << 20]);
        let file = dir.path().join("orders-0/0.log");
        fs::create_dir(file.parent().unwrap()).unwrap();
        fs::write(&file, &content).unwrap();
        std::os::unix::fs::symlink("absent", dir.path().join("dangling")).unwrap();

        evict_cached(dir.path()).unwrap();
        let before = bytes_read_from_drives();
        assert!(fs::read(&file).unwrap() == content);
        assert!(bytes_read_from_drives() - before >= content.len());
    }

    #[test]
    fn a_missing_directory_is_an_error() {
        let error = evict_cached(&test_dir().path().join("absent")).unwrap_err();
        assert!(error.to_string().ends_with("absent is not a directory"), "{error}");
    }
}
