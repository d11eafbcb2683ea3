//! The directory that the results go to. Nothing that is already there is ever replaced.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

pub(crate) struct Out {
    dir: PathBuf,
    /// Those that this made. They go again if nothing is written.
    made: Vec<PathBuf>,
}

impl Out {
    /// Fails now, and not after the runs, if it cannot be used.
    pub(crate) fn claim(dir: &Path) -> Result<Self> {
        let mut out = Self { dir: dir.to_owned(), made: Vec::new() };
        for step in Vec::from_iter(dir.ancestors()).into_iter().rev() {
            // Any failure that matters shows again below.
            out.made.extend(fs::create_dir(step).is_ok().then(|| step.to_owned()));
        }
        let entries = fs::create_dir_all(dir)
            .and_then(|()| tempfile::tempfile_in(dir))
            .and_then(|_| fs::read_dir(dir));
        let mut entries = entries.with_context(|| format!("cannot write to --out {dir:?}"))?;
        ensure!(entries.next().is_none(), "--out {dir:?} is not empty; give a new directory");
        Ok(out)
    }

    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.dir.join(name)
    }

    pub(super) fn write(&self, name: &str, contents: &str) -> Result<()> {
        let path = self.path(name);
        let written = File::create_new(&path).and_then(|mut it| it.write_all(contents.as_bytes()));
        written.with_context(|| format!("cannot write {path:?}"))
    }
}

impl Drop for Out {
    fn drop(&mut self) {
        // This fails, as it should, for a directory that has anything in it.
        let _ = self.made.iter().rev().try_for_each(fs::remove_dir);
    }
}
