//! Ctrl-C, for the commands that have something to put in order first.

use anyhow::Result;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;
use skidway_client::cluster::Stop;

/// The first signal asks for an orderly end, and a second ends the process.
pub(super) fn stop_on_signals() -> Result<Stop> {
    let stop = Stop::default();
    for signal in [SIGINT, SIGTERM] {
        flag::register_conditional_default(signal, stop.0.clone())?;
        flag::register(signal, stop.0.clone())?;
    }
    Ok(stop)
}
