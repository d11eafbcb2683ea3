//! One of `log.dirs`: its permissions, its room, O_DIRECT, and how long a sync takes there.

use std::path::{self, Path};
use std::time::Duration;
use std::{fs, io};

use bytesize::ByteSize;
use rustix::fs::{Access, access, statfs, statvfs};
use rustix::io::Errno;
use skidway_config::Settings;

use super::finding::{Finding, Verdict};
use super::probe::{BLOCK_BYTES, Probe};
use super::{cpu, device};

const DIRECTORY: &str = "directory";
const SPACE: &str = "free space";
const DIRECT: &str = "O_DIRECT";
const ALIGNMENT: &str = "alignment";
const SYNC: &str = "sync";

const TMPFS_MAGIC: u32 = 0x0102_1994;
const USE_A_DISK: &str = "Point log.dirs at ext4 or XFS on a real disk.";
const CHECK_THE_DISK: &str = "Look at the disk in `dmesg`, or change log.dirs.";

const SLOW_MEDIAN: Duration = Duration::from_millis(5);
const SLOW_P99: Duration = Duration::from_millis(50);

pub(super) fn check(dir: &Path, settings: &Settings) -> Vec<Finding> {
    let dir = path::absolute(dir).unwrap_or_else(|_| dir.to_owned());
    // A broker would create the rest, on the same file system.
    let is_there = |it: &&Path| fs::symlink_metadata(it).is_ok();
    let existing = dir.ancestors().find(is_there).unwrap_or(&dir);

    let mut findings = vec![usable(&dir, existing)];
    let passed = |findings: &[Finding]| findings.iter().all(|it| it.verdict != Verdict::Fail);
    if passed(&findings) {
        findings.push(space(&dir, existing, settings));
    }
    // The probe must not take the room that a broker keeps for itself.
    if passed(&findings) {
        findings.extend(direct_io(existing));
    }
    let rest = [DIRECTORY, SPACE, DIRECT, ALIGNMENT, SYNC].into_iter().skip(findings.len());
    findings.extend(rest.map(|check| Finding::skip(check, "It depends on the check above.")));
    findings.extend(device::check(existing));
    findings
}

fn usable(dir: &Path, existing: &Path) -> Finding {
    if !existing.is_dir() {
        let text = format!("{existing:?} is not a directory.");
        Finding::fail(DIRECTORY, text, "Move it away, or change log.dirs.")
    } else if let Err(cause) =
        access(existing, Access::READ_OK | Access::WRITE_OK | Access::EXEC_OK)
    {
        Finding::fail(
            DIRECTORY,
            format!("This user cannot write to {existing:?}: {cause}."),
            format!("Run this as the broker's user, and give that user {dir:?}, mounted writable."),
        )
    } else if dir.join("meta.properties").exists() {
        let text = format!("{dir:?} holds Kafka's data.");
        Finding::fail(DIRECTORY, text, "Point log.dirs at an empty directory.")
    } else if dir == existing {
        Finding::pass(DIRECTORY, format!("{dir:?} is writable."))
    } else {
        Finding::pass(DIRECTORY, format!("{dir:?} does not exist, and can be created."))
    }
}

fn space(dir: &Path, existing: &Path, settings: &Settings) -> Finding {
    let free = match statvfs(existing) {
        Ok(space) if space.f_blocks > 0 => space.f_bavail.saturating_mul(space.f_frsize),
        Ok(_) => return Finding::skip(SPACE, "The file system has no fixed size."),
        Err(cause) => return Finding::fail(SPACE, format!("{cause}."), CHECK_THE_DISK),
    };
    let is_new = fs::read_dir(dir).map_or(true, |mut entries| entries.next().is_none());
    let cores = if is_new && settings.quorum.is_broker { cpu::cores(Some(settings)) } else { 0 };
    let (reserve, journals) = (settings.min_free_bytes, cores as u64 * settings.journal_bytes);
    let text = format!("{} is free, and writes stop at {}.", ByteSize(free), ByteSize(reserve));
    if free < reserve {
        Finding::fail(SPACE, text, "Grow the disk, delete topics, or shorten their retention.")
    } else if free - reserve < journals {
        Finding::warn(
            SPACE,
            format!("{text} The journals alone will take {}.", ByteSize(journals)),
            "Use a larger disk, or lower skidway.journal.bytes.",
        )
    } else {
        Finding::pass(SPACE, text)
    }
}

