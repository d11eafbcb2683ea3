//! ElectLeaders: gives partitions back to their preferred leaders, or to any replica at all.

use kafka_protocol::messages::elect_leaders_response::{PartitionResult, ReplicaElectionResult};
use kafka_protocol::messages::{ElectLeadersRequest, ElectLeadersResponse, TopicName};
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
            let refusal = Refusal::invalid_request(format!("No election has the type {other}."));
            return refuse(call, request, refusal);
        }
    };
    let partitions = request.topic_partitions.as_ref().map(|topics| {
        topics.iter().map(|it| (it.topic.to_string(), it.partitions.clone())).collect()
    });
    let committed = match node.quorum.submit(ElectLeaders { election, partitions }).await {
        Ok(committed) => committed,
        Err(error) => return refuse(call, request, error.into()),
    };
    node.caught_up(committed.image.version()).await;

    let (mut response, mut bytes) = (ElectLeadersResponse::default(), 0);
    for (name, outcomes) in committed.reply {
        bytes += name.len() + ENTRY_BYTES * (1 + outcomes.len());
        let mut topic = ReplicaElectionResult::default().with_topic(TopicName(text(name)));
        for (index, outcome) in outcomes {
            topic.partition_result.push(result(index, outcome.map_err(Refusal::from)));
            yield_if_needed().await;
        }
        response.replica_election_results.push(topic);
    }
    Ok(Answer { memory: call.reserve(bytes).await, ..call.reply(&response)? })
}

fn refuse(call: Call<'_>, request: ElectLeadersRequest, refusal: Refusal) -> Outcome {
    let topics = request.topic_partitions.into_iter().flatten().map(|topic| {
        let results = topic.partitions.iter().map(|&index| result(index, Err(refusal.clone())));
        ReplicaElectionResult::default()
            .with_partition_result(results.collect())
            .with_topic(topic.topic)
    });
    let response = ElectLeadersResponse::default()
        .with_error_code(if call.version >= ERROR_CODE_SINCE { refusal.code } else { 0 })
        .with_replica_election_results(topics.collect());
    call.reply(&response)
}

fn result(index: i32, outcome: Result<(), Refusal>) -> PartitionResult {
    let (code, message) = Refusal::fields(outcome);
    PartitionResult::default()
        .with_partition_id(index)
        .with_error_code(code)
        .with_error_message(message)
}
