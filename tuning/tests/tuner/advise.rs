//! Advice on a running broker.

use std::fs;
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};

use skidway_bench::topic;
use skidway_client::{Cluster, Connection};
use skidway_harness::Broker;
use skidway_security::Authority;
use skidway_storage::batch::{Builder, Codec};

use crate::{TOOL, assert_says, finish, printed, scratch, setup, skidway};

fn advise(broker: &Broker, url: &str) -> Command {
    let mut command = Command::new(TOOL);
    command.args(["advise", "--watch", "1s", "-b", &broker.address().to_string()]);
    command.env("SKIDWAY_METRICS_URL", url).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

fn url(broker: &Broker, path: &str) -> String {
    format!("http://{}{path}", broker.http_address())
}

#[test]
fn advice_changes_nothing_and_its_commands_mend_each_topic() {
    let broker = setup().start();
    let mut connection = Connection::connect(broker.address()).unwrap();
    let topics = [
        ("-by-time", &[("retention.ms", "3600000")][..]),
        ("by-size", &[("retention.bytes", "104857600")]),
        ("rolling", &[("segment.ms", "10000"), ("retention.ms", "-1")]),
        ("sound", &[("segment.ms", "600000"), ("retention.ms", "7200000")]),
    ];
    let topics =
        topics.map(|(name, settings)| topic::create(&mut connection, name, 1, settings).unwrap());
    let mut under_load = || {
        let mut child = advise(&broker, &url(&broker, "/metrics")).spawn().unwrap();
        while child.try_wait().unwrap().is_none() {
            for topic in [&topics[0], &topics[2], &topics[3]] {
                let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64;
                let batch = Builder::new(Codec::None).record(now, None, Some(b"a record"));
                topic::append(&mut connection, topic, 0, batch.build()).unwrap();
            }
        }
        printed(&child.wait_with_output().unwrap(), 0)
    };
    let mut cluster =
        Cluster::connect(&[broker.address().to_string()], Duration::from_secs(60)).unwrap();
    let mut segments = || {
        let wanted =
            [("-by-time", "segment.ms"), ("by-size", "segment.bytes"), ("rolling", "segment.ms")];
        wanted.map(|(name, key)| cluster.topic_settings(name).unwrap()[key].value.clone().unwrap())
    };
    let commands = |text: &str| {
        let lines = text.lines().filter_map(|line| line.trim().strip_prefix("skidway "));
        Vec::from_iter(lines.map(|line| shlex::split(line).unwrap()))
    };

    let text = under_load();
    assert_says(
        &text,
        &["meant to go after 60 minutes", "meant to keep 100.0 MiB", "every 10 seconds"],
    );
    assert_says(&text, &["Disk: at these rates", "a day"]);
    assert_eq!(segments(), ["604800000", "1073741824", "10000"]);
    assert_eq!(commands(&text).len(), 3, "{text}");

    for arguments in commands(&text) {
        finish(Command::new(skidway()).args(arguments), 0);
    }
    assert_eq!(segments(), ["360000", "10485760", "600000"]);
    assert_eq!(commands(&under_load()), [] as [Vec<String>; 0]);
}

#[test]
fn one_clusters_settings_are_never_put_with_anothers_metrics() {
    let [asked, watched] = [(); 2].map(|()| setup().start());
    topic::create(&mut Connection::connect(watched.address()).unwrap(), "events", 1, &[]).unwrap();
    let mut command = advise(&asked, &url(&watched, "/metrics"));
    assert_says(&finish(&mut command, 1), &["lists none of the topics"]);
    assert_says(&finish(command.env_remove("SKIDWAY_METRICS_URL"), 2), &["--metrics <URL>"]);
}

#[test]
fn secured_metrics_take_a_login_and_no_error_shows_its_password() {
    let (dir, authority) = (scratch(), Authority::new("authority"));
    let [keys, trust] = ["keys.pem", "trust.pem"].map(|name| dir.path().join(name));
    fs::write(&keys, authority.keystore("node")).unwrap();
    fs::write(&trust, authority.truststore()).unwrap();
    let users =
        r#"org.apache.kafka.common.security.plain.PlainLoginModule required user_ann="hunter2";"#;
    let broker = (setup().set("skidway.http.security.protocol", "SASL_SSL"))
        .set("ssl.keystore.type", "PEM")
        .set("ssl.keystore.location", keys.display())
        .set("listener.name.http.plain.sasl.jaas.config", users)
        .start();

    for (login, path, status, wanted) in [
        ("ann:hunter2", "/metrics", 0, "no change to suggest"),
        ("ann:hunter22", "/metrics", 1, "it wants a login"),
        ("ann:hunter2", "/", 1, "not Skidway's /metrics"),
    ] {
        let url = format!("https://{login}@{}{path}", broker.http_address());
        let text = finish(advise(&broker, &url).arg("--metrics-truststore").arg(&trust), status);
        assert_says(&text, &[wanted]);
        assert!(!text.contains("hunter"), "{text}");
    }
}
