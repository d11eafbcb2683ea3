//! Requests that write and read records, and those that find the way to them.

use super::*;

pub(crate) const PRODUCE: Shape = {
    const PARTITION: Shape = Struct(&[field("index", INT32), field("records", Blob)]);
    const TOPIC: Shape = Struct(&[
        field("name", Text).until(12),
        field("topic_id", UUID).since(13),
        field("partition_data", Array(&PARTITION)),
    ]);
    Struct(&[
        field("transactional_id", Text),
        field("acks", INT16),
        field("timeout_ms", INT32),
        field("topic_data", Array(&TOPIC)),
    ])
};

pub(crate) const FETCH: Shape = {
    const PARTITION: Shape = Struct(&[
        field("partition", INT32),
        field("current_leader_epoch", INT32).since(9),
        field("fetch_offset", INT64),
        field("last_fetched_epoch", INT32).since(12),
        field("log_start_offset", INT64).since(5),
        field("partition_max_bytes", INT32),
        field("replica_directory_id", UUID).since(17).tag(0),
        field("high_watermark", INT64).since(18).tag(1),
    ]);
    const TOPIC: Shape = Struct(&[
        field("topic", Text).until(12),
        field("topic_id", UUID).since(13),
        field("partitions", Array(&PARTITION)),
    ]);
    const FORGOTTEN_TOPIC: Shape = Struct(&[
        field("topic", Text).until(12),
        field("topic_id", UUID).since(13),
        field("partitions", Array(&INT32)),
    ]);
    const REPLICA_STATE: Shape =
        Struct(&[field("replica_id", INT32), field("replica_epoch", INT64)]);
    Struct(&[
        field("replica_id", INT32).until(14),
        field("max_wait_ms", INT32),
        field("min_bytes", INT32),
        field("max_bytes", INT32),
        field("isolation_level", INT8),
        field("session_id", INT32).since(7),
        field("session_epoch", INT32).since(7),
        field("topics", Array(&TOPIC)),
        field("forgotten_topics_data", Array(&FORGOTTEN_TOPIC)).since(7),
        field("rack_id", Text).since(11),
        field("cluster_id", Text).tag(0),
        field("replica_state", REPLICA_STATE).since(15).tag(1),
    ])
};

pub(crate) const LIST_OFFSETS: Shape = {
    const PARTITION: Shape = Struct(&[
        field("partition_index", INT32),
        field("current_leader_epoch", INT32).since(4),
        field("timestamp", INT64),
        field("max_num_offsets", INT32).until(0),
    ]);
    const TOPIC: Shape = Struct(&[field("name", Text), field("partitions", Array(&PARTITION))]);
    Struct(&[
        field("replica_id", INT32),
        field("isolation_level", INT8).since(2),
        field("topics", Array(&TOPIC)),
        field("timeout_ms", INT32).since(10),
    ])
};

pub(crate) const METADATA: Shape = {
    const TOPIC: Shape = Struct(&[field("topic_id", UUID).since(10), field("name", Text)]);
    Struct(&[
        field("topics", Array(&TOPIC)),
        field("allow_auto_topic_creation", BOOL).since(4),
        field("include_cluster_authorized_operations", BOOL).since(8).until(10),
        field("include_topic_authorized_operations", BOOL).since(8),
    ])
};

pub(crate) const API_VERSIONS: Shape = Struct(&[
    field("client_software_name", Text).since(3),
    field("client_software_version", Text).since(3),
]);

pub(crate) const INIT_PRODUCER_ID: Shape = Struct(&[
    field("transactional_id", Text),
    field("transaction_timeout_ms", INT32),
    field("producer_id", INT64).since(3),
    field("producer_epoch", INT16).since(3),
]);

pub(crate) const OFFSET_FOR_LEADER_EPOCH: Shape = {
    const PARTITION: Shape = Struct(&[
        field("partition", INT32),
        field("current_leader_epoch", INT32),
        field("leader_epoch", INT32),
    ]);
    const TOPIC: Shape = Struct(&[field("topic", Text), field("partitions", Array(&PARTITION))]);
    Struct(&[field("replica_id", INT32).since(3), field("topics", Array(&TOPIC))])
};
