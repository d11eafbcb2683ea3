//! CreatePartitions: answered once the new partitions take records.

use std::collections::HashSet;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::create_partitions_request::CreatePartitionsTopic;
use kafka_protocol::messages::create_partitions_response::CreatePartitionsTopicResult;
use kafka_protocol::messages::{CreatePartitionsRequest, CreatePartitionsResponse};
use skidway_cluster::{CreatePartitions, Growth, NodeId};

use super::configs::Refusal;
use super::internal_topics::COORDINATED;
use super::{Call, Outcome};

pub(super) async fn handle(call: Call<'_>, request: CreatePartitionsRequest) -> Outcome {
    let node = &call.core.node;
    let (fixed, topics): (Vec<_>, Vec<_>) =
        request.topics.into_iter().partition(|topic| COORDINATED.contains(&topic.name.as_str()));
    let command = CreatePartitions {
        topics: topics.iter().map(growth).collect(),
        validate_only: request.validate_only,
    };
    let outcomes = match node.quorum.submit(command).await {
        Ok(committed) => {
            node.caught_up(committed.image.version()).await;
            committed.reply.into_iter().map(|outcome| outcome.map_err(Refusal::from)).collect()
        }
        Err(error) => vec![Err(Refusal::from(error)); topics.len()],
    };

    let why_fixed =
        "The count of its partitions decides which coordinator has each id, so it cannot change.";
    let fixed = fixed.iter().map(|topic| (topic, Err(Refusal::invalid_request(why_fixed))));
    let mut listed = HashSet::new();
    let outcomes =
        topics.iter().zip(outcomes).chain(fixed).filter(|(topic, _)| listed.insert(&topic.name));
    let results = outcomes.map(|(topic, outcome)| {
        let (code, message) = Refusal::fields(outcome);
        CreatePartitionsTopicResult::default()
            .with_name(topic.name.clone())
            .with_error_code(code)
            .with_error_message(
                message.filter(|_| code != ResponseError::UnknownTopicOrPartition.code()),
            )
    });
    call.reply(&CreatePartitionsResponse::default().with_results(results.collect()))
}

fn growth(topic: &CreatePartitionsTopic) -> Growth {
    let assignments = topic.assignments.as_ref().map(|partitions| {
        let replicas = partitions.iter().map(|partition| &partition.broker_ids);
        replicas.map(|ids| ids.iter().map(|id| NodeId(id.0)).collect()).collect()
    });
    Growth { name: topic.name.to_string(), count: topic.count, assignments }
}
