//! KRaft's snapshot and log, and what becomes of the settings and ACLs in them.

use skidway_client::Cluster;
use skidway_client::DEFAULT_TIMEOUT;
use skidway_storage::batch::{Builder, Codec};

use super::kafka::{FIRST_SEGMENT, METADATA, batch_of, new_topic, stored};
use super::records::{self, ABORT, BEGIN, BROKER, END, GROUP, of_type};
use super::{Kafka, import, pair, record};
use crate::rig::batches::{self, ATTRIBUTES_AT, LENGTH_AT};
use crate::rig::start;

#[test]
fn a_metadata_transaction_counts_only_once_it_has_ended() {
    let (node, kafka) = pair();
    for (name, ending) in [("ended", Some(END)), ("aborted", Some(ABORT)), ("open", None)] {
        kafka.log(&[of_type(BEGIN, &[])]);
        kafka.create(name, 1, &[]);
        ending.inspect(|&kind| kafka.log(&[of_type(kind, &[])]));
    }
    kafka.log_bytes(&batch_of(kafka.end.get(), &[of_type(END, &[])])[..50]);
    kafka.was_killed();

    import(&[&kafka], &node).succeeds(&["aborted-0\": Kafka's metadata has no", "open-0"]);
    assert_eq!(start(node).1.topic_names(), ["ended"]);
}

#[test]
fn the_newest_snapshot_stands_for_the_log_before_it() {
    let (node, kafka) = (pair().0, Kafka::directory(1));
    let topic = new_topic("early");
    kafka.hold(&topic, 0);
    let contents =
        batch_of(0, &[records::topic(&topic), records::partition(&topic, 0, &[1], &[1])]);
    let footer = Builder::new(Codec::None).record(0, Some(&[0, 0, 0, 4]), Some(&[0; 3])).build();
    let footer = stored(2, 1, &batches::forged(&footer, |it| it[ATTRIBUTES_AT + 1] |= 1 << 5));
    let snapshot = |end: i64, bytes: &[u8]| {
        kafka.write(&format!("{METADATA}/{end:020}-{:010}.checkpoint", 1), bytes);
    };
    kafka.end.set(40);
    kafka.log(&[records::topic(&topic)]);
    kafka.create("late", 1, &[]);

    snapshot(9, &[&contents[..], &footer].concat());
    import(&[&kafka], &node).fails(&["offsets 9 to 39 are missing"]);
    snapshot(41, &contents);
    import(&[&kafka], &node).fails(&["41-0000000001.checkpoint\" is cut short"]);
    snapshot(41, &[contents, footer].concat());
    import(&[&kafka], &node).succeeds(&[]);
    assert_eq!(start(node).1.topic_names(), ["early", "late"]);
}

#[test]
fn metadata_that_cannot_be_followed_is_refused() {
    let (escape, unknown) = (new_topic("../escape"), new_topic("unknown"));
    let partition = |topic, index| records::partition(topic, index, &[1], &[1]);
    for (values, cause) in [
        (vec![of_type(99, &[])], "record at offset 1: it has type 99 and version 0"),
        (vec![of_type(2, &[&[50]])], "is malformed"),
        (vec![partition(&unknown, 0)], "names something that does not exist"),
        (vec![of_type(END, &[])], "has not begun"),
        (vec![records::topic(&escape), partition(&escape, 0)], "not '/'"),
        (vec![records::topic(&unknown), partition(&unknown, 1)], "lacks a partition"),
    ] {
        let (node, kafka) = pair();
        kafka.log(&values);
        import(&[&kafka], &node).with("--accept-loss").fails(&[cause]);
        assert_eq!(node.scratch().read_dir().unwrap().count(), 0);
    }
    let (node, kafka) = pair();
    kafka.create("events", 1, &[]);
    crate::rig::files::flip_bit(&kafka.dir().join(METADATA).join(FIRST_SEGMENT), 30);
    import(&[&kafka], &node).fails(&[METADATA, "damaged at byte 0"]);
}

