//! Tokens, and the keys that they are checked with.

use serde_json::{Value, json};
use skidway_harness::Setup;
use skidway_security::Issuer;

use super::listening;
use crate::rig::secure::{Caller, Pki, audited};
use crate::rig::{assert_mentions, wait_until};

const URL: &str = "sasl.oauthbearer.token.endpoint.url";

fn trusting(issuer: &Issuer, pki: &Pki) -> Setup {
    let setup = listening("SASL_SSL", pki).set("sasl.enabled.mechanisms", "OAUTHBEARER");
    issuer.settings().into_iter().fold(setup, |setup, (key, value)| setup.set(key, value))
}

fn bearing(pki: &Pki, token: &str) -> Caller {
    let url = format!("file://{}", pki.write("token", token));
    pki.caller("SASL_SSL").with("sasl.mechanism", "OAUTHBEARER").with(URL, url)
}

#[test]
fn only_a_signed_token_that_is_in_date_and_for_this_cluster_gets_in() {
    let (issuer, pki) = (Issuer::start().unwrap(), Pki::new());
    let broker = trusting(&issuer, &pki).set("skidway.log.level", "trace").start();
    let now = Issuer::claims("ann")["iat"].as_u64().unwrap();
    let with = |claim: &str, value: Value| {
        let mut claims = Issuer::claims("ann");
        claims[claim] = value;
        claims.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        issuer.sign(&claims)
    };
    let good = with("aud", json!(["other", Issuer::AUDIENCE]));
    bearing(&pki, &good).connect(broker.address()).unwrap();
    audited(
        &broker,
        json!({"event": "login", "mechanism": "OAUTHBEARER", "principal": "User:ann"}),
    );

    let [header, _, signature] = Vec::from_iter(good.split('.'))[..] else { panic!() };
    let as_admin = with("sub", json!("admin"));
    let as_admin = as_admin.split('.').nth(1).unwrap();
    let lacking = "a token without one of exp, aud and iss";
    for (token, reason) in [
        (with("exp", json!(now - 60)), "an expired token"),
        (with("nbf", json!(now + 3000)), "a token that is not yet valid"),
        (with("aud", json!("other")), "a token for another audience"),
        (with("iss", json!("other")), "a token from another issuer"),
        (with("exp", Value::Null), lacking),
        (with("aud", Value::Null), lacking),
        (with("iss", Value::Null), lacking),
        (with("sub", json!(" ")), "a token that names no user"),
        (
            format!("{header}.{as_admin}.{signature}"),
            "a token with a wrong signature, or malformed claims",
        ),
        // The header says {"alg":"none"}.
        (format!("eyJhbGciOiJub25lIn0.{as_admin}."), "a token that is not a signed JWT"),
    ] {
        assert_mentions(&bearing(&pki, &token).refusal(broker.address()), &["invalid credentials"]);
        audited(&broker, json!({"event": "login_failure", "reason": reason}));
    }
    assert!(!broker.stderr().contains(signature));

    let mut brief =
        bearing(&pki, &with("exp", json!(now + 1800))).connect(broker.address()).unwrap();
    let renewal = brief.session_renewal().unwrap() - std::time::Instant::now();
    assert!(renewal.as_secs() <= 900 && brief.is_served(), "the session ends with its token");
}

#[test]
fn a_new_key_is_fetched_when_a_token_names_it_and_the_old_one_then_fails() {
    let (issuer, pki) = (Issuer::start().unwrap(), Pki::new());
    let broker = trusting(&issuer, &pki).start();
    let old = issuer.sign(&Issuer::claims("ann"));
    let asking = |secret: &str| {
        (bearing(&pki, "").with(URL, issuer.url("/token")))
            .with("sasl.oauthbearer.client.credentials.client.id", "app")
            .with("sasl.oauthbearer.client.credentials.client.secret", secret)
    };
    assert_mentions(&asking("wrong").refusal(broker.address()), &["cannot get a token", "401"]);

    issuer.rotate();
    wait_until("the new key is known", || asking(Issuer::SECRET).connect(broker.address()).is_ok());
    audited(&broker, json!({"event": "login", "principal": "User:app"}));
    bearing(&pki, &old).refusal(broker.address());
}

#[test]
fn an_issuer_whose_keys_cannot_be_fetched_stops_the_start() {
    let (issuer, pki) = (Issuer::start().unwrap(), Pki::new());
    let url = issuer.url("/elsewhere?key=hunter2");
    let refusal = trusting(&issuer, &pki).set("sasl.oauthbearer.jwks.endpoint.url", url).refusal();
    assert_mentions(&refusal, &["sasl.oauthbearer.jwks.endpoint.url: Cannot fetch the keys"]);
    assert!(!refusal.contains("hunter2"), "{refusal}");
}
