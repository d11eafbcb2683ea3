//! Puts a cleaned segment in place of those that it was made from.
//!
//! | Step | After a crash there |
//! |---|---|
//! | The cleaned file is written and synced | It is removed |
//! | The bounds record the swap | The steps below are finished, and the checkpoint is amended |
//! | The file takes the first segment's name | The same |
//! | The other segments are removed | The same |

use std::rc::Rc;

use super::Log;
use crate::files::Handle;
use crate::partition::{Segment, Swap};
use crate::{Offset, Result};

impl Log {
    /// The number of the swap that the cleaner is preparing.
    pub(super) fn next_swap(&self) -> u64 {
        self.state.borrow().bounds.swaps + 1
    }

    /// Removes the file of a swap that will not take place.
    pub(super) async fn discard(&self, file: &Handle) -> Result<()> {
        self.remove_gently(file).await?;
        self.dir.sync().await
    }

    /// `cleaned` ends at `end`, and its file is synced. The caller holds `reshaping`.
    pub(super) async fn swap(
        self: &Rc<Self>,
        cleaned: Segment,
        end: Offset,
        erased_before: Offset,
    ) -> Result<()> {
        let (number, base) = (self.next_swap(), cleaned.base);
        let mut segment = cleaned.clone();
        segment.mark_saved(&cleaned);

        // The bounds are about to forget the swap before this one.
        self.checkpoint_with_swaps(number - 1).await?;
        self.change_bounds(|bounds| {
            bounds.gaps_before = bounds.gaps_before.max(end);
            bounds.erased_before = bounds.erased_before.max(erased_before);
            bounds.swaps = number;
            bounds.last_swap = Some(Rc::new(Swap { segment: segment.clone(), end }));
        })
        .await?;

        let merged = self.state.borrow().summary.bases_covering(base..end).split_off(1);
        let replaced = {
            let _layout = self.layout.write().await;
            let replaced = self.dir.install_cleaned(number, base).await?;
            self.dir.save_indexes(&cleaned).await?;
            self.dir.trim_indexes(&cleaned).await?;
            self.state.borrow_mut().summary.swap(segment, end);
            self.serial.set(self.shard.host.cache.next_serial());
            replaced
        };
        self.remove_gently(&replaced).await?;
        self.remove_segments(&merged).await
    }
}
