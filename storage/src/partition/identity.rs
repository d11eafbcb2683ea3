//! Which partition a directory holds, and which life of it.
//!
//! ```text
//! topic id (16 bytes), partition i32, incarnation u64
//! in its file, the bounds follow
//! ```

use bytes::{Buf, BufMut};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Bounds, PartitionDir};
use crate::envelope::Format;
use crate::{BytePosition, Result, names};

pub(crate) const FORMAT: Format = Format { magic: *b"SKIDPART", version: 3 };

/// The last swap's segment lists its open transactions, and this is room for ten million.
const MAX_FILE_BYTES: usize = 256 << 20;

/// Tells a partition from those of earlier topics with the same name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PartitionId {
    pub topic: Uuid,
    pub index: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Identity {
    pub(crate) partition: PartitionId,
    /// Random, and replaced by each truncation. Journal entries and checkpoints that carry another
    /// one describe bytes that the log has given up.
    pub(crate) incarnation: u64,
}

impl Identity {
    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        out.put_u128(self.partition.topic.as_u128());
        out.put_i32(self.partition.index);
        out.put_u64(self.incarnation);
    }

    pub(crate) fn decode(bytes: &mut impl Buf) -> Option<Self> {
        let topic = Uuid::from_u128(bytes.try_get_u128().ok()?);
        let partition = PartitionId { topic, index: bytes.try_get_i32().ok()? };
        Some(Self { partition, incarnation: bytes.try_get_u64().ok()? })
    }
}

fn decode_file(body: &mut &[u8], version: u32) -> Option<(Identity, Bounds)> {
    Identity::decode(body).zip(Bounds::decode(body, version).filter(Bounds::is_possible))
}

impl PartitionDir {
    pub(crate) async fn identity(&self) -> Result<(Identity, Bounds)> {
        let file = self.files.buffered(self.path.join(names::IDENTITY));
        let bytes = file.read_prefix(MAX_FILE_BYTES).await?;
        FORMAT.open_by_version(file.path(), &bytes, decode_file)
    }

    /// Atomic and durable.
    pub(crate) async fn replace_identity(&self, identity: Identity, bounds: &Bounds) -> Result<()> {
        self.write_identity(names::NEXT_IDENTITY, identity, bounds).await?;
        let (next, current) = (names::NEXT_IDENTITY, names::IDENTITY);
        self.files.rename(&self.path.join(next), &self.path.join(current)).await
    }

    pub(super) async fn write_identity(
        &self,
        name: &str,
        identity: Identity,
        bounds: &Bounds,
    ) -> Result<()> {
        debug_assert!(bounds.is_possible(), "no start would read {bounds:?}");
        let mut body = Vec::new();
        identity.encode(&mut body);
        bounds.encode(&mut body);
        let file = self.files.buffered(self.path.join(name));
        file.write(BytePosition(0), vec![FORMAT.seal(&body).into()]).await?;
        file.sync().await
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Offset;

    #[test]
    fn a_file_of_version_1_opens() {
        let bytes = include_bytes!("../../tests/version-1/identity.skidway");
        let (_, bounds) = FORMAT.open_by_version("file".as_ref(), bytes, decode_file).unwrap();
        let Bounds { start, deleted_before, first_dirty, erased_before, .. } = bounds;
        assert_eq!([start, deleted_before, first_dirty, erased_before], [2, 2, 0, 0].map(Offset));
    }

    #[test]
    fn a_file_of_version_2_opens_with_its_last_swap() {
        let bytes = include_bytes!("../../tests/version-2/identity.skidway");
        let (_, bounds) = FORMAT.open_by_version("file".as_ref(), bytes, decode_file).unwrap();
        let swap = bounds.last_swap.unwrap();
        assert_eq!((bounds.first_dirty, swap.end, swap.segment.size.0), (Offset(3), Offset(3), 79));
    }
}
