//! PLAIN (RFC 4616), with the users of the JAAS line.

use std::collections::HashMap;
use std::sync::Arc;

use aws_lc_rs::hmac;
use skidway_cluster::scram::Credentials;

use super::{Check, Mechanism, OneMessage, Refusal, Step, random};
use crate::jaas::Jaas;
use crate::{Fault, Properties};

/// Passwords are compared by their HMACs, so the time taken tells nothing of them, not even length.
pub(super) struct Users {
    key: hmac::Key,
    tags: HashMap<String, hmac::Tag>,
}

impl Users {
    pub(super) fn new(properties: &Properties, jaas: Option<Jaas>) -> Result<Self, Fault> {
        let key = hmac::Key::new(hmac::HMAC_SHA256, &random::<32>());
        let users = jaas.iter().flat_map(Jaas::users).filter(|(_, password)| !password.is_empty());
        let tag =
            |(name, password): (&str, &str)| (name.into(), hmac::sign(&key, password.as_bytes()));
        let tags = HashMap::from_iter(users.map(tag));
        if tags.is_empty() {
            let name =
                jaas.as_ref().and_then(|it| it.get("username")).unwrap_or("admin").escape_debug();
            let options =
                format!(r#"username="{name}" password="PASSWORD" user_{name}="PASSWORD""#);
            let what = "a user_NAME option for each user who may log in, and has none";
            return Err(Mechanism::Plain.needs(properties, what, &options));
        }
        Ok(Self { key, tags })
    }

    pub(super) fn check(&self, name: &str, password: &str) -> Result<(), Refusal> {
        let known = self.tags.get(name);
        hmac::verify(&self.key, password.as_bytes(), known.map_or(&[0; 32], AsRef::as_ref))
            .map_err(|_| Refusal::of_password(known.map(|_| name)))
    }
}

impl Check for Arc<Users> {
    fn step(&mut self, token: &[u8], _: &Credentials) -> Result<Step, Refusal> {
        let parts = str::from_utf8(token).map(|text| Vec::from_iter(text.splitn(4, '\0')));
        let Ok([acting_as, name, password]) = parts.as_deref() else {
            return Err(Refusal::malformed());
        };
        self.check(name, password)?;
        Refusal::unless_itself(acting_as, name)?;
        Ok(Step::done([], name))
    }
}

pub(super) fn proof(name: &str, password: &str) -> OneMessage {
    OneMessage(Some(format!("\0{name}\0{password}").into()))
}
