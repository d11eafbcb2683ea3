//! Each cloud's client, against a server on loopback that refuses it. `server/compat` has one that works.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::thread;

use skidway_client::configs::Resource;

use super::wait_for_complaints;
use crate::rig::store::{serve, with_bucket};
use crate::rig::{assert_mentions, http, setup, start, wait_until};

/// Azure's is in base64.
const KEYS: [&str; 2] = ["sesameaccount", "c2VzYW1lc2VjcmV0"];

const TOKEN: &str = "a-token-that-no-setting-has";

const GCS_KEY: &str = r#"{"private_key": "sesame", "private_key_id": "1", "client_email": "a@b", "disable_oauth": true}"#;

/// Gives its endpoint. It answers only a listing under the right bucket and prefix, and quotes the keys.
fn start_indiscreet_server(keys: [&'static str; 2]) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let head = BufReader::new(&socket).lines().map_while(Result::ok);
            let head = Vec::from_iter(head.take_while(|line| !line.is_empty()));
            let body = format!("{} are wrong", keys.join(" and "));
            let status =
                format!("403 Forbidden\r\nconnection: close\r\ncontent-length: {}", body.len());
            if head
                .first()
                .is_some_and(|line| line.starts_with("GET /logs") && line.contains("tier"))
            {
                drop(write!(&socket, "HTTP/1.1 {status}\r\n\r\n{body}"));
            }
        }
    });
    endpoint
}

#[test]
fn a_refusal_is_logged_and_the_keys_show_nowhere() {
    for (scheme, keys) in [("s3", KEYS), ("az", KEYS), ("gs", [KEYS[0], GCS_KEY])] {
        let quoted = if scheme == "gs" { [GCS_KEY; 2] } else { keys };
        let (url, endpoint) = (format!("{scheme}://logs/tier"), start_indiscreet_server(quoted));
        let setup = with_bucket(setup().cores(1), &url, &endpoint, keys);
        let (broker, mut client) = start(setup.set("skidway.log.level", "trace"));
        wait_until("the refusal is logged", || {
            broker.stderr().contains("the object store is down")
        });
        assert_mentions(&broker.stderr(), &["it answered with status 403"]);

        let described = format!("{:?}", client.ask(&Resource::broker(1).describe(&[])));
        assert_mentions(&described, &["skidway.tiering.secret.key"]);
        let pages = ["/metrics", "/api/summary"].map(|path| http::get(&broker, path).1);
        for shown in [broker.stderr(), described].into_iter().chain(pages) {
            assert!(!shown.contains("sesame") && !shown.contains(KEYS[1]), "{scheme}: {shown}");
        }
    }
}

/// Gives one page of the probe's listing, and refuses the next in words that quote a token.
fn answer_in_pages(head: &str) -> (&'static str, String) {
    if !head.contains("prefix=a%2Fb%2Fprobe%2F") {
        ("400 Bad Request", "<Error><Code>WrongPrefix</Code></Error>".to_owned())
    } else if head.contains("continuation-token=second") {
        ("403 Forbidden", format!("<Error><Code>ExpiredToken</Code><Token>{TOKEN}</Token></Error>"))
    } else {
        let next = "<NextContinuationToken>second</NextContinuationToken>";
        ("200 OK", format!("<ListBucketResult>{next}</ListBucketResult>"))
    }
}

#[test]
fn a_listing_goes_on_to_its_next_page_and_a_refusal_is_logged_without_its_body() {
    let endpoint = serve(answer_in_pages);
    let setup = with_bucket(setup().cores(1), "s3://bucket/a/b", &endpoint, KEYS);

    let (broker, _client) = start(setup);
    wait_for_complaints(&broker, &["it answered with status 403, ExpiredToken"]);
    assert!(!broker.stderr().contains(TOKEN), "{}", broker.stderr());
}
