//! How the figures were obtained, and how to check them.

use std::path::{Path, PathBuf};

use humantime::format_duration;
use skidway_bench::report::Table;
use skidway_bench::workload::Workload;
use skidway_bench::{disk, method};

use crate::lab::{Options, Plan, RealLab};

/// Not Kafka's usual port, so that a check never loads a broker that is in use.
const CHECK_AT: &str = "127.0.0.1:19099";

pub(crate) struct Method {
    pub(super) workload: Workload,
    pub(super) drive: String,
    pub(super) fixed: Vec<&'static str>,
    /// The arguments that give `skidway-bench run` the workload.
    pub(super) arguments: Vec<String>,
    pub(super) dir: PathBuf,
    pub(super) cpus: (usize, usize),
}

impl Method {
    pub(crate) fn new(options: &Options, plan: &Plan, lab: &RealLab) -> Self {
        let Workload { warm_up, duration, .. } = plan.workload;
        let timing = [("warm_up", warm_up), ("duration", duration)]
            .map(|(key, time)| (key.to_owned(), format!("{}ms", time.as_millis())));
        let changes = options.workload_set.iter().chain(&timing);
        let changes =
            changes.flat_map(|(key, value)| ["--set".to_owned(), format!("{key}={value}")]);
        Self {
            workload: plan.workload.clone(),
            drive: disk::describe(&options.dir),
            fixed: plan.fixed.iter().map(|it| it.name).collect(),
            arguments: [options.workload.clone()].into_iter().chain(changes).collect(),
            dir: options.dir.clone(),
            cpus: (lab.broker_cpu, lab.load_cpu),
        }
    }

    pub(super) fn facts(&self) -> Vec<(String, String)> {
        let Workload { name, warm_up, duration, .. } = &self.workload;
        let run = format!(
            "A fresh broker on one CPU and the load on another; {} of warm-up, then {} measured. \
             Every record is read back, and the broker is then killed and restarted.",
            format_duration(*warm_up),
            format_duration(*duration)
        );
        let own = [
            ("Drive", self.drive.clone()),
            ("Workload", format!("{name}: {}", self.workload.summary())),
            ("Each run", run),
            ("Version", env!("CARGO_PKG_VERSION").to_owned()),
        ];
        let own = own.map(|(name, value)| (name.to_owned(), value));
        method::of_this_machine().into_iter().chain(own).collect()
    }

    pub(super) fn table(&self) -> Table {
        let rows = self.facts().into_iter().map(|(name, value)| vec![name.into(), value.into()]);
        Table { rows: rows.collect(), ..Table::new("", ["", ""]) }
    }

    /// A broker on the settings, and a benchmark of it under the same conditions.
    pub(super) fn commands_to_check(&self, settings: &Path) -> [String; 2] {
        let (broker_cpu, load_cpu) = self.cpus;
        let log_dirs = format!("log.dirs={}", self.dir.join("skidway-check").display());
        let overrides = [
            &log_dirs,
            &format!("listeners=PLAINTEXT://{CHECK_AT}"),
            "skidway.http.listener=127.0.0.1:0",
        ];
        let overrides = quoted(overrides.into_iter().flat_map(|it| ["--override", it]));
        let file = quoted([&*settings.to_string_lossy()]);
        let load = quoted(self.arguments.iter().map(String::as_str));
        [
            format!("taskset -c {broker_cpu} skidway serve {file} {overrides}"),
            format!(
                "taskset -c {load_cpu} skidway-bench run {load} --rounds 5 --bootstrap-server {CHECK_AT}"
            ),
        ]
    }
}

fn quoted<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    shlex::try_join(words).expect("an argument holds no NUL")
}
