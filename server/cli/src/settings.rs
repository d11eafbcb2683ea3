//! The arguments that give settings, and `skidway config check`.

use std::io::{self, Write};
use std::path::PathBuf;

use clap::Args;
use skidway_config::{Loaded, Refusal, Sources};

#[derive(Args)]
pub(crate) struct SettingsArgs {
    /// A TOML file, or Kafka's server.properties
    file: Option<PathBuf>,
    /// A setting that wins over the file and the environment
    #[arg(long = "override", value_name = "KEY=VALUE")]
    overrides: Vec<String>,
}

impl SettingsArgs {
    pub(crate) fn load(self) -> Result<Loaded, Refusal> {
        let Self { file, overrides } = self;
        skidway_config::load(Sources {
            file,
            environment: std::env::vars_os().collect(),
            overrides,
        })
    }

    pub(crate) fn check(self) -> anyhow::Result<()> {
        Ok(writeln!(io::stdout(), "{}", self.load()?.report)?)
    }
}
