//! TLS listeners, clients' certificates, and stores that change under a running broker.

use std::fs;
use std::os::unix::fs::symlink;
use std::time::{Duration, SystemTime};

use serde_json::json;
use skidway_client::request;
use skidway_security::Authority;

use super::listening;
use crate::rig::secure::{Caller, Pki, audited};
use crate::rig::{Client, KIB, assert_mentions, batches, seeded, wait_until};

#[test]
fn pipelined_batches_of_any_size_cross_both_versions_whole() {
    let (pki, mut rng) = (Pki::new(), seeded());
    let broker = listening("SSL", &pki).start();
    for version in ["TLSv1.2", "TLSv1.3"] {
        let caller = pki.caller("SSL").with("ssl.enabled.protocols", version);
        let mut client = caller.connect(broker.address()).unwrap();
        let topic = client.create(version, 1, &[]);
        // Around the sizes of a read, a TLS record and a write, and far past them all.
        let size = |near: usize| near * KIB - 200 + rng.usize(..400);
        let sent = Vec::from_iter(
            [1, 4, 16, 32, 64, 128, 900].repeat(6).into_iter().map(size).map(batches::sized),
        );
        let posted = Vec::from_iter(
            sent.iter().map(|it| client.post(&request::produce(&topic, [(0, it.clone())]))),
        );
        for (offset, pending) in (0..).zip(posted) {
            assert_eq!(Client::base_offsets(client.answer(pending)), [Ok(offset)]);
        }
        client.assert_log(&topic, 0, &sent);
    }
}

#[test]
fn only_a_trusted_certificate_that_the_rules_can_name_gets_in() {
    let (pki, stranger) = (Pki::new(), Pki::new());
    let setup = listening("SSL", &pki).set("ssl.client.auth", "required");
    let broker = setup.set("ssl.principal.mapping.rules", "RULE:CN=app-(.*)/$1/U").start();
    let caller = pki.caller("SSL");
    caller.clone().holding(&pki, "app-ann").connect(broker.address()).unwrap();
    audited(
        &broker,
        json!({"event": "login", "mechanism": "SSL", "principal": "User:ANN", "listener": "SSL"}),
    );

    let expired = pki.write("expired.pem", &pki.authority.expired_keystore("app-old"));
    for (refused, reason) in [
        (caller.clone(), "no certificates"),
        (caller.clone().holding(&stranger, "app-ann"), "invalid peer certificate"),
        (caller.clone().with_keystore(expired), "expired"),
        (caller.clone().holding(&pki, "other"), "make no name of \"CN=other\""),
        (Caller::of("PLAINTEXT"), "does not seem to speak TLS"),
    ] {
        refused.refusal(broker.address());
        wait_until(reason, || broker.stderr().contains(reason));
    }
    audited(&broker, json!({"event": "login_failure", "mechanism": "SSL"}));
    assert_mentions(&Caller::of("PLAINTEXT").refusal(broker.address()), &["security.protocol"]);
}

#[test]
fn a_requested_certificate_may_be_left_out_but_not_be_a_strangers() {
    let pki = Pki::new();
    let pinned = Authority::new("unknown").keystore("pinned");
    let pretender = Authority::pretender("pretender");
    pki.write("trust.pem", &(pki.authority.truststore() + &pinned + &pretender.truststore()));
    let broker = listening("SSL", &pki).set("ssl.client.auth", "requested").start();
    pki.caller("SSL").connect(broker.address()).unwrap();
    pki.caller("SSL").holding(&Pki::new(), "ann").refusal(broker.address());

    // Being trusted gives nobody the right to make certificates.
    let forged = pki.write("forged.pem", &pretender.keystore("admin"));
    pki.caller("SSL").with_keystore(forged).refusal(broker.address());

    // A truststore may hold the very certificate, without its authority.
    pki.caller("SSL")
        .with_keystore(pki.write("pinned.pem", &pinned))
        .connect(broker.address())
        .unwrap();
    assert_eq!(audited(&broker, json!({"event": "login"}))["principal"], "User:CN=pinned");
}

#[test]
fn a_client_checks_the_brokers_name_unless_it_is_told_not_to() {
    let pki = Pki::new();
    for (hosts, is_for_localhost) in [(&["elsewhere"][..], false), (&[], true)] {
        let keystore =
            pki.write("named.pem", &pki.authority.keystore_for_hosts("localhost", hosts));
        let broker = listening("SSL", &pki).set("ssl.keystore.location", keystore).start();
        let by_name = format!("localhost:{}", broker.address().port());
        assert_eq!(pki.caller("SSL").connect(by_name).is_ok(), is_for_localhost);
        assert_mentions(&pki.caller("SSL").refusal(broker.address()), &["not valid for name"]);

        let unchecked = |caller: Caller| caller.with("ssl.endpoint.identification.algorithm", "");
        unchecked(pki.caller("SSL")).connect(broker.address()).unwrap();
        assert_mentions(
            &unchecked(Pki::new().caller("SSL")).refusal(broker.address()),
            &["TLS failed"],
        );
    }
}

#[test]
fn a_swapped_link_brings_new_certificates_and_a_bad_file_leaves_the_old() {
    let (old, new) = (Pki::new(), Pki::new());
    // As in a Kubernetes volume, the files are reached through a link to their directory.
    let link = |pki: &Pki| {
        symlink(pki.path(""), old.path("next")).unwrap();
        fs::rename(old.path("next"), old.path("current")).unwrap();
    };
    let setup = listening("SSL", &old).set("ssl.client.auth", "required");
    link(&old);
    let broker = (setup.set("ssl.keystore.location", old.path("current/node.pem").display()))
        .set("ssl.truststore.location", old.path("current/trust.pem").display())
        .start();
    let [of_old, of_new] = [&old, &new].map(|pki| pki.caller("SSL").holding(pki, "ann"));
    let mut early = of_old.connect(broker.address()).unwrap();
    let topic = early.create("orders", 1, &[]);

    let keystore = new.authority.keystore("node");
    new.write("node.pem", &keystore);
    link(&new);
    wait_until("the new stores are in use", || of_new.connect(broker.address()).is_ok());
    of_old.refusal(broker.address());

    let (key, _) = keystore.split_once("-----BEGIN CERT").unwrap();
    for (bad, cause) in [
        (keystore[..keystore.len() - 40].to_owned(), "whole PEM blocks"),
        (key.to_owned() + &new.authority.truststore(), "no certificate for its private key"),
        (new.authority.expired_keystore("node"), "has expired"),
    ] {
        new.write("node.pem", &bad);
        wait_until(cause, || broker.stderr().contains(cause));
        of_new.connect(broker.address()).unwrap();
    }
    // One from a clock that runs ahead is taken up when its time comes.
    let soon = SystemTime::now() + Duration::from_secs(3);
    new.write("node.pem", &old.authority.postdated_keystore("node", soon));
    wait_until("it is in use", || {
        old.caller("SSL").holding(&new, "ann").connect(broker.address()).is_ok()
    });
    early.assert_round_trip(&topic, 0);
}
