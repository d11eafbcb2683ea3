//! Who may see the console, and what a browser is told about it.

use std::io::{self, Write};
use std::net::TcpStream;

use skidway_client::DEFAULT_TIMEOUT;
use skidway_harness::Broker;

use crate::rig::secure::jaas;
use crate::rig::{assert_mentions, http, setup, start};

const PATHS: [&str; 8] = [
    "/",
    "/console/main.js",
    "/api/summary",
    "/api/topics",
    "/api/topic?name=events",
    "/api/partition?topic=events&index=0",
    "/api/groups",
    "/api/group?id=missing",
];

fn reply(broker: &Broker, method: &str, path: &str, headers: &str) -> String {
    let mut socket = TcpStream::connect(broker.http_address()).unwrap();
    socket.set_read_timeout(Some(DEFAULT_TIMEOUT)).unwrap();
    let request = format!("{method} {path} HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n");
    socket.write_all(request.as_bytes()).unwrap();
    io::read_to_string(socket).unwrap()
}

#[test]
fn every_route_is_behind_the_login_under_a_strict_policy_and_read_only() {
    let setup = setup().set("skidway.http.security.protocol", "SASL_PLAINTEXT");
    let (broker, mut client) =
        start(setup.set("listener.name.http.plain.sasl.jaas.config", jaas("PLAIN", &["ann"])));
    client.create("events", 1, &[]);
    // Of ann:hunter2-ann.
    let login = "Authorization: Basic YW5uOmh1bnRlcjItYW5u\r\n";
    for path in PATHS {
        assert_mentions(&reply(&broker, "GET", path, ""), &["401 Unauthorized"]);
        let status = if path.ends_with("missing") { "404 Not Found" } else { "200 OK" };
        let policy = "content-security-policy: default-src 'none'; script-src 'self';";
        assert_mentions(&reply(&broker, "GET", path, login), &[status, policy, "nosniff"]);
        for method in ["POST", "PUT", "DELETE"] {
            assert_mentions(&reply(&broker, method, path, login), &["405 Method Not Allowed"]);
        }
    }
}

#[test]
fn any_parameter_gets_a_page_or_a_refusal() {
    let (broker, mut client) = start(setup());
    client.create("events", 1, &[]);
    let status = |route: String| http::get(&broker, &format!("/api/{route}")).0;
    for odd in ["", "-1", "4294967296", "18446744073709551615", "1e99", "%", "%ff%00", "..%2f.."] {
        for list in ["topics?", "groups?", "topic?name=events&", "partition?topic=events&index=0&"]
        {
            assert_eq!(status(format!("{list}page={odd}&search={odd}&only={odd}")), 200, "{odd}");
        }
        for name in ["topic?name", "group?id", "partition?topic=events&index"] {
            assert_eq!(status(format!("{name}={odd}")), 404, "{name}={odd}");
        }
    }
}
