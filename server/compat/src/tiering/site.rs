//! Brokers with one tiered partition, whose store is SeaweedFS behind a relay.

use std::collections::BTreeSet;
use std::env;
use std::ops::Range;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use kafka_protocol::messages::fetch_response::PartitionData;
use skidway_bench::Seaweed;
use skidway_client::cluster::NewTopic;
use skidway_client::{Connection, Topic, request};
use skidway_harness::{Cluster, Setup};

use super::relay::{FILLING, Relay};
use crate::monitoring::agent;
use crate::rig::{PATIENCE, Rig, eventually, run};

pub(super) const TOPIC: &str = "history";

/// For ListOffsets.
pub(super) const EARLIEST_LOCAL: i64 = -4;
pub(super) const LATEST_TIERED: i64 = -5;

/// Of 1 KiB each, so that this many are both a segment and the local retention.
pub(super) const LOCAL_RECORDS: i64 = 256;

pub(super) struct Site {
    pub(super) cluster: Cluster,
    pub(super) relay: Relay,
    pub(super) store: Seaweed,
}

pub(super) fn record(number: i64) -> String {
    format!("{number:023} {}\n", FILLING.repeat(100))
}

impl Site {
    pub(super) fn start(rig: &Rig, nodes: usize, settings: &[(&str, &str)]) -> Result<Self> {
        let store = Seaweed::start(&rig.built.join("seaweedfs/bin/weed"), &rig.dir, false)?;
        let (relay, binary) =
            (Relay::to(store.address())?, env::current_exe()?.with_file_name("skidway"));
        let mut cluster = Cluster::of(nodes, || Setup::new(&binary, &rig.dir))
            .set("remote.log.manager.task.interval.ms", 100)
            .set("skidway.tiering.sweep.interval.ms", 1000)
            .set("skidway.tiering.cache.bytes", 1 << 20)
            .set("broker.session.timeout.ms", 3000);
        for (key, value) in Seaweed::settings(relay.address) {
            cluster = cluster.set(&key, value);
        }
        let cluster =
            settings.iter().fold(cluster, |cluster, (key, value)| cluster.set(key, value));
        let site = Self { cluster: cluster.start(), relay, store };

        let local_bytes = (LOCAL_RECORDS << 10).to_string();
        let settings = [
            ("remote.storage.enable", "true"),
            ("internal.segment.bytes", &local_bytes),
            ("local.retention.bytes", &local_bytes),
            ("min.insync.replicas", "2"),
        ];
        let settings = &settings.map(|(key, value)| (key.into(), value.into()));
        let (partitions, replication_factor) = (Some(1), Some(nodes.try_into()?));
        site.connect()?.create_topic(&NewTopic {
            name: TOPIC,
            partitions,
            replication_factor,
            settings,
        })?;
        Ok(site)
    }

    pub(super) fn connect(&self) -> Result<skidway_client::Cluster> {
        let running = self.cluster.running().into_iter();
        let addresses = Vec::from_iter(running.map(|id| self.cluster.address(id).to_string()));
        Ok(skidway_client::Cluster::connect(&addresses, PATIENCE)?)
    }

    pub(super) fn kcat(&self, arguments: &str) -> Command {
        let mut kcat = Command::new("kcat");
        kcat.args(["-E", "-b", &self.cluster.bootstrap(), "-t", TOPIC]).args(arguments.split(' '));
        kcat
    }

    pub(super) fn write(&self, numbers: Range<i64>) -> Result<()> {
        let mut kcat = self.kcat("-P -X enable.idempotence=true -X batch.size=32768");
        run("kcat", &mut kcat, &numbers.map(record).collect::<String>()).map(drop)
    }

    /// The leader, and what it answers to ListOffsets.
    pub(super) fn offset_at(&self, timestamp: i64) -> Result<(i32, i64)> {
        let ask = |node| {
            let request = request::list_offsets(&Topic::named(TOPIC), 0, timestamp);
            let mut response =
                Connection::connect(self.cluster.address(node)).ok()?.call(9, &request).ok()?;
            let found = response.topics.pop()?.partitions.pop()?;
            (found.error_code == 0).then_some((node, found.offset))
        };
        let look = || Ok(self.cluster.running().into_iter().find_map(ask));
        eventually("a leader", look, Option::is_some)?.context("there is one")
    }

    /// Until no more than the local retention and a segment are on the leader's disk.
    pub(super) fn wait_for_release(&self, end: i64) -> Result<()> {
        let is_late = |&(_, start): &(i32, i64)| start >= end - 2 * LOCAL_RECORDS;
        eventually("records to be released", || self.offset_at(EARLIEST_LOCAL), is_late).map(drop)
    }

    pub(super) fn fetch(&self, node: i32, offset: i64) -> Result<PartitionData> {
        let request = request::fetch(&Topic::named(TOPIC), [(0, offset)]);
        let mut response = Connection::connect(self.cluster.address(node))?.call(12, &request)?;
        response.responses.pop().and_then(|mut it| it.partitions.pop()).context("no partition")
    }

    pub(super) fn metric(&self, node: i32, series: &str) -> Result<f64> {
        let url = format!("http://{}/metrics", self.cluster.node(node).http_address());
        let page = agent().get(url).call()?.body_mut().read_to_string()?;
        let value = page.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
        Ok(value.with_context(|| format!("there is no {series}"))?.parse()?)
    }

    /// Until the store has the segments that the metadata records, and nothing else.
    pub(super) fn wait_for_no_orphan(&self) -> Result<usize> {
        let look = || {
            let objects = self.store.objects()?;
            let segments = BTreeSet::from_iter(
                objects.iter().filter_map(|it| it.rsplit_once('/')).map(|it| it.0),
            );
            let recorded = self.metric(self.cluster.running()[0], "skidway_tiering_segments")?;
            Ok((segments.len(), recorded as usize))
        };
        Ok(eventually("no orphan", look, |(stored, recorded)| stored == recorded)?.0)
    }

    pub(super) fn check_logs_for_keys(&self) -> Result<()> {
        for log in self.cluster.running().into_iter().map(|node| self.cluster.stderr(node)) {
            ensure!(!log.contains(Seaweed::SECRET_KEY), "a log has the secret key: {log}");
        }
        Ok(())
    }
}
