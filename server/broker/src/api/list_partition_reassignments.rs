//! ListPartitionReassignments: the partitions whose replicas are moving.

use std::collections::{BTreeMap, BTreeSet};

use kafka_protocol::messages::list_partition_reassignments_response::{
    OngoingPartitionReassignment, OngoingTopicReassignment,
};
use kafka_protocol::messages::{
    BrokerId, ListPartitionReassignmentsRequest, ListPartitionReassignmentsResponse, TopicName,
};
use skidway_cluster::Partition;

use super::metadata::ENTRY_BYTES;
use super::topology::broker_ids;
use super::{Call, Outcome, text};
use crate::connection::Answer;
use crate::runtime::yield_if_needed;

pub(super) async fn handle(call: Call<'_>, request: ListPartitionReassignmentsRequest) -> Outcome {
    let mut asked = BTreeMap::<&str, BTreeSet<i32>>::new();
    for topic in request.topics.iter().flatten() {
        asked.entry(&topic.name).or_default().extend(&topic.partition_indexes);
        yield_if_needed().await;
    }
    let (view, is_all) = (call.core.view(), request.topics.is_none());
    let all = view.image.topics().take_while(|_| is_all);
    let mut response = ListPartitionReassignmentsResponse::default().with_error_message(None);
    let mut bytes = 0;
    for topic in asked.keys().filter_map(|name| view.image.topic(name)).chain(all) {
        let moving = (0..).zip(&topic.partitions).filter(|(index, partition)| {
            partition.reassignment.is_some() && (is_all || asked[&*topic.name].contains(index))
        });
        let partitions = Vec::from_iter(moving.map(describe));
        if !partitions.is_empty() {
            bytes += topic.name.len() + ENTRY_BYTES * (1 + partitions.len());
            let described = OngoingTopicReassignment::default().with_partitions(partitions);
            response.topics.push(described.with_name(TopicName(text(&topic.name))));
        }
        yield_if_needed().await;
    }
    Ok(Answer { memory: call.reserve(bytes).await, ..call.reply(&response)? })
}

fn describe((index, partition): (i32, &Partition)) -> OngoingPartitionReassignment {
    // One that an earlier target added is now only on its way out.
    let adding = partition.adding().filter(|id| partition.target().contains(id));
    OngoingPartitionReassignment::default()
        .with_partition_index(index)
        .with_replicas(broker_ids(&partition.replicas))
        .with_adding_replicas(adding.map(|id| BrokerId(id.0)).collect())
        .with_removing_replicas(partition.removing().map(|id| BrokerId(id.0)).collect())
}
