//! Refuses a log directory in which a later release has written, before a start changes it.
//!
//! Recovery would come upon such a file too, but only after it had replayed the journals.

use std::fs::{self, File};
use std::path::Path;

use skidway_storage::check_versions;

use crate::Error;
use crate::reconcile::check_run_version;

/// A directory that cannot be listed goes offline later.
pub(super) fn check(dir: &Path) -> Result<(), Error> {
    check_run_version(dir)?;
    for entry in fs::read_dir(dir).into_iter().flatten().map_while(Result::ok) {
        check_versions(dir, &entry.file_name().to_string_lossy(), |path| File::open(path))
            .map_err(Error::NewerLog)?;
    }
    Ok(())
}
