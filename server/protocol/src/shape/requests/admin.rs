//! Requests about topics, settings and the cluster.

use super::*;

pub(crate) const CREATE_TOPICS: Shape = {
    const ASSIGNMENT: Shape =
        Struct(&[field("partition_index", INT32), field("broker_ids", Array(&INT32))]);
    const CONFIG: Shape = Struct(&[field("name", Text), field("value", Text)]);
    const TOPIC: Shape = Struct(&[
        field("name", Text),
        field("num_partitions", INT32),
        field("replication_factor", INT16),
        field("assignments", Array(&ASSIGNMENT)),
        field("configs", Array(&CONFIG)),
    ]);
    Struct(&[
        field("topics", Array(&TOPIC)),
        field("timeout_ms", INT32),
        field("validate_only", BOOL),
    ])
};

pub(crate) const DELETE_TOPICS: Shape = {
    const TOPIC: Shape = Struct(&[field("name", Text), field("topic_id", UUID)]);
    Struct(&[
        field("topics", Array(&TOPIC)).since(6),
        field("topic_names", Array(&Text)).until(5),
        field("timeout_ms", INT32),
    ])
};

pub(crate) const DELETE_RECORDS: Shape = {
    const PARTITION: Shape = Struct(&[field("partition_index", INT32), field("offset", INT64)]);
    const TOPIC: Shape = Struct(&[field("name", Text), field("partitions", Array(&PARTITION))]);
    Struct(&[field("topics", Array(&TOPIC)), field("timeout_ms", INT32)])
};
