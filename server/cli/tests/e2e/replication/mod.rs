//! Three processes that copy each other's partitions, while they are killed, paused and wiped.

mod catch_up;
mod commands;
mod coordinators;
mod disks;
mod failover;
mod in_sync;
mod losses;
mod remote;
mod secured;
mod tiered;
mod writer;

use bytes::Bytes;
use kafka_protocol::messages::CreateTopicsRequest;
use kafka_protocol::messages::create_topics_request::CreatableReplicaAssignment;
use skidway_client::{Topic, request};
use skidway_harness::Cluster;

use self::remote::Remote;
use crate::rig::{Client, files, setup, wait_until};

const NAME: &str = "orders";
const TWO_IN_SYNC: (&str, &str) = ("min.insync.replicas", "2");

/// Not yet started. The nodes differ in their number of cores.
fn three() -> Cluster {
    let mut cluster = Cluster::of(3, || setup().cores(1));
    cluster.configure(2, |setup| setup.cores(2));
    cluster
}

/// Makes a topic with a partition for each list of replicas, and waits until all are in sync.
fn create(cluster: &Cluster, replicas: &[&[i32]], settings: &[(&str, &str)]) -> Remote {
    let mut request = request::create_topic(NAME, -1, settings);
    request.topics[0].replication_factor = -1;
    request.topics[0].assignments = Vec::from_iter((0..).zip(replicas).map(|(index, brokers)| {
        let assignment = CreatableReplicaAssignment::default().with_partition_index(index);
        assignment.with_broker_ids(brokers.iter().map(|&id| id.into()).collect())
    }));
    let remote = create_as(cluster, &request);
    for (partition, brokers) in (0..).zip(replicas) {
        remote.wait_for_isr(partition, brokers);
    }
    remote
}

fn create_as(cluster: &Cluster, request: &CreateTopicsRequest) -> Remote {
    let mut client = Client::of(cluster.node(1));
    // On a busy machine an election may leave the outcome unknown.
    wait_until("the topic exists", || {
        client.ask(request);
        client.describe(NAME).error_code == 0
    });
    Remote::new(cluster, Topic { id: client.describe(NAME).topic_id, ..Topic::named(NAME) })
}

/// Stops the cluster once every replica is level, and gives each partition's batches, which are
/// the same in the files of all three nodes.
fn identical_logs(mut cluster: Cluster, remote: &Remote, partitions: i32) -> Vec<Vec<Bytes>> {
    for partition in 0..partitions {
        remote.wait_for_isr(partition, &[1, 2, 3]);
        remote.wait_until_level(partition);
    }
    [1, 2, 3].into_iter().for_each(|id| cluster.terminate(id));
    let logs = (0..partitions).map(|partition| {
        let [first, second, third] = [1, 2, 3].map(|id| {
            files::stored_log(&files::partition_dir(&cluster.log_dir(id), &remote.topic, partition))
        });
        assert!(first == second && first == third, "the replicas of partition {partition} differ");
        first
    });
    logs.collect()
}
