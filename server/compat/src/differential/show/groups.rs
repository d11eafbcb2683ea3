//! The responses about classic groups and their offsets.

use kafka_protocol::messages::{
    self as m, TopicName, delete_groups_response as delete, describe_groups_response as describe,
    find_coordinator_response as find, join_group_response as join, leave_group_response as leave,
    list_groups_response as list, offset_commit_response as commit,
    offset_delete_response as forget, offset_fetch_response as fetch,
};

use super::{Context, Show, any_order, error, opaque, port, text};

by_field! {
    m::FindCoordinatorResponse {
        error_code: error, error_message: text, throttle_time_ms, node_id, host, port: port,
        coordinators,
    }
    find::Coordinator { key, error_code: error, error_message: text, node_id, host, port: port }

    m::JoinGroupResponse {
        error_code: error, throttle_time_ms, member_id, generation_id, protocol_type,
        protocol_name, leader, skip_assignment, members: any_order,
    }
    join::JoinGroupResponseMember { member_id, group_instance_id, metadata: opaque }

    m::SyncGroupResponse {
        error_code: error, throttle_time_ms, protocol_type, protocol_name, assignment: opaque,
    }

    m::HeartbeatResponse { error_code: error, throttle_time_ms }

    m::LeaveGroupResponse { error_code: error, throttle_time_ms, members }
    leave::MemberResponse { member_id, group_instance_id, error_code: error }

    m::DescribeGroupsResponse { throttle_time_ms, groups: any_order }
    describe::DescribedGroup {
        group_id, error_code: error, error_message: text, group_state, protocol_type,
        protocol_data, members: any_order, authorized_operations,
    }
    describe::DescribedGroupMember {
        member_id, group_instance_id, client_id, client_host, member_metadata: opaque,
        member_assignment: opaque,
    }

    m::ListGroupsResponse { error_code: error, throttle_time_ms, groups: any_order }
    list::ListedGroup { group_id, protocol_type, group_state, group_type }

    m::DeleteGroupsResponse { throttle_time_ms, results: any_order }
    delete::DeletableGroupResult { group_id, error_code: error }

    m::OffsetCommitResponse { throttle_time_ms, topics: committed }

    m::OffsetFetchResponse {
        error_code: error, throttle_time_ms, topics: any_order, groups: any_order,
    }
    fetch::OffsetFetchResponseTopic { name, partitions: any_order }
    fetch::OffsetFetchResponsePartition {
        partition_index, error_code: error, committed_offset, committed_leader_epoch, metadata,
    }
    fetch::OffsetFetchResponseGroup { group_id, error_code: error, topics: any_order }
    fetch::OffsetFetchResponseTopics { name, topic_id, partitions: any_order }
    fetch::OffsetFetchResponsePartitions {
        partition_index, error_code: error, committed_offset, committed_leader_epoch, metadata,
    }

    m::OffsetDeleteResponse { error_code: error, throttle_time_ms, topics: forgotten }

    commit::OffsetCommitResponsePartition { partition_index, error_code: error }
    forget::OffsetDeleteResponsePartition { partition_index, error_code: error }
}

fn committed(topics: &[commit::OffsetCommitResponseTopic], context: &Context) -> String {
    by_partition(topics.iter().map(|topic| (&topic.name, &topic.partitions)), context)
}

fn forgotten(topics: &[forget::OffsetDeleteResponseTopic], context: &Context) -> String {
    by_partition(topics.iter().map(|topic| (&topic.name, &topic.partitions)), context)
}

/// Whether Kafka merges a repeated topic, or lists one without partitions, depends on the others.
fn by_partition<'a, Partition: Show + Clone + 'a>(
    topics: impl Iterator<Item = (&'a TopicName, &'a Vec<Partition>)>,
    context: &Context,
) -> String {
    let each = topics.flat_map(|(name, partitions)| {
        partitions.iter().map(|partition| (name.clone(), partition.clone()))
    });
    any_order(&Vec::from_iter(each), context)
}
