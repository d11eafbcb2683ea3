//! The metrics that follow from the metadata.

use std::sync::atomic::Ordering::Relaxed;

use skidway_cluster::{NodeId, Standing};
use skidway_quorum::Quorum;

use crate::metrics::page::Page;
use crate::node::Node;

/// Only the active controller counts, so that a sum over the nodes is the cluster's figure.
pub(super) fn write_controller(page: &mut Page, id: NodeId, quorum: &Quorum) {
    let is_active = quorum.controller() == Some(id);
    let image = if is_active { quorum.image() } else { Default::default() };
    let partitions = image.topics().flat_map(|topic| &topic.partitions);
    let fenced = image.brokers().filter(|broker| broker.standing == Standing::Fenced).count();
    for (name, help, value) in [
        ("activecontrollercount", "1 on the active controller.", usize::from(is_active)),
        (
            "offlinepartitionscount",
            "Partitions with no leader.",
            partitions.filter(|partition| partition.leader.is_none()).count(),
        ),
        ("globaltopiccount", "Topics.", image.topics().len()),
        ("globalpartitioncount", "Partitions.", image.partition_count()),
        ("activebrokercount", "Brokers that are not fenced.", image.brokers().len() - fenced),
        ("fencedbrokercount", "Brokers that are taken for dead, or have stopped.", fenced),
    ] {
        page.gauge(&format!("kafka_controller_kafkacontroller_{name}"), help).is(value);
    }
}

pub(super) fn write_replicas(page: &mut Page, node: &Node) {
    let image = node.view.borrow().image.clone();
    let [mut replicas, mut leaders, mut under_replicated, mut under_min, mut at_min] = [0; 5];
    for topic in image.topics() {
        for partition in topic.partitions.iter().filter(|it| it.replicas.contains(&node.id)) {
            replicas += 1;
            if partition.leader == Some(node.id) {
                let (in_sync, min) =
                    (partition.isr.len(), image.min_insync_replicas(topic, partition));
                leaders += 1;
                under_replicated += usize::from(in_sync < partition.original().len());
                under_min += usize::from(in_sync < min);
                at_min += usize::from(in_sync == min);
            }
        }
    }
    let name = |name| format!("kafka_server_replicamanager_{name}");
    for (suffix, help, value) in [
        ("partitioncount", "Replicas assigned to this broker.", replicas),
        ("leadercount", "Partitions led here.", leaders),
        ("underreplicatedpartitions", "Those with a replica out of sync.", under_replicated),
        ("underminisrpartitioncount", "Those with too few replicas in sync to commit.", under_min),
        ("atminisrpartitioncount", "Those with just enough.", at_min),
    ] {
        page.gauge(&name(suffix), help).is(value);
    }
    page.counter(&name("isrshrinks_total"), "Times that an in-sync set led here lost a replica.")
        .is(node.history.isr_shrinks.load(Relaxed));
    page.counter(&name("isrexpands_total"), "Times that an in-sync set led here gained a replica.")
        .is(node.history.isr_expands.load(Relaxed));
}
