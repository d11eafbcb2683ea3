//! The responses about groups of the consumer protocol.

use kafka_protocol::messages::{
    self as m, consumer_group_describe_response as describe,
    consumer_group_heartbeat_response as heartbeat,
};

use super::{Context, Show, any_order, error, text};

by_field! {
    m::ConsumerGroupHeartbeatResponse {
        error_code: error, error_message: text, throttle_time_ms, member_id, member_epoch,
        heartbeat_interval_ms, assignment,
    }
    heartbeat::Assignment { topic_partitions: any_order }
    heartbeat::TopicPartitions { topic_id, partitions: any_order }

    m::ConsumerGroupDescribeResponse { throttle_time_ms, groups: any_order }
    describe::DescribedGroup {
        group_id, error_code: error, error_message: text, group_state, group_epoch,
        assignment_epoch, assignor_name, members: any_order, authorized_operations,
    }
    describe::Member {
        member_id, instance_id, rack_id, member_epoch, client_id, client_host,
        subscribed_topic_names: any_order, subscribed_topic_regex, assignment, target_assignment,
        member_type,
    }
    describe::Assignment { topic_partitions: any_order }
    describe::TopicPartitions { topic_id, topic_name, partitions: any_order }
}
