//! Requests about transactions.

use super::*;

pub(crate) const ADD_PARTITIONS_TO_TXN: Shape = {
    const TRANSACTION: Shape = Struct(&[
        field("transactional_id", Text),
        field("producer_id", INT64),
        field("producer_epoch", INT16),
        field("verify_only", BOOL),
        field("topics", Array(&TOPIC_PARTITIONS)),
    ]);
    Struct(&[
        field("transactions", Array(&TRANSACTION)).since(4),
        field("transactional_id", Text).until(3),
        field("producer_id", INT64).until(3),
        field("producer_epoch", INT16).until(3),
        field("topics", Array(&TOPIC_PARTITIONS)).until(3),
    ])
};

pub(crate) const ADD_OFFSETS_TO_TXN: Shape = Struct(&[
    field("transactional_id", Text),
    field("producer_id", INT64),
    field("producer_epoch", INT16),
    field("group_id", Text),
]);

pub(crate) const END_TXN: Shape = Struct(&[
    field("transactional_id", Text),
    field("producer_id", INT64),
    field("producer_epoch", INT16),
    field("committed", BOOL),
]);

pub(crate) const WRITE_TXN_MARKERS: Shape = {
    const MARKER: Shape = Struct(&[
        field("producer_id", INT64),
        field("producer_epoch", INT16),
        field("transaction_result", BOOL),
        field("topics", Array(&TOPIC_PARTITIONS)),
        field("coordinator_epoch", INT32),
    ]);
    Struct(&[field("markers", Array(&MARKER))])
};

pub(crate) const TXN_OFFSET_COMMIT: Shape = {
    const PARTITION: Shape = Struct(&[
        field("partition_index", INT32),
        field("committed_offset", INT64),
        field("committed_leader_epoch", INT32).since(2),
        field("committed_metadata", Text),
    ]);
    const TOPIC: Shape = Struct(&[field("name", Text), field("partitions", Array(&PARTITION))]);
    Struct(&[
        field("transactional_id", Text),
        field("group_id", Text),
        field("producer_id", INT64),
        field("producer_epoch", INT16),
        field("generation_id", INT32).since(3),
        field("member_id", Text).since(3),
        field("group_instance_id", Text).since(3),
        field("topics", Array(&TOPIC)),
    ])
};

pub(crate) const DESCRIBE_TRANSACTIONS: Shape = Struct(&[field("transactional_ids", Array(&Text))]);

pub(crate) const LIST_TRANSACTIONS: Shape = Struct(&[
    field("state_filters", Array(&Text)),
    field("producer_id_filters", Array(&INT64)),
    field("duration_filter", INT64).since(1),
    field("transactional_id_pattern", Text).since(2),
]);
