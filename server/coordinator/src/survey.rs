//! Walks a coordinator's groups and offsets a page at a time, for an operator to see.

use crate::{Coordinator, Listing, Now, Text};

/// Where a walk has got to. The default is its start.
#[derive(Clone, Debug, Default)]
pub struct Bookmark {
    group: Text,
    /// The offset to go on from, once the group itself has been given.
    within: Option<(Text, i32)>,
}

pub enum Sighting {
    Group {
        listing: Listing,
        members: usize,
    },
    /// Of the last group before it.
    Offset {
        topic: Text,
        partition: i32,
        committed: i64,
    },
}

impl Coordinator {
    /// Looks at up to `limit` groups and offsets, and says where to go on from if there are more.
    pub fn survey(
        &self,
        now: Now<'_>,
        from: Bookmark,
        limit: usize,
    ) -> (Vec<Sighting>, Option<Bookmark>) {
        let (mut page, mut left) = (Vec::new(), limit);
        for (id, group) in self.groups_from(&from.group) {
            let within = from.within.as_ref().filter(|_| *id == from.group);
            if within.is_none() {
                if left == 0 {
                    return (page, Some(Bookmark { group: id.clone(), within: None }));
                }
                left -= 1;
                let listing = group.membership.listing(id.clone());
                page.push(Sighting::Group { listing, members: group.membership.len() });
            }
            for (topic, partition, committed) in group.offsets.walk(now.image, within) {
                if left == 0 {
                    let within = Some((topic.clone(), partition));
                    return (page, Some(Bookmark { group: id.clone(), within }));
                }
                left -= 1;
                page.extend(committed.map(|committed| Sighting::Offset {
                    topic: topic.clone(),
                    partition,
                    committed,
                }));
            }
        }
        (page, None)
    }
}
