//! The responses about replicas, leaders and the cluster's members.

use kafka_protocol::messages::{
    self as m, alter_partition_reassignments_response as reassign,
    alter_replica_log_dirs_response as dirs, describe_quorum_response as quorum,
    elect_leaders_response as elect,
};

use super::{Context, Show, any_order, chosen, error, text, time};

by_field! {
    m::AlterPartitionReassignmentsResponse {
        throttle_time_ms, allow_replication_factor_change, error_code: error, error_message: text,
        responses,
    }
    reassign::ReassignableTopicResponse { name, partitions }
    reassign::ReassignablePartitionResponse {
        partition_index, error_code: error, error_message: text,
    }

    m::ElectLeadersResponse {
        throttle_time_ms, error_code: error, replica_election_results: any_order,
    }
    elect::ReplicaElectionResult { topic, partition_result }
    elect::PartitionResult { partition_id, error_code: error, error_message: text }

    m::AlterReplicaLogDirsResponse { throttle_time_ms, results: any_order }
    dirs::AlterReplicaLogDirTopicResult { topic_name, partitions: any_order }
    dirs::AlterReplicaLogDirPartitionResult { partition_index, error_code: error }

    m::UnregisterBrokerResponse { throttle_time_ms, error_code: error, error_message: text }

    m::DescribeQuorumResponse { error_code: error, error_message: text, topics, nodes }
    quorum::TopicData { topic_name, partitions }
    quorum::PartitionData {
        partition_index, error_code: error, error_message: text, leader_id, leader_epoch: chosen,
        high_watermark: chosen, current_voters, observers,
    }
    quorum::ReplicaState {
        replica_id, replica_directory_id, log_end_offset: chosen, last_fetch_timestamp: time,
        last_caught_up_timestamp: time,
    }
    quorum::Node { node_id, listeners }
    quorum::Listener { name, host, port: chosen }

    m::RemoveRaftVoterResponse { throttle_time_ms, error_code: error, error_message: text }
}
