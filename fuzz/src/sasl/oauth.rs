//! A client of OAUTHBEARER, whose tokens the issuer signs however damaged they are.

use std::sync::LazyLock;

use aws_lc_rs::hmac;
use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde_json::{Value, json};
use skidway_security::sasl::Mechanism;

use super::{Login, OTHER_USER, USER, gs2_header};
use crate::input::Input;
use crate::mutate;

pub(super) const ISSUER: &str = "https://issuer.example";
pub(super) const AUDIENCE: &str = "kafka";

/// In seconds: a time that has passed, and one in the year 2286.
const PAST: u64 = 1_700_000_000;
const FUTURE: u64 = 9_999_999_999;

/// The issuer's, and a forger's.
static KEYS: LazyLock<[Ed25519KeyPair; 2]> =
    LazyLock::new(|| [1, 2].map(|seed| Ed25519KeyPair::from_seed_unchecked(&[seed; 32]).unwrap()));

#[derive(Clone, Copy, PartialEq)]
enum Signer {
    Issuer,
    Forger,
    /// With the public key for a shared secret.
    Hmac,
    Nobody,
}

pub(super) fn published_keys() -> String {
    let x = BASE64_URL_SAFE_NO_PAD.encode(KEYS[0].public_key());
    json!({"keys": [{"kty": "OKP", "crv": "Ed25519", "kid": "1", "x": x}]}).to_string()
}

pub(super) fn log_in(input: &mut Input) -> Option<String> {
    let forgers = [Signer::Forger, Signer::Hmac, Signer::Nobody];
    let signer = if input.one_in(3) { input.pick(&forgers) } else { Signer::Issuer };
    let (user, algorithm) = match signer {
        Signer::Issuer => (USER, "EdDSA"),
        Signer::Forger => (OTHER_USER, "EdDSA"),
        Signer::Hmac => (OTHER_USER, "HS256"),
        Signer::Nobody => (OTHER_USER, "none"),
    };
    let expiry = input.pick(&[FUTURE, FUTURE, FUTURE, PAST]);
    let mut parts = [
        json!({"alg": algorithm, "kid": "1"}),
        json!({"sub": user, "iss": ISSUER, "aud": AUDIENCE, "nbf": PAST, "exp": expiry}),
    ]
    .map(|part| part.to_string().into_bytes());
    let part = input.below(2);
    let mut is_damaged = mutate::perhaps(input, &mut parts[part]);
    let token = sign(signer, &parts);
    let header = gs2_header(input.flag().then_some(user));
    let mut message = format!("{header}\x01auth=Bearer {token}\x01\x01").into_bytes();
    is_damaged |= mutate::perhaps(input, &mut message);

    let Some(user) = Login::start(Mechanism::OAuthBearer).finish(&message) else {
        assert!(is_damaged || signer != Signer::Issuer || expiry == PAST);
        return None;
    };
    assert!(signer == Signer::Issuer && String::from_utf8_lossy(&message).contains(&token));
    let claims: Value = serde_json::from_slice(&parts[1]).expect("the claims were read");
    let has = |claim: &str, wanted: &str| match &claims[claim] {
        Value::Array(values) => values.iter().any(|value| value == wanted),
        value => value == wanted,
    };
    assert!(has("iss", ISSUER) && has("aud", AUDIENCE), "{claims}");
    assert!(claims["exp"].as_f64() > Some(PAST as f64), "{claims}");
    assert!(claims["nbf"].as_f64() < Some(FUTURE as f64), "{claims}");
    assert_eq!(claims["sub"].as_str().map(str::trim), Some(&*user));
    // The issuer has vouched for whatever name the damage made.
    Some(USER.to_owned())
}

fn sign(signer: Signer, parts: &[Vec<u8>; 2]) -> String {
    let signed = parts.each_ref().map(|part| BASE64_URL_SAFE_NO_PAD.encode(part)).join(".");
    let signature = match signer {
        Signer::Issuer => KEYS[0].sign(signed.as_bytes()).as_ref().to_vec(),
        Signer::Forger => KEYS[1].sign(signed.as_bytes()).as_ref().to_vec(),
        Signer::Hmac => {
            let key = hmac::Key::new(hmac::HMAC_SHA256, KEYS[0].public_key().as_ref());
            hmac::sign(&key, signed.as_bytes()).as_ref().to_vec()
        }
        Signer::Nobody => Vec::new(),
    };
    format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature))
}
