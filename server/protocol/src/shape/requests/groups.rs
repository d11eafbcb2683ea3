//! Requests about groups and their offsets.

use super::*;

pub(crate) const FIND_COORDINATOR: Shape = Struct(&[
    field("key", Text).until(3),
    field("key_type", INT8).since(1),
    field("coordinator_keys", Array(&Text)).since(4),
]);

pub(crate) const OFFSET_COMMIT: Shape = {
    const PARTITION: Shape = Struct(&[
        field("partition_index", INT32),
        field("committed_offset", INT64),
        field("committed_leader_epoch", INT32).since(6),
        field("committed_metadata", Text),
    ]);
    const TOPIC: Shape = Struct(&[field("name", Text), field("partitions", Array(&PARTITION))]);
    Struct(&[
        field("group_id", Text),
        field("generation_id_or_member_epoch", INT32),
        field("member_id", Text),
        field("group_instance_id", Text).since(7),
        field("retention_time_ms", INT64).until(4),
        field("topics", Array(&TOPIC)),
    ])
};

pub(crate) const OFFSET_FETCH: Shape = {
    const GROUP: Shape = Struct(&[
        field("group_id", Text),
        field("member_id", Text).since(9),
        field("member_epoch", INT32).since(9),
        field("topics", Array(&TOPIC_PARTITIONS)),
    ]);
    Struct(&[
        field("group_id", Text).until(7),
        field("topics", Array(&TOPIC_PARTITIONS)).until(7),
        field("groups", Array(&GROUP)).since(8),
        field("require_stable", BOOL).since(7),
    ])
};

pub(crate) const OFFSET_DELETE: Shape =
    Struct(&[field("group_id", Text), field("topics", Array(&TOPIC_PARTITIONS))]);

pub(crate) const JOIN_GROUP: Shape = {
    const PROTOCOL: Shape = Struct(&[field("name", Text), field("metadata", Blob)]);
    Struct(&[
        field("group_id", Text),
        field("session_timeout_ms", INT32),
        field("rebalance_timeout_ms", INT32).since(1),
        field("member_id", Text),
        field("group_instance_id", Text).since(5),
        field("protocol_type", Text),
        field("protocols", Array(&PROTOCOL)),
        field("reason", Text).since(8),
    ])
};

pub(crate) const SYNC_GROUP: Shape = {
    const ASSIGNMENT: Shape = Struct(&[field("member_id", Text), field("assignment", Blob)]);
    Struct(&[
        field("group_id", Text),
        field("generation_id", INT32),
        field("member_id", Text),
        field("group_instance_id", Text).since(3),
        field("protocol_type", Text).since(5),
        field("protocol_name", Text).since(5),
        field("assignments", Array(&ASSIGNMENT)),
    ])
};

pub(crate) const HEARTBEAT: Shape = Struct(&[
    field("group_id", Text),
    field("generation_id", INT32),
    field("member_id", Text),
    field("group_instance_id", Text).since(3),
]);

pub(crate) const LEAVE_GROUP: Shape = {
    const MEMBER: Shape = Struct(&[
        field("member_id", Text),
        field("group_instance_id", Text),
        field("reason", Text).since(5),
    ]);
    Struct(&[
        field("group_id", Text),
        field("member_id", Text).until(2),
        field("members", Array(&MEMBER)).since(3),
    ])
};

pub(crate) const DESCRIBE_GROUPS: Shape =
    Struct(&[field("groups", Array(&Text)), field("include_authorized_operations", BOOL).since(3)]);

pub(crate) const LIST_GROUPS: Shape = Struct(&[
    field("states_filter", Array(&Text)).since(4),
    field("types_filter", Array(&Text)).since(5),
]);

pub(crate) const DELETE_GROUPS: Shape = Struct(&[field("groups_names", Array(&Text))]);

pub(crate) const CONSUMER_GROUP_HEARTBEAT: Shape = {
    const TOPIC: Shape = Struct(&[field("topic_id", UUID), field("partitions", Array(&INT32))]);
    Struct(&[
        field("group_id", Text),
        field("member_id", Text),
        field("member_epoch", INT32),
        field("instance_id", Text),
        field("rack_id", Text),
        field("rebalance_timeout_ms", INT32),
        field("subscribed_topic_names", Array(&Text)),
        field("subscribed_topic_regex", Text).since(1),
        field("server_assignor", Text),
        field("topic_partitions", Array(&TOPIC)),
    ])
};

pub(crate) const CONSUMER_GROUP_DESCRIBE: Shape =
    Struct(&[field("group_ids", Array(&Text)), field("include_authorized_operations", BOOL)]);
