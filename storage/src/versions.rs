//! Tells, before a start changes anything, whether a later release has written in a log directory.

use std::io::{self, Read};
use std::path::Path;

use crate::{Result, journal, names, partition};

/// Fails if the journal or partition called `name` in `root` has a file of a newer format version.
/// One that is damaged, or that `open` cannot give, is left for recovery to judge.
pub fn check_versions<R: Read>(
    root: &Path,
    name: &str,
    open: impl Fn(&Path) -> io::Result<R>,
) -> Result<()> {
    let path = root.join(name);
    let files = if names::journal_core(name).is_some() {
        vec![(path, &journal::FORMAT)]
    } else if names::is_partition(name) {
        vec![
            (path.join(names::IDENTITY), &partition::IDENTITY_FORMAT),
            (names::checkpoint(&path, 0), &partition::CHECKPOINT_FORMAT),
            (names::checkpoint(&path, 1), &partition::CHECKPOINT_FORMAT),
        ]
    } else {
        Vec::new()
    };
    files.iter().try_for_each(|(path, format)| {
        open(path).map_or(Ok(()), |file| format.refuse_newer(path, file))
    })
}
