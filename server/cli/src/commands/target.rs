//! The arguments that say which cluster to ask.

use std::time::Duration;

use clap::{Args, value_parser};
use skidway_client::{Cluster, Failure};

#[derive(Args)]
#[command(next_help_heading = "Cluster")]
pub(super) struct Target {
    /// Brokers to ask first, separated by commas
    #[arg(long, short, global = true, value_name = "HOST:PORT", value_delimiter = ',')]
    #[arg(default_value = "127.0.0.1:9092", value_parser = address)]
    bootstrap_server: Vec<String>,
    /// How long to keep trying a request that fails for a passing reason
    #[arg(long, global = true, value_name = "MS", default_value_t = 60_000)]
    #[arg(value_parser = value_parser!(u32).range(1..))]
    api_timeout_ms: u32,
}

impl Target {
    pub(super) fn connect(&self) -> Result<Cluster, Failure> {
        Cluster::connect(&self.bootstrap_server, self.timeout())
    }

    pub(super) fn timeout(&self) -> Duration {
        Duration::from_millis(self.api_timeout_ms.into())
    }
}

fn address(text: &str) -> Result<String, &'static str> {
    let text = text.trim();
    let text = text.strip_prefix("PLAINTEXT://").unwrap_or(text);
    match text.rsplit_once(':') {
        _ if text.contains("://") => Err("only PLAINTEXT listeners can be reached"),
        Some((host, port)) if !host.is_empty() && port.parse::<u16>().is_ok() => Ok(text.into()),
        _ => Err("expected a host and a port, as in localhost:9092"),
    }
}
