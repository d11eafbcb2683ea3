//! A real Prometheus, started from the files in `deploy/prometheus`.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, mem};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use skidway_bench::Process;
use skidway_harness::Port;
use tempfile::TempDir;
use ureq::Agent;

use crate::rig::{PATIENCE, Rig, eventually};

pub(super) const JOB: &str = "skidway";
const SAMPLE_TARGETS: &str = "[skidway-1:9404, skidway-2:9404, skidway-3:9404]";

pub(super) fn deployed(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../deploy").join(file)
}

/// `prometheus` or `promtool`.
pub(super) fn program(rig: &Rig, name: &str) -> Command {
    Command::new(rig.built.join("prometheus/usr/bin").join(name))
}

pub(crate) fn agent() -> Agent {
    let config = Agent::config_builder().proxy(None).timeout_global(Some(PATIENCE));
    config.http_status_as_error(false).build().into()
}

pub(super) struct Prometheus {
    process: Process,
    port: Port,
    _home: TempDir,
}

impl Prometheus {
    /// Only the targets differ from the sample's, and every wait is a second. The rules' own
    /// tests cover how long each really waits.
    pub(super) fn scraping(rig: &Rig, nodes: &[SocketAddr]) -> Result<Self> {
        let (home, port) = (TempDir::new()?, Port::reserve());
        let sample = fs::read_to_string(deployed("prometheus/prometheus.yml"))?;
        ensure!(sample.contains(SAMPLE_TARGETS), "the sample's targets have changed");
        let settings = sample.replace(SAMPLE_TARGETS, &format!("{nodes:?}"));
        fs::write(home.path().join("prometheus.yml"), hastened(&settings))?;
        let rules = fs::read_to_string(deployed("prometheus/alerts.yml"))?;
        fs::write(home.path().join("alerts.yml"), hastened(&rules))?;

        let mut command = program(rig, "prometheus");
        command.args(["--config.file=prometheus.yml", "--storage.tsdb.path=data"]);
        command.arg(format!("--web.listen-address={}", port.address())).current_dir(&home);
        let mut process = Process::spawn("Prometheus", &mut command, None)?;
        let url = format!("http://{}/-/ready", port.address());
        let is_ready = || agent().get(&url).call().is_ok_and(|reply| reply.status() == 200);
        eventually("Prometheus", || process.ensure_running().map(|()| is_ready()), |&it| it)?;
        Ok(Self { process, port, _home: home })
    }

    /// The present value of each series.
    fn query(&mut self, query: &str) -> Result<Vec<f64>> {
        self.process.ensure_running()?;
        let url = format!("http://{}/api/v1/query", self.port.address());
        let mut reply = agent().get(url).query("query", query).call()?;
        let reply: Value = serde_json::from_reader(reply.body_mut().as_reader())?;
        let series =
            reply["data"]["result"].as_array().with_context(|| format!("{query}: {reply}"))?;
        let value =
            |series: &Value| Ok(series["value"][1].as_str().context("no value")?.parse()?);
        series.iter().map(value).collect()
    }

    /// Waits until each of the queries has given a number.
    pub(super) fn until_answered(&mut self, mut queries: Vec<String>) -> Result<()> {
        let unanswered = || {
            for query in mem::take(&mut queries) {
                if !self.query(&query)?.iter().any(|value| value.is_finite()) {
                    queries.push(query);
                }
            }
            Ok(queries.clone())
        };
        eventually("data for every query", unanswered, Vec::is_empty).map(drop)
    }

    pub(super) fn until(&mut self, query: &str, wanted: impl Fn(&[f64]) -> bool) -> Result<()> {
        eventually(query, || self.query(query), |values| wanted(values)).map(drop)
    }
}

fn hastened(yaml: &str) -> String {
    let hasten = |line: &str| match line.split_once(": ") {
        Some((key, _)) if key.trim() == "for" || key.ends_with("_interval") => {
            format!("{key}: 1s\n")
        }
        _ => format!("{line}\n"),
    };
    yaml.lines().map(hasten).collect()
}
