//! OAUTHBEARER (RFC 7628), with tokens that are JWTs signed by an issuer whose keys are published.

mod endpoint;
mod keys;
mod tokens;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Validation, decode, decode_header};
use serde_json::Value;
use skidway_cluster::scram::Credentials;

use self::keys::Keys;
pub(super) use self::tokens::Tokens;
use super::scram::unescaped;
use super::{Check, Refusal, Step, User};
use crate::jaas::Jaas;
use crate::{Fault, Properties};

pub(super) struct Validator {
    pub(super) keys: Keys,
    /// All but the algorithm, which comes from the key.
    rules: Validation,
    name_claim: String,
}

impl Validator {
    pub(super) fn new(properties: &Properties, jaas: Option<Jaas>) -> Result<Self, Fault> {
        let validators = ["DefaultJwtValidator", "BrokerJwtValidator"];
        properties.check_class("sasl.oauthbearer.jwt.validator.class", &validators)?;
        let keys = Keys::new(properties, jaas)?;
        let leeway = properties.parsed("sasl.oauthbearer.clock.skew.seconds").unwrap_or(30);
        let mut rules = Validation { validate_nbf: true, leeway, ..Validation::default() };
        let mut expect = |what: &str, claim: &str| {
            let [name, waiver] =
                ["expected", "allow.unverified"].map(|it| format!("sasl.oauthbearer.{it}.{what}"));
            let values = properties.list(&name);
            if !values.is_empty() {
                rules.required_spec_claims.insert(claim.to_owned());
                Ok(Some(values.into_iter().map(str::to_owned).collect()))
            } else if properties.parsed(&waiver) == Some(true) {
                Ok(None)
            } else {
                let text =
                    format!("Set this to the tokens' `{claim}`, or `{waiver}=true` to take any.");
                Err(properties.fault(&name, text))
            }
        };
        (rules.aud, rules.iss) = (expect("audience", "aud")?, expect("issuer", "iss")?);
        rules.validate_aud = rules.aud.is_some();
        let name_claim = properties.get("sasl.oauthbearer.sub.claim.name").unwrap_or("sub");
        Ok(Self { keys, rules, name_claim: name_claim.to_owned() })
    }

    fn validate(&self, token: &str) -> Result<User, &'static str> {
        let header = decode_header(token).or(Err("a token that is not a signed JWT"))?;
        let key = self.keys.find(header.kid.as_deref()).ok_or("a token of an unknown key")?;
        let mut rules = self.rules.clone();
        rules.algorithms = key.family().algorithms().to_vec();
        // The library's own messages may quote the token.
        let claims = decode::<Value>(token, &key, &rules).map_err(|error| match error.kind() {
            ErrorKind::ExpiredSignature => "an expired token",
            ErrorKind::ImmatureSignature => "a token that is not yet valid",
            ErrorKind::InvalidAudience => "a token for another audience",
            ErrorKind::InvalidIssuer => "a token from another issuer",
            ErrorKind::MissingRequiredClaim(_) => "a token without one of exp, aud and iss",
            _ => "a token with a wrong signature, or malformed claims",
        });
        let claims = claims?.claims;
        let name = claims[&self.name_claim].as_str().map(str::trim).filter(|name| !name.is_empty());
        Ok(User {
            name: name.ok_or("a token that names no user")?.to_owned(),
            expires: expiry(&claims),
        })
    }
}

impl Check for Arc<Validator> {
    fn step(&mut self, message: &[u8], _: &Credentials) -> Result<Step, Refusal> {
        let (acting_as, token) = parse(message).ok_or_else(Refusal::malformed)?;
        let user = self.validate(token).map_err(Refusal::new)?;
        Refusal::unless_itself(&unescaped(acting_as), &user.name)?;
        Ok(Step { token: Vec::new(), user: Some(user) })
    }
}

/// The identity to act as, and the token. Extensions are passed over.
fn parse(message: &[u8]) -> Option<(&str, &str)> {
    let mut parts = str::from_utf8(message).ok()?.split('\x01');
    let acting_as = parts.next()?.strip_prefix("n,")?.strip_suffix(',')?;
    let acting_as = if acting_as.is_empty() { "" } else { acting_as.strip_prefix("a=")? };
    let (scheme, token) = parts.find_map(|part| part.strip_prefix("auth="))?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("Bearer").then_some((acting_as, token.trim_start()))
}

fn expiry(claims: &Value) -> Option<SystemTime> {
    SystemTime::UNIX_EPOCH.checked_add(Duration::try_from_secs_f64(claims["exp"].as_f64()?).ok()?)
}
