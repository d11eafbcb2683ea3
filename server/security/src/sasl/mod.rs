//! SASL's mechanisms, as exchanges of tokens. How the tokens travel is the caller's business.
//!
//! A listener's [`Offer`] starts a [`Check`], and a client's [`Secret`] a [`Proof`].

#[cfg_attr(not(feature = "gssapi"), path = "no_gssapi.rs")]
mod gssapi;
mod oauth;
mod offer;
mod plain;
pub mod scram;
mod secret;

use std::fmt;
use std::time::SystemTime;

use skidway_cluster::scram::{Credentials, Hash};

pub use self::offer::Offer;
pub use self::secret::Secret;
use crate::jaas::Jaas;
use crate::{Fault, Properties};

const JAAS: &str = "sasl.jaas.config";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mechanism {
    Plain,
    Scram(Hash),
    OAuthBearer,
    Gssapi,
}

/// The server's side of one login.
pub trait Check: Send {
    fn step(&mut self, token: &[u8], credentials: &Credentials) -> Result<Step, Refusal>;
}

pub struct Step {
    pub token: Vec<u8>,
    /// `None` while the client has more to prove.
    pub user: Option<User>,
}

pub struct User {
    pub name: String,
    /// When what it showed runs out.
    pub expires: Option<SystemTime>,
}

/// For the audit log. The client is not told, or it could learn which users exist.
#[derive(Debug, PartialEq, Eq)]
pub struct Refusal {
    /// Only a known user's name: an unknown one may be a password, typed in the wrong place.
    pub user: Option<String>,
    pub reason: String,
}

/// The client's side of one login. A step may block, on a KDC or a token endpoint.
pub trait Proof: Send {
    /// The first call is given an empty token. `None` means that the login is complete.
    fn step(&mut self, token: &[u8]) -> Result<Option<Vec<u8>>, String>;
}

impl Mechanism {
    const ALL: [Self; 5] = [
        Self::Plain,
        Self::Scram(Hash::Sha256),
        Self::Scram(Hash::Sha512),
        Self::OAuthBearer,
        Self::Gssapi,
    ];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|mechanism| mechanism.name().eq_ignore_ascii_case(name))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Plain => "PLAIN",
            Self::Scram(Hash::Sha256) => "SCRAM-SHA-256",
            Self::Scram(Hash::Sha512) => "SCRAM-SHA-512",
            Self::OAuthBearer => "OAUTHBEARER",
            Self::Gssapi => "GSSAPI",
        }
    }

    fn module(self) -> &'static str {
        match self {
            Self::Plain => "org.apache.kafka.common.security.plain.PlainLoginModule",
            Self::Scram(_) => "org.apache.kafka.common.security.scram.ScramLoginModule",
            Self::OAuthBearer => {
                "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule"
            }
            Self::Gssapi => "com.sun.security.auth.module.Krb5LoginModule",
        }
    }

    /// One that a setting names.
    fn read(properties: &Properties, setting: &str, name: &str) -> Result<Self, Fault> {
        let expected = || format!("Expected one of {}.", Self::ALL.map(Self::name).join(", "));
        Self::named(name).ok_or_else(|| properties.fault(setting, expected()))
    }

    /// Its JAAS line. One that is not under its own prefix may be meant for another mechanism.
    fn jaas(self, properties: &Properties) -> Result<Option<Jaas>, Fault> {
        let Some(line) = properties.get(JAAS) else { return Ok(None) };
        let jaas = Jaas::parse(line).map_err(|text| properties.fault(JAAS, text))?;
        let has_module =
            |mechanism: Self| mechanism.module().ends_with(&format!(".{}", jaas.module()));
        // Java takes a name and a password from either of the two modules that hold them.
        let is_alike = self.has_password()
            && Self::ALL.into_iter().any(|it| it.has_password() && has_module(it));
        if has_module(self) || is_alike && properties.is_own(JAAS) {
            Ok(Some(jaas))
        } else if Self::ALL.into_iter().any(has_module) && !properties.is_own(JAAS) {
            Ok(None)
        } else {
            let text = format!("{self} expects {}. Skidway runs no other class.", self.module());
            Err(properties.fault(JAAS, text))
        }
    }

    /// Says what is lacking, and gives the line to write.
    fn needs(self, properties: &Properties, what: &str, options: &str) -> Fault {
        let (key, module) = (properties.own_key(JAAS), self.module());
        properties.fault(
            JAAS,
            format!("{self} needs {what}. Write:\n    {key}={module} required {options};"),
        )
    }

    pub fn has_password(self) -> bool {
        matches!(self, Self::Plain | Self::Scram(_))
    }
}

impl fmt::Display for Mechanism {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl Step {
    fn challenge(token: impl Into<Vec<u8>>) -> Self {
        Self { token: token.into(), user: None }
    }

    fn done(token: impl Into<Vec<u8>>, name: &str) -> Self {
        Self { token: token.into(), user: Some(User { name: name.to_owned(), expires: None }) }
    }
}

impl Refusal {
    pub fn new(reason: impl ToString) -> Self {
        Self { user: None, reason: reason.to_string() }
    }

    fn malformed() -> Self {
        Self::new("a malformed token")
    }

    /// A wrong password, or else no such user.
    fn of_password(known_user: Option<&str>) -> Self {
        let reason = if known_user.is_some() { "a wrong password" } else { "an unknown user" };
        Self { user: known_user.map(str::to_owned), reason: reason.to_owned() }
    }

    /// A client may name an identity to act as, but only its own.
    fn unless_itself(acting_as: &str, user: &str) -> Result<(), Self> {
        if acting_as.is_empty() || acting_as == user {
            return Ok(());
        }
        Err(Self { user: Some(user.to_owned()), reason: "it asked to act as another user".into() })
    }
}

/// A login of one message, to which only an empty answer means success.
struct OneMessage(Option<Vec<u8>>);

impl Proof for OneMessage {
    fn step(&mut self, token: &[u8]) -> Result<Option<Vec<u8>>, String> {
        match token {
            [] => Ok(self.0.take()),
            _ => Err(format!(
                "the broker answered {:.200}",
                String::from_utf8_lossy(token).escape_debug().to_string()
            )),
        }
    }
}

fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    aws_lc_rs::rand::fill(&mut bytes).expect("the system gives random bytes");
    bytes
}
