//! Nobody logs in without the secret, nor as another user, and whoever has it gets in.

mod oauth;
mod plain;
mod scram;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs;
use std::sync::LazyLock;

use skidway_cluster::scram::Hash;
use skidway_cluster::{Image, Record};
use skidway_security::sasl::{Check, Mechanism, Offer, Step};
use skidway_security::{ListenerSecurity, Properties, Protocol};
use tempfile::NamedTempFile;

use crate::Outcome;
use crate::input::Input;

/// The client may know this user's secrets. It never knows the other's.
const USER: &str = "a=n,n";
const PASSWORD: &str = "pässword";
const OTHER_USER: &str = "admin";
const OTHER_PASSWORD: &str = "Zq4vX0-unknown-to-the-client";

static LISTENER: LazyLock<(Offer, Image)> = LazyLock::new(|| {
    let keys = NamedTempFile::new().unwrap();
    fs::write(&keys, oauth::published_keys()).unwrap();
    let users = format!(r#""user_{USER}"="{PASSWORD}" user_{OTHER_USER}="{OTHER_PASSWORD}""#);
    let given = [
        ("sasl.enabled.mechanisms", "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER".to_owned()),
        ("sasl.jaas.config", format!("PlainLoginModule required {users};")),
        ("sasl.oauthbearer.jwks.endpoint.url", format!("file:{}", keys.path().display())),
        ("sasl.oauthbearer.expected.issuer", oauth::ISSUER.to_owned()),
        ("sasl.oauthbearer.expected.audience", oauth::AUDIENCE.to_owned()),
    ];
    let given = BTreeMap::from(given.map(|(name, value)| (name.to_owned(), value)));
    let used = RefCell::default();
    let properties = Properties::new(&given, &used).of_listener("fuzzed");
    let listener = ListenerSecurity::new(Protocol::SaslPlaintext, &properties, None).unwrap();
    let records = Vec::from_iter(scram::credentials().map(Record::CredentialChanged));
    (listener.sasl.expect("the protocol has SASL"), Image::default().replay(&records).unwrap())
});

pub fn sasl(bytes: &[u8]) -> Outcome {
    let input = &mut Input::new(bytes);
    let user = match input.below(4) {
        0 => plain::log_in(input),
        1 => scram::log_in(input, Hash::Sha256),
        2 => scram::log_in(input, Hash::Sha512),
        _ => oauth::log_in(input),
    };
    assert_ne!(user.as_deref(), Some(OTHER_USER));
    Outcome::of(user.is_some())
}

/// The broker's side of one login.
struct Login(Box<dyn Check>);

impl Login {
    fn start(mechanism: Mechanism) -> Self {
        Self(LISTENER.0.start(mechanism).expect("it is offered"))
    }

    fn step(&mut self, token: &[u8]) -> Option<Step> {
        let outcome = self.0.step(token, LISTENER.1.credentials());
        if let Err(refusal) = &outcome {
            assert!(!format!("{refusal:?}").contains(PASSWORD), "the audit log would have it");
        }
        outcome.ok()
    }

    /// Who has logged in by this token, which is the last.
    fn finish(mut self, token: &[u8]) -> Option<String> {
        Some(self.step(token)?.user.expect("the exchange is over").name)
    }
}

/// Any name, but most often the one whose secrets the client knows.
fn name(input: &mut Input) -> String {
    match input.below(6) {
        4 => OTHER_USER.to_owned(),
        5 => input.text(12),
        _ => USER.to_owned(),
    }
}

/// How SCRAM and OAUTHBEARER open: with no channel binding, and perhaps an identity to act as.
fn gs2_header(acting_as: Option<&str>) -> String {
    format!("n,{},", acting_as.map_or(String::new(), |name| format!("a={}", escaped(name))))
}

fn escaped(name: &str) -> String {
    name.replace('=', "=3D").replace(',', "=2C")
}
