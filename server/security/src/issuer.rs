//! A throwaway issuer of OAuth tokens on loopback, for tests.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, RwLock};
use std::thread;
use std::time::SystemTime;

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::rsa::{KeyPair, KeySize, PublicKeyComponents};
use aws_lc_rs::signature::{KeyPair as _, RSA_PKCS1_SHA256};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use serde_json::{Value, json};

/// It serves its key at `/keys`, and at `/token` grants any client whose secret is
/// [`Self::SECRET`] a token in its id's name.
#[derive(Clone)]
pub struct Issuer {
    address: SocketAddr,
    key: Arc<RwLock<(u32, KeyPair)>>,
}

impl Issuer {
    pub const NAME: &str = "https://issuer.example";
    pub const AUDIENCE: &str = "kafka";
    pub const SECRET: &str = "client-secret";
    /// The client whose tokens are for another audience.
    pub const OUTCAST: &str = "outcast";

    pub fn start() -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let issuer = Self { address: listener.local_addr()?, key: RwLock::new((0, key())).into() };
        let server = issuer.clone();
        thread::spawn(move || listener.incoming().flatten().for_each(|it| drop(server.answer(it))));
        Ok(issuer)
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    /// What a broker needs in order to accept its tokens.
    pub fn settings(&self) -> [(&'static str, String); 3] {
        [
            ("sasl.oauthbearer.jwks.endpoint.url", self.url("/keys")),
            ("sasl.oauthbearer.expected.issuer", Self::NAME.into()),
            ("sasl.oauthbearer.expected.audience", Self::AUDIENCE.into()),
        ]
    }

    /// Withdraws its key, and signs with a new one from now on.
    pub fn rotate(&self) {
        let mut current = self.key.write().expect("no holder panics");
        *current = (current.0 + 1, key());
    }

    /// Those of a token that is good for an hour.
    pub fn claims(user: &str) -> Value {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        json!({"sub": user, "iss": Self::NAME, "aud": Self::AUDIENCE, "iat": now, "exp": now + 3600})
    }

    pub fn sign(&self, claims: &Value) -> String {
        let (id, key) = &*self.key.read().expect("no holder panics");
        let header = json!({"alg": "RS256", "kid": id.to_string()});
        let signed =
            [&header, claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let mut signature = vec![0; key.public_modulus_len()];
        key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), signed.as_bytes(), &mut signature)
            .expect("the key is sound");
        format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature))
    }

    fn keys(&self) -> Value {
        let (id, key) = &*self.key.read().expect("no holder panics");
        let PublicKeyComponents::<Vec<u8>> { n, e } = key.public_key().into();
        let [n, e] = [n, e].map(|number| BASE64_URL_SAFE_NO_PAD.encode(number));
        json!({"keys": [{"kty": "RSA", "use": "sig", "kid": id.to_string(), "n": n, "e": e}]})
    }

    fn grant(&self, header: &str) -> Option<Value> {
        let login = BASE64_STANDARD.decode(header.split_once(": Basic ")?.1).ok()?;
        let id = str::from_utf8(&login).ok()?.strip_suffix(Self::SECRET)?.strip_suffix(':')?;
        let mut claims = Self::claims(id);
        if id == Self::OUTCAST {
            claims["aud"] = "other".into();
        }
        Some(json!({"access_token": self.sign(&claims)}))
    }

    fn answer(&self, mut socket: TcpStream) -> io::Result<u64> {
        let lines = BufReader::new(&socket).lines().map_while(Result::ok);
        let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
        let body = match head.first() {
            Some(line) if line.starts_with("GET /keys ") => Some(self.keys()),
            _ => head.iter().find_map(|header| self.grant(header)),
        };
        let status = if body.is_some() { "200 OK" } else { "401 Unauthorized" };
        let body = body.unwrap_or_default().to_string();
        let length = body.len();
        write!(
            socket,
            "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Type: application/json\r\n\
             Content-Length: {length}\r\n\r\n{body}"
        )?;
        // Closing with the request's body unread would reset the connection.
        socket.shutdown(std::net::Shutdown::Write)?;
        io::copy(&mut socket, &mut io::sink())
    }
}

fn key() -> KeyPair {
    KeyPair::generate(KeySize::Rsa2048).expect("the system gives random bytes")
}
