//! What a listener asks of those who come to it.

use std::fmt;

use rustls::ServerConfig;
use rustls::pki_types::CertificateDer;

use crate::rules::SubjectRules;
use crate::sasl::{Mechanism, Offer};
use crate::tls::{self, ClientAuth, Tls};
use crate::{ClientSecurity, Fault, Principal, Properties, Protocol};

const CLIENT_AUTH: &str = "ssl.client.auth";

#[derive(Default)]
pub struct ListenerSecurity {
    pub protocol: Protocol,
    pub tls: Option<Tls<ServerConfig>>,
    pub sasl: Option<Offer>,
    requires_certificate: bool,
    /// Only where a certificate names the user.
    rules: Option<SubjectRules>,
}

impl ListenerSecurity {
    /// `mechanisms` stands in for `sasl.enabled.mechanisms`, if it is given.
    pub fn new(
        protocol: Protocol,
        properties: &Properties,
        mechanisms: Option<&[Mechanism]>,
    ) -> Result<Self, Fault> {
        if protocol == Protocol::Plaintext {
            return Ok(Self::default());
        }
        properties.check_class("principal.builder.class", &["DefaultKafkaPrincipalBuilder"])?;
        // As in Kafka, a listener with SASL asks for certificates only under its own prefix.
        let asks =
            protocol == Protocol::Ssl || protocol.has_tls() && properties.is_own(CLIENT_AUTH);
        let auth = match asks.then(|| properties.get(CLIENT_AUTH)).flatten() {
            Some("required") => ClientAuth::Required,
            Some("requested") => ClientAuth::Requested,
            _ => ClientAuth::None,
        };
        let names_users = !protocol.has_sasl() && auth != ClientAuth::None;
        Ok(Self {
            protocol,
            tls: protocol.has_tls().then(|| Tls::server(properties, auth)).transpose()?,
            sasl: protocol.has_sasl().then(|| Offer::new(properties, mechanisms)).transpose()?,
            requires_certificate: auth == ClientAuth::Required,
            rules: names_users.then(|| SubjectRules::new(properties)).transpose()?,
        })
    }

    /// Whether nobody gets in without proof of who they are.
    pub fn authenticates(&self) -> bool {
        self.sasl.is_some() || self.requires_certificate
    }

    /// Who a peer is by its certificates, or `None` if they have no say in that.
    pub fn principal(&self, chain: Option<&[CertificateDer]>) -> Option<Result<Principal, String>> {
        let (rules, certificate) = self.rules.as_ref().zip(chain?.first())?;
        let subject = tls::subject(certificate).unwrap_or_default();
        let name = rules.apply(&subject).filter(|name| !name.is_empty());
        let no_name = || format!("ssl.principal.mapping.rules make no name of {subject:?}");
        Some(name.map(|name| Principal::user(&name)).ok_or_else(no_name))
    }

    /// Whether a node with these settings would get in at this listener of its like.
    pub fn check_caller(&self, caller: &ClientSecurity) -> Result<(), String> {
        match self.sasl.as_ref().zip(caller.sasl.as_ref()) {
            Some((offer, secret)) => offer.check(secret),
            None => Ok(()),
        }
    }

    /// Who `client` would be here, where that can be told without logging in.
    pub fn principal_of(&self, client: &ClientSecurity) -> Option<Principal> {
        if let Some(offer) = &self.sasl {
            return offer.principal_of(client.sasl.as_ref()?);
        }
        let identity = client.tls.as_ref().and_then(Tls::identity);
        let principal = self.principal(identity.as_ref().map(|identity| &identity.cert[..]));
        principal.map_or(Some(Principal::anonymous()), Result::ok)
    }
}

impl fmt::Debug for ListenerSecurity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.protocol.fmt(f)
    }
}
