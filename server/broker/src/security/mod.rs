//! Who gets in at this node's ports, and how it gets in at others'.
//!
//! `gate` is the server's side of a SASL login, with no I/O. A client's `connection` drives it on a
//! core, and `streams` on tokio for the controller listener. `nodes` tells nodes from clients.

mod gate;
mod nodes;
mod refresh;
mod streams;

use std::net::SocketAddr;
use std::sync::Arc;
use std::{fmt, io};

use rustls::pki_types::CertificateDer;
use skidway_config::{Port, SecuritySettings, Settings};
use skidway_security::acl::Authorizer;
use skidway_security::audit::{Audit, Event};
use skidway_security::sasl::Refusal;
use skidway_security::{Peer, Principal, tls};

pub(crate) use self::gate::{Gate, Session};
pub(crate) use self::streams::{Called, call};
use crate::Error;

/// What the audit log calls a login by certificate.
const BY_CERTIFICATE: &str = "SSL";

pub(crate) struct Security {
    pub(crate) settings: SecuritySettings,
    pub(crate) audit: Audit,
    authorizer: Option<Authorizer>,
}

impl Security {
    /// Opens the audit log, fetches issuers' keys, and keeps those and certificates fresh.
    pub(crate) fn start(settings: &Settings) -> Result<Arc<Self>, Error> {
        let audit = settings.security.audit.clone().map(|it| Audit::start(it, settings.node_id));
        let security = Arc::new(Self {
            settings: settings.security.clone(),
            audit: audit.transpose().map_err(Error::AuditLog)?.unwrap_or_default(),
            authorizer: settings.authorizer.clone(),
        });
        let exposures = security.settings.exposures.iter().cloned();
        exposures.chain(security.impostors(settings)).for_each(|text| tracing::warn!("{text}"));
        refresh::start(&security)?;
        Ok(security)
    }

    /// Who a peer is after a TLS handshake in which it showed `chain`.
    pub(crate) fn after_handshake(
        &self,
        port: &Port,
        mut peer: Peer,
        chain: Option<&[CertificateDer]>,
    ) -> io::Result<Peer> {
        if let Some(principal) = port.incoming.principal(chain) {
            let refuse = |reason| self.refuse(&peer, BY_CERTIFICATE, &Refusal::new(reason));
            peer.principal = principal.map_err(refuse)?;
            self.audit.record(&peer, &Event::Login { mechanism: BY_CERTIFICATE });
        }
        Ok(peer)
    }

    /// A probe of the port, or a client that went away, is no failed login.
    pub(crate) fn after_failed_handshake(&self, peer: &Peer, error: io::Error) -> io::Error {
        match error.kind() {
            io::ErrorKind::InvalidData => {
                self.refuse(peer, BY_CERTIFICATE, &Refusal::new(tls::explain(&error)))
            }
            _ => error,
        }
    }

    /// Records how a SASL login ended, and gives who the peer now is.
    pub(crate) fn after_login(
        &self,
        mut peer: Peer,
        gate: &Gate,
        verdict: Result<Session, Refusal>,
    ) -> io::Result<(Peer, Session)> {
        let session = verdict.map_err(|refusal| self.refuse(&peer, gate.mechanism(), &refusal))?;
        peer.principal = session.principal.clone();
        self.audit.record(&peer, &Event::Login { mechanism: gate.mechanism() });
        Ok((peer, session))
    }

    pub(crate) fn refuse(&self, peer: &Peer, mechanism: &str, refusal: &Refusal) -> io::Error {
        let Refusal { user, reason } = refusal;
        self.audit.record(peer, &Event::LoginFailure { mechanism, user: user.as_deref(), reason });
        io::Error::new(io::ErrorKind::PermissionDenied, format!("its login failed: {reason}"))
    }
}

impl fmt::Debug for Security {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.settings.fmt(f)
    }
}

pub(crate) fn stranger(port: &Port, address: SocketAddr) -> Peer {
    Peer { principal: Principal::anonymous(), address, listener: port.name.as_str().into() }
}
