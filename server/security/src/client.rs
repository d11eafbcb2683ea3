//! What a client, or a node that calls another, brings to a listener.

use std::collections::BTreeMap;
use std::fmt;

use rustls::ClientConfig;

use crate::sasl::Secret;
use crate::tls::Tls;
use crate::{Fault, Properties, Protocol};

/// The default is PLAINTEXT.
#[derive(Default)]
pub struct ClientSecurity {
    pub protocol: Protocol,
    pub tls: Option<Tls<ClientConfig>>,
    pub sasl: Option<Secret>,
}

impl ClientSecurity {
    /// From a client's properties, which name its protocol and mechanism.
    pub fn from_properties(given: &BTreeMap<String, String>) -> Result<Self, Fault> {
        let used = Default::default();
        let properties = Properties::new(given, &used);
        let name = "security.protocol";
        let protocol = properties.get(name).map_or(Some(Protocol::Plaintext), Protocol::named);
        let expected = || format!("Expected one of {}.", Protocol::NAMES.join(", "));
        let protocol = protocol.ok_or_else(|| properties.fault(name, expected()))?;
        Self::new(protocol, &properties, "sasl.mechanism")
    }

    /// `mechanism_setting` is the one that names the SASL mechanism.
    pub fn new(
        protocol: Protocol,
        properties: &Properties,
        mechanism_setting: &str,
    ) -> Result<Self, Fault> {
        let secret = || Secret::new(properties, mechanism_setting);
        Ok(Self {
            protocol,
            tls: protocol.has_tls().then(|| Tls::client(properties)).transpose()?,
            sasl: protocol.has_sasl().then(secret).transpose()?,
        })
    }
}

impl fmt::Debug for ClientSecurity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.protocol.fmt(f)
    }
}
