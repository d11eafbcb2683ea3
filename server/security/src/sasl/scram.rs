//! SCRAM (RFC 5802), without channel binding. As in Kafka, a password is its UTF-8, unnormalised.

use std::num::NonZeroU32;
use std::sync::{Arc, LazyLock};

use aws_lc_rs::constant_time::verify_slices_are_equal;
use aws_lc_rs::{digest, hmac, pbkdf2};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use skidway_cluster::scram::{Credential, Credentials, Hash};

use super::{Check, Proof, Refusal, Step, random};

/// What Kafka allows. A server may not ask a client for less, nor keep it busy with more.
const ITERATIONS: std::ops::RangeInclusive<u32> = 4096..=16384;

/// What a server keeps of a password, which is too little to log in with.
pub fn credential(hash: Hash, salt: &[u8], salted_password: &[u8], iterations: u32) -> Credential {
    Credential {
        salt: salt.to_vec(),
        iterations,
        stored_key: hashed(hash, &client_key(hash, salted_password)),
        server_key: sign(hash, salted_password, "Server Key"),
    }
}

pub fn salted_password(hash: Hash, password: &str, salt: &[u8], iterations: u32) -> Vec<u8> {
    let derivation = match hash {
        Hash::Sha256 => pbkdf2::PBKDF2_HMAC_SHA256,
        Hash::Sha512 => pbkdf2::PBKDF2_HMAC_SHA512,
    };
    let mut salted = vec![0; key_bytes(hash)];
    let iterations = NonZeroU32::new(iterations).unwrap_or(NonZeroU32::MIN);
    pbkdf2::derive(derivation, iterations, salt, password.as_bytes(), &mut salted);
    salted
}

#[derive(Clone)]
pub(super) struct Server {
    hash: Hash,
    first_user: Option<Arc<FirstUser>>,
}

struct FirstUser {
    name: String,
    credential: Credential,
    /// A stored credential of that name under any of these ends it.
    gives_way_to: Vec<Hash>,
}

pub(super) struct Exchange {
    server: Server,
    challenged: Option<Challenged>,
}

struct Challenged {
    name: String,
    acting_as: String,
    /// `None` for an unknown user, who is led on as far as one with a wrong password.
    credential: Option<Credential>,
    header: String,
    nonce: String,
    transcript: String,
}

impl Server {
    pub(super) fn new(hash: Hash) -> Self {
        Self { hash, first_user: None }
    }

    pub(super) fn set_first_user(&mut self, name: &str, password: &str, gives_way_to: &[Hash]) {
        let (salt, iterations) = (made_up_salt(self.hash, name), *ITERATIONS.start());
        let salted = salted_password(self.hash, password, &salt, iterations);
        let credential = credential(self.hash, &salt, &salted, iterations);
        let (name, gives_way_to) = (name.to_owned(), gives_way_to.to_vec());
        self.first_user = Some(FirstUser { name, credential, gives_way_to }.into());
    }

    pub(super) fn start(&self) -> Exchange {
        Exchange { server: self.clone(), challenged: None }
    }

    fn challenge(&self, first: &str, credentials: &Credentials) -> Option<(Challenged, String)> {
        let (acting_as, bare) =
            first.strip_prefix("n,").or(first.strip_prefix("y,"))?.split_once(',')?;
        let acting_as = if acting_as.is_empty() { "" } else { acting_as.strip_prefix("a=")? };
        let [name, nonce] = attributes(bare, ["n=", "r="])?;
        let (name, nonce) = (unescaped(name), format!("{nonce}{}", new_nonce()));

        let first_user = self.first_user.as_deref().filter(|first| {
            first.name == name
                && first.gives_way_to.iter().all(|&it| credentials.get(&name, it).is_none())
        });
        let credential =
            credentials.get(&name, self.hash).or(first_user.map(|it| &it.credential)).cloned();
        let made_up = (made_up_salt(self.hash, &name), *ITERATIONS.start());
        let (salt, iterations) =
            credential.as_ref().map_or(made_up, |it| (it.salt.clone(), it.iterations));
        let challenge = format!("r={nonce},s={},i={iterations}", BASE64_STANDARD.encode(salt));
        let challenged = Challenged {
            name,
            acting_as: unescaped(acting_as),
            credential,
            header: BASE64_STANDARD.encode(&first[..first.len() - bare.len()]),
            nonce,
            transcript: format!("{bare},{challenge}"),
        };
        Some((challenged, challenge))
    }
}

