//! The server's side of one SASL login, from frames to frames.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use bytes::Bytes;
use kafka_protocol::ResponseError::{SaslAuthenticationFailed, UnsupportedSaslMechanism};
use kafka_protocol::messages::{RequestHeader, SaslAuthenticateResponse, SaslHandshakeResponse};
use kafka_protocol::protocol::{Encodable, HeaderVersion, StrBytes};
use skidway_cluster::scram::Credentials;
use skidway_config::Port;
use skidway_protocol::{Decoded, Request, decode, encode};
use skidway_security::Principal;
use skidway_security::sasl::{Check, Mechanism, Offer, Refusal, User};

/// Ten years. Clients turn a lifetime into nanoseconds, which must not overflow.
const MAX_LIFETIME: Duration = Duration::from_secs(3650 * 86_400);

pub(crate) struct Gate {
    port: Arc<Port>,
    /// The one that this login is to renew.
    previous: Option<Session>,
    exchange: Option<Exchange>,
}

struct Exchange {
    mechanism: Mechanism,
    check: Box<dyn Check>,
    /// After version 0 of the handshake, a frame is a bare token.
    is_raw: bool,
}

#[derive(Clone)]
pub(crate) struct Session {
    pub(crate) principal: Principal,
    mechanism: Mechanism,
    pub(crate) expires: Option<Instant>,
}

pub(crate) struct Turn {
    /// Empty if the connection is just to be closed.
    pub(crate) reply: Vec<u8>,
    /// `None` while the login goes on.
    pub(crate) verdict: Option<Result<Session, Refusal>>,
}

impl Gate {
    /// The port must have SASL.
    pub(crate) fn new(port: Arc<Port>, previous: Option<Session>) -> Self {
        Self { port, previous, exchange: None }
    }

    pub(crate) fn offer(&self) -> &Offer {
        self.port.incoming.sasl.as_ref().expect("only a port with SASL has a gate")
    }

    pub(crate) fn has_begun(&self) -> bool {
        self.exchange.is_some()
    }

    pub(crate) fn mechanism(&self) -> &'static str {
        self.exchange.as_ref().map_or("none", |exchange| exchange.mechanism.name())
    }

    /// It may block, on a keytab's file.
    pub(crate) fn answer(&mut self, frame: Bytes, credentials: &Credentials) -> Turn {
        if self.exchange.as_ref().is_some_and(|exchange| exchange.is_raw) {
            return match self.step(&frame, credentials) {
                Ok((token, session)) => Turn {
                    reply: [&(token.len() as u32).to_be_bytes()[..], &token].concat(),
                    verdict: session.map(Ok),
                },
                Err(refusal) => Turn::refusing(Vec::new(), refusal),
            };
        }
        let out_of_turn = |reason: String| Turn::refusing(Vec::new(), Refusal::new(reason));
        match (decode(frame), self.has_begun()) {
            (Ok(Decoded { header, request: Request::SaslHandshake(request), .. }), false) => {
                self.handshake(&header, &request.mechanism)
            }
            (Ok(Decoded { header, request: Request::SaslAuthenticate(request), .. }), true) => {
                self.authenticate(&header, &request.auth_bytes, credentials)
            }
            (Ok(Decoded { api, .. }), _) => out_of_turn(format!(
                "it sent {api:?} without logging in; check its security.protocol"
            )),
            (Err(_), _) => out_of_turn("it sent something that is no part of a login".into()),
        }
    }

    fn handshake(&mut self, header: &RequestHeader, name: &str) -> Turn {
        let is_allowed =
            |it: &Mechanism| self.previous.as_ref().is_none_or(|old| old.mechanism == *it);
        let offered = Vec::from_iter(self.offer().mechanisms().filter(is_allowed));
        let names = offered.iter().map(|mechanism| StrBytes::from(mechanism.name()));
        let response = SaslHandshakeResponse::default().with_mechanisms(names.collect());
        let mechanism = offered.into_iter().find(|mechanism| mechanism.name() == name);
        let Some((mechanism, check)) = mechanism.and_then(|it| Some((it, self.offer().start(it)?)))
        else {
            let response = response.with_error_code(UnsupportedSaslMechanism.code());
            let asked = Mechanism::named(name).map_or("an unknown mechanism", Mechanism::name);
            let refusal = Refusal::new(format_args!("it asked for {asked}, which is not on offer"));
            return Turn::refusing(frame(header, &response), refusal);
        };
        self.exchange =
            Some(Exchange { mechanism, check, is_raw: header.request_api_version == 0 });
        Turn { reply: frame(header, &response), verdict: None }
    }

    fn authenticate(
        &mut self,
        header: &RequestHeader,
        token: &[u8],
        credentials: &Credentials,
    ) -> Turn {
        let mut response = SaslAuthenticateResponse::default();
        match self.step(token, credentials) {
            Ok((token, session)) => {
                if let Some(expires) = session.as_ref().and_then(|session| session.expires) {
                    // Zero would mean for ever.
                    let lifetime = expires.saturating_duration_since(Instant::now()).as_millis();
                    response.session_lifetime_ms = lifetime.max(1) as i64;
                }
                let reply = frame(header, &response.with_auth_bytes(token.into()));
                Turn { reply, verdict: session.map(Ok) }
            }
            Err(refusal) => {
                let message = format!(
                    "Authentication failed: invalid credentials for SASL mechanism {}",
                    self.mechanism()
                );
                response.error_code = SaslAuthenticationFailed.code();
                response.error_message = Some(message.into());
                Turn::refusing(frame(header, &response), refusal)
            }
        }
    }

    fn step(
        &mut self,
        token: &[u8],
        credentials: &Credentials,
    ) -> Result<(Vec<u8>, Option<Session>), Refusal> {
        let Exchange { mechanism, check, .. } =
            self.exchange.as_mut().expect("the handshake came first");
        let (mechanism, step) = (*mechanism, check.step(token, credentials)?);
        Ok((step.token, step.user.map(|user| self.session(mechanism, user)).transpose()?))
    }

    fn session(
        &self,
        mechanism: Mechanism,
        User { name, expires }: User,
    ) -> Result<Session, Refusal> {
        let principal = Principal::user(&name);
        if self.previous.as_ref().is_some_and(|previous| previous.principal != principal) {
            return Err(Refusal {
                user: Some(name),
                reason: "it logged in again as another user".into(),
            });
        }
        let left = |at: SystemTime| at.duration_since(SystemTime::now()).unwrap_or_default();
        let lifetime =
            expires.map(left).into_iter().chain(self.offer().max_session(mechanism)).min();
        let expires = lifetime.map(|it| Instant::now() + it.min(MAX_LIFETIME));
        Ok(Session { principal, mechanism, expires })
    }
}

impl Turn {
    fn refusing(reply: Vec<u8>, refusal: Refusal) -> Self {
        Self { reply, verdict: Some(Err(refusal)) }
    }
}

fn frame(request: &RequestHeader, response: &(impl Encodable + HeaderVersion)) -> Vec<u8> {
    let reply = encode(request.correlation_id, request.request_api_version, response);
    reply.expect("every version takes these fields").into_chunks().concat()
}
