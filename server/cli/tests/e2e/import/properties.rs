//! What only Kafka's `server.properties` can tell the import.

use skidway_storage::batch::Codec;

use super::kafka::stored;
use super::records::{self, BROKER};
use super::{import, pair, record};
use crate::rig::batches;

const DEFAULTED: &str = "the built-in seven days";

#[test]
fn topics_that_fall_back_on_the_built_in_retention_are_named_once() {
    let (node, kafka) = pair();
    kafka.create("events", 2, &[]);
    kafka.create("orders", 1, &[]);
    kafka.create("own", 1, &[("retention.ms", "1000")]);
    kafka.create("table", 1, &[("cleanup.policy", "compact")]);
    kafka.segment("events-0", 0, &[record(0, "fresh")]);
    let dry_run = || import(&[&kafka], &node).with("--dry-run");
    let report = dry_run().succeeds(&[&format!("{DEFAULTED}: events, orders.")]);
    assert_eq!(report.matches(DEFAULTED).count(), 1);

    assert!(
        !dry_run().with("--override log.retention.hours=168").succeeds(&[]).contains(DEFAULTED)
    );
    kafka.log(&[records::setting(BROKER, "", "log.retention.ms", "999999999")]);
    assert!(!dry_run().succeeds(&[]).contains(DEFAULTED));
}

#[test]
fn kafkas_own_file_gives_the_node_its_id_retention_and_authorizer() {
    let (node, kafka) = pair();
    let topic = kafka.create("events", 1, &[]);
    kafka.segment("events-0", 0, &[stored(0, 0, &batches::timed(Codec::None, &[1000]))]);
    kafka.log(&[records::denial("User:bob", 4)]);
    let warnings = [DEFAULTED, "Retention will remove", "are not enforced"];
    import(&[&kafka], &node).with("--dry-run").succeeds(&warnings);

    let file = node.scratch().join("server.properties");
    let text = format!(
        "process.roles=broker,controller
node.id=7
controller.quorum.voters=7@127.0.0.1:9093
controller.listener.names=CONTROLLER
listeners=PLAINTEXT://127.0.0.1:9092,CONTROLLER://127.0.0.1:9093
log.dirs={}
num.network.threads=3
log.retention.hours=-1
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
",
        kafka.dir().display()
    );
    std::fs::write(&file, text).unwrap();
    let report = import(&[&kafka], &node).with(file.to_str().unwrap()).succeeds(&["ACLs: 1"]);
    assert!(!report.contains("Warnings"), "{report}");
    let (_broker, mut client) =
        crate::rig::start(node.set("node.id", 7).set("log.retention.ms", -1));
    assert_eq!(client.served(&topic, 0).records.len(), 1);
}
