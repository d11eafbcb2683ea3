//! The responses about deleting records.

use kafka_protocol::messages::{DeleteRecordsResponse, delete_records_response as delete};

use super::{Context, Show, any_order, error};

by_field! {
    DeleteRecordsResponse { throttle_time_ms, topics: any_order }
    delete::DeleteRecordsTopicResult { name, partitions: any_order }
    delete::DeleteRecordsPartitionResult { partition_index, error_code: error, low_watermark }
}