impl Check for Exchange {
    fn step(&mut self, token: &[u8], credentials: &Credentials) -> Result<Step, Refusal> {
        let message = str::from_utf8(token).map_err(|_| Refusal::malformed())?;
        if let Some(challenged) = self.challenged.take() {
            return challenged.verify(self.server.hash, message);
        }
        let (challenged, challenge) =
            self.server.challenge(message, credentials).ok_or_else(Refusal::malformed)?;
        self.challenged = Some(challenged);
        Ok(Step::challenge(challenge))
    }
}

impl Challenged {
    fn verify(self, hash: Hash, last: &str) -> Result<Step, Refusal> {
        let parse = || {
            let (signed, proof) = last.rsplit_once(",p=")?;
            let [header, nonce] = attributes(signed, ["c=", "r="])?;
            // librdkafka before 2.6.1 puts its own nonce in front a second time.
            let is_ours = header == self.header && nonce.ends_with(&self.nonce);
            Some(signed)
                .filter(|_| is_ours)
                .zip(BASE64_STANDARD.decode(proof).ok().filter(|it| it.len() == key_bytes(hash)))
        };
        let (signed, proof) = parse().ok_or_else(Refusal::malformed)?;
        let transcript = format!("{},{signed}", self.transcript);
        let stored_key = self.credential.as_ref().map_or(&[][..], |it| &it.stored_key);
        let client_key = xor(&proof, &sign(hash, stored_key, &transcript));
        let is_right = verify_slices_are_equal(&hashed(hash, &client_key), stored_key).is_ok();
        match self.credential {
            Some(credential) if is_right => {
                Refusal::unless_itself(&self.acting_as, &self.name)?;
                Ok(Step::done(server_signature(hash, &credential, &transcript), &self.name))
            }
            known => Err(Refusal::of_password(known.map(|_| &*self.name))),
        }
    }
}

pub(super) struct Client {
    hash: Hash,
    password: String,
    nonce: String,
    bare: String,
    awaited: Awaited,
}

enum Awaited {
    Nothing,
    Challenge,
    Signature(String),
}

impl Client {
    pub(super) fn new(hash: Hash, name: &str, password: &str) -> Self {
        let nonce = new_nonce();
        let bare = format!("n={},r={nonce}", name.replace('=', "=3D").replace(',', "=2C"));
        Self { hash, password: password.to_owned(), nonce, bare, awaited: Awaited::Nothing }
    }

    fn answer(&mut self, challenge: &str) -> Option<String> {
        let [nonce, salt, iterations] = attributes(challenge, ["r=", "s=", "i="])?;
        let iterations = iterations.parse().ok().filter(|count| ITERATIONS.contains(count))?;
        let salt = BASE64_STANDARD.decode(salt).ok().filter(|_| nonce.starts_with(&self.nonce))?;
        let salted = salted_password(self.hash, &self.password, &salt, iterations);
        let credential = credential(self.hash, &salt, &salted, iterations);

        let signed = format!("c={},r={nonce}", BASE64_STANDARD.encode("n,,"));
        let transcript = format!("{},{challenge},{signed}", self.bare);
        let proof = xor(
            &client_key(self.hash, &salted),
            &sign(self.hash, &credential.stored_key, &transcript),
        );
        self.awaited = Awaited::Signature(server_signature(self.hash, &credential, &transcript));
        Some(format!("{signed},p={}", BASE64_STANDARD.encode(proof)))
    }
}

impl Proof for Client {
    fn step(&mut self, token: &[u8]) -> Result<Option<Vec<u8>>, String> {
        let message = match &self.awaited {
            Awaited::Nothing => {
                self.awaited = Awaited::Challenge;
                format!("n,,{}", self.bare)
            }
            Awaited::Challenge => (str::from_utf8(token).ok().and_then(|it| self.answer(it)))
                .ok_or("the broker's SCRAM challenge is not valid")?,
            Awaited::Signature(expected) => {
                return (verify_slices_are_equal(token, expected.as_bytes()).map(|()| None))
                    .map_err(|_| "the broker did not prove that it knows the password".into());
            }
        };
        Ok(Some(message.into()))
    }
}

/// The values of a message's first attributes, which must be these. Extensions may follow.
fn attributes<'a, const N: usize>(message: &'a str, prefixes: [&str; N]) -> Option<[&'a str; N]> {
    let values = message.split(',').zip(prefixes).map_while(|(it, prefix)| it.strip_prefix(prefix));
    Vec::from_iter(values).try_into().ok()
}

