//! The mechanisms that one listener offers.

use std::sync::Arc;
use std::time::Duration;

use super::{Check, Mechanism, Refusal, Secret, gssapi, oauth, plain, scram};
use crate::{Fault, Principal, Properties};

const ENABLED: &str = "sasl.enabled.mechanisms";

pub struct Offer {
    offered: Vec<Offered>,
    /// The largest frame before a login.
    pub max_frame_bytes: usize,
    /// How long a refusal is held back, to slow guessing.
    pub refusal_delay: Duration,
}

struct Offered {
    mechanism: Mechanism,
    max_session: Option<Duration>,
    server: Server,
}

enum Server {
    Plain(Arc<plain::Users>),
    Scram(scram::Server),
    OAuth(Arc<oauth::Validator>),
    Gssapi(Arc<gssapi::Acceptor>),
}

impl Offer {
    pub(crate) fn new(properties: &Properties, only: Option<&[Mechanism]>) -> Result<Self, Fault> {
        let named = || {
            let names = Some(properties.list(ENABLED)).filter(|names| !names.is_empty());
            let text = "Name the mechanisms, as in SCRAM-SHA-512,PLAIN. Kafka's default is GSSAPI.";
            let has_gssapi = matches!(
                Mechanism::Gssapi.jaas(&properties.of_mechanism(Mechanism::Gssapi)),
                Ok(Some(_))
            );
            let names = names.or(has_gssapi.then(|| vec!["GSSAPI"]));
            let names = names.ok_or_else(|| properties.fault(ENABLED, text))?;
            names.into_iter().map(|name| Mechanism::read(properties, ENABLED, name)).collect()
        };
        let mechanisms = only.map_or_else(named, |only| Ok(only.to_vec()))?;
        let offered =
            mechanisms.into_iter().map(|it| Offered::new(it, &properties.of_mechanism(it)));
        Ok(Self {
            offered: offered.collect::<Result<_, _>>()?,
            max_frame_bytes: properties.parsed("sasl.server.max.receive.size").unwrap_or(64 << 10),
            refusal_delay: (properties.milliseconds("connection.failed.authentication.delay.ms"))
                .unwrap_or(Duration::from_millis(100)),
        })
    }

    /// Lets in the user that nodes log in as, while the cluster stores no credential for it.
    /// There is a secret for each mechanism that they may use.
    pub fn admit_first_user(&mut self, secrets: &[Secret]) {
        let hash = |it: &Secret| {
            if let Mechanism::Scram(hash) = it.mechanism() { Some(hash) } else { None }
        };
        let hashes = Vec::from_iter(secrets.iter().filter_map(hash));
        for Offered { mechanism, server, .. } in &mut self.offered {
            let secret = secrets.iter().find(|secret| secret.mechanism() == *mechanism);
            if let (Server::Scram(server), Some((name, password))) =
                (server, secret.and_then(Secret::password))
            {
                server.set_first_user(name, password, &hashes);
            }
        }
    }

    pub fn mechanisms(&self) -> impl Iterator<Item = Mechanism> {
        self.offered.iter().map(|offered| offered.mechanism)
    }

    pub fn start(&self, mechanism: Mechanism) -> Option<Box<dyn Check>> {
        Some(match &self.find(mechanism)?.server {
            Server::Plain(users) => Box::new(users.clone()),
            Server::Scram(server) => Box::new(server.start()),
            Server::OAuth(validator) => Box::new(validator.clone()),
            Server::Gssapi(acceptor) => gssapi::check(acceptor),
        })
    }

    /// Against the users of PLAIN.
    pub fn check_password(&self, name: &str, password: &str) -> Result<(), Refusal> {
        match self.find(Mechanism::Plain).map(|offered| &offered.server) {
            Some(Server::Plain(users)) => users.check(name, password),
            _ => Err(Refusal::of_password(None)),
        }
    }

    /// How long a login lasts at most.
    pub fn max_session(&self, mechanism: Mechanism) -> Option<Duration> {
        self.find(mechanism)?.max_session
    }

    /// Whether a client with this secret would get in, as far as the settings tell.
    pub(crate) fn check(&self, secret: &Secret) -> Result<(), String> {
        let mechanism = secret.mechanism();
        match (self.find(mechanism).map(|offered| &offered.server), secret.password()) {
            (None, _) => Err(format!("Nodes log in with {mechanism}, so add it to `{ENABLED}`.")),
            (Some(Server::Plain(users)), Some((name, password))) => (users.check(name, password))
                .map_err(|_| format!("Nodes log in as {name:?}, so its JAAS line needs user_{} with the same password.", name.escape_debug())),
            _ => Ok(()),
        }
    }

    /// Fetches the keys of OAUTHBEARER's issuer if that is due, and blocks meanwhile.
    pub fn refresh(&self) -> Result<(), Fault> {
        self.offered.iter().try_for_each(|offered| match &offered.server {
            Server::OAuth(validator) => validator.keys.refresh(),
            _ => Ok(()),
        })
    }

    pub(crate) fn principal_of(&self, secret: &Secret) -> Option<Principal> {
        match &self.find(secret.mechanism())?.server {
            Server::Gssapi(acceptor) => Some(Principal::user(&acceptor.own_name()?)),
            _ => Some(Principal::user(secret.password()?.0)),
        }
    }

    fn find(&self, mechanism: Mechanism) -> Option<&Offered> {
        self.offered.iter().find(|offered| offered.mechanism == mechanism)
    }
}

impl Offered {
    fn new(mechanism: Mechanism, properties: &Properties) -> Result<Self, Fault> {
        let handlers = [
            "PlainServerCallbackHandler",
            "ScramServerCallbackHandler",
            "OAuthBearerValidatorCallbackHandler",
            "SaslServerCallbackHandler",
        ];
        properties.check_class("sasl.server.callback.handler.class", &handlers)?;
        let jaas = mechanism.jaas(properties)?;
        let server = match mechanism {
            Mechanism::Plain => Server::Plain(plain::Users::new(properties, jaas)?.into()),
            Mechanism::Scram(hash) => Server::Scram(scram::Server::new(hash)),
            Mechanism::OAuthBearer => {
                Server::OAuth(oauth::Validator::new(properties, jaas)?.into())
            }
            Mechanism::Gssapi => Server::Gssapi(gssapi::Acceptor::new(properties, jaas)?.into()),
        };
        let max_session = properties.milliseconds("connections.max.reauth.ms");
        Ok(Self { mechanism, max_session: max_session.filter(|it| !it.is_zero()), server })
    }
}
