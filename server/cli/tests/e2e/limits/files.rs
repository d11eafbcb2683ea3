//! What a start reads: its settings, its key stores and an issuer's keys.

use std::fs::File;
use std::io::{self, Write};
use std::net::TcpListener;
use std::thread;

use skidway_harness::Setup;

use super::{CAP_BYTES, capped};
use crate::rig::secure::Pki;
use crate::rig::{assert_mentions, setup};
use crate::security::listening;

fn refusal(setup: Setup) -> String {
    capped(setup, CAP_BYTES).refusal()
}

/// Sparse, and far past the cap.
fn huge_file(setup: &Setup, name: &str) -> String {
    let path = setup.scratch().join(name);
    File::create(&path).unwrap().set_len(64 * CAP_BYTES as u64).unwrap();
    path.display().to_string()
}

#[test]
fn a_settings_file_is_refused_past_its_size_its_keys_and_their_lengths() {
    const ADVERTISED: &str = "advertised.listeners";
    let huge = setup().file("server.properties", "");
    huge_file(&huge, "server.properties");
    let many = String::from_iter((0..=2000).map(|number| format!("key{number}=1\n")));
    let long = format!("{} = 1", "k".repeat(257));
    let host = |bytes| setup().set(ADVERTISED, format!("PLAINTEXT://{}:9092", "h".repeat(bytes)));
    let list = Vec::from_iter(
        (0..=256).map(|number| format!("127.0.{}.{}:1", number / 256, number % 256)),
    )
    .join(",");
    capped(host(253), CAP_BYTES).start();
    for (setup, cause) in [
        (huge, "larger than 1048576 bytes"),
        (setup().file("server.properties", &many), "at most 2000 keys"),
        (setup().file("skidway.toml", &long), "at most 256 bytes"),
        (setup().set("max.connections.per.ip.overrides", list), "at most 256 items"),
        (host(254), ADVERTISED),
    ] {
        assert_mentions(&refusal(setup), &[cause]);
    }
}

#[test]
fn a_store_of_keys_or_certificates_is_refused_past_4_mib() {
    let pki = Pki::new();
    for key in ["ssl.keystore.location", "ssl.truststore.location"] {
        let setup = listening("SSL", &pki).set("ssl.client.auth", "required");
        let path = huge_file(&setup, "store.pem");
        assert_mentions(&refusal(setup.set(key, path)), &[key, "larger than 4194304 bytes"]);
    }
}

#[test]
fn an_issuers_answer_is_refused_past_1_mib() {
    const URL: &str = "sasl.oauthbearer.jwks.endpoint.url";
    let issuer = TcpListener::bind("127.0.0.1:0").unwrap();
    let endless = format!("http://{}/keys", issuer.local_addr().unwrap());
    thread::spawn(move || {
        let (mut broker, _) = issuer.accept()?;
        // Its request must have come, or it would take the answer for a fault.
        broker.peek(&mut [0])?;
        broker.write_all(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n")?;
        io::copy(&mut io::repeat(b' '), &mut broker)
    });
    let pki = Pki::new();
    let trusting = || {
        (listening("SASL_SSL", &pki).set("sasl.enabled.mechanisms", "OAUTHBEARER"))
            .set("sasl.oauthbearer.expected.audience", "skidway")
            .set("sasl.oauthbearer.expected.issuer", "issuer")
    };
    let from_file = trusting();
    let huge = format!("file://{}", huge_file(&from_file, "keys.json"));
    for setup in [from_file.set(URL, huge), trusting().set(URL, endless)] {
        assert_mentions(&refusal(setup), &[URL, "larger than 1048576 bytes"]);
    }
}
