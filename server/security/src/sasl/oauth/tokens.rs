//! A client's tokens: read from a file, or granted by the issuer for an id and a secret.

use std::sync::{Mutex, PoisonError};
use std::time::SystemTime;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jsonwebtoken::dangerous::insecure_decode_claims;
use serde_json::Value;
use ureq::Agent;
use ureq::http::Uri;

use super::endpoint::{Endpoint, PATIENCE, body};
use super::expiry;
use crate::jaas::Jaas;
use crate::sasl::{Mechanism, OneMessage};
use crate::{Fault, Properties};

const URL: &str = "sasl.oauthbearer.token.endpoint.url";

pub(crate) struct Tokens {
    endpoint: Endpoint,
    /// The value of the Authorization header.
    login: String,
    scope: Option<String>,
    granted: Mutex<Option<Granted>>,
}

struct Granted {
    token: String,
    renewal: SystemTime,
    expires: SystemTime,
}

impl Tokens {
    pub(crate) fn new(properties: &Properties, jaas: Option<Jaas>) -> Result<Self, Fault> {
        let retrievers =
            ["DefaultJwtRetriever", "ClientCredentialsJwtRetriever", "FileJwtRetriever"];
        properties.check_class("sasl.oauthbearer.jwt.retriever.class", &retrievers)?;
        let text = "Set this to the issuer's token endpoint, or to a file: URL of a token.";
        let endpoint = Endpoint::new(properties, URL, jaas.as_ref())?;
        let endpoint = endpoint.ok_or_else(|| properties.fault(URL, text))?;
        let given = |name: &str, option| {
            properties
                .get(&format!("sasl.oauthbearer.{name}"))
                .or(jaas.as_ref().and_then(|it| it.get(option)))
        };
        let id = given("client.credentials.client.id", "clientId");
        let login = match id.zip(given("client.credentials.client.secret", "clientSecret")) {
            Some((id, secret)) => {
                format!("Basic {}", BASE64_STANDARD.encode(format!("{id}:{secret}")))
            }
            None if matches!(endpoint, Endpoint::File(_)) => String::new(),
            None => {
                let options = r#"clientId="ID" clientSecret="SECRET""#;
                return Err(Mechanism::OAuthBearer.needs(
                    properties,
                    "an id and a secret to ask for tokens with",
                    options,
                ));
            }
        };
        let scope = given("scope", "scope").map(str::to_owned);
        Ok(Self { endpoint, login, scope, granted: Mutex::default() })
    }

    pub(crate) fn proof(&self) -> Result<OneMessage, String> {
        let token = self.token().map_err(|cause| format!("cannot get a token: {cause}"))?;
        Ok(OneMessage(Some(format!("n,,\x01auth=Bearer {}\x01\x01", token.trim()).into())))
    }

    /// While the last token is good, one caller at a time tries to renew it, and may fail.
    fn token(&self) -> Result<String, String> {
        let Endpoint::Http(agent, uri) = &self.endpoint else { return self.endpoint.get() };
        let granted = || self.granted.lock().unwrap_or_else(PoisonError::into_inner);
        let now = SystemTime::now();
        let last = match granted().as_mut().filter(|last| now < last.expires) {
            Some(last) if now < last.renewal => return Ok(last.token.clone()),
            Some(last) => {
                last.renewal = now + PATIENCE;
                Some(last.token.clone())
            }
            None => None,
        };
        match self.ask(agent, uri, now) {
            Ok(new) => Ok(granted().insert(new).token.clone()),
            Err(cause) => last.ok_or(cause),
        }
    }

    fn ask(&self, agent: &Agent, uri: &Uri, now: SystemTime) -> Result<Granted, String> {
        let scope = self.scope.as_deref().map(|scope| ("scope", scope));
        let form = [("grant_type", "client_credentials")].into_iter().chain(scope);
        let answer = body(agent.post(uri).header("Authorization", &self.login).send_form(form))?;
        let answer = serde_json::from_str::<Value>(&answer).unwrap_or_default();
        let token = answer["access_token"].as_str().ok_or("the answer has no access_token")?;
        let expires =
            insecure_decode_claims(token).ok().and_then(|claims| expiry(&claims)).unwrap_or(now);
        let renewal = now + expires.duration_since(now).unwrap_or_default() / 2;
        Ok(Granted { token: token.to_owned(), renewal, expires })
    }
}
