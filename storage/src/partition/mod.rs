//! A partition's directory at rest: the format of each file, and how to make sense of them after a
//! crash. [`crate::Log`] is the same partition while it serves.

mod checkpoint;
mod epochs;
mod identity;
mod index;
mod recover;
mod scan;
mod segment;
mod summary;

use std::path::{Path, PathBuf};
use std::rc::Rc;

pub(crate) use self::checkpoint::Checkpoint;
pub(crate) use self::identity::Identity;
pub use self::identity::PartitionId;
pub(crate) use self::index::{IndexKind, floor_position, last_offset_before};
pub(crate) use self::recover::Recovery;
pub(crate) use self::scan::{Expect, Scanner};
pub(crate) use self::segment::Segment;
pub(crate) use self::summary::Summary;
use crate::files::{Files, Handle};
use crate::{Offset, Result, names};

#[derive(Clone)]
pub(crate) struct PartitionDir {
    files: Rc<Files>,
    path: PathBuf,
}

impl PartitionDir {
    pub(crate) fn new(files: Rc<Files>, path: PathBuf) -> Self {
        Self { files, path }
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// Makes an empty partition under the name `scratch`, so that it appears whole or not at all.
    pub(crate) async fn create(&self, scratch: PathBuf, identity: Identity) -> Result<Checkpoint> {
        let draft = Self::new(self.files.clone(), scratch);
        let first = Checkpoint { sequence: 0, summary: Summary::starting_at(Offset(0)) };
        self.files.create_dir(&draft.path).await?;
        draft.write_identity(names::IDENTITY, identity).await?;
        draft.save_checkpoint(0, Checkpoint::encode(0, identity, &first.summary)).await?;
        self.files.rename(&draft.path, &self.path).await?;
        Ok(first)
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

    /// The base offsets of the `.log` files that are here, in order.
    pub(crate) async fn segment_bases(&self) -> Result<Vec<Offset>> {
        let names = self.files.list(&self.path).await?;
        let files = names.iter().filter_map(|name| names::parse_segment(name));
        Ok(files.filter(|&(_, kind)| kind == names::RECORDS).map(|(base, _)| base).collect())
    }
}
