//! The responses about settings, and those that describe the cluster.

use kafka_protocol::messages::{
    self as m, alter_configs_response as alter, create_partitions_response as grow,
    describe_cluster_response as cluster, describe_configs_response as configs,
    describe_log_dirs_response as dirs, describe_producers_response as producers,
    describe_topic_partitions_response as pages, describe_user_scram_credentials_response as scram,
    incremental_alter_configs_response as edit, list_config_resources_response as resources,
};
use kafka_protocol::protocol::StrBytes;

use super::{Context, Show, any_order, chosen, error, port, text, time};

by_field! {
    m::DescribeConfigsResponse { throttle_time_ms, results: any_order }
    configs::DescribeConfigsResult {
        resource_type, resource_name, error_code: error, error_message: text, configs: any_order,
    }
    configs::DescribeConfigsResourceResult {
        name, value, read_only, config_source, is_sensitive, synonyms, config_type,
        documentation: text,
    }
    configs::DescribeConfigsSynonym { name, value, source }

    m::AlterConfigsResponse { throttle_time_ms, responses: any_order }
    alter::AlterConfigsResourceResponse {
        resource_type, resource_name, error_code: error, error_message: text,
    }

    m::IncrementalAlterConfigsResponse { throttle_time_ms, responses: any_order }
    edit::AlterConfigsResourceResponse {
        resource_type, resource_name, error_code: error, error_message: text,
    }

    m::ListConfigResourcesResponse { throttle_time_ms, error_code: error, config_resources: any_order }
    resources::ConfigResource { resource_type, resource_name }

    m::CreatePartitionsResponse { throttle_time_ms, results: any_order }
    grow::CreatePartitionsTopicResult { name, error_code: error, error_message: text }

    m::DescribeClusterResponse {
        throttle_time_ms, error_code: error, error_message: text, endpoint_type, cluster_id: chosen,
        controller_id, brokers, cluster_authorized_operations,
    }
    cluster::DescribeClusterBroker { broker_id, host, port: port, rack, is_fenced }

    m::DescribeLogDirsResponse { throttle_time_ms, error_code: error, results }
    dirs::DescribeLogDirsResult {
        error_code: error, log_dir: path, topics: any_order, total_bytes, usable_bytes: chosen,
    }
    dirs::DescribeLogDirsTopic { name, partitions: any_order }
    dirs::DescribeLogDirsPartition { partition_index, partition_size, offset_lag, is_future_key }

    m::DescribeTopicPartitionsResponse { throttle_time_ms, topics, next_cursor }
    pages::DescribeTopicPartitionsResponseTopic {
        name, topic_id, error_code: error, is_internal, partitions, topic_authorized_operations,
    }
    pages::DescribeTopicPartitionsResponsePartition {
        partition_index, error_code: error, leader_id, leader_epoch, replica_nodes, isr_nodes,
        eligible_leader_replicas, last_known_elr, offline_replicas,
    }
    pages::Cursor { topic_name, partition_index }

    m::DescribeProducersResponse { throttle_time_ms, topics: any_order }
    producers::TopicResponse { name, partitions: any_order }
    producers::PartitionResponse {
        partition_index, error_code: error, error_message: text, active_producers: any_order,
    }
    producers::ProducerState {
        producer_id, producer_epoch, last_sequence, last_timestamp: time, coordinator_epoch,
        current_txn_start_offset,
    }

    m::ListPartitionReassignmentsResponse {
        throttle_time_ms, error_code: error, error_message: text, topics: count,
    }
    m::DescribeClientQuotasResponse {
        throttle_time_ms, error_code: error, error_message: text, entries: count_or_null,
    }
    m::DescribeUserScramCredentialsResponse {
        throttle_time_ms, error_code: error, error_message: text, results: any_order,
    }
    scram::DescribeUserScramCredentialsResult {
        user, error_code: error, error_message: text, credential_infos: count,
    }
}

fn path(path: &StrBytes, _: &Context) -> String {
    if path.starts_with('/') { "<absolute>".into() } else { format!("{path:?}") }
}

/// For lists that no scenario fills.
fn count<T>(items: &[T], _: &Context) -> String {
    format!("{} items", items.len())
}

fn count_or_null<T>(items: &Option<Vec<T>>, context: &Context) -> String {
    items.as_ref().map_or_else(|| "null".into(), |items| count(items, context))
}
