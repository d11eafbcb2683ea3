//! CreatePartitions: answered once the new partitions take records.

use std::collections::HashSet;

use kafka_protocol::ResponseError::{self, TopicAuthorizationFailed};
use kafka_protocol::messages::create_partitions_request::CreatePartitionsTopic;
use kafka_protocol::messages::create_partitions_response::CreatePartitionsTopicResult;
use kafka_protocol::messages::{CreatePartitionsRequest, CreatePartitionsResponse};
use serde_json::json;
use skidway_cluster::acl::Operation;
use skidway_cluster::{CreatePartitions, Growth, NodeId};

use super::configs::Refusal;
use super::internal_topics::COORDINATED;
use super::{Access, Call, Outcome};

pub(super) async fn handle(
    call: Call<'_>,
    access: Access<'_>,
    request: CreatePartitionsRequest,
) -> Outcome {
    let (allowed, denied): (Vec<_>, Vec<_>) = (request.topics.into_iter())
        .partition(|topic| access.check_topic(Operation::Alter, &topic.name).is_ok());
    let (fixed, topics): (Vec<_>, Vec<_>) =
        allowed.into_iter().partition(|topic| COORDINATED.contains(&topic.name.as_str()));
    let outcomes = grow(call, &topics, request.validate_only).await;

    let why_fixed =
        "The count of its partitions decides which coordinator has each id, so it cannot change.";
    let fixed = fixed.iter().map(|topic| (topic, Err(Refusal::invalid_request(why_fixed))));
    let denied =
        denied.iter().map(|topic| (topic, Err(Refusal::new(TopicAuthorizationFailed, ""))));
    let mut listed = HashSet::new();
    let outcomes = topics
        .iter()
        .zip(outcomes)
        .chain(fixed)
        .chain(denied)
        .filter(|(topic, _)| listed.insert(&topic.name));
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

async fn grow(
    call: Call<'_>,
    topics: &[CreatePartitionsTopic],
    validate_only: bool,
) -> Vec<Result<(), Refusal>> {
    if topics.is_empty() {
        return Vec::new();
    }
    let (node, changing) = (&call.core.node, topics.iter().filter(|_| !validate_only));
    let command = CreatePartitions { topics: topics.iter().map(growth).collect(), validate_only };
    match node.quorum.submit(command).await {
        Ok(committed) => {
            node.caught_up(committed.image.version()).await;
            for (topic, _) in changing.zip(&committed.reply).filter(|(_, it)| it.is_ok()) {
                call.audit_topic(&topic.name, json!({ "partitions": topic.count }));
            }
            committed.reply.into_iter().map(|outcome| outcome.map_err(Refusal::from)).collect()
        }
        Err(error) => {
            call.audit_doubt(changing.map(|topic| topic.name.as_str()), &error);
            vec![Err(Refusal::from(error)); topics.len()]
        }
    }
}

fn growth(topic: &CreatePartitionsTopic) -> Growth {
    let assignments = topic.assignments.as_ref().map(|partitions| {
        let replicas = partitions.iter().map(|partition| &partition.broker_ids);
        replicas.map(|ids| ids.iter().map(|id| NodeId(id.0)).collect()).collect()
    });
    Growth { name: topic.name.to_string(), count: topic.count, assignments }
}