#[test]
fn the_metadata_log_is_cut_only_at_a_torn_tail_after_a_crash_and_that_is_reported() {
    let (node, kafka) = pair();
    let file = kafka.dir().join(METADATA).join(FIRST_SEGMENT);
    let first = std::fs::read(&file).unwrap();
    let [acl, later] = [1, 2].map(|at| batch_of(at, &[records::denial("User:bob", at as u8 + 2)]));
    let dry_run = |tail: &[u8]| {
        std::fs::write(&file, [&first, tail].concat()).unwrap();
        import(&[&kafka], &node).with("--dry-run --accept-loss")
    };
    let mut hiding = [&acl[..], &later].concat();
    hiding[LENGTH_AT + 1] ^= 1;
    let (torn, place) =
        ([&acl[..acl.len() - 1], &[0; 100]], format!("damaged at byte {}", first.len()));
    for tail in [torn[0], torn[1], &hiding] {
        dry_run(tail).fails(&[METADATA, &place]);
    }

    kafka.was_killed();
    for tail in torn {
        dry_run(tail).succeeds(&["torn write at offset 1 of the metadata log", &place]);
    }
    dry_run(&hiding).fails(&[METADATA, &place]);
    let rolled = kafka.segment(METADATA, 5, &[]);
    dry_run(torn[0]).fails(&[METADATA, &place]);
    std::fs::remove_file(rolled).unwrap();
    kafka.write(&format!("{METADATA}/{:020}.index", 1), "");
    dry_run(&[]).fails(&["the segment at offset 1 is missing"]);
}

#[test]
fn damaged_metadata_gives_way_to_another_nodes_as_a_loss() {
    let ((node, broker), controller) = (pair(), Kafka::broker(2));
    broker.hold(&controller.create("events", 1, &[]), 0);
    crate::rig::files::flip_bit(&broker.dir().join(METADATA).join(FIRST_SEGMENT), 30);
    let (loss, both) = (["may be older", "damaged at byte 0"], [&broker, &controller]);
    import(&both, &node).fails(&loss);
    import(&both, &node).with("--dry-run --accept-loss").succeeds(&[loss[0], "events"]);
}

#[test]
fn after_a_crash_records_of_a_partition_that_the_metadata_lacks_are_a_loss() {
    let (node, kafka) = pair();
    let (deleted, grown) = (kafka.create("deleted", 1, &[]), kafka.create("grown", 1, &[]));
    kafka.log(&[records::removal(&deleted)]);
    kafka.create("remade", 1, &[]);
    for (topic, index) in
        [(new_topic("new"), 0), (new_topic("remade"), 0), (grown, 1), (deleted, 0)]
    {
        kafka.hold(&topic, index);
        kafka.segment(&format!("{}-{index}", topic.name.as_str()), 0, &[record(0, "a")]);
    }
    kafka.hold(&new_topic("empty"), 0);
    let after_a_stop = import(&[&kafka], &node).with("--dry-run --accept-loss");
    let report = after_a_stop.succeeds(&["new-0\": Kafka's metadata has no"]);
    assert!(!report.contains("has records"), "{report}");

    kafka.was_killed();
    let losses =
        ["new-0\" has records", "remade-0\" has records", "grown-1\" has", "a controller's"];
    let refusal = import(&[&kafka], &node).fails(&losses);
    assert!(!refusal.contains("deleted-0") && !refusal.contains("empty-0"), "{refusal}");
    let refusal = import(&[&kafka], &node).with("--skip-topic grown").fails(&losses[..2]);
    assert!(!refusal.contains("grown-1"), "{refusal}");
}

