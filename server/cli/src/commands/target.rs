//! The arguments that say which cluster to ask.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, value_parser};
use skidway_client::Cluster;
use skidway_security::Protocol;

#[derive(Args)]
#[command(next_help_heading = "Cluster")]
pub(super) struct Target {
    /// Brokers to ask first, separated by commas
    #[arg(long, short, global = true, value_name = "HOST:PORT", value_delimiter = ',')]
    #[arg(default_value = "127.0.0.1:9092", value_parser = address)]
    bootstrap_server: Vec<String>,
    /// Kafka's client properties, for TLS and the login
    #[arg(long, global = true, value_name = "FILE")]
    #[arg(aliases = ["producer.config", "consumer.config"])]
    command_config: Option<PathBuf>,
    /// How long to keep trying a request that fails for a passing reason
    #[arg(long, global = true, value_name = "MS", default_value_t = 60_000)]
    #[arg(value_parser = value_parser!(u32).range(1..))]
    api_timeout_ms: u32,
}

impl Target {
    pub(super) fn connect(&self) -> anyhow::Result<Cluster> {
        let security = self.command_config.as_deref().map(skidway_config::client_security);
        let security = security.transpose()?.unwrap_or_default();
        Ok(Cluster::open(&self.bootstrap_server, security.into(), self.timeout())?)
    }

    pub(super) fn timeout(&self) -> Duration {
        Duration::from_millis(self.api_timeout_ms.into())
    }
}

fn address(text: &str) -> Result<String, &'static str> {
    let text = text.trim();
    let named = text.split_once("://").filter(|(name, _)| Protocol::named(name).is_some());
    let text = named.map_or(text, |(_, address)| address);
    match text.rsplit_once(':') {
        _ if text.contains("://") => Err("expected a host and a port, without a URL's scheme"),
        Some((host, port)) if !host.is_empty() && port.parse::<u16>().is_ok() => Ok(text.into()),
        _ => Err("expected a host and a port, as in localhost:9092"),
    }
}
