//! A partition's directory at rest: the format of each file, and how to make sense of them after a
//! crash. [`crate::Log`] is the same partition while it serves.

mod aborts;
mod bounds;
mod checkpoint;
mod damage;
mod epochs;
mod heritage;
mod identity;
mod index;
mod recover;
mod reset;
mod scan;
mod segment;
mod summary;
mod transactions;

use std::path::{Path, PathBuf};
use std::rc::Rc;

pub use self::aborts::Aborted;
pub(crate) use self::bounds::{Bounds, Swap};
pub(crate) use self::checkpoint::{Checkpoint, FORMAT as CHECKPOINT_FORMAT, Inherited};
pub(crate) use self::damage::Damage;
pub use self::heritage::Heritage;
pub use self::identity::PartitionId;
pub(crate) use self::identity::{FORMAT as IDENTITY_FORMAT, Identity};
pub(crate) use self::index::{IndexKind, floor_position, last_offset_before, last_rise_before};
pub(crate) use self::recover::{Recovered, Recovery};
pub(crate) use self::scan::{Expect, Scanner};
pub(crate) use self::segment::{Digest, Segment};
pub(crate) use self::summary::Summary;
pub(crate) use self::transactions::Open;
pub use self::transactions::OpenTransaction;
use crate::files::{Files, Handle};
use crate::{Offset, Result, names};

/// The first format version, of identities and checkpoints alike, that knows of them.
pub(crate) const TRANSACTIONS_SINCE: u32 = 3;

#[derive(Clone)]
pub(crate) struct PartitionDir {
    files: Rc<Files>,
    path: PathBuf,
}

impl PartitionDir {
    pub(crate) fn new(files: Rc<Files>, path: PathBuf) -> Self {
        Self { files, path }
    }

    /// For the log, where it says which partition a line is about.
    pub(crate) fn name(&self) -> Option<&str> {
        self.path.file_name()?.to_str()
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// Makes an empty partition under the name `scratch`, so that it appears whole or not at all.
    pub(crate) async fn create(&self, scratch: PathBuf, identity: Identity) -> Result<Recovered> {
        let draft = Self::new(self.files.clone(), scratch);
        self.files.create_dir(&draft.path).await?;
        draft.write_identity(names::IDENTITY, identity, &Bounds::default()).await?;
        let empty = draft.start_empty(identity, Bounds::default(), Heritage::default()).await?;
        self.files.rename(&draft.path, &self.path).await?;
        Ok(empty)
    }

    /// Takes the name `scratch` first, so that the partition vanishes whole or not at all.
    pub(crate) async fn remove(&self, scratch: PathBuf) -> Result<()> {
        self.files.rename(&self.path, &scratch).await?;
        self.files.remove_dir(&scratch).await
    }

    /// The `.log` file of the segment that starts at `base`.
    pub(crate) fn records(&self, base: Offset) -> Handle {
        self.files.direct(names::segment(&self.path, base, names::RECORDS))
    }

    /// The file that the cleaner writes for the swap of this number.
    pub(crate) fn cleaned(&self, swap: u64) -> Handle {
        self.files.direct(names::cleaned(&self.path, swap))
    }

    /// Puts the cleaner's file in place of a segment's, and gives that one for removal. A rename
    /// over it would free all its space in one long call.
    pub(crate) async fn install_cleaned(&self, swap: u64, base: Offset) -> Result<Handle> {
        let (records, replaced) = (self.records(base), self.path.join(names::REPLACED));
        self.files.rename(records.path(), &replaced).await?;
        self.files.rename(self.cleaned(swap).path(), records.path()).await?;
        Ok(self.files.direct(replaced))
    }

    pub(crate) async fn sync(&self) -> Result<()> {
        self.files.sync_dir(&self.path).await
    }
}
