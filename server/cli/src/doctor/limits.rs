//! The limits of this process, which a broker started in the same way would have.

use bytesize::ByteSize;
use rustix::process::{Resource, getrlimit};

use super::finding::Finding;

/// The runtime refuses to start with less.
const MIN_MEMLOCK_BYTES: u64 = 512 << 10;
const CORE_MEMLOCK_BYTES: u64 = 1 << 20;

/// About what one core's rings and registered buffers take.
const RING_BYTES: u64 = 256 << 10;

const AMPLE_FILES: u64 = 65_536;

pub(super) fn memlock(cores: usize) -> Finding {
    const CHECK: &str = "memlock";
    let Some(limit) = getrlimit(Resource::Memlock).current else {
        return Finding::pass(CHECK, "There is no limit.");
    };
    let wanted = cores as u64 * CORE_MEMLOCK_BYTES;
    let text =
        format!("The limit is {}, and {cores} core(s) want {}.", ByteSize(limit), ByteSize(wanted));
    let fix = format!(
        "Raise it: `ulimit -l {}`, systemd's LimitMEMLOCK or Docker's `--ulimit memlock`.",
        wanted >> 10
    );
    match limit {
        ..MIN_MEMLOCK_BYTES => Finding::fail(CHECK, text, fix),
        _ if limit < wanted => Finding::warn(CHECK, text, fix),
        _ => Finding::pass(CHECK, text),
    }
}

/// A user's processes share the limit, so one ring too many could fail a broker that is starting.
pub(super) fn has_room_for_another_ring(cores: usize) -> bool {
    let needed = MIN_MEMLOCK_BYTES.max((cores as u64 + 1) * RING_BYTES);
    getrlimit(Resource::Memlock).current.is_none_or(|limit| limit >= needed)
}

/// A broker raises its soft limit, so only the hard one counts.
pub(super) fn open_files(cores: usize, dirs: usize) -> Finding {
    const CHECK: &str = "open files";
    let limit = getrlimit(Resource::Nofile).maximum.unwrap_or(u64::MAX);
    // A test holds this to the broker's own sum.
    let needed = (40 + dirs + cores * (8 + 17 * dirs)) as u64;
    let text = format!("The hard limit is {limit}");
    let fix = format!(
        "Raise it to {} or more: limits.conf, systemd's LimitNOFILE or Docker's `--ulimit nofile`.",
        needed.max(AMPLE_FILES)
    );
    if limit < needed {
        Finding::fail(CHECK, format!("{text}, and these cores and directories need {needed}."), fix)
    } else if limit < AMPLE_FILES {
        Finding::warn(CHECK, format!("{text}, so under {} clients can connect.", limit / 2), fix)
    } else {
        Finding::pass(CHECK, format!("{text}: half for connections, and half for logs."))
    }
}
