//! `skidway serve`.

use std::ffi::c_long;
use std::io::{self, IsTerminal, Write};
use std::{panic, process};

use mimalloc::sys;
use skidway_broker::{Addresses, ControllerAddresses, Loggers};
use skidway_config::Loaded;
use tracing::Level;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use crate::settings::SettingsArgs;

pub(crate) fn run(arguments: SettingsArgs) -> anyhow::Result<()> {
    let Loaded { settings, report } = arguments.load()?;
    let loggers = log_to_stderr(settings.log_level);
    abort_on_panic();
    keep_freed_memory();
    for warning in report.warnings() {
        tracing::warn!("{warning}");
    }
    // For scripts. A broker whose output is closed serves all the same.
    if !settings.quorum.is_broker {
        let on_ready = |ControllerAddresses { controller, http }| {
            drop(writeln!(io::stdout(), "ready controller={controller} http={http}"));
        };
        return Ok(skidway_broker::run_controller(&settings, on_ready)?);
    }
    let on_ready =
        |Addresses { kafka, http }| drop(writeln!(io::stdout(), "ready kafka={kafka} http={http}"));
    Ok(skidway_broker::run(settings, loggers, on_ready)?)
}

fn log_to_stderr(level: Level) -> Loggers {
    let (loggers, filter) = Loggers::new(level);
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(io::stderr)
        .with_ansi(io::stderr().is_terminal())
        .with_target(false)
        .log_internal_errors(false);
    tracing_subscriber::registry().with(filter).with(lines).init();
    loggers
}

/// The cache frees and takes memory all the time, and each page that goes back to the kernel in
/// between costs an append a fault. By default they go back after a few seconds.
fn keep_freed_memory() {
    const PURGE_DELAY_MS: c_long = 15_000;
    // SAFETY: it sets a plain value, and no other thread has started yet.
    unsafe { sys::mi_option_set_default(sys::mi_option_purge_delay, PURGE_DELAY_MS) };
}

/// A panic would otherwise end one core, and leave a process that serves only some partitions.
fn abort_on_panic() {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        report(panic);
        process::abort();
    }));
}
