//! The issuer's public keys. A login never waits for them to be fetched.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError, RwLock};
use std::time::{Duration, Instant};

use jsonwebtoken::jwk::{Jwk, PublicKeyUse};
use jsonwebtoken::{AlgorithmFamily, DecodingKey};
use serde::Deserialize;

use super::endpoint::Endpoint;
use crate::jaas::Jaas;
use crate::{Fault, Properties};

const URL: &str = "sasl.oauthbearer.jwks.endpoint.url";

/// The issuer is asked no more often than this, whatever tokens come and however it fails.
const MIN_INTERVAL: Duration = Duration::from_secs(5);

pub(crate) struct Keys {
    endpoint: Endpoint,
    /// The setting to blame.
    key: String,
    interval: Duration,
    by_id: RwLock<Vec<(Option<String>, DecodingKey)>>,
    last_attempt: Mutex<Option<Instant>>,
    /// A token has named a key that is not here, or the last attempt failed.
    is_stale: AtomicBool,
}

impl Keys {
    pub(super) fn new(properties: &Properties, jaas: Option<Jaas>) -> Result<Self, Fault> {
        let text =
            "Set this to where the issuer publishes its keys. Skidway takes no unsigned token.";
        let missing = properties.fault(URL, text);
        let interval = properties.milliseconds("sasl.oauthbearer.jwks.endpoint.refresh.ms");
        let keys = Self {
            key: missing.key.clone(),
            endpoint: Endpoint::new(properties, URL, jaas.as_ref())?.ok_or(missing)?,
            interval: interval.unwrap_or(Duration::from_secs(3600)),
            by_id: RwLock::default(),
            last_attempt: Mutex::default(),
            is_stale: AtomicBool::new(false),
        };
        // A check of the settings reads files, and asks no server.
        if matches!(keys.endpoint, Endpoint::File(_)) {
            keys.fetch()?;
        }
        Ok(keys)
    }

    /// A token need not name its key if the issuer has only one.
    pub(super) fn find(&self, id: Option<&str>) -> Option<DecodingKey> {
        let keys = self.by_id.read().unwrap_or_else(PoisonError::into_inner);
        let found = keys
            .iter()
            .find(|(known, _)| known.as_deref() == id || id.is_none() && keys.len() == 1);
        self.is_stale.fetch_or(found.is_none(), Ordering::Relaxed);
        found.map(|(_, key)| key.clone())
    }

    /// Fetches the keys if that is due. After a failure, the old ones stay in force.
    pub(crate) fn refresh(&self) -> Result<(), Fault> {
        let mut last = self.last_attempt.lock().unwrap_or_else(PoisonError::into_inner);
        let is_stale = self.is_stale.load(Ordering::Relaxed);
        let interval = if is_stale { self.interval.min(MIN_INTERVAL) } else { self.interval };
        if last.is_some_and(|last| last.elapsed() < interval) {
            return Ok(());
        }
        let outcome = self.fetch();
        self.is_stale.store(outcome.is_err(), Ordering::Relaxed);
        *last = Some(Instant::now());
        outcome
    }

    fn fetch(&self) -> Result<(), Fault> {
        #[derive(Deserialize)]
        struct Set {
            keys: Vec<serde_json::Value>,
        }
        let fault = |text| Fault { key: self.key.clone(), text };
        let text = self
            .endpoint
            .get()
            .map_err(|cause| fault(format!("Cannot fetch the keys: {cause}.")))?;
        let set = serde_json::from_str::<Set>(&text).map_or(Vec::new(), |set| set.keys);
        let keys = Vec::from_iter(set.into_iter().filter_map(signing_key));
        if keys.is_empty() {
            return Err(fault("Expected a JWKS that holds a public key for signatures.".into()));
        }
        *self.by_id.write().unwrap_or_else(PoisonError::into_inner) = keys;
        Ok(())
    }
}

/// A shared secret that has been published would let anyone sign.
fn signing_key(json: serde_json::Value) -> Option<(Option<String>, DecodingKey)> {
    let jwk = serde_json::from_value::<Jwk>(json).ok()?;
    let key = DecodingKey::from_jwk(&jwk).ok()?;
    let signs = jwk.common.public_key_use.is_none_or(|usage| usage == PublicKeyUse::Signature);
    (signs && key.family() != AlgorithmFamily::Hmac).then_some((jwk.common.key_id, key))
}