/// O_DIRECT, alignment and sync, as far as each allows the next.
fn direct_io(dir: &Path) -> Vec<Finding> {
    let is = |cause: &io::Error, errno| Errno::from_io_error(cause) == Some(errno);
    if statfs(dir).is_ok_and(|it| it.f_type as u32 == TMPFS_MAGIC) {
        return vec![Finding::fail(DIRECT, "This is tmpfs, which has no disk.", USE_A_DISK)];
    }
    let probe = match Probe::create(dir) {
        Ok(probe) => probe,
        Err(cause) if is(&cause, Errno::OPNOTSUPP) => {
            let text = "The file system has no O_TMPFILE, so a test would disturb the directory.";
            return vec![Finding::skip(DIRECT, text)];
        }
        Err(cause) => {
            let fix = if is(&cause, Errno::INVAL) { USE_A_DISK } else { CHECK_THE_DISK };
            return vec![Finding::fail(DIRECT, format!("No file opens with it: {cause}."), fix)];
        }
    };
    let direct = match probe.alignment() {
        Some(0) => Finding::warn(
            DIRECT,
            "The file system takes the flag, but writes through the page cache.",
            "Mount ext4 without data=journal, or use XFS.",
        ),
        _ => Finding::pass(DIRECT, "A file opens with it."),
    };
    if let Err(cause) = probe.fill() {
        let fix = match is(&cause, Errno::INVAL) {
            true => "Format the disk with sectors of 4 KiB or less.",
            false => CHECK_THE_DISK,
        };
        let text = format!("A write of {BLOCK_BYTES} bytes failed: {cause}.");
        return vec![direct, Finding::fail(ALIGNMENT, text, fix)];
    }
    let asked = probe.alignment().filter(|&it| it > 0);
    let asked = asked.map(|it| format!(" The disk asks for {it}.")).unwrap_or_default();
    let aligned = Finding::pass(ALIGNMENT, format!("Writes aligned to {BLOCK_BYTES} work.{asked}"));
    let sync = match probe.time_syncs() {
        Ok(times) => judge_syncs(&times),
        Err(cause) => Finding::fail(SYNC, format!("A sync failed: {cause}."), CHECK_THE_DISK),
    };
    vec![direct, aligned, sync]
}

fn judge_syncs(sorted: &[Duration]) -> Finding {
    let [median, p99] = [50, 99].map(|percent| sorted[sorted.len() * percent / 100]);
    let text = format!(
        "A write and its fdatasync take {median:.2?} at the median and {p99:.2?} at p99, over {}.",
        sorted.len()
    );
    if median > SLOW_MEDIAN || p99 > SLOW_P99 {
        let fix = "Every synced write waits that long. Use a drive with power-loss protection and \
                   no other load, or set log.flush.interval.ms.";
        return Finding::warn(SYNC, text, fix);
    }
    Finding::pass(SYNC, text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn syncs_are_slow_by_their_median_or_their_tail() {
        let verdict = |usual, worst| {
            let times = [vec![usual; 98], vec![worst; 2]].concat().into_iter();
            judge_syncs(&Vec::from_iter(times.map(Duration::from_millis))).verdict
        };
        assert_eq!(verdict(1, 20), Verdict::Pass);
        assert_eq!(verdict(8, 20), Verdict::Warn);
        assert_eq!(verdict(1, 80), Verdict::Warn);
    }
}
