//! DescribeQuorum: who votes, who leads, and how far each has come. The controller answers.

use kafka_protocol::ResponseError;
use kafka_protocol::messages::describe_quorum_response::{
    Listener, Node, PartitionData, ReplicaState, TopicData,
};
use kafka_protocol::messages::{BrokerId, DescribeQuorumRequest, DescribeQuorumResponse};
use skidway_quorum::{Description, Replica};
use skidway_storage::Runtime;

use super::configs::Refusal;
use super::{Call, Outcome, text};

/// What Kafka's tools call the quorum's log, of which they ask for partition 0.
const TOPIC: &str = "__cluster_metadata";
const DIRECTORIES_SINCE: i16 = 2;

pub(super) async fn handle(call: Call<'_>, request: DescribeQuorumRequest) -> Outcome {
    let mut response = DescribeQuorumResponse::default();
    let is_the_log = matches!(&request.topics[..], [topic] if *topic.topic_name == *TOPIC
        && matches!(&topic.partitions[..], [partition] if partition.partition_index == 0));
    let mut log = PartitionData::default();
    if !is_the_log {
        log.error_code = ResponseError::UnknownTopicOrPartition.code();
        log.error_message = Some(text(format!("Ask for partition 0 of {TOPIC} alone.")));
    } else {
        match call.core.node.quorum.describe().await {
            Ok(quorum) => {
                log = describe_log(call, &quorum);
                if call.version >= DIRECTORIES_SINCE {
                    response.nodes =
                        quorum.voters.iter().map(|it| describe_node(call, it)).collect();
                }
            }
            Err(error) => (log.error_code, log.error_message) = Refusal::fields(Err(error.into())),
        }
    }
    let topics = request.topics.into_iter().map(|topic| {
        let partitions = topic.partitions.iter().map(|it| it.partition_index);
        let partitions = partitions.map(|index| log.clone().with_partition_index(index));
        TopicData::default().with_partitions(partitions.collect()).with_topic_name(topic.topic_name)
    });
    call.reply(&response.with_topics(topics.collect()))
}

fn describe_log(call: Call<'_>, quorum: &Description) -> PartitionData {
    let now_ms = call.core.executor.wall_clock_ms();
    let state = |replica: &Replica| {
        let heard_ms = replica.silence.map_or(-1, |silence| now_ms - silence.as_millis() as i64);
        let mut state = ReplicaState::default()
            .with_replica_id(BrokerId(replica.id.0))
            .with_log_end_offset(replica.log_end.map_or(-1, u64::cast_signed))
            .with_last_fetch_timestamp(heard_ms)
            .with_last_caught_up_timestamp(if replica.is_caught_up { heard_ms } else { -1 });
        if call.version >= DIRECTORIES_SINCE {
            state.replica_directory_id = replica.directory;
        }
        state
    };
    PartitionData::default()
        .with_leader_id(BrokerId(quorum.leader.0))
        .with_leader_epoch(quorum.term.try_into().unwrap_or(i32::MAX))
        .with_high_watermark(quorum.committed.cast_signed())
        .with_current_voters(quorum.voters.iter().map(state).collect())
        .with_observers(quorum.observers.iter().map(state).collect())
}

/// A lone node has no controller listener.
fn describe_node(call: Call<'_>, voter: &Replica) -> Node {
    let own = call.core.node.settings.quorum.listener.as_ref();
    let listener = || {
        let (host, port) = voter.address.as_ref()?.rsplit_once(':')?;
        let listener = Listener::default()
            .with_name(text(own.map_or("CONTROLLER", |listener| &listener.name)))
            .with_host(text(host.trim_matches(['[', ']'])))
            .with_port(port.parse().ok()?);
        Some(listener)
    };
    Node::default().with_node_id(BrokerId(voter.id.0)).with_listeners(Vec::from_iter(listener()))
}
