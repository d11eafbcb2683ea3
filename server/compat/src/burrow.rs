//! Burrow works out a group's lag by decoding `__consumer_offsets` itself.

use std::fs;
use std::io::{self, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use serde_json::Value;
use skidway_bench::{Broker, Process, topic};
use skidway_client::Connection;
use skidway_storage::batch::Codec;
use tempfile::TempDir;
use ureq::Agent;

use crate::Test;
use crate::batches::{at_times, now_ms};
use crate::group::Group;
use crate::rig::{Rig, eventually, free_address, with_log};

const GROUP: &str = "watched";
/// A server that is starting may accept a connection and never answer. It is then asked again.
const REPLY_PATIENCE: Duration = Duration::from_secs(5);

pub(crate) fn tests() -> impl Iterator<Item = Test> {
    // A broker of its own, since Burrow polls every topic and other tests delete theirs.
    let test = |rig: &Rig| {
        let broker = rig.start_subject(&[])?;
        with_log(&broker, reports_true_lag(rig, &broker))
    };
    let test: Test = ("burrow::reports_true_lag".into(), Box::new(test));
    [test].into_iter()
}

fn reports_true_lag(rig: &Rig, broker: &Broker) -> Result<()> {
    let mut connection = Connection::connect(broker.address())?;
    let topic = topic::create(&mut connection, "events", 2, &[])?;
    let mut append = |partition, count| {
        topic::append(
            &mut connection,
            &topic,
            partition,
            at_times(Codec::None, &vec![now_ms(); count]),
        )
    };
    append(0, 100)?;
    append(1, 50)?;
    let group = Group::new(broker.address(), GROUP);
    // Burrow needs the offsets topic to exist.
    group.commit(&topic, &[0, 0])?;
    let mut burrow = Burrow::start(rig, broker.address())?;

    // Burrow drops a commit until it has seen the topic's end offsets.
    burrow.wait_for("topic/events", |reply| reply["offsets"].clone(), [100, 50].into())?;
    group.commit(&topic, &[30, 45])?;
    burrow.wait_for_lag([70, 5])?;
    append(1, 8)?;
    burrow.wait_for_lag([70, 13])?;
    group.commit(&topic, &[100, 57])?;
    burrow.wait_for_lag([0, 1])
}

struct Burrow {
    process: Process,
    http: SocketAddr,
    /// Burrow does not start without it.
    _zookeeper: Process,
    _home: TempDir,
}

impl Burrow {
    fn start(rig: &Rig, broker: SocketAddr) -> Result<Self> {
        let home = TempDir::new()?;
        let (zookeeper, zookeeper_address) = start_zookeeper(rig, home.path())?;
        let http = free_address()?;
        let settings = format!(
            r#"
            zookeeper = {{ servers = ["{zookeeper_address}"], timeout = 30 }}
            client-profile.main = {{ kafka-version = "2.1.0" }}
            cluster.main = {{ class-name = "kafka", client-profile = "main", servers = ["{broker}"], offset-refresh = 1 }}
            consumer.main = {{ class-name = "kafka", client-profile = "main", servers = ["{broker}"], cluster = "main" }}
            evaluator.main = {{ class-name = "caching", expire-cache = 1 }}
            httpserver.main = {{ address = "{http}" }}
            "#
        );
        fs::write(home.path().join("burrow.toml"), settings)?;
        let mut command = Command::new(rig.built.join("burrow/usr/bin/Burrow"));
        let mut process = Process::spawn("Burrow", command.current_dir(&home), None)?;
        wait_for_reply(&mut process, http, "GET /burrow/admin HTTP/1.0\r\n\r\n", "GOOD")?;
        Ok(Self { process, http, _zookeeper: zookeeper, _home: home })
    }

    fn wait_for_lag(&mut self, lags: [u64; 2]) -> Result<()> {
        let each_and_total = |reply: &Value| {
            let status = &reply["status"];
            let lag = |index: usize| status["partitions"][index]["current_lag"].clone();
            [lag(0), lag(1), status["totallag"].clone()].into()
        };
        let expected = [lags[0], lags[1], lags[0] + lags[1]].into();
        self.wait_for(&format!("consumer/{GROUP}/lag"), each_and_total, expected)
    }

    fn wait_for(
        &mut self,
        path: &str,
        pick: impl Fn(&Value) -> Value,
        expected: Value,
    ) -> Result<()> {
        let config = Agent::config_builder().proxy(None).http_status_as_error(false).build();
        let (agent, url) =
            (Agent::from(config), format!("http://{}/v3/kafka/main/{path}", self.http));
        let get = || {
            self.process.ensure_running()?;
            Ok(serde_json::from_reader(agent.get(&url).call()?.body_mut().as_reader())?)
        };
        eventually(&format!("{expected} in {path}"), get, |reply| pick(reply) == expected)
            .map(drop)
            .map_err(|error| error.context(self.process.last_words()))
    }
}

fn start_zookeeper(rig: &Rig, home: &Path) -> Result<(Process, SocketAddr)> {
    let address = free_address()?;
    let (host, port) = (address.ip(), address.port());
    let settings = format!("dataDir=zookeeper\nclientPortAddress={host}\nclientPort={port}\n");
    fs::write(home.join("zoo.cfg"), settings)?;
    let mut java = rig.kafka.java();
    java.env("CLASSPATH", rig.built.join("zookeeper/*")).current_dir(home);
    java.arg("-Dzookeeper.admin.enableServer=false");
    java.args(["org.apache.zookeeper.server.ZooKeeperServerMain", "zoo.cfg"]);
    let mut process = Process::spawn("ZooKeeper", &mut java, None)?;
    // It listens before it serves, and Burrow tries only once.
    wait_for_reply(&mut process, address, "srvr", "Mode: standalone")?;
    Ok((process, address))
}

fn wait_for_reply(
    server: &mut Process,
    address: SocketAddr,
    request: &str,
    words: &str,
) -> Result<()> {
    let ask = || {
        let mut stream = TcpStream::connect(address)?;
        stream.set_read_timeout(Some(REPLY_PATIENCE))?;
        stream.write_all(request.as_bytes())?;
        io::read_to_string(stream)
    };
    let reply = || server.ensure_running().map(|()| ask());
    let wanted = |reply: &io::Result<String>| reply.as_ref().is_ok_and(|text| text.contains(words));
    eventually(&format!("{words:?} from {address}"), reply, wanted).map(drop)
}
