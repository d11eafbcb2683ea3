//! `skidway serve`.

use std::backtrace::Backtrace;
use std::io::{self, IsTerminal, Write};
use std::{panic, process};

use skidway_broker::{Addresses, ControllerAddresses, JsonLines, Loggers};
use skidway_config::{Loaded, Settings};
use tracing::Level;
use tracing_subscriber::Layer;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use crate::allocator;
use crate::settings::SettingsArgs;

pub(crate) fn run(arguments: SettingsArgs) -> anyhow::Result<()> {
    let Loaded { settings, report } = arguments.load()?;
    let (loggers, logs_json) = (log_to_stderr(&settings), settings.logs_json);
    abort_on_panic(logs_json);
    allocator::keep_freed_memory();
    for warning in report.warnings() {
        tracing::warn!("{warning}");
    }
    match serve(settings, loggers) {
        Err(error) if logs_json && tracing::enabled!(Level::ERROR) => {
            tracing::error!("{error:#}");
            process::exit(1)
        }
        outcome => outcome,
    }
}

fn serve(settings: Settings, loggers: Loggers) -> anyhow::Result<()> {
    // For scripts. A broker whose output is closed serves all the same.
    if !settings.quorum.is_broker {
        let on_ready = |ControllerAddresses { controller, http }| {
            drop(writeln!(io::stdout(), "ready controller={controller} http={http}"));
        };
        return Ok(skidway_broker::run_controller(&settings, on_ready)?);
    }
    let budget_bytes = skidway_broker::memory_bytes(&settings)?;
    let on_ready = |Addresses { kafka, http }| {
        allocator::hold_to(budget_bytes);
        drop(writeln!(io::stdout(), "ready kafka={kafka} http={http}"));
    };
    Ok(skidway_broker::run(settings, loggers, on_ready)?)
}

fn log_to_stderr(settings: &Settings) -> Loggers {
    let (loggers, filter) = Loggers::new(settings.log_level);
    let lines = tracing_subscriber::fmt::layer().with_writer(io::stderr).log_internal_errors(false);
    let lines = match settings.logs_json {
        true => lines.event_format(JsonLines { node: settings.node_id }).boxed(),
        false => lines.with_ansi(io::stderr().is_terminal()).with_target(false).boxed(),
    };
    tracing_subscriber::registry().with(filter).with(lines).init();
    loggers
}

/// A panic would otherwise end one core, and leave a process that serves only some partitions.
fn abort_on_panic(logs_json: bool) {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if logs_json && tracing::enabled!(Level::ERROR) {
            tracing::error!(backtrace = Backtrace::capture().to_string(), "{panic}");
        } else {
            report(panic);
        }
        process::abort();
    }));
}
