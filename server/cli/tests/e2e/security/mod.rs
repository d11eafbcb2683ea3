//! Who gets in at a broker's ports, and what is recorded of it.

mod commands;
mod http;
mod oauth;
mod sasl;
mod tls;

use skidway_harness::Setup;

use crate::rig::secure::{Pki, jaas};
use crate::rig::setup;

/// A broker with one listener, and the certificate of `CN=node`.
pub(crate) fn listening(protocol: &str, pki: &Pki) -> Setup {
    pki.equip(setup(), "node").set("listeners", format!("{protocol}://127.0.0.1:0"))
}

/// Like [`listening`], with the users admin and ann under PLAIN, and admin as SCRAM's first.
pub(crate) fn with_users(protocol: &str, pki: &Pki) -> Setup {
    let mechanisms = ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"];
    let setup = listening(protocol, pki).set("sasl.enabled.mechanisms", mechanisms.join(","));
    mechanisms.into_iter().fold(setup, |setup, mechanism| {
        let key = format!("listener.name.{protocol}.{mechanism}.sasl.jaas.config");
        setup.set(&key.to_lowercase(), jaas(mechanism, &["admin", "ann"]))
    })
}
