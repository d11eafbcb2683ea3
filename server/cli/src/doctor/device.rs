//! The drives under a directory, as sysfs describes them: their write caches and schedulers.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::finding::Finding;

const CACHE: &str = "write cache";
const SCHEDULER: &str = "scheduler";

pub(super) fn check(dir: &Path) -> Vec<Finding> {
    let device = fs::metadata(dir).map_or(0, |it| it.dev());
    let number = format!("{}:{}", rustix::fs::major(device), rustix::fs::minor(device));
    let mounts = fs::read("/proc/self/mountinfo").unwrap_or_default();
    let option = option_against_flushes(&String::from_utf8_lossy(&mounts), &number);
    judge(&Path::new("/sys/dev/block").join(number), option)
}

fn judge(device: &Path, option: Option<&str>) -> Vec<Finding> {
    let drives = drives(device);
    let mut findings = Vec::from_iter(option.map(|option| {
        Finding::warn(
            CACHE,
            format!("It is mounted with {option}, so a power cut can take acknowledged records."),
            format!("Mount it without {option}."),
        )
    }));
    if drives.is_empty() {
        let why = "sysfs shows no drive for it, as with btrfs, ZFS, overlays and network mounts.";
        findings.extend([CACHE, SCHEDULER].map(|check| Finding::skip(check, why)));
    } else if option.is_none() {
        findings.extend(drives.iter().map(|drive| write_cache(drive)));
    }
    findings.extend(drives.iter().map(|drive| scheduler(drive)));
    findings
}

/// Looks through partitions, RAID and the device mapper.
fn drives(device: &Path) -> Vec<PathBuf> {
    let Ok(mut device) = device.canonicalize() else { return Vec::new() };
    if device.join("partition").exists() {
        device.pop();
    }
    let members = fs::read_dir(device.join("slaves")).into_iter().flatten().flatten();
    let mut found = Vec::from_iter(members.flat_map(|member| drives(&member.path())));
    found.sort();
    found.dedup();
    if found.is_empty() { vec![device] } else { found }
}

fn option_against_flushes(mounts: &str, number: &str) -> Option<&'static str> {
    let mount = mounts.lines().find(|line| line.split(' ').nth(2) == Some(number))?;
    let options = mount.rsplit(' ').next()?;
    let unsafe_options = ["nobarrier", "barrier=0", "volatile", "fsync=volatile"];
    unsafe_options.into_iter().find(|&option| options.split(',').any(|it| it == option))
}

fn write_cache(drive: &Path) -> Finding {
    let name = name(drive);
    match queue(drive, "write_cache").as_str() {
        "write back" => Finding::pass(CACHE, format!("{name} has one, which each sync flushes.")),
        "write through" => Finding::pass(
            CACHE,
            format!("{name} is taken to keep its writes in a power cut, and is sent no flushes."),
        ),
        _ => Finding::skip(CACHE, format!("{name} does not say.")),
    }
}

fn scheduler(drive: &Path) -> Finding {
    let (name, choices) = (name(drive), queue(drive, "scheduler"));
    let chosen = choices.split(['[', ']']).nth(1).unwrap_or(&choices);
    let (kind, best) = match queue(drive, "rotational").as_str() {
        "1" => ("says that it rotates", "mq-deadline"),
        _ => ("is solid-state", "none"),
    };
    let text = format!("{name} {kind}, and uses {chosen}.");
    match chosen {
        "" => Finding::skip(SCHEDULER, format!("{name} does not say.")),
        _ if chosen == best || chosen == "none" => Finding::pass(SCHEDULER, text),
        _ => Finding::warn(
            SCHEDULER,
            format!("{text} That costs each write time and CPU."),
            format!("Run `echo {best} > /sys/block/{name}/queue/scheduler`, and add a udev rule."),
        ),
    }
}

fn name(drive: &Path) -> String {
    drive.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn queue(drive: &Path, property: &str) -> String {
    fs::read_to_string(drive.join("queue").join(property)).unwrap_or_default().trim().to_owned()
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::super::finding::Verdict::{Pass, Skip, Warn};
    use super::*;

    #[test]
    fn each_drive_of_an_array_of_partitions_is_judged() {
        let sysfs = tempfile::tempdir().unwrap();
        let array = sysfs.path().join("md0");
        fs::create_dir_all(array.join("slaves")).unwrap();
        for (name, rotational, scheduler) in [
            ("nvme0n1", "0", "[none] mq-deadline"),
            ("nvme1n1", "0", "none [mq-deadline]"),
            ("sda", "1", "none [mq-deadline] bfq"),
            ("sdb", "1", "none mq-deadline [bfq]"),
        ] {
            let (queue, part) = ["queue", "p1"].map(|it| sysfs.path().join(name).join(it)).into();
            [&queue, &part].iter().for_each(|dir| fs::create_dir_all(dir).unwrap());
            fs::write(part.join("partition"), "1\n").unwrap();
            fs::write(queue.join("rotational"), rotational).unwrap();
            fs::write(queue.join("scheduler"), scheduler).unwrap();
            fs::write(queue.join("write_cache"), "write back\n").unwrap();
            symlink(part, array.join("slaves").join(name)).unwrap();
        }
        let verdicts = |it: Vec<Finding>| Vec::from_iter(it.iter().map(|it| it.verdict));
        assert_eq!(verdicts(judge(&array, None)), [Pass, Pass, Pass, Pass, Pass, Warn, Pass, Warn]);
        assert_eq!(verdicts(judge(&array, Some("nobarrier"))), [Warn, Pass, Warn, Pass, Warn]);
        assert_eq!(verdicts(judge(&sysfs.path().join("0:51"), None)), [Skip, Skip]);
        assert!(judge(&array, None)[5].to_string().contains("echo none > /sys/block/nvme1n1/"));
    }

    #[test]
    fn only_the_directorys_own_mount_options_count() {
        let mounts = "30 1 8:1 / / rw - ext4 /dev/sda1 rw\n\
                      31 30 8:17 / /mnt rw shared:1 - ext4 /dev/sdb1 rw,nobarrier,stripe=4";
        assert_eq!(option_against_flushes(mounts, "8:1"), None);
        assert_eq!(option_against_flushes(mounts, "8:17"), Some("nobarrier"));
    }
}
