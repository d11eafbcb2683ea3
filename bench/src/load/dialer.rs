//! How a run reaches its brokers.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use skidway_client::{ClientSecurity, Connection};

#[derive(Clone)]
pub(super) struct Dialer {
    pub(super) security: Arc<ClientSecurity>,
    pub(super) timeout: Duration,
}

impl Dialer {
    /// To `host:port`, by name, since that is what a certificate vouches for.
    pub(super) fn connect(&self, address: &str) -> Result<Connection> {
        Connection::open(address, &self.security, self.timeout)
            .with_context(|| format!("cannot reach {address}"))
    }
}
