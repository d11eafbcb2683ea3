//! The three topics, and what each may forget.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::options::Setting;

pub(super) const PARTITIONS: i32 = 3;
pub(super) const RETENTION_MS: u64 = 15_000;
pub(super) const TOMBSTONE_RETENTION_MS: u64 = 10_000;

#[derive(Clone, Copy, Debug, Deserialize, Eq, Hash, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Topic {
    Kept,
    Expiring,
    Compacted,
}

/// A partition.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Hash, Ord, PartialEq, PartialOrd, Serialize)]
pub(super) struct Place(pub(super) Topic, pub(super) i32);

impl Topic {
    pub(super) const ALL: [Self; 3] = [Self::Kept, Self::Expiring, Self::Compacted];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Kept => "kept",
            Self::Expiring => "expiring",
            Self::Compacted => "compacted",
        }
    }

    pub(super) fn settings(self) -> Vec<Setting> {
        let own: &[(&str, &dyn ToString)] = match self {
            Self::Kept => &[("retention.ms", &-1), ("segment.bytes", &"1048576")],
            Self::Expiring => {
                &[("retention.ms", &RETENTION_MS), ("segment.ms", &3000), ("flush.ms", &200)]
            }
            Self::Compacted => &[
                ("cleanup.policy", &"compact"),
                ("segment.ms", &3000),
                ("min.cleanable.dirty.ratio", &0.01),
                ("delete.retention.ms", &TOMBSTONE_RETENTION_MS),
            ],
        };
        own.iter().map(|(key, value)| ((*key).to_owned(), value.to_string())).collect()
    }
}

impl Place {
    pub(super) fn all() -> impl Iterator<Item = Self> {
        Topic::ALL
            .into_iter()
            .flat_map(|topic| (0..PARTITIONS).map(move |index| Self(topic, index)))
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.0.name(), self.1)
    }
}
