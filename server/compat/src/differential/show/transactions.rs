//! The responses about transactions.

use kafka_protocol::messages::{
    self as m, TransactionalId, add_partitions_to_txn_response as add,
    describe_transactions_response as describe, list_transactions_response as list,
    txn_offset_commit_response as offsets, write_txn_markers_response as markers,
};

use super::{Context, Show, any_order, error, time};

by_field! {
    m::AddPartitionsToTxnResponse {
        throttle_time_ms, error_code: error, results_by_transaction: any_order,
        results_by_topic_v3_and_below: any_order,
    }
    add::AddPartitionsToTxnResult { transactional_id, topic_results: any_order }
    add::AddPartitionsToTxnTopicResult { name, results_by_partition: any_order }
    add::AddPartitionsToTxnPartitionResult { partition_index, partition_error_code: error }

    m::AddOffsetsToTxnResponse { throttle_time_ms, error_code: error }
    m::EndTxnResponse { throttle_time_ms, error_code: error, producer_id, producer_epoch }

    m::TxnOffsetCommitResponse { throttle_time_ms, topics: any_order }
    offsets::TxnOffsetCommitResponseTopic { name, partitions: any_order }
    offsets::TxnOffsetCommitResponsePartition { partition_index, error_code: error }

    m::WriteTxnMarkersResponse { markers }
    markers::WritableTxnMarkerResult { producer_id, topics: any_order }
    markers::WritableTxnMarkerTopicResult { name, partitions: any_order }
    markers::WritableTxnMarkerPartitionResult { partition_index, error_code: error }

    m::DescribeTransactionsResponse { throttle_time_ms, transaction_states }
    describe::TransactionState {
        error_code: error, transactional_id, transaction_state, transaction_timeout_ms,
        transaction_start_time_ms: time, producer_id, producer_epoch, topics: any_order,
    }
    describe::TopicData { topic, partitions: any_order }

    m::ListTransactionsResponse {
        throttle_time_ms, error_code: error, unknown_state_filters: any_order,
        transaction_states: any_order,
    }
    list::TransactionState { transactional_id, producer_id, transaction_state }
}

impl Show for TransactionalId {
    fn show(&self, context: &Context) -> String {
        self.0.show(context)
    }
}
