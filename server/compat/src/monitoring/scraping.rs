//! The metrics, the alert rules and the dashboard, as Prometheus and promtool find them.

use std::fs;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use skidway_client::cluster::NewTopic;
use skidway_harness::Cluster;
use skidway_security::Authority;
use tempfile::TempDir;

use super::prometheus::{JOB, Prometheus, agent, deployed, program};
use super::{load, three_nodes};
use crate::rig::{PATIENCE, Rig, run};

pub(super) fn rules_pass_their_tests(rig: &Rig) -> Result<()> {
    let promtool = |arguments: [&str; 2], file| {
        run("promtool", program(rig, "promtool").args(arguments).arg(deployed(file)), "")
    };
    promtool(["check", "config"], "prometheus/prometheus.yml")?;
    promtool(["test", "rules"], "prometheus/alerts.test.yml")?;

    let cases = fs::read_to_string(deployed("prometheus/alerts.test.yml"))?;
    for line in fs::read_to_string(deployed("prometheus/alerts.yml"))?.lines() {
        if let Some((_, alert)) = line.split_once("- alert: ") {
            ensure!(cases.contains(&format!("- alertname: {alert}\n")), "no case fires {alert}");
        }
    }
    Ok(())
}

pub(super) fn loaded_cluster(rig: &Rig) -> Result<()> {
    let stores = TempDir::new()?;
    let mut cluster = with_certificates(three_nodes(rig)?, &stores)?
        .set("remote.log.storage.system.enable", true)
        .set("skidway.tiering.url", format!("file://{}", stores.path().display()))
        .start();
    let settings = &[("remote.storage.enable".into(), "true".into())];
    let tiered = NewTopic { name: "old", partitions: None, replication_factor: Some(3), settings };
    skidway_client::Cluster::connect(&[cluster.address(1).to_string()], PATIENCE)?
        .create_topic(&tiered)?;
    let nodes = [1, 2, 3].map(|id| cluster.node(id).http_address());
    let mut prometheus = Prometheus::scraping(rig, &nodes)?;
    let firing = |alert| format!(r#"ALERTS{{alertname="Skidway{alert}", alertstate="firing"}}"#);

    load::during(&cluster.bootstrap(), || {
        prometheus.until("up", |up| up == [1.0; 3])?;
        prometheus.until_answered(names_in_rules()?)?;
        for node in nodes {
            let mut reply = agent().get(format!("http://{node}/metrics")).call()?;
            let metrics = reply.body_mut().read_to_string()?;
            ensure!(metrics.contains("kafka_log_log_size"), "{node} has no partitions: {metrics}");
            run("promtool", program(rig, "promtool").args(["check", "metrics"]), &metrics)?;
        }
        prometheus.until_answered(dashboard_queries()?)?;

        let alerts = ["UnderReplicatedPartitions", "NodeDown"].map(firing);
        let either = alerts.join(" or ");
        prometheus.until(&either, <[f64]>::is_empty)?;
        cluster.kill(3);
        prometheus.until(&either, |firing| firing.len() == alerts.len())
    })
}

/// The nodes speak TLS to the controller, so that there are certificates to report on.
fn with_certificates(cluster: Cluster, dir: &TempDir) -> Result<Cluster> {
    let (authority, [keys, trust]) =
        (Authority::new("authority"), ["keys.pem", "trust.pem"].map(|it| dir.path().join(it)));
    fs::write(&keys, authority.keystore("node"))?;
    fs::write(&trust, authority.truststore())?;
    Ok(cluster
        .set("listener.security.protocol.map", "PLAINTEXT:PLAINTEXT,CONTROLLER:SSL")
        .set("ssl.keystore.type", "PEM")
        .set("ssl.keystore.location", keys.display())
        .set("ssl.truststore.type", "PEM")
        .set("ssl.truststore.location", trust.display()))
}

/// The rules' tests make up their own series, so they would pass with a name that no node has.
fn names_in_rules() -> Result<Vec<String>> {
    let rules = fs::read_to_string(deployed("prometheus/alerts.yml"))?;
    let expressions = rules.lines().filter(|line| !line.contains("summary:"));
    let words =
        expressions.flat_map(|line| line.split(|it: char| !it.is_alphanumeric() && it != '_'));
    let names = words.filter(|word| word.starts_with("kafka_") || word.starts_with("skidway_"));
    Ok(names.map(String::from).collect())
}

/// Those of every panel and variable, with the values that Grafana would put in.
fn dashboard_queries() -> Result<Vec<String>> {
    let dashboard: Value = serde_json::from_slice(&fs::read(deployed("grafana/skidway.json"))?)?;
    let list = |value: &Value| value.as_array().cloned().context("the dashboard lacks a list");
    let mut queries = Vec::new();
    for panel in list(&dashboard["panels"])?.iter().filter(|panel| panel["type"] != "row") {
        for target in list(&panel["targets"])? {
            queries.push(target["expr"].as_str().context("a panel has no query")?.to_owned());
        }
    }
    for variable in list(&dashboard["templating"]["list"])? {
        let arguments = variable["query"].as_str().and_then(|it| it.strip_prefix("label_values("));
        if let Some((series, label)) = arguments.and_then(|it| it.rsplit_once(", ")) {
            let label = label.trim_end_matches(')');
            queries.push(format!(r#"{series} and on ({label}) up{{{label}!=""}}"#));
        }
    }
    ensure!(!queries.is_empty(), "the dashboard has no queries");
    let fill = |query: String| {
        query.replace("$job", JOB).replace("$instance", ".+").replace("$__rate_interval", "1m")
    };
    Ok(queries.into_iter().map(fill).collect())
}
