//! The kernel's version, and whether it lets this process use io_uring.

use std::fs;
use std::time::Duration;

use skidway_broker::{Error, runtime};

use super::finding::Finding;
use super::limits;

const OLDEST: (u32, u32) = (5, 8);

pub(super) fn version() -> Finding {
    judge(&rustix::system::uname().release().to_string_lossy())
}

fn judge(release: &str) -> Finding {
    const CHECK: &str = "kernel";
    let mut numbers = release.split(|it: char| !it.is_ascii_digit()).map(|it| it.parse().ok());
    match numbers.next().flatten().zip(numbers.next().flatten()) {
        Some(version) if version >= OLDEST => Finding::pass(CHECK, format!("Linux {release}.")),
        Some(_) => Finding::fail(
            CHECK,
            format!("Linux {release} is too old."),
            format!("Upgrade to {}.{} or later.", OLDEST.0, OLDEST.1),
        ),
        None => Finding::skip(CHECK, format!("{release:?} names no version.")),
    }
}

pub(super) fn io_uring(cores: usize) -> Finding {
    const CHECK: &str = "io_uring";
    if !limits::has_room_for_another_ring(cores) {
        return Finding::skip(CHECK, "It needs a higher memlock limit.");
    }
    // The sleep is a round trip through the ring, which its creation alone is not.
    let tick = Duration::from_millis(1);
    match runtime::block_on(None, async |executor| executor.sleep(tick).await) {
        Ok(()) => Finding::pass(CHECK, "It starts, with every operation that a broker needs."),
        Err(Error::IoUring(cause)) => Finding::fail(CHECK, cause, io_uring_fix()),
        Err(other) => Finding::fail(CHECK, other, io_uring_fix()),
    }
}

fn io_uring_fix() -> &'static str {
    let read = |path| fs::read_to_string(path).unwrap_or_default();
    if matches!(read("/proc/sys/kernel/io_uring_disabled").trim(), "1" | "2") {
        "Run `sysctl kernel.io_uring_disabled=0`, and keep that in /etc/sysctl.d."
    } else if read("/proc/self/status").lines().any(|line| line == "Seccomp:\t2") {
        "A seccomp filter is in force. Use one that allows io_uring, such as deploy/seccomp.json."
    } else {
        "Use a kernel built with CONFIG_IO_URING, and raise the limits on memlock and open files."
    }
}

#[cfg(test)]
mod tests {
    use super::super::finding::Verdict::{Fail, Pass, Skip};
    use super::judge;

    #[test]
    fn versions_compare_as_numbers() {
        let releases = ["4.18.0-553.el8", "5.7.19", "5.8", "5.10.0-8-amd64", "6.1-rc1", "custom"];
        assert_eq!(releases.map(|it| judge(it).verdict), [Fail, Fail, Pass, Pass, Pass, Skip]);
    }
}
