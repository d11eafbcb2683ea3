//! The page against its reference, and the certificates on it.

use std::collections::BTreeMap;

use crate::rig::http::{self, Page};
use crate::rig::secure::Pki;
use crate::rig::setup;

const REFERENCE: &str = include_str!("../../../../../docs/metrics.md");

#[test]
fn the_reference_lists_every_metric_with_its_type_and_no_other() {
    let (mut listed, mut prefix) = (BTreeMap::new(), "");
    for row in REFERENCE.lines() {
        match Vec::from_iter(row.split('|').map(|cell| cell.trim().trim_matches('`')))[..] {
            ["", start, "Type", ..] => prefix = start,
            ["", name, kind @ ("counter" | "gauge" | "summary"), ..] => {
                listed.insert(format!("{prefix}{name}"), kind.to_owned());
            }
            _ => {}
        }
    }
    assert_eq!(Page::of(&setup().start()).families, listed);
}

#[test]
fn a_listener_shows_when_its_present_certificate_expires() {
    const SERIES: &str = r#"skidway_certificate_expiry_timestamp_seconds{listener="SSL"}"#;
    const YEAR_2000: f64 = 946_684_800.0;
    const YEAR_4096: usize = 67_090_118_400;
    let pki = Pki::new();
    let setup = pki.equip(setup().set("listeners", "SSL://127.0.0.1:0"), "node");
    pki.write("node.pem", &pki.authority.expired_keystore("node"));
    let broker = setup.set("security.inter.broker.protocol", "SSL").start();
    let page = Page::of(&broker);
    assert_eq!((page.value(SERIES), page.matching("certificate").len()), (YEAR_2000, 1));

    pki.write("node.pem", &pki.authority.keystore("node"));
    http::wait_for(&broker, SERIES, YEAR_4096);
}
