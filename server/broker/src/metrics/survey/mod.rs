//! What a node knows of itself at one moment, for `/metrics` and the console.
//!
//! Each part is taken apart from the others, on HTTP's runtime. A core is asked for a bounded piece
//! at a time. Whatever a core cannot answer, because it has exited, is left out.
//! A segment's status and a log's marks are storage's types, in its `log/status.rs`.

mod cores;
mod groups;
mod log_dirs;
mod partitions;
mod readiness;
mod segments;
mod topics;

pub(crate) use self::cores::{CoreSurvey, cores};
pub(crate) use self::groups::{GroupSurvey, Groups, OffsetSurvey, groups};
pub(crate) use self::log_dirs::{LogDirSurvey, Space, Trend, log_dirs};
pub(crate) use self::partitions::{PartitionSurvey, partitions};
pub(crate) use self::readiness::{Readiness, await_catching_up, readiness};
pub(crate) use self::segments::{LogSurvey, segments};
pub(crate) use self::topics::{TopicSurvey, topics};

/// How many partitions or offsets a core looks at before its other work gets a turn.
const STEP: usize = 128;
