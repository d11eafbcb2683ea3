//! A SASL login in Kafka's requests, with no I/O on the connection. Each call may block, on a KDC
//! or a token endpoint.

use std::time::Duration;

use bytes::Bytes;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::{SaslAuthenticateRequest, SaslHandshakeRequest};
use skidway_security::sasl::{Mechanism, Proof, Secret};

use crate::{Error, Pending, wire};

/// Of both requests: the first in which tokens are framed, and a session has a lifetime.
const VERSION: i16 = 1;
const CORRELATION_ID: i32 = i32::MAX;

pub struct Login {
    mechanism: Mechanism,
    proof: Box<dyn Proof>,
    has_shaken_hands: bool,
    /// How long the broker will honour it, once it is complete.
    pub lifetime: Option<Duration>,
}

impl Login {
    /// Also gives the first frame to send.
    pub fn start(secret: &Secret, host: &str) -> Result<(Self, Bytes), Error> {
        let (mechanism, proof) = (secret.mechanism(), secret.prove(host).map_err(Error::Login)?);
        let request = SaslHandshakeRequest::default().with_mechanism(mechanism.name().into());
        let login = Self { mechanism, proof, has_shaken_hands: false, lifetime: None };
        Ok((login, wire::encode(CORRELATION_ID, VERSION, &request)?))
    }

    /// Takes a response without its size prefix, and gives the next frame unless that was the last.
    pub fn advance(&mut self, frame: Bytes) -> Result<Option<Bytes>, Error> {
        let token = match std::mem::replace(&mut self.has_shaken_hands, true) {
            false => self.handshake(frame).map(|()| Bytes::new())?,
            true => self.challenge(frame)?,
        };
        let answer = self.proof.step(&token).map_err(Error::Login)?;
        let request =
            answer.map(|it| SaslAuthenticateRequest::default().with_auth_bytes(it.into()));
        request.map(|request| wire::encode(CORRELATION_ID, VERSION, &request)).transpose()
    }

    fn handshake(&self, frame: Bytes) -> Result<(), Error> {
        let response =
            Pending::<SaslHandshakeRequest>::new(CORRELATION_ID, VERSION).decode(frame)?;
        match ResponseError::try_from_code(response.error_code) {
            None => Ok(()),
            Some(ResponseError::UnsupportedSaslMechanism) => {
                let offered = Vec::from_iter(response.mechanisms.iter().map(|it| it.as_str()));
                Err(Error::Login(format!("the broker offers {offered:?}, not {}", self.mechanism)))
            }
            Some(_) => Err(Error::Login("that listener does not use SASL".into())),
        }
    }

    fn challenge(&mut self, frame: Bytes) -> Result<Bytes, Error> {
        let pending = Pending::<SaslAuthenticateRequest>::new(CORRELATION_ID, VERSION);
        let response = pending.decode(frame)?;
        if response.error_code != 0 {
            let message = response.error_message.unwrap_or_default();
            return Err(Error::Login(format!("the broker says {:?}", message.as_str())));
        }
        let lifetime_ms = u64::try_from(response.session_lifetime_ms).ok().filter(|&ms| ms > 0);
        self.lifetime = lifetime_ms.map(Duration::from_millis);
        Ok(response.auth_bytes)
    }
}
