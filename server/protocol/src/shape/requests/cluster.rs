//! Requests about replicas, leaders and the cluster's members.

use super::*;

pub(crate) const LIST_PARTITION_REASSIGNMENTS: Shape =
    Struct(&[field("timeout_ms", INT32), field("topics", Array(&TOPIC_PARTITIONS))]);

pub(crate) const ALTER_PARTITION_REASSIGNMENTS: Shape = {
    const PARTITION: Shape =
        Struct(&[field("partition_index", INT32), field("replicas", Array(&INT32))]);
    const TOPIC: Shape = Struct(&[field("name", Text), field("partitions", Array(&PARTITION))]);
    Struct(&[
        field("timeout_ms", INT32),
        field("allow_replication_factor_change", BOOL).since(1),
        field("topics", Array(&TOPIC)),
    ])
};

pub(crate) const ELECT_LEADERS: Shape = Struct(&[
    field("election_type", INT8).since(1),
    field("topic_partitions", Array(&TOPIC_PARTITIONS)),
    field("timeout_ms", INT32),
]);

pub(crate) const UNREGISTER_BROKER: Shape = Struct(&[field("broker_id", INT32)]);

pub(crate) const ALTER_REPLICA_LOG_DIRS: Shape = {
    const DIR: Shape = Struct(&[field("path", Text), field("topics", Array(&TOPIC_PARTITIONS))]);
    Struct(&[field("dirs", Array(&DIR))])
};

pub(crate) const DESCRIBE_QUORUM: Shape = {
    const PARTITION: Shape = Struct(&[field("partition_index", INT32)]);
    const TOPIC: Shape =
        Struct(&[field("topic_name", Text), field("partitions", Array(&PARTITION))]);
    Struct(&[field("topics", Array(&TOPIC))])
};

pub(crate) const REMOVE_RAFT_VOTER: Shape = Struct(&[
    field("cluster_id", Text),
    field("voter_id", INT32),
    field("voter_directory_id", UUID),
]);
