//! Sources of more than one directory, and brokers that do not have everything.

use skidway_client::configs::{Edit, Resource};
use skidway_harness::Cluster;

use super::kafka::{HIGH_WATERMARKS, STARTS, new_topic};
use super::{Kafka, import, pair, record, records};
use crate::rig::store::{EARLIEST_LOCAL, Store, TIERED};
use crate::rig::{Client, assert_mentions, setup, start, wait_until};

#[test]
fn several_log_directories_and_a_metadata_directory_fill_several_of_ours() {
    let (node, metadata) = pair();
    let (topic, disks) = (new_topic("events"), [Kafka::directory(1), Kafka::directory(1)]);
    metadata.log(&[records::topic(&topic)]);
    for (index, disk) in (0..).zip(&disks) {
        metadata.log(&[records::partition(&topic, index, &[1], &[1])]);
        disk.hold(&topic, index);
        disk.segment(&format!("events-{index}"), 0, &[record(0, &format!("on {index}"))]);
    }
    let [one, other] = &disks;
    import(&[one, other], &node).fails(&["metadata.log.dir"]);
    import(&[one, &metadata], &node).fails(&["events-1 is in none of these directories"]);

    let ours = ["a", "b"].map(|name| node.scratch().join(name));
    let dirs = format!("{},{}", ours[0].display(), ours[1].display());
    import(&[one, other, &metadata], &node)
        .with(&format!("--override log.dirs={dirs}"))
        .succeeds(&[]);
    assert!(ours[0].join("events-0").exists() && ours[1].join("events-1").exists());

    // A disk that is not mounted is noticed, even at the first start.
    std::fs::rename(&ours[1], node.scratch().join("away")).unwrap();
    let broker = node.set("log.dirs", dirs).start();
    assert_mentions(&broker.stderr(), &["a log directory is missing or empty"]);
    let node = broker.terminate();
    std::fs::rename(node.scratch().join("away"), &ours[1]).unwrap();
    let (broker, mut client) = start(node);
    client.assert_serves(&topic, 0, [0, 1], &["0=on 0"]);
    client.assert_serves(&topic, 1, [0, 1], &["0=on 1"]);

    one.hold(&topic, 1);
    import(&[one, other, &metadata], broker.setup()).fails(&["events-1 is in both"]);
}

#[test]
fn each_partition_comes_from_a_broker_that_was_in_sync() {
    let (one, two, topic) = (Kafka::broker(1), Kafka::broker(2), new_topic("events"));
    for kafka in [&one, &two] {
        kafka.log(&[records::broker(1), records::broker(2), records::topic(&topic)]);
        kafka.log(&[
            records::partition(&topic, 0, &[1, 2], &[1, 2]),
            records::partition(&topic, 1, &[1, 2], &[2]),
            records::partition(&topic, 2, &[2], &[2]),
        ]);
        (0..2).for_each(|index| kafka.hold(&topic, index));
        kafka.segment("events-0", 0, &[record(0, "a")]);
        kafka.segment("events-1", 0, &[record(0, "a")]);
    }
    // Only broker 2 knows that it led partition 0 after broker 1, and then stopped too.
    two.log(&[records::election(&topic, 0, &[2], &[]), records::election(&topic, 0, &[], &[2])]);
    two.hold(&topic, 2);
    for partition in ["events-0", "events-1"] {
        two.segment(partition, 1, &[record(1, "b")]);
    }
    two.checkpoint(HIGH_WATERMARKS, &["events 0 2", "events 1 1"]);

    let (node, losses) =
        (pair().0, ["events-1 comes from broker 1, which was not in", "events-2 is"]);
    import(&[&one], &node).fails(&losses);
    import(&[&one], &node).with("--accept-loss").succeeds(&[losses[0], "also has brokers [2]"]);
    let (_broker, mut client) = start(node);
    client.assert_serves(&topic, 1, [0, 1], &["0=a"]);
    client.assert_serves(&topic, 2, [0, 0], &[]);

    let node = pair().0;
    import(&[&one, &two], &node).succeeds(&["past Kafka's last recorded high watermarks, by 1"]);
    let (_broker, mut client) = start(node);
    (0..2).for_each(|index| client.assert_serves(&topic, index, [0, 2], &["0=a", "1=b"]));
}

#[test]
fn records_that_are_only_in_kafkas_tiered_storage_are_a_loss() {
    let (node, kafka) = pair();
    let tiered = [("remote.storage.enable", "true"), ("local.retention.ms", "1000")];
    let topic = kafka.create("events", 1, &tiered);
    kafka.segment("events-0", 700, &[record(700, "local")]);
    kafka.checkpoint(STARTS, &["events 0 100"]);

    let loss = "events-0 starts at offset 700: those from 100 on are only in Kafka's tiered";
    import(&[&kafka], &node).fails(&[loss]);
    import(&[&kafka], &node).with("--accept-loss").succeeds(&[loss, tiered[0].0, tiered[1].0]);
    start(node).1.assert_serves(&topic, 0, [700, 701], &["700=local"]);
}

#[test]
fn two_imports_of_one_cluster_leave_each_others_objects_alone() {
    let (kafka, store) = (Kafka::broker(1), Store::new());
    let topic = kafka.create("events", 1, &[("retention.ms", "-1")]);
    kafka.segment("events-0", 0, &[record(0, "a")]);
    let import_and_tier = || {
        let node = setup().cores(1);
        import(&[&kafka], &node).succeeds(&[]);
        let (broker, mut client) = start(store.equip(node));
        let edits = [Edit::Set(TIERED.0, TIERED.1), Edit::Set("local.retention.ms", "0")];
        assert_eq!(client.ask(&Resource::topic("events").edit(&edits)).responses[0].error_code, 0);
        wait_until("it is released", || client.list_offset(&topic, 0, EARLIEST_LOCAL).offset == 1);
        (broker, client)
    };
    let (_broker, _) = import_and_tier();
    let objects = store.objects("");

    let (_rehearsal, mut client) = import_and_tier();
    assert_eq!(store.objects("").len(), 2 * objects.len());
    client.delete(&topic);
    wait_until("only the first one's objects are left", || store.objects("") == objects);
}

#[test]
fn an_imported_node_grows_into_a_cluster_that_has_its_metadata_and_records() {
    let (node, kafka) = pair();
    let topic = kafka.create("events", 1, &[]);
    kafka.segment("events-0", 7, &[record(7, "a"), record(20, "b")]);
    import(&[&kafka], &node).with("--accept-loss").succeeds(&[]);

    let mut nodes = [node, setup().cores(1)].into_iter();
    let cluster = Cluster::of(2, || nodes.next().unwrap());
    // A busy machine is not to pass for a dead node.
    let cluster = cluster.set("broker.session.timeout.ms", 60_000).start();
    let patience = skidway_client::DEFAULT_TIMEOUT;
    let mut admin =
        skidway_client::Cluster::connect(&[cluster.address(1).to_string()], patience).unwrap();
    let (partition, mut client) =
        (skidway_client::TopicPartition::new("events", 0), Client::of(cluster.node(2)));
    wait_until("the new node leads", || {
        drop(admin.reassign(&[(&partition, Some(&[2]))]));
        client.fetch(&topic, 0, 7).error_code == 0 && client.list_offset(&topic, 0, -1).offset == 21
    });
    client.assert_serves(&topic, 0, [7, 21], &["7=a", "20=b"]);
}
