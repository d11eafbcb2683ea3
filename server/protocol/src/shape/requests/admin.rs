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

pub(crate) const CREATE_PARTITIONS: Shape = {
    const ASSIGNMENT: Shape = Struct(&[field("broker_ids", Array(&INT32))]);
    const TOPIC: Shape = Struct(&[
        field("name", Text),
        field("count", INT32),
        field("assignments", Array(&ASSIGNMENT)),
    ]);
    Struct(&[
        field("topics", Array(&TOPIC)),
        field("timeout_ms", INT32),
        field("validate_only", BOOL),
    ])
};

pub(crate) const DESCRIBE_CONFIGS: Shape = {
    const RESOURCE: Shape = Struct(&[
        field("resource_type", INT8),
        field("resource_name", Text),
        field("configuration_keys", Array(&Text)),
    ]);
    Struct(&[
        field("resources", Array(&RESOURCE)),
        field("include_synonyms", BOOL),
        field("include_documentation", BOOL).since(3),
    ])
};

pub(crate) const ALTER_CONFIGS: Shape = {
    const CONFIG: Shape = Struct(&[field("name", Text), field("value", Text)]);
    const RESOURCE: Shape = Struct(&[
        field("resource_type", INT8),
        field("resource_name", Text),
        field("configs", Array(&CONFIG)),
    ]);
    Struct(&[field("resources", Array(&RESOURCE)), field("validate_only", BOOL)])
};

pub(crate) const INCREMENTAL_ALTER_CONFIGS: Shape = {
    const CONFIG: Shape =
        Struct(&[field("name", Text), field("config_operation", INT8), field("value", Text)]);
    const RESOURCE: Shape = Struct(&[
        field("resource_type", INT8),
        field("resource_name", Text),
        field("configs", Array(&CONFIG)),
    ]);
    Struct(&[field("resources", Array(&RESOURCE)), field("validate_only", BOOL)])
};

pub(crate) const LIST_CONFIG_RESOURCES: Shape =
    Struct(&[field("resource_types", Array(&INT8)).since(1)]);

pub(crate) const DESCRIBE_CLUSTER: Shape = Struct(&[
    field("include_cluster_authorized_operations", BOOL),
    field("endpoint_type", INT8).since(1),
    field("include_fenced_brokers", BOOL).since(2),
]);

pub(crate) const DESCRIBE_LOG_DIRS: Shape = Struct(&[field("topics", Array(&TOPIC_PARTITIONS))]);

pub(crate) const DESCRIBE_TOPIC_PARTITIONS: Shape = {
    const TOPIC: Shape = Struct(&[field("name", Text)]);
    const CURSOR: Shape = Struct(&[field("topic_name", Text), field("partition_index", INT32)]);
    Struct(&[
        field("topics", Array(&TOPIC)),
        field("response_partition_limit", INT32),
        field("cursor", Optional(&CURSOR)),
    ])
};

pub(crate) const DESCRIBE_PRODUCERS: Shape = Struct(&[field("topics", Array(&TOPIC_PARTITIONS))]);