pub(super) fn unescaped(name: &str) -> String {
    name.replace("=2C", ",").replace("=3D", "=")
}

fn new_nonce() -> String {
    BASE64_STANDARD.encode(random::<18>())
}

/// The same each time that this process is asked, as a stored one would be.
fn made_up_salt(hash: Hash, name: &str) -> Vec<u8> {
    static KEY: LazyLock<[u8; 32]> = LazyLock::new(random);
    // Kafka's tools make salts of 25 or 26 letters and digits.
    let letter = |byte: &u8| b"0123456789abcdefghijklmnopqrstuvwxyz"[usize::from(byte % 36)];
    sign(hash, &*KEY, name)[..25].iter().map(letter).collect()
}

fn server_signature(hash: Hash, credential: &Credential, transcript: &str) -> String {
    format!("v={}", BASE64_STANDARD.encode(sign(hash, &credential.server_key, transcript)))
}

fn client_key(hash: Hash, salted_password: &[u8]) -> Vec<u8> {
    sign(hash, salted_password, "Client Key")
}

fn algorithm(hash: Hash) -> hmac::Algorithm {
    match hash {
        Hash::Sha256 => hmac::HMAC_SHA256,
        Hash::Sha512 => hmac::HMAC_SHA512,
    }
}

fn key_bytes(hash: Hash) -> usize {
    algorithm(hash).digest_algorithm().output_len()
}

fn hashed(hash: Hash, bytes: &[u8]) -> Vec<u8> {
    digest::digest(algorithm(hash).digest_algorithm(), bytes).as_ref().to_vec()
}

fn sign(hash: Hash, key: &[u8], message: &str) -> Vec<u8> {
    hmac::sign(&hmac::Key::new(algorithm(hash), key), message.as_bytes()).as_ref().to_vec()
}

fn xor(a: &[u8], b: &[u8]) -> Vec<u8> {
    a.iter().zip(b).map(|(a, b)| a ^ b).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn exchange(name: &str, password: &str) -> Exchange {
        let mut server = Server::new(Hash::Sha512);
        server.set_first_user(name, password, &[]);
        server.start()
    }

    /// Runs a login up to the client's last message.
    fn last_message(exchange: &mut Exchange, client: &mut Client) -> Vec<u8> {
        let first = client.step(&[]).unwrap().unwrap();
        let challenge = exchange.step(&first, &Credentials::default()).ok().unwrap().token;
        client.step(&challenge).unwrap().unwrap()
    }

    #[test]
    fn the_example_of_rfc_7677_comes_out() {
        let mut client = Client::new(Hash::Sha256, "user", "pencil");
        client.nonce = "rOprNGfwEbeRWgbNEkqO".into();
        client.bare = format!("n=user,r={}", client.nonce);
        let nonce = format!("r={}%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0", client.nonce);
        client.step(&[]).unwrap();
        let last = client.step(format!("{nonce},s=W22ZaJ0SNY7soEsUEjb6gQ==,i=4096").as_bytes());
        let proof = "dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ=";
        assert_eq!(last, Ok(Some(format!("c=biws,{nonce},p={proof}").into())));
        assert!(client.step(b"v=AAAATRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=").is_err());
        assert_eq!(client.step(b"v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4="), Ok(None));
    }

    #[test]
    fn a_proof_serves_only_the_login_that_it_was_made_for() {
        let client = || Client::new(Hash::Sha512, "a=b,c", "pässword");
        let [mut first, mut second] = [(); 2].map(|()| exchange("a=b,c", "pässword"));
        let proof = last_message(&mut first, &mut client());
        last_message(&mut second, &mut client());
        assert!(second.step(&proof, &Credentials::default()).is_err());
        let user = first.step(&proof, &Credentials::default()).ok().unwrap().user;
        assert_eq!(user.unwrap().name, "a=b,c");
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(48))]

        #[test]
        fn no_damaged_proof_lets_anyone_in(at: prop::sample::Index, byte: u8, cuts: bool) {
            let mut exchange = exchange("ann", "password");
            let mut proof = last_message(&mut exchange, &mut Client::new(Hash::Sha512, "ann", "password"));
            let at = at.index(proof.len());
            prop_assume!(proof[at] != byte);
            if cuts { proof.truncate(at) } else { proof[at] = byte }
            prop_assert!(exchange.step(&proof, &Credentials::default()).is_err());
        }
    }
}