#[test]
fn a_partition_that_is_ahead_of_the_metadata_keeps_its_leader_epoch() {
    let (node, kafka) = pair();
    let topic = kafka.create("events", 1, &[]);
    kafka.segment("events-0", 0, &[record(0, "a"), stored(1, 3, &record(1, "b"))]);
    kafka.was_killed();
    let refusal = import(&[&kafka], &node).with("--dry-run").fails(&["epoch 3", "a controller's"]);
    assert!(!refusal.contains("damaged"), "{refusal}");

    kafka.checkpoint("events-0/leader-epoch-checkpoint", &["0 0", "3 1"]);
    import(&[&kafka], &node).succeeds(&["keep their own leader epochs: events-0."]);
    let (_broker, mut client) = start(node);
    client.assert_serves(&topic, 0, [0, 2], &["0=a", "1=b"]);
    assert_eq!(client.describe("events").partitions[0].leader_epoch, 4);
}

#[test]
fn settings_come_over_and_those_that_cannot_are_named_without_their_secrets() {
    let (node, kafka) = pair();
    let settings = [
        ("retention.ms", "123456789"),
        ("file.delete.delay.ms", "5"),
        ("message.format.version", "2.8"),
        ("leader.replication.throttled.replicas", "0:2"),
    ];
    kafka.create("events", 1, &settings);
    kafka.log(&[
        records::setting(BROKER, "", "message.max.bytes", "2000000"),
        records::setting(BROKER, "1", "log.segment.bytes", "3000000"),
        records::setting(BROKER, "1", "listener.name.ssl.ssl.key.password", "hunter2"),
        records::setting(BROKER, "2", "log.segment.bytes", "4000000"),
        records::setting(GROUP, "billing", "consumer.session.timeout.ms", "50000"),
        records::delegation_token("User:ann"),
    ]);

    let report = import(&[&kafka], &node).with("--override node.id=5").succeeds(&[
        "Broker settings: 2",
        "file.delete.delay.ms of the topic events has no effect",
        "message.format.version of the topic events: Unknown",
        "throttled.replicas of the topic events: it names Kafka's brokers",
        "ssl.key.password of broker 1",
        "the broker \"2\": log.segment.bytes",
        "the group \"billing\": consumer.session.timeout.ms",
        "delegation token of \"User:ann\"",
    ]);
    assert!(!report.contains("hunter2") && !report.contains("token-id"), "{report}");

    let broker = node.set("node.id", 5).start();
    let mut cluster = Cluster::connect(&[broker.address().to_string()], DEFAULT_TIMEOUT).unwrap();
    let settings = cluster.topic_settings("events").unwrap();
    let values =
        ["retention.ms", "max.message.bytes", "segment.bytes"].map(|it| &settings[it].value);
    assert_eq!(values.map(|it| it.as_deref().unwrap()), ["123456789", "2000000", "3000000"]);
}

#[test]
fn an_acl_that_would_be_lost_or_go_unenforced_is_called_out() {
    let (node, kafka) = pair();
    let (topic, write) = (kafka.create("events", 1, &[]), 4);
    kafka.log(&[records::denial("User:ANONYMOUS", write), records::denial("User:bob", 99)]);
    import(&[&kafka], &node).fails(&["An ACL of \"User:bob\" on \"events\" is left out"]);
    import(&[&kafka], &node).with("--accept-loss").succeeds(&["ACLs: 1", "are not enforced"]);

    let authorizer = "org.apache.kafka.metadata.authorizer.StandardAuthorizer";
    let node = node.set("authorizer.class.name", authorizer);
    let (_broker, mut client) = start(node.set("allow.everyone.if.no.acl.found", true));
    let denied = kafka_protocol::ResponseError::TopicAuthorizationFailed;
    assert_eq!(client.produce(&topic, 0, &record(0, "denied")), Err(denied));
}

#[test]
fn a_cluster_id_that_is_no_uuid_is_replaced() {
    let (node, kafka) = pair();
    kafka.write("meta.properties", "version=1\nnode.id=1\ncluster.id=my-cluster\n");
    let report = import(&[&kafka], &node).succeeds(&["\"my-cluster\": it is not a UUID"]);
    let id = start(node).1.ask(&skidway_client::request::metadata(&[])).cluster_id.unwrap();
    assert!(report.contains(&format!("Imported cluster {id}:")), "{report}");
}
