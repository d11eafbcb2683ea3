//! The HTTP listener behind TLS and a login.

use std::io::{Read, Write};
use std::sync::Arc;

use serde_json::json;
use skidway_client::{Connection, DEFAULT_TIMEOUT};

use crate::rig::secure::{Caller, Pki, audited, jaas};
use crate::rig::{assert_mentions, setup};

#[test]
fn metrics_need_tls_and_a_password_and_readiness_only_tls() {
    let pki = Pki::new();
    let setup = pki.equip(setup(), "node").set("skidway.http.security.protocol", "SASL_SSL");
    let broker =
        setup.set("listener.name.http.plain.sasl.jaas.config", jaas("PLAIN", &["ann"])).start();
    let get = |security: Arc<_>, path: &str, login: &str| {
        let connection =
            Connection::open(&broker.http_address().to_string(), &security, DEFAULT_TIMEOUT);
        let (mut stream, mut page) = (connection.unwrap().into_stream(), Vec::new());
        stream.socket().set_read_timeout(Some(DEFAULT_TIMEOUT)).unwrap();
        stream
            .write_all(format!("GET {path} HTTP/1.1\r\nHost: localhost\r\n{login}\r\n").as_bytes())
            .unwrap();
        drop(stream.read_to_end(&mut page));
        String::from_utf8_lossy(&page).into_owned()
    };
    let tls = || pki.caller("SSL").security();
    // Of ann:hunter2-ann, and of ann:hunter2.
    let [right, wrong] = ["YW5uOmh1bnRlcjItYW5u", "YW5uOmh1bnRlcjI="]
        .map(|it| format!("Authorization: Basic {it}\r\n"));

    assert_mentions(&get(tls(), "/metrics", &right), &["200 OK", "skidway_produce_latency"]);
    assert_mentions(&get(tls(), "/ready", ""), &["200 OK"]);
    for (path, login) in
        [("/metrics", ""), ("/metrics", &wrong), ("/ready/../metrics", ""), ("/other", "")]
    {
        assert_mentions(&get(tls(), path, login), &["401 Unauthorized", "Basic realm"]);
    }
    assert!(!get(Caller::of("PLAINTEXT").security(), "/metrics", &right).contains("HTTP/1.1"));
    audited(&broker, json!({"event": "login", "listener": "HTTP", "principal": "User:ann"}));
    audited(&broker, json!({"event": "login_failure", "listener": "HTTP", "user": "ann"}));
}
