//! The facts about this machine that a reader of its figures needs.

use std::time::SystemTime;

use crate::proc;

pub fn of_this_machine() -> Vec<(String, String)> {
    let cpus = std::thread::available_parallelism().map_or(0, usize::from);
    let model = proc::labelled("/proc/cpuinfo", "model name").unwrap_or_default();
    let flags = proc::labelled("/proc/cpuinfo", "flags").unwrap_or_default();
    let kind = if flags.contains("hypervisor") { "virtual CPUs" } else { "CPUs" };
    let memory = proc::labelled("/proc/meminfo", "MemTotal")
        .and_then(|kib| kib.trim_end_matches(" kB").parse().ok())
        .map(|kib| format!(", {}", bytesize::ByteSize::kib(kib)))
        .unwrap_or_default();
    let kernel = rustix::system::uname().release().to_string_lossy().into_owned();
    let now = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
    vec![
        ("Ended".to_owned(), now),
        ("Machine".to_owned(), format!("{cpus} {kind} ({model}){memory}, Linux {kernel}")),
    ]
}
