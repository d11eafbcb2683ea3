//! A [`Summary`] on disk. It is written only once every batch that it covers is synced in its
//! segment, so it is also the record of what was synced: damage before its end is corruption, and
//! damage after it is a torn tail.
//!
//! ```text
//! sequence u64, identity, high watermark i64, summary
//! ```

use bytes::{Buf, BufMut, Bytes};

use super::{Bounds, Identity, PartitionDir, Summary};
use crate::envelope::Format;
use crate::files::Handle;
use crate::units::is_possible_count;
use crate::{BytePosition, Error, Offset, Result, names};

pub(crate) const FORMAT: Format = Format { magic: *b"SKIDCKPT", version: 4 };

/// Enough for ten million segments.
const MAX_FILE_BYTES: usize = 1 << 30;

pub(crate) struct Checkpoint {
    pub(crate) sequence: u64,
    /// The high watermark, which is never past the summary's end.
    pub(crate) committed: Offset,
    pub(crate) summary: Summary,
}

/// The newest checkpoint as an earlier process left it, perhaps unsynced. Only writing it again makes
/// it durable: after a sync has failed, the kernel goes on showing the pages and calls them clean.
pub(crate) struct Inherited {
    pub(crate) end: Offset,
    pub(crate) encoded: Bytes,
}

impl Checkpoint {
    pub(crate) fn encode(
        sequence: u64,
        identity: Identity,
        committed: Offset,
        summary: &Summary,
    ) -> Bytes {
        debug_assert!(summary.is_possible(), "no start would read {summary:?}");
        let mut body = Vec::new();
        body.put_u64(sequence);
        identity.encode(&mut body);
        body.put_i64(committed.0);
        summary.encode(&mut body);
        FORMAT.seal(&body).into()
    }

    fn decode(bytes: &mut &[u8], version: u32) -> Option<(Identity, Self)> {
        let sequence = bytes.try_get_u64().ok().filter(|&count| is_possible_count(count))?;
        let identity = Identity::decode(bytes)?;
        let committed = Offset(if version < 2 { 0 } else { bytes.try_get_i64().ok()? });
        let summary = Summary::decode(bytes, version).filter(Summary::is_possible)?;
        Some((identity, Self { sequence, committed, summary }))
    }
}

impl PartitionDir {
    /// Those that are intact and of this incarnation, newest first, brought up to date with `bounds`.
    /// Each comes with its file's bytes.
    pub(crate) async fn checkpoints(
        &self,
        identity: Identity,
        bounds: &Bounds,
    ) -> Result<Vec<(Checkpoint, Bytes)>> {
        let mut found = Vec::new();
        for file in [self.checkpoint_file(0), self.checkpoint_file(1)] {
            let bytes = file.read_prefix(MAX_FILE_BYTES).await?;
            match FORMAT.open_by_version(file.path(), &bytes, Checkpoint::decode) {
                Ok((owner, checkpoint)) if owner == identity => {
                    found.push((checkpoint, bytes.into()))
                }
                Ok(_) | Err(Error::Damaged { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        found.retain_mut(|(checkpoint, _)| checkpoint.summary.catch_up(bounds));
        found.sort_by_key(|(checkpoint, _)| std::cmp::Reverse(checkpoint.sequence));
        Ok(found)
    }

    /// The checkpoint before it must be durable, since this one replaces the one before that.
    pub(crate) async fn save_checkpoint(&self, sequence: u64, encoded: Bytes) -> Result<()> {
        let file = self.checkpoint_file(sequence);
        file.write(BytePosition(0), vec![encoded]).await?;
        file.sync().await
    }

    fn checkpoint_file(&self, sequence: u64) -> Handle {
        self.files.buffered(names::checkpoint(&self.path, sequence))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_of_version_1_opens() {
        let bytes = include_bytes!("../../tests/version-1/checkpoint.skidway");
        let opened = FORMAT.open_by_version("file".as_ref(), bytes, Checkpoint::decode);
        let (_, Checkpoint { committed, summary, .. }) = opened.unwrap();
        assert_eq!((committed, summary.end(), summary.producers.len()), (Offset(0), Offset(5), 1));
    }

    #[test]
    fn a_file_of_version_2_opens() {
        let bytes = include_bytes!("../../tests/version-2/checkpoint.skidway");
        let opened = FORMAT.open_by_version("file".as_ref(), bytes, Checkpoint::decode);
        let (_, Checkpoint { committed, summary, .. }) = opened.unwrap();
        assert_eq!((committed, summary.end(), summary.producers.len()), (Offset(3), Offset(3), 1));
    }
}
