//! Where settings come from, and `skidway config check`.

use std::fs;

use skidway_client::request;
use skidway_harness::Broker;

use crate::rig::{Client, Finished, assert_mentions, scratch_dir, setup, skidway};

/// The value of `num.partitions` that the broker acts on.
fn default_partitions(broker: &Broker) -> i32 {
    Client::of(broker).ask(&request::create_topic("events", -1, &[])).topics[0].num_partitions
}

fn check(name: &str, contents: &str) -> Finished {
    let dir = scratch_dir();
    fs::write(dir.path().join(name), contents).unwrap();
    let finished = Finished::running(skidway().args(["config", "check", name]).current_dir(&dir));
    assert_eq!(fs::read_dir(&dir).unwrap().count(), 1, "a check creates nothing");
    finished
}

#[test]
fn a_file_may_be_properties_or_toml() {
    let files =
        [("server.properties", "num.partitions=3\n"), ("skidway.toml", "[num]\npartitions = 3\n")];
    for (name, contents) in files {
        assert_eq!(default_partitions(&setup().file(name, contents).start()), 3, "{name}");
    }
}

#[test]
fn the_environment_beats_the_file_and_a_flag_beats_both() {
    let from_file = || setup().file("server.properties", "num.partitions=3\n");
    for (setup, expected) in [(from_file(), 4), (from_file().set("num.partitions", 5), 5)] {
        let broker = setup.start_with(|command| {
            command.env("KAFKA_NUM_PARTITIONS", "4");
        });
        assert_eq!(default_partitions(&broker), expected);
    }
}

#[test]
fn no_subcommand_means_serve() {
    let broker = setup().set("num.partitions", 3).start_with(|command| {
        let mut bare = skidway();
        bare.args(command.get_args().skip(1));
        *command = bare;
    });
    assert_eq!(default_partitions(&broker), 3);
}

#[test]
fn a_relative_log_directory_is_under_the_working_one() {
    let broker = setup().set("log.dirs", "here/data").start();
    let mut client = Client::of(&broker);
    let topic = client.create("events", 1, &[]);
    client.assert_round_trip(&topic, 0);
    let setup = broker.kill().start().terminate();
    assert!(setup.scratch().join("here/data/events-0/00000000000000000000.log").exists());
}

#[test]
fn keys_that_do_nothing_are_reported_and_the_broker_starts() {
    let broker = setup().set("num.io.threads", 16).set("num.partitons", 3).start();
    assert_mentions(&broker.stderr(), &["num.io.threads", "num.partitons", "num.partitions"]);
    assert_eq!(default_partitions(&broker), 1);
}

#[test]
fn check_says_what_each_key_of_a_kraft_file_does() {
    let lines = [
        "process.roles=broker,controller",
        "node.id=1",
        "controller.quorum.voters=1@localhost:9093",
        "listeners=PLAINTEXT://:9092,CONTROLLER://:9093",
        "controller.listener.names=CONTROLLER",
        "log.dirs=data",
        "log.segment.bytes=1GB  # as a blog would put it",
        "num.network.threads=8",
    ];
    let finished = check("server.properties", &lines.join("\r\n"));
    assert_eq!(finished.code, Some(0), "{finished:?}");
    assert_mentions(&finished.stdout, &lines.map(|line| line.split_once('=').unwrap().0));
    assert_mentions(&finished.everything_printed(), &["1073741824", "skidway.cores"]);
}

#[test]
fn check_reports_a_bad_value_and_a_misspelt_key_in_one_run() {
    let finished = check("typo.properties", "log.rol.ms=24\n\nlog.segment.bytes=1O73741824\n");
    assert_eq!(finished.code, Some(1), "{finished:?}");
    let expected = ["typo.properties", "log.segment.bytes", "1O73741824", "log.roll.ms"];
    assert_mentions(&finished.everything_printed(), &expected);
}

#[test]
fn check_refuses_a_file_that_expects_zookeeper() {
    let finished = check("server.properties", "broker.id=2\nzookeeper.connect=localhost:2181\n");
    assert_eq!(finished.code, Some(1), "{finished:?}");
    let expected = ["zookeeper.connect", "controller.quorum.voters"];
    assert_mentions(&finished.everything_printed(), &expected);
}

#[test]
fn a_file_that_cannot_be_read_or_parsed_is_named() {
    let dir = scratch_dir();
    let absent =
        Finished::running(skidway().args(["config", "check", "absent.toml"]).current_dir(&dir));
    for (finished, name) in [(absent, "absent.toml"), (check("broken.toml", "[log"), "broken.toml")]
    {
        assert_eq!(finished.code, Some(1), "{finished:?}");
        assert_mentions(&finished.everything_printed(), &[name]);
    }
    assert_mentions(&setup().file("broken.toml", "[log").refusal(), &["broken.toml"]);
}
