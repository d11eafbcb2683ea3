//! Kafka Connect in distributed mode, with Debezium as an exactly-once source and a file as a sink.

use std::collections::HashSet;
use std::fs;
use std::ops::Range;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use skidway_bench::Broker;
use tempfile::TempDir;

use super::postgres::{Postgres, USER};
use super::rest::Server;
use super::{read_committed, write};
use crate::rig::{Rig, eventually, free_address, with_log};

const CHANGES: &str = "shop.public.items";

/// An operation in Debezium's letters, a row's id, and its quantity afterwards.
type Change = (String, i64, Option<i64>);

pub(super) fn captures_changes_across_restarts_and_keeps_dead_letters(rig: &Rig) -> Result<()> {
    let (mut broker, home) = (rig.start_subject(&[])?, TempDir::new()?);
    let brokers = broker.address().to_string();
    let mut worker = start_worker(rig, &brokers, home.path())?;
    let outcome = captures_changes(&mut worker, &mut broker)
        .and_then(|()| keeps_dead_letters(&mut worker, &brokers, home.path()));
    with_log(&broker, worker.with_log(outcome))
}

/// `java` with Connect and MirrorMaker on its class path.
pub(super) fn java(rig: &Rig) -> Command {
    let mut java = rig.kafka.java();
    java.env("CLASSPATH", rig.built.join("connect/*"));
    java
}

fn start_worker(rig: &Rig, brokers: &str, home: &Path) -> Result<Server> {
    let (address, plugin) =
        (free_address()?, rig.built.join("bundles/debezium-connector-postgres"));
    let plugins = home.join("plugins");
    fs::create_dir(&plugins)?;
    std::os::unix::fs::symlink(plugin, plugins.join("debezium"))?;
    let settings = format!(
        "bootstrap.servers={brokers}
        listeners=http://{address}
        plugin.path=plugins
        plugin.discovery=service_load
        group.id=connect
        exactly.once.source.support=enabled
        key.converter=org.apache.kafka.connect.json.JsonConverter
        value.converter=org.apache.kafka.connect.json.JsonConverter
        value.converter.schemas.enable=false
        config.storage.topic=connect-configs
        offset.storage.topic=connect-offsets
        status.storage.topic=connect-status
        config.storage.replication.factor=1
        offset.storage.replication.factor=1
        status.storage.replication.factor=1
        offset.flush.interval.ms=500"
    );
    fs::write(home.join("worker.properties"), settings)?;
    let mut worker = java(rig);
    worker
        .current_dir(home)
        .args(["org.apache.kafka.connect.cli.ConnectDistributed", "worker.properties"]);
    Server::start("Connect", worker, address)
}

fn captures_changes(worker: &mut Server, broker: &mut Broker) -> Result<()> {
    let (postgres, brokers) = (Postgres::start()?, broker.address().to_string());
    postgres.execute(
        "CREATE TABLE items (id int PRIMARY KEY, quantity int); INSERT INTO items VALUES (0, 7);",
    )?;
    let source = json!({
        "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
        "database.hostname": postgres.address.ip(),
        "database.port": postgres.address.port(),
        "database.user": USER,
        "database.dbname": USER,
        "plugin.name": "pgoutput",
        "topic.prefix": "shop",
        "tombstones.on.delete": false,
        "exactly.once.support": "required",
    });
    worker.until(201, "PUT", "/connectors/items/config", &source)?;
    let mut expected = vec![("r".to_owned(), 0, Some(7))];
    await_changes(&brokers, &expected)?;
    change(&postgres, 1..20, &mut expected)?;
    await_changes(&brokers, &expected)?;

    change(&postgres, 20..40, &mut expected)?;
    worker.restart(|| change(&postgres, 40..60, &mut expected))?;
    await_changes(&brokers, &expected)?;

    change(&postgres, 60..80, &mut expected)?;
    broker.crash()?;
    change(&postgres, 80..100, &mut expected)?;
    broker.restart()?;
    await_changes(&brokers, &expected)
}

/// Inserts and updates each row, and deletes every other one.
fn change(postgres: &Postgres, ids: Range<i64>, expected: &mut Vec<Change>) -> Result<()> {
    let mut sql = String::new();
    for id in ids {
        sql += &format!(
            "INSERT INTO items VALUES ({id}, 1); UPDATE items SET quantity = 2 WHERE id = {id};"
        );
        expected.extend([("c".into(), id, Some(1)), ("u".into(), id, Some(2))]);
        if id % 2 == 0 {
            sql += &format!("DELETE FROM items WHERE id = {id};");
            expected.push(("d".into(), id, None));
        }
    }
    postgres.execute(&sql)
}

fn await_changes(brokers: &str, expected: &[Change]) -> Result<()> {
    let read = || {
        let mut changes = Vec::new();
        for line in read_committed(brokers, CHANGES, "%s")? {
            let event: Value = serde_json::from_str(&line)?;
            let id = event["after"]["id"].as_i64().or(event["before"]["id"].as_i64()).unwrap_or(-1);
            changes.push((
                event["op"].as_str().unwrap_or_default().to_owned(),
                id,
                event["after"]["quantity"].as_i64(),
            ));
        }
        // Debezium may read its last database transaction again after a restart.
        let mut seen = HashSet::new();
        changes.retain(|change| seen.insert(change.clone()));
        ensure!(expected.starts_with(&changes), "the changes are out of order: {changes:?}");
        Ok(changes.len())
    };
    eventually(&format!("{} changes", expected.len()), read, |&count| count == expected.len())
        .map(drop)
}

fn keeps_dead_letters(worker: &mut Server, brokers: &str, home: &Path) -> Result<()> {
    write(brokers, "orders", "1\nnot JSON\n3\n")?;
    let sink = json!({
        "connector.class": "org.apache.kafka.connect.file.FileStreamSinkConnector",
        "topics": "orders",
        "file": "orders.txt",
        "errors.tolerance": "all",
        "errors.deadletterqueue.topic.name": "dead-letters",
        "errors.deadletterqueue.topic.replication.factor": 1,
    });
    worker.until(201, "PUT", "/connectors/orders/config", &sink)?;
    eventually(
        "a dead letter",
        || read_committed(brokers, "dead-letters", "%s"),
        |all| *all == ["not JSON"],
    )?;
    let written = || Ok(fs::read_to_string(home.join("orders.txt")).ok());
    eventually("the good records", written, |text| text.as_deref() == Some("1\n3\n")).map(drop)
}
