//! A server that speaks JSON over HTTP on loopback.

use std::net::SocketAddr;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use serde_json::Value;
use skidway_bench::Process;
use ureq::Agent;
use ureq::http::Request;

use crate::rig::{PATIENCE, eventually};

/// A server that is starting may accept a connection and never answer. It is then asked again.
const REPLY_PATIENCE: Duration = Duration::from_secs(30);

pub(super) struct Server {
    name: &'static str,
    command: Command,
    process: Process,
    address: SocketAddr,
}

impl Server {
    pub(super) fn start(
        name: &'static str,
        mut command: Command,
        address: SocketAddr,
    ) -> Result<Self> {
        Ok(Self { name, process: Process::spawn(name, &mut command, None)?, command, address })
    }

    /// Stops it cleanly, and starts it again after `meanwhile`.
    pub(super) fn restart(&mut self, meanwhile: impl FnOnce() -> Result<()>) -> Result<()> {
        self.process.terminate(PATIENCE)?;
        meanwhile()?;
        self.process = Process::spawn(self.name, &mut self.command, None)?;
        Ok(())
    }

    /// Repeats a request until it is answered with this status, and gives the body.
    pub(super) fn until(
        &mut self,
        status: u16,
        method: &str,
        path: &str,
        body: &Value,
    ) -> Result<Value> {
        let config = Agent::config_builder().proxy(None).http_status_as_error(false);
        let agent = Agent::from(config.timeout_global(Some(REPLY_PATIENCE)).build());
        let ask = || -> Result<(u16, String)> {
            let request =
                Request::builder().method(method).uri(format!("http://{}{path}", self.address));
            let mut response = match body {
                Value::Null => agent.run(request.body(())?)?,
                _ => agent.run(
                    request.header("content-type", "application/json").body(body.to_string())?,
                )?,
            };
            Ok((response.status().as_u16(), response.body_mut().read_to_string()?))
        };
        let look =
            || self.process.ensure_running().map(|()| ask().map_err(|error| error.to_string()));
        let is_wanted = |reply: &Result<(u16, _), _>| reply.as_ref().is_ok_and(|it| it.0 == status);
        let reply = eventually(&format!("{status} from {method} {path}"), look, is_wanted);
        let (_, text) = self.with_log(reply)?.map_err(anyhow::Error::msg)?;
        Ok(serde_json::from_str(&text)?)
    }

    pub(super) fn with_log<T>(&self, outcome: Result<T>) -> Result<T> {
        outcome.map_err(|error| error.context(self.process.last_words()))
    }
}
