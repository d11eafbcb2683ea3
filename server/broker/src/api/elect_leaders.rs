//! ElectLeaders: gives partitions back to their preferred leaders, or to any replica at all.

use kafka_protocol::messages::elect_leaders_response::{PartitionResult, ReplicaElectionResult};
use kafka_protocol::messages::{ElectLeadersRequest, ElectLeadersResponse, TopicName};
use serde_json::json;
use skidway_cluster::{ElectLeaders, Election};

use super::configs::Refusal;
use super::metadata::ENTRY_BYTES;
use super::{Call, Outcome, text};
use crate::connection::Answer;
use crate::runtime::yield_if_needed;

const ERROR_CODE_SINCE: i16 = 1;

pub(super) async fn handle(call: Call<'_>, request: ElectLeadersRequest) -> Outcome {
    let node = &call.core.node;
    let election = match request.election_type {
        0 => Election::Preferred,
        1 => Election::Unclean,
        other => {
            let why = Refusal::invalid_request(format!("No election has the type {other}."));
            return call.reply(&refusal(request, call.version, why));
        }
    };
    let partitions = request.topic_partitions.as_ref().map(|topics| {
        topics.iter().map(|it| (it.topic.to_string(), it.partitions.clone())).collect()
    });
    let committed = match node.quorum.submit(ElectLeaders { election, partitions }).await {
        Ok(committed) => committed,
        Err(error) => {
            let named = request.topic_partitions.iter().flatten().map(|it| it.topic.as_str());
            let all = request.topic_partitions.is_none().then_some("*");
            call.audit_doubt(named.chain(all), &error);
            return call.reply(&refusal(request, call.version, error.into()));
        }
    };
    node.caught_up(committed.image.version()).await;

    let (mut response, mut bytes) = (ElectLeadersResponse::default(), 0);
    for (name, outcomes) in committed.reply {
        bytes += name.len() + ENTRY_BYTES * (1 + outcomes.len());
        let elected = Vec::from_iter(outcomes.iter().filter(|it| it.1.is_ok()).map(|it| it.0));
        if !elected.is_empty() {
            let is_unclean = election == Election::Unclean;
            call.audit_topic(&name, json!({ "partitions": elected, "unclean": is_unclean }));
        }
        let mut topic = ReplicaElectionResult::default().with_topic(TopicName(text(name)));
        for (index, outcome) in outcomes {
            topic.partition_result.push(result(index, outcome.map_err(Refusal::from)));
            yield_if_needed().await;
        }
        response.replica_election_results.push(topic);
    }
    Ok(Answer { memory: call.reserve(bytes).await, ..call.reply(&response)? })
}

pub(super) fn refusal(
    request: ElectLeadersRequest,
    version: i16,
    refusal: Refusal,
) -> ElectLeadersResponse {
    let topics = request.topic_partitions.into_iter().flatten().map(|topic| {
        let results = topic.partitions.iter().map(|&index| result(index, Err(refusal.clone())));
        ReplicaElectionResult::default()
            .with_partition_result(results.collect())
            .with_topic(topic.topic)
    });
    ElectLeadersResponse::default()
        .with_error_code(if version >= ERROR_CODE_SINCE { refusal.code } else { 0 })
        .with_replica_election_results(topics.collect())
}

fn result(index: i32, outcome: Result<(), Refusal>) -> PartitionResult {
    let (code, message) = Refusal::fields(outcome);
    PartitionResult::default()
        .with_partition_id(index)
        .with_error_code(code)
        .with_error_message(message)
}
