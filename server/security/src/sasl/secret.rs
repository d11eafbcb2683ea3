//! What a client logs in with.

use std::sync::Arc;

use super::{Mechanism, Proof, gssapi, oauth, plain, scram};
use crate::{Fault, Properties};

pub struct Secret {
    mechanism: Mechanism,
    kind: Kind,
}

enum Kind {
    Password { name: String, password: String },
    Tokens(oauth::Tokens),
    Kerberos(Arc<gssapi::Initiator>),
}

impl Secret {
    /// `setting` names the mechanism.
    pub(crate) fn new(properties: &Properties, setting: &str) -> Result<Self, Fault> {
        let name = properties.get(setting).unwrap_or("GSSAPI");
        let mechanism = Mechanism::read(properties, setting, name)?;
        Self::of(mechanism, properties).map_err(|fault| match properties.get(setting) {
            Some(_) => fault,
            None => properties.fault(
                setting,
                format!("Name the mechanism to log in with. The default is GSSAPI. {}", fault.text),
            ),
        })
    }

    pub fn of(mechanism: Mechanism, properties: &Properties) -> Result<Self, Fault> {
        let properties = &properties.of_mechanism(mechanism);
        let handlers = ["OAuthBearerLoginCallbackHandler"];
        properties.check_class("sasl.login.callback.handler.class", &handlers)?;
        properties.check_class("sasl.client.callback.handler.class", &[])?;
        properties.check_class("sasl.login.class", &[])?;
        let jaas = mechanism.jaas(properties)?;
        let kind = match mechanism {
            Mechanism::Plain | Mechanism::Scram(_) => {
                let option = |key| Some(jaas.as_ref()?.get(key)?.to_owned());
                let options = r#"username="NAME" password="PASSWORD""#;
                let (name, password) =
                    (option("username").zip(option("password"))).ok_or_else(|| {
                        mechanism.needs(properties, "a name and a password to log in with", options)
                    })?;
                Kind::Password { name, password }
            }
            Mechanism::OAuthBearer => Kind::Tokens(oauth::Tokens::new(properties, jaas)?),
            Mechanism::Gssapi => Kind::Kerberos(gssapi::Initiator::new(properties, jaas)?.into()),
        };
        Ok(Self { mechanism, kind })
    }

    pub fn mechanism(&self) -> Mechanism {
        self.mechanism
    }

    /// Begins a login at `host`. It may block, on a KDC or a token endpoint.
    pub fn prove(&self, host: &str) -> Result<Box<dyn Proof>, String> {
        Ok(match (&self.kind, self.mechanism) {
            (Kind::Password { name, password }, Mechanism::Scram(hash)) => {
                Box::new(scram::Client::new(hash, name, password))
            }
            (Kind::Password { name, password }, _) => Box::new(plain::proof(name, password)),
            (Kind::Tokens(tokens), _) => Box::new(tokens.proof()?),
            (Kind::Kerberos(initiator), _) => initiator.proof(host)?,
        })
    }

    pub(super) fn password(&self) -> Option<(&str, &str)> {
        match &self.kind {
            Kind::Password { name, password } => Some((name, password)),
            _ => None,
        }
    }
}
