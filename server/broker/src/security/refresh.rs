//! Takes up new certificates and issuers' keys, on a thread that may block on either.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use skidway_config::Port;
use skidway_security::Fault;
use skidway_security::sasl::Offer;
use skidway_security::tls::Tls;

use super::Security;
use crate::Error;

const INTERVAL: Duration = Duration::from_secs(1);

pub(super) fn start(security: &Arc<Security>) -> Result<(), Error> {
    let ports = security.settings.ports().filter(|port| {
        port.incoming.protocol != Default::default()
            || port.outgoing.as_ref().is_some_and(|it| it.tls.is_some())
    });
    let ports = Vec::from_iter(ports.cloned());
    if ports.is_empty() {
        return Ok(());
    }
    ports.iter().try_for_each(|port| fetch_keys(port))?;
    let run = move || {
        loop {
            thread::sleep(INTERVAL);
            ports.iter().for_each(|port| refresh(port));
        }
    };
    let thread = thread::Builder::new().name("security".into()).spawn(run);
    thread.map(drop).map_err(|cause| Error::System("start a thread", cause))
}

fn refresh(port: &Port) {
    let incoming = port.incoming.tls.as_ref().map(Tls::reload);
    let outgoing = port.outgoing.as_ref().and_then(|it| it.tls.as_ref()).map(Tls::reload);
    let listener = &port.name;
    match incoming.into_iter().chain(outgoing).collect::<Result<Vec<_>, _>>() {
        Ok(changed) if changed.contains(&true) => tracing::info!(listener, "reloaded certificates"),
        Ok(_) => {}
        Err(fault) => tracing::warn!(listener, "keeping the old certificates: {fault}"),
    }
    if let Err(fault) = fetch_keys(port) {
        tracing::warn!(listener, "keeping the issuer's old keys: {fault}");
    }
}

fn fetch_keys(port: &Port) -> Result<(), Fault> {
    port.incoming.sasl.as_ref().map_or(Ok(()), Offer::refresh)
}
