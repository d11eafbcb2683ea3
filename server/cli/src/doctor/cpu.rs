//! Whether each core gets a whole CPU, by the CPU set and the cgroup's quota.

use std::num::NonZero;
use std::path::Path;
use std::{fs, thread};

use rustix::thread::sched_getaffinity;
use skidway_config::Settings;

use super::finding::Finding;

const CHECK: &str = "cpu";

/// As many as a broker would run.
pub(super) fn cores(settings: Option<&Settings>) -> usize {
    let usable = || thread::available_parallelism().map_or(1, NonZero::get);
    settings.and_then(|it| it.cores).unwrap_or_else(usable)
}

pub(super) fn check(cores: usize) -> Finding {
    let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    match sched_getaffinity(None) {
        Ok(cpus) => judge(cores, cpus.count() as usize, quota("/sys/fs/cgroup".as_ref(), &groups)),
        Err(cause) => Finding::fail(
            CHECK,
            format!("Cannot read the CPU set: {cause}."),
            "Allow sched_getaffinity in the seccomp filter.",
        ),
    }
}

fn judge(cores: usize, cpus: usize, quota: Option<f64>) -> Finding {
    let quoted = quota.map_or("no quota".to_owned(), |it| format!("a quota of {it:.2}"));
    let text = format!("{cores} core(s) on {cpus} CPU(s), with {quoted}.");
    if quota.is_some_and(|quota| quota < cores.min(cpus) as f64) {
        Finding::warn(
            CHECK,
            format!("{text} Once it is spent, every core stalls until the next period."),
            format!("Raise the CPU limit to {cores}, or lower skidway.cores."),
        )
    } else if cores > cpus {
        Finding::warn(
            CHECK,
            format!("{text} Cores that share a CPU wait for each other."),
            format!("Set skidway.cores={cpus}, or widen the CPU set."),
        )
    } else {
        Finding::pass(CHECK, text)
    }
}

/// In CPUs: the least of this process's cgroups and those above them, in either version.
fn quota(root: &Path, groups: &str) -> Option<f64> {
    let read = |dir: &Path, name| fs::read_to_string(dir.join(name)).ok();
    let of_group = |dir: &Path| {
        let first_version =
            || Some(read(dir, "cpu.cfs_quota_us")? + " " + &read(dir, "cpu.cfs_period_us")?);
        let text = read(dir, "cpu.max").or_else(first_version)?;
        // No quota is spelt `max` or -1.
        let mut numbers = text.split_whitespace().map(|it| it.parse::<u64>().ok());
        Some(numbers.next()?? as f64 / numbers.next()?? as f64)
    };
    let quotas = groups.lines().filter_map(|line| {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        let mount = match controllers {
            "" => root.to_owned(),
            _ if controllers.split(',').any(|it| it == "cpu") => root.join("cpu"),
            _ => return None,
        };
        let groups = Path::new(path.trim_start_matches('/')).ancestors();
        groups.filter_map(|group| of_group(&mount.join(group))).reduce(f64::min)
    });
    quotas.reduce(f64::min)
}

#[cfg(test)]
mod tests {
    use super::super::finding::Verdict::{Pass, Warn};
    use super::*;

    #[test]
    fn the_tightest_quota_above_a_process_counts() {
        let root = tempfile::tempdir().unwrap();
        for (file, text) in [
            ("pods/cpu.max", "150000 100000\n"),
            ("pods/one/cpu.max", "400000 100000\n"),
            ("free/cpu.max", "max 100000\n"),
            ("cpu/cpu.cfs_quota_us", "-1\n"),
            ("cpu/cpu.cfs_period_us", "100000\n"),
            ("cpu/old/cpu.cfs_quota_us", "50000\n"),
            ("cpu/old/cpu.cfs_period_us", "100000\n"),
        ] {
            let file = root.path().join(file);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, text).unwrap();
        }
        let groups = ["0::/pods/one", "0::/free", "2:cpu,cpuacct:/old/x", "3:cpuset:/old\n1:cpu:/"];
        assert_eq!(groups.map(|it| quota(root.path(), it)), [Some(1.5), None, Some(0.5), None]);
    }

    #[test]
    fn each_core_wants_a_whole_cpu() {
        let cases = [(2, 8, Some(2.0)), (2, 8, Some(1.5)), (2, 2, None), (3, 2, None)];
        let verdicts = cases.map(|(cores, cpus, quota)| judge(cores, cpus, quota).verdict);
        assert_eq!(verdicts, [Pass, Warn, Pass, Warn]);
    }
}
