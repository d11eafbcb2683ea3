//! A client of SCRAM, which signs whatever it has damaged, and may damage that again.

use aws_lc_rs::{digest, hmac};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use skidway_cluster::scram::{CredentialChange, Hash};
use skidway_security::sasl::Mechanism;
use skidway_security::scram::{credential, salted_password};

use super::{Login, OTHER_PASSWORD, OTHER_USER, PASSWORD, USER, escaped, gs2_header, name};
use crate::input::Input;
use crate::mutate;

const SALT: &[u8] = b"salt";
/// Fewer than a broker would store, since they only cost time.
const ITERATIONS: u32 = 1;

pub(super) fn credentials() -> impl Iterator<Item = CredentialChange> {
    [(USER, PASSWORD), (OTHER_USER, OTHER_PASSWORD)].into_iter().flat_map(|(user, password)| {
        [Hash::Sha256, Hash::Sha512].map(|hash| {
            let salted = salted_password(hash, password, SALT, ITERATIONS);
            let credential = Some(credential(hash, SALT, &salted, ITERATIONS));
            CredentialChange { user: user.to_owned(), hash, credential }
        })
    })
}

pub(super) fn log_in(input: &mut Input, hash: Hash) -> Option<String> {
    let (acting_as, name) = (input.one_in(4).then(|| name(input)), name(input));
    let password = input.pick(&[PASSWORD, PASSWORD, PASSWORD, ""]);
    let first = format!("{}n={},r=nonce", gs2_header(acting_as.as_deref()), escaped(&name));
    let mut first = first.into_bytes();
    let mut is_damaged = mutate::perhaps(input, &mut first);

    let mut login = Login::start(Mechanism::Scram(hash));
    let Some(challenge) = login.step(&first) else {
        assert!(is_damaged, "any name is challenged, so that none can be probed for");
        return None;
    };
    assert!(challenge.user.is_none(), "one message was enough");
    let (first, challenge) = (text(first), text(challenge.token));
    let bare = first.splitn(3, ',').last().unwrap_or_default();
    let header = BASE64_STANDARD.encode(&first[..first.len() - bare.len()]);
    let nonce = challenge.split(',').next().unwrap_or_default();

    let mut signed = format!("c={header},{nonce}").into_bytes();
    is_damaged |= mutate::perhaps(input, &mut signed);
    let transcript = [bare.as_bytes(), challenge.as_bytes(), &signed].join(&b',');
    let mut last = [&signed, &b",p="[..], proof(hash, password, &transcript).as_bytes()].concat();
    let is_forged = mutate::perhaps(input, &mut last);

    let user = login.finish(&last);
    if password != PASSWORD || is_forged {
        assert_eq!(user, None);
    } else if !is_damaged {
        let is_itself = name == USER && acting_as.is_none_or(|it| it.is_empty() || it == USER);
        assert_eq!(user.is_some(), is_itself);
    }
    assert!(user.as_deref().is_none_or(|user| user == USER));
    user
}

fn proof(hash: Hash, password: &str, transcript: &[u8]) -> String {
    let algorithm = match hash {
        Hash::Sha256 => hmac::HMAC_SHA256,
        Hash::Sha512 => hmac::HMAC_SHA512,
    };
    let sign = |key: &[u8], message| hmac::sign(&hmac::Key::new(algorithm, key), message);
    let client_key = sign(&salted_password(hash, password, SALT, ITERATIONS), b"Client Key");
    let stored_key = digest::digest(algorithm.digest_algorithm(), client_key.as_ref());
    let signature = sign(stored_key.as_ref(), transcript);
    let proof = client_key.as_ref().iter().zip(signature.as_ref()).map(|(key, mask)| key ^ mask);
    BASE64_STANDARD.encode(Vec::from_iter(proof))
}

fn text(message: Vec<u8>) -> String {
    String::from_utf8(message).expect("the broker takes and gives only UTF-8")
}
