//! `skidway serve`.

use std::io::{self, IsTerminal, Write};
use std::{panic, process};

use skidway_broker::Addresses;
use skidway_config::Loaded;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use crate::settings::SettingsArgs;

pub(crate) fn run(arguments: SettingsArgs) -> anyhow::Result<()> {
    let Loaded { settings, report } = arguments.load()?;
    log_to_stderr(settings.log_level);
    abort_on_panic();
    for warning in report.warnings() {
        tracing::warn!("{warning}");
    }
    // For scripts. A broker whose output is closed serves all the same.
    let on_ready =
        |Addresses { kafka, http }| drop(writeln!(io::stdout(), "ready kafka={kafka} http={http}"));
    Ok(skidway_broker::run(settings, on_ready)?)
}

fn log_to_stderr(level: Level) {
    let ours = Targets::new().with_target("skidway", level).with_default(level.min(Level::WARN));
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(io::stderr)
        .with_ansi(io::stderr().is_terminal())
        .with_target(false)
        .log_internal_errors(false);
    tracing_subscriber::registry().with(lines).with(ours).init();
}

/// A panic would otherwise end one core, and leave a process that serves only some partitions.
fn abort_on_panic() {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        report(panic);
        process::abort();
    }));
}
