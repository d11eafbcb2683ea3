//! What the kernel says of the file system and the block device that hold a directory.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustix::fs::{AtFlags, CWD, StatxFlags};

/// The unit of the kernel's counters, whatever the drive's own.
const SECTOR_BYTES: u64 = 512;
/// In a virtual drive's place in sysfs or in its model, in lower case.
const VIRTUAL_MARKS: [&str; 9] = [
    "virtio",
    "/vbd-",
    "vmbus",
    "qemu",
    "vbox",
    "vmware",
    "virtual disk",
    "elastic block store",
    "nvme_card-pd",
];

/// What a user without privileges may still write.
pub fn free_bytes(dir: &Path) -> Result<u64> {
    let space = rustix::fs::statvfs(dir)
        .with_context(|| format!("cannot tell the free space under {}", dir.display()))?;
    Ok(space.f_bavail.saturating_mul(space.f_frsize))
}

/// All that anything has written to the device since boot. `None` if the file system is on no one
/// device, as with overlayfs, btrfs and tmpfs.
pub fn written_bytes(dir: &Path) -> Option<u64> {
    let sectors: u64 = attribute(&device(dir)?, "stat")?.split_whitespace().nth(6)?.parse().ok()?;
    Some(sectors * SECTOR_BYTES)
}

/// One line, such as "ext4 mounted with discard, on vda: virtual, not NVMe, write back cache".
pub fn describe(dir: &Path) -> String {
    let file_system = file_system(dir).unwrap_or_else(|| "an unknown file system".to_owned());
    let drive = device(dir).map_or_else(|| "an unknown device".to_owned(), |at| drive(&at));
    format!("{file_system}, on {drive}")
}

/// Of the whole drive, as `major:minor`.
pub(crate) fn drive_number(dir: &Path) -> Option<String> {
    attribute(whole(&device(dir)?), "dev")
}

/// The drive that a partition is on, or else the device itself.
fn whole(device: &Path) -> &Path {
    device.parent().filter(|_| device.join("partition").exists()).unwrap_or(device)
}

/// Its directory in sysfs.
fn device(dir: &Path) -> Option<PathBuf> {
    let id = rustix::fs::stat(dir).ok()?.st_dev;
    let (major, minor) = (rustix::fs::major(id), rustix::fs::minor(id));
    fs::canonicalize(format!("/sys/dev/block/{major}:{minor}")).ok()
}

fn attribute(device: &Path, name: &str) -> Option<String> {
    let text = fs::read_to_string(device.join(name)).ok()?;
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}

fn drive(device: &Path) -> String {
    let name = device.file_name().unwrap_or_default().to_string_lossy();
    let whole = whole(device);
    let model = attribute(whole, "device/model");
    let clues = format!("{} {}", whole.display(), model.as_deref().unwrap_or("")).to_lowercase();

    let mut facts = Vec::from_iter(model);
    if clues.contains("/virtual/block/") {
        facts.push("a software device, such as RAID or LVM".to_owned());
    } else {
        if VIRTUAL_MARKS.iter().any(|mark| clues.contains(mark)) {
            facts.push("virtual".to_owned());
        }
        facts.push(if name.starts_with("nvme") { "NVMe" } else { "not NVMe" }.to_owned());
    }
    // With a write through cache, a sync sends the drive nothing.
    facts.extend(attribute(whole, "queue/write_cache").map(|cache| format!("{cache} cache")));
    format!("{name}: {}", facts.join(", "))
}

fn file_system(dir: &Path) -> Option<String> {
    let mount = rustix::fs::statx(CWD, dir, AtFlags::empty(), StatxFlags::MNT_ID).ok()?.stx_mnt_id;
    let mounts = fs::read("/proc/self/mountinfo").ok()?;
    mounted(&String::from_utf8_lossy(&mounts), mount)
}

fn mounted(mounts: &str, id: u64) -> Option<String> {
    let line = mounts.lines().find(|line| line.starts_with(&format!("{id} ")))?;
    let mut fields = line.split_once(" - ")?.1.split(' ');
    let (kind, options) = (fields.next()?, fields.next_back()?);
    let discards = options.split(',').any(|option| option.starts_with("discard"));
    Some(format!("{kind}{}", if discards { " mounted with discard" } else { "" }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::disk::test_dir;

    #[test]
    fn a_drive_is_described_from_its_place_and_attributes() {
        let cases: [(_, &[_], _); 4] = [
            (
                "pci0/virtio1/block/vda",
                &[("queue/write_cache", "write back\n")],
                "vda: virtual, not NVMe, write back cache",
            ),
            (
                "virtual/nvme-subsystem/s0/nvme0n1/nvme0n1p2",
                &[("partition", "2\n"), ("../device/model", "Acme 9   \n")],
                "nvme0n1p2: Acme 9, NVMe",
            ),
            (
                "pci0/nvme/nvme1/nvme1n1",
                &[("device/model", "Amazon Elastic Block Store\n")],
                "nvme1n1: Amazon Elastic Block Store, virtual, NVMe",
            ),
            ("virtual/block/md0", &[], "md0: a software device, such as RAID or LVM"),
        ];
        for (place, attributes, wanted) in cases {
            let sysfs = test_dir();
            let device = sysfs.path().join(place);
            for (name, text) in attributes {
                let file = device.join(name);
                fs::create_dir_all(file.parent().unwrap()).unwrap();
                fs::write(file, text).unwrap();
            }
            assert_eq!(drive(&device), wanted);
        }
    }

    #[test]
    fn a_mount_is_found_by_its_id() {
        let mounts = "\
            41 1 8:1 / / rw shared:1 - xfs /dev/sda1 rw,nodiscard\n\
            4 1 8:2 / /data rw - ext4 /dev/sda2 rw,discard\n";
        assert_eq!(mounted(mounts, 41).unwrap(), "xfs");
        assert_eq!(mounted(mounts, 4).unwrap(), "ext4 mounted with discard");
        assert_eq!(mounted(mounts, 1), None);
    }

    #[test]
    fn a_directory_on_no_device_has_a_file_system_and_no_count() {
        assert_eq!(describe(Path::new("/proc")), "proc, on an unknown device");
        assert_eq!(written_bytes(Path::new("/proc")), None);
    }

    #[test]
    fn free_space_is_known_for_a_directory_that_exists() {
        let dir = test_dir();
        assert!(free_bytes(dir.path()).unwrap() > 0);
        assert!(
            free_bytes(&dir.path().join("absent")).unwrap_err().to_string().ends_with("absent")
        );
    }
}
