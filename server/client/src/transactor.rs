//! The requests of one transactional producer. Like [`request`], it neither sends nor retries.

use bytes::Bytes;
use kafka_protocol::messages::add_partitions_to_txn_request::{
    AddPartitionsToTxnTopic, AddPartitionsToTxnTransaction,
};
use kafka_protocol::messages::txn_offset_commit_request::{
    TxnOffsetCommitRequestPartition, TxnOffsetCommitRequestTopic,
};
use kafka_protocol::messages::write_txn_markers_request::{
    WritableTxnMarker, WritableTxnMarkerTopic,
};
use kafka_protocol::messages::{
    AddOffsetsToTxnRequest, AddPartitionsToTxnRequest, DescribeTransactionsRequest, EndTxnRequest,
    FindCoordinatorRequest, GroupId, InitProducerIdRequest, ProduceRequest, ProducerId,
    TransactionalId, TxnOffsetCommitRequest, WriteTxnMarkersRequest,
};

use crate::{Topic, request};

const TRANSACTION_KEY: i8 = 1;
const MANY_TRANSACTIONS_SINCE: i16 = 4;

#[derive(Clone, Debug)]
pub struct Transactor {
    pub id: TransactionalId,
    /// Both are -1 until a coordinator has given them.
    pub producer_id: ProducerId,
    pub epoch: i16,
}

impl Transactor {
    pub fn named(id: &str) -> Self {
        Self { id: TransactionalId(id.to_owned().into()), producer_id: ProducerId(-1), epoch: -1 }
    }

    pub fn in_epoch(&self, epoch: i16) -> Self {
        Self { epoch, ..self.clone() }
    }

    /// From version 4.
    pub fn find_coordinator(&self) -> FindCoordinatorRequest {
        let request = FindCoordinatorRequest::default().with_key_type(TRANSACTION_KEY);
        request.with_coordinator_keys(vec![self.id.0.clone()])
    }

    /// It claims the producer id and epoch that it has.
    pub fn init(&self, timeout_ms: i32) -> InitProducerIdRequest {
        InitProducerIdRequest::default()
            .with_transactional_id(Some(self.id.clone()))
            .with_transaction_timeout_ms(timeout_ms)
            .with_producer_id(self.producer_id)
            .with_producer_epoch(self.epoch)
    }

    pub fn add(
        &self,
        version: i16,
        topic: &Topic,
        partitions: &[i32],
    ) -> AddPartitionsToTxnRequest {
        let topic = AddPartitionsToTxnTopic::default().with_name(topic.name.clone());
        let topics = vec![topic.with_partitions(partitions.into())];
        let request = AddPartitionsToTxnRequest::default();
        if version < MANY_TRANSACTIONS_SINCE {
            return request
                .with_v3_and_below_transactional_id(self.id.clone())
                .with_v3_and_below_producer_id(self.producer_id)
                .with_v3_and_below_producer_epoch(self.epoch)
                .with_v3_and_below_topics(topics);
        }
        let transaction = AddPartitionsToTxnTransaction::default()
            .with_transactional_id(self.id.clone())
            .with_producer_id(self.producer_id)
            .with_producer_epoch(self.epoch);
        request.with_transactions(vec![transaction.with_topics(topics)])
    }

    pub fn add_offsets(&self, group: &GroupId) -> AddOffsetsToTxnRequest {
        AddOffsetsToTxnRequest::default()
            .with_transactional_id(self.id.clone())
            .with_producer_id(self.producer_id)
            .with_producer_epoch(self.epoch)
            .with_group_id(group.clone())
    }

    pub fn produce(
        &self,
        topic: &Topic,
        batches: impl IntoIterator<Item = (i32, Bytes)>,
    ) -> ProduceRequest {
        request::produce(topic, batches).with_transactional_id(Some(self.id.clone()))
    }

    /// As no member of the group.
    pub fn commit_offset(
        &self,
        group: &GroupId,
        topic: &Topic,
        partition: i32,
        offset: i64,
    ) -> TxnOffsetCommitRequest {
        let partition = TxnOffsetCommitRequestPartition::default().with_partition_index(partition);
        let topic = TxnOffsetCommitRequestTopic::default().with_name(topic.name.clone());
        TxnOffsetCommitRequest::default()
            .with_transactional_id(self.id.clone())
            .with_producer_id(self.producer_id)
            .with_producer_epoch(self.epoch)
            .with_group_id(group.clone())
            .with_topics(vec![topic.with_partitions(vec![partition.with_committed_offset(offset)])])
    }

    pub fn end(&self, commits: bool) -> EndTxnRequest {
        EndTxnRequest::default()
            .with_transactional_id(self.id.clone())
            .with_producer_id(self.producer_id)
            .with_producer_epoch(self.epoch)
            .with_committed(commits)
    }

    /// An operator's, which passes the coordinator by.
    pub fn abort_in(
        &self,
        topic: &Topic,
        partition: i32,
        coordinator_epoch: i32,
    ) -> WriteTxnMarkersRequest {
        let topic = WritableTxnMarkerTopic::default().with_name(topic.name.clone());
        let marker = WritableTxnMarker::default()
            .with_producer_id(self.producer_id)
            .with_producer_epoch(self.epoch)
            .with_coordinator_epoch(coordinator_epoch)
            .with_topics(vec![topic.with_partition_indexes(vec![partition])]);
        WriteTxnMarkersRequest::default().with_markers(vec![marker])
    }

    pub fn describe(&self) -> DescribeTransactionsRequest {
        DescribeTransactionsRequest::default().with_transactional_ids(vec![self.id.clone()])
    }
}
