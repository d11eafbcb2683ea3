//! Apicurio Registry, which keeps its schemas in a topic and nowhere else.

use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::rest::Server;
use crate::rig::{Rig, free_address, with_log};

const API: &str = "/apis/ccompat/v7";
const CONFLICT: u16 = 409;

pub(super) fn keeps_its_schemas_and_rules_across_a_restart(rig: &Rig) -> Result<()> {
    let (mut broker, address) = (rig.start_subject(&[])?, free_address()?);
    let settings = [
        "apicurio.storage.kind=kafkasql".to_owned(),
        format!("apicurio.kafkasql.bootstrap.servers={}", broker.address()),
        format!("quarkus.http.host={}", address.ip()),
        format!("quarkus.http.port={}", address.port()),
    ];
    let mut java = Command::new(rig.built.join("jdk/bin/java"));
    java.args(["-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]);
    java.args(settings.map(|setting| format!("-D{setting}")));
    java.arg("-jar").arg(rig.built.join("bundles/quarkus-run.jar"));
    let mut registry = Server::start("Apicurio", java, address)?;

    let (sound, incompatible) = (schema("long"), schema("string"));
    let versions = format!("{API}/subjects/orders/versions");
    let outcome = (|| {
        let id = registry.until(200, "POST", &versions, &sound)?["id"].clone();
        let rule = json!({"compatibility": "BACKWARD"});
        registry.until(200, "PUT", &format!("{API}/config/orders"), &rule)?;
        registry.until(CONFLICT, "POST", &versions, &incompatible)?;

        registry.restart(|| broker.crash_and_restart())?;
        let found = registry.until(200, "GET", &format!("{versions}/latest"), &Value::Null)?;
        let parsed = |it: &Value| it["schema"].as_str()?.parse::<Value>().ok();
        ensure!((&found["id"], parsed(&found)) == (&id, parsed(&sound)), "it has {found}");
        registry.until(CONFLICT, "POST", &versions, &incompatible)?;
        let listed = registry.until(200, "GET", &versions, &Value::Null)?;
        ensure!(listed == json!([1]), "it has the versions {listed}");
        Ok(())
    })();
    with_log(&broker, outcome)
}

fn schema(amount: &str) -> Value {
    let record =
        json!({"type": "record", "name": "Order", "fields": [{"name": "amount", "type": amount}]});
    json!({"schema": record.to_string()})
}
