//! AlterPartitionReassignments: starts, redirects or cancels moves. It does not wait for their end.

use kafka_protocol::messages::alter_partition_reassignments_request::ReassignableTopic;
use kafka_protocol::messages::alter_partition_reassignments_response::{
    ReassignablePartitionResponse, ReassignableTopicResponse,
};
use kafka_protocol::messages::{
    AlterPartitionReassignmentsRequest, AlterPartitionReassignmentsResponse,
};
use serde_json::json;
use skidway_cluster::{Move, NodeId, ReassignPartitions};

use super::configs::Refusal;
use super::metadata::ENTRY_BYTES;
use super::{Call, Outcome};
use crate::connection::Answer;
use crate::runtime::yield_if_needed;

pub(super) async fn handle(call: Call<'_>, request: AlterPartitionReassignmentsRequest) -> Outcome {
    let (node, may_change_replication_factor) =
        (&call.core.node, request.allow_replication_factor_change);
    let mut response = AlterPartitionReassignmentsResponse::default()
        .with_allow_replication_factor_change(may_change_replication_factor);
    if !request.topics.is_empty() {
        response.error_message = None;
    }
    let moves = request.topics.iter().map(moves).collect();
    let command = ReassignPartitions { moves, may_change_replication_factor };
    let committed = match node.quorum.submit(command).await {
        Ok(committed) => committed,
        Err(error) => {
            call.audit_doubt(request.topics.iter().map(|topic| topic.name.as_str()), &error);
            (response.error_code, response.error_message) = Refusal::fields(Err(error.into()));
            return call.reply(&response);
        }
    };
    node.caught_up(committed.image.version()).await;

    let mut bytes = 0;
    for (topic, outcomes) in request.topics.into_iter().zip(committed.reply) {
        audit(call, &topic, outcomes.iter().map(Result::is_ok));
        let mut described = ReassignableTopicResponse::default().with_name(topic.name);
        for (partition, outcome) in topic.partitions.iter().zip(outcomes) {
            let (code, message) = Refusal::fields(outcome.map_err(Refusal::from));
            let result = ReassignablePartitionResponse::default()
                .with_partition_index(partition.partition_index)
                .with_error_code(code)
                .with_error_message(message);
            described.partitions.push(result);
            yield_if_needed().await;
        }
        bytes += described.name.len() + ENTRY_BYTES * (1 + described.partitions.len());
        response.responses.push(described);
    }
    Ok(Answer { memory: call.reserve(bytes).await, ..call.reply(&response)? })
}

/// A move with no replicas cancels one.
fn audit(call: Call<'_>, topic: &ReassignableTopic, are_made: impl Iterator<Item = bool>) {
    let made = moves(topic).1.into_iter().zip(are_made).filter(|&(_, is_made)| is_made);
    let made =
        Vec::from_iter(made.map(|(it, _)| json!({ "partition": it.index, "replicas": it.target })));
    if !made.is_empty() {
        call.audit_topic(&topic.name, json!({ "moves": made }));
    }
}

fn moves(topic: &ReassignableTopic) -> (String, Vec<Move>) {
    let moves = topic.partitions.iter().map(|partition| Move {
        index: partition.partition_index,
        target: partition.replicas.as_ref().map(|ids| ids.iter().map(|id| NodeId(id.0)).collect()),
    });
    (topic.name.to_string(), moves.collect())
}
