//! Empties a log, so that it can be copied afresh from another replica.
//!
//! Bounds that void every segment come first. So after a crash the log is either as it was or
//! empty, and none of its old records can turn up under the new bounds.

use super::{Bounds, Checkpoint, Heritage, Identity, PartitionDir, Recovered};
use crate::{Offset, Result};

impl Bounds {
    pub(super) fn is_resetting(&self) -> bool {
        self.first_segment == Offset::MAX
    }
}

impl PartitionDir {
    /// A crash loses the heritage. The log then begins no later than `old_end`, so that it is still
    /// behind, and is given that again.
    pub(crate) async fn reset(
        &self,
        renewed: Identity,
        old_end: Offset,
        start: Offset,
        erased_before: Offset,
        heritage: Heritage,
    ) -> Result<Recovered> {
        let bounds =
            Bounds { start, first_segment: Offset::MAX, erased_before, ..Bounds::default() };
        let interim = if heritage == Heritage::default() { start } else { start.min(old_end) };
        self.replace_identity(renewed, &Bounds { start: interim, ..bounds.clone() }).await?;
        self.finish_reset(renewed, &bounds, heritage).await
    }

    pub(super) async fn finish_reset(
        &self,
        identity: Identity,
        bounds: &Bounds,
        heritage: Heritage,
    ) -> Result<Recovered> {
        self.tidy(bounds).await?;
        self.sync().await?;
        let bounds = Bounds { first_segment: bounds.start, ..bounds.clone() };
        let empty = self.start_empty(identity, bounds, heritage).await?;
        self.replace_identity(identity, &empty.bounds).await?;
        Ok(empty)
    }

    /// Writes the first checkpoint of a log that has no segments.
    pub(super) async fn start_empty(
        &self,
        identity: Identity,
        bounds: Bounds,
        heritage: Heritage,
    ) -> Result<Recovered> {
        let (committed, summary) = (bounds.start, heritage.into_summary(bounds.start));
        self.save_checkpoint(0, Checkpoint::encode(0, identity, committed, &summary)).await?;
        let checkpoint = Checkpoint { sequence: 0, committed, summary };
        Ok(Recovered { identity, bounds, checkpoint, is_in_doubt: false, inherited: None })
    }
}
