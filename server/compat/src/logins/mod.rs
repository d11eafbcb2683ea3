//! Java's client and librdkafka, through each protocol and each mechanism.

mod clients;
mod kdc;
mod site;
mod stores;

use std::io;
use std::sync::{Arc, OnceLock};

use anyhow::{Result, anyhow, ensure};
use serde_json::Value;
use skidway_bench::Process;

use self::clients::{Attempt, Client};
use self::site::{MECHANISMS, Site};
use crate::Test;
use crate::rig::{PATIENCE, Rig, eventually, run};

type Check = fn(&Rig, &Site) -> Result<()>;

const CHECKS: &[(&str, Check)] = &[
    ("java", |rig, site| gets_in_every_way(rig, site, Client::Java)),
    ("confluent", |rig, site| gets_in_every_way(rig, site, Client::Confluent)),
    ("kcat", |rig, site| gets_in_every_way(rig, site, Client::Kcat)),
    ("renewal::java", |rig, site| renews_its_session(rig, site, Client::Java, "SCRAM-SHA-512")),
    ("renewal::confluent", |rig, site| {
        renews_its_session(rig, site, Client::Confluent, "OAUTHBEARER")
    }),
];

/// The site lasts as long as any of these.
pub(crate) fn tests() -> impl Iterator<Item = Test> {
    let site = Arc::new(OnceLock::new());
    CHECKS.iter().map(move |&(name, check)| -> Test {
        let site = site.clone();
        let test = move |rig: &Rig| {
            let site = site
                .get_or_init(|| Site::start(rig))
                .as_ref()
                .map_err(|error| anyhow!("{error:#}"))?;
            check(rig, site).map_err(|error| anyhow!("{error:#}\n{}", site.last_words()))
        };
        (format!("logins::{name}"), Box::new(test))
    })
}

fn gets_in_every_way(rig: &Rig, site: &Site, client: Client) -> Result<()> {
    let without_sasl = ["PLAINTEXT", "SSL", "MUTUAL"].map(|listener| (listener, None));
    let with_sasl =
        ["SASL_PLAINTEXT", "SASL_SSL"].map(|it| MECHANISMS.map(|name| (it, Some(name))));
    let ways = without_sasl.iter().chain(with_sasl.as_flattened());
    let attempts = ways.flat_map(|&(listener, mechanism)| {
        [true, false].map(|is_honest| Attempt { listener, mechanism, is_honest })
    });
    let is_telling = |it: &Attempt| it.is_honest || ["MUTUAL", "SASL_SSL"].contains(&it.listener);
    let attempts = Vec::from_iter(attempts.filter(is_telling).filter(|it| client.speaks(it)));

    let outcomes = client.tries(rig, site, &attempts)?;
    ensure!(outcomes.len() == attempts.len(), "it made {} attempts", outcomes.len());
    for (attempt, got_in) in attempts.iter().zip(outcomes) {
        ensure!(got_in == attempt.is_honest, "{attempt:?} came to {got_in}");
    }

    let mut java = Client::Java.command(rig, site, "subject", &[])?;
    let by_certificate =
        format!("User:{}", run("Logins", java.arg("ann.crt"), "")?.trim_end_matches('\n'));
    let logins = site.logins()?;
    for login in &logins {
        let expected = match (login["listener"].as_str(), login["mechanism"].as_str()) {
            (Some("MUTUAL"), _) => vec![&*by_certificate],
            (Some("CONTROLLER"), Some("GSSAPI")) => vec!["User:kafka"],
            (Some("SASL_SSL"), Some("OAUTHBEARER")) => vec!["User:ann", "User:kafka"],
            _ => vec!["User:ann"],
        };
        ensure!(
            expected.iter().any(|it| login["principal"] == *it),
            "expected {expected:?} in {login}"
        );
    }
    for listener in ["MUTUAL", "CONTROLLER", "SASL_SSL"] {
        ensure!(logins.iter().any(|login| login["listener"] == listener), "no login at {listener}");
    }
    Ok(())
}

fn renews_its_session(
    rig: &Rig,
    site: &Site,
    client: Client,
    mechanism: &'static str,
) -> Result<()> {
    let attempt = Attempt { listener: "BRIEF", mechanism: Some(mechanism), is_honest: true };
    let (input, held_open) = io::pipe()?;
    let mut process = Process::spawn(
        "the client",
        client.command(rig, site, "stay", &[attempt])?.stdin(input),
        None,
    )?;
    let addresses = || {
        process.ensure_running()?;
        let logins = site.logins()?.into_iter();
        let logins =
            logins.filter(|login| login["listener"] == "BRIEF" && login["mechanism"] == mechanism);
        Ok(Vec::from_iter(logins.map(|login| login["address"].clone())))
    };
    let has_repeat =
        |all: &Vec<Value>| (1..all.len()).any(|index| all[..index].contains(&all[index]));
    eventually("a second login on one connection", addresses, has_repeat)?;
    drop(held_open);
    process.wait(PATIENCE)
}
