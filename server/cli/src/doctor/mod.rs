//! `skidway doctor`: whether this machine, and these settings, suit a broker.
//!
//! It may run beside one, so no check takes a lock, binds a port or gives a file a name.

mod addresses;
mod cpu;
mod device;
mod directory;
mod finding;
mod kernel;
mod limits;
mod probe;

use std::io::{self, Write};

use anyhow::ensure;
use skidway_config::{Loaded, Refusal, Settings};

use self::finding::{Finding, Verdict};
use crate::settings::SettingsArgs;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    settings: SettingsArgs,
    /// Exit with 1 after a warning too
    #[arg(long)]
    strict: bool,
}

pub(crate) fn run(arguments: Arguments) -> anyhow::Result<()> {
    let loaded = arguments.settings.load();
    let settings = loaded.as_ref().ok().map(|loaded| &loaded.settings);

    // Each is printed as it comes, so a disk or a name server that hangs shows where.
    let mut verdicts = Vec::new();
    let mut show = |findings: Vec<Finding>| {
        verdicts.extend(findings.iter().map(|finding| finding.verdict));
        findings.iter().try_for_each(|finding| writeln!(io::stdout(), "{finding}"))
    };
    show(of_settings(&loaded))?;
    show(of_machine(settings))?;
    if let Some(settings) = settings {
        for dir in &settings.log_dirs {
            show(directory::check(dir, settings))?;
        }
        show(addresses::check(settings))?;
    } else {
        let skip = |check| Finding::skip(check, "It needs settings that can be used.");
        show(["directory", "addresses"].map(skip).into())?;
    }

    let [passed, warned, failed, skipped] =
        [Verdict::Pass, Verdict::Warn, Verdict::Fail, Verdict::Skip]
            .map(|verdict| verdicts.iter().filter(|&&it| it == verdict).count());
    writeln!(io::stdout(), "\n{passed} ok, {warned} warned, {failed} failed, {skipped} skipped.")?;
    ensure!(failed == 0, "a broker would not work here until each failure is fixed");
    ensure!(warned == 0 || !arguments.strict, "there are warnings, and --strict was given");
    Ok(())
}

fn of_settings(loaded: &Result<Loaded, Refusal>) -> Vec<Finding> {
    const CHECK: &str = "settings";
    const FIX: &str = "Change that setting. `skidway config check` shows what each key does.";
    let Loaded { settings, report } = match loaded {
        Ok(loaded) => loaded,
        Err(refusal) => {
            return refusal.problems().map(|it| Finding::fail(CHECK, it, FIX)).collect();
        }
    };
    let mut findings =
        vec![Finding::pass(CHECK, format!("Node {} can use them.", settings.node_id))];
    findings.extend(report.warnings().map(|it| Finding::warn(CHECK, it, FIX)));
    findings.extend(settings.security.exposures.iter().map(|exposure| {
        let fix = "Give it a valid certificate and a login, or keep it on a private network.";
        Finding::warn("security", exposure, fix)
    }));
    findings
}

fn of_machine(settings: Option<&Settings>) -> Vec<Finding> {
    if settings.is_some_and(|it| !it.quorum.is_broker) {
        let skip = |check| Finding::skip(check, "A node that is only a controller has no cores.");
        return ["kernel", "io_uring", "memlock", "open files", "cpu"].map(skip).into();
    }
    let (cores, dirs) = (cpu::cores(settings), settings.map_or(1, |it| it.log_dirs.len()));
    vec![
        kernel::version(),
        kernel::io_uring(cores),
        limits::memlock(cores),
        limits::open_files(cores, dirs),
        cpu::check(cores),
    ]
}
