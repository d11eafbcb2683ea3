//! The TLS that both brokers serve in a comparison: one version, one cipher suite, one certificate.

use std::fs;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use skidway_security::{Authority, ClientSecurity};
use tempfile::TempDir;

use crate::Launch;
use crate::options::Setting;
use crate::rig::owned;

/// It stands beside the PLAINTEXT one, which the launcher and the other nodes go on using.
pub(crate) const LISTENER: &str = "MEASURED";
const PROTOCOL_MAP: (&str, &str) =
    ("listener.security.protocol.map", "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,MEASURED:SSL");

/// For the brokers and the load alike, so that nothing else can be agreed.
pub(crate) const PINNED: [(&str, &str); 2] =
    [("ssl.enabled.protocols", "TLSv1.3"), ("ssl.cipher.suites", "TLS_AES_256_GCM_SHA384")];

pub(crate) struct Tls {
    /// For a broker.
    pub(crate) settings: Vec<Setting>,
    pub(crate) client: Arc<ClientSecurity>,
    _files: TempDir,
}

impl Tls {
    pub(crate) fn new() -> Result<Self> {
        let (authority, files) = (Authority::new("skidway-bench"), TempDir::new()?);
        let keystore = files.path().join("keystore.pem");
        fs::write(&keystore, authority.keystore("broker"))?;
        let for_brokers = [
            PROTOCOL_MAP,
            ("inter.broker.listener.name", "PLAINTEXT"),
            ("ssl.keystore.type", "PEM"),
            ("ssl.keystore.location", &keystore.display().to_string()),
        ];
        let for_clients = [
            ("security.protocol", "SSL"),
            ("ssl.truststore.type", "PEM"),
            ("ssl.truststore.certificates", &authority.truststore()),
        ];
        let client = owned(&for_clients).chain(owned(&PINNED)).collect();
        let client = ClientSecurity::from_properties(&client)
            .map_err(|fault| anyhow!("{}: {}", fault.key, fault.text))?;
        let settings = owned(&for_brokers).chain(owned(&PINNED)).collect();
        Ok(Self { settings, client: client.into(), _files: files })
    }
}

/// Whether the launcher is to find a port for [`LISTENER`].
pub(crate) fn is_wanted(launch: &Launch) -> bool {
    launch.settings.iter().any(|(key, value)| (&**key, &**value) == PROTOCOL_MAP)
}
