//! One file for each of Kafka's APIs. A handler translates, delegates, and translates back.

mod add_offsets_to_txn;
mod add_partitions_to_txn;
mod alter_configs;
mod alter_partition_reassignments;
mod alter_replica_log_dirs;
mod api_versions;
mod configs;
mod consumer_group_describe;
mod consumer_group_heartbeat;
mod coordinators;
mod create_partitions;
mod create_topics;
mod delete_groups;
mod delete_records;
mod delete_topics;
mod describe_acls;
mod describe_client_quotas;
mod describe_cluster;
mod describe_configs;
mod describe_groups;
mod describe_log_dirs;
mod describe_producers;
mod describe_quorum;
mod describe_topic_partitions;
mod describe_transactions;
mod describe_user_scram_credentials;
mod elect_leaders;
mod end_txn;
mod fetch;
mod find_coordinator;
mod heartbeat;
mod incremental_alter_configs;
mod init_producer_id;
mod internal_topics;
mod join_group;
mod leader_hints;
mod leave_group;
mod list_config_resources;
mod list_groups;
mod list_offsets;
mod list_partition_reassignments;
mod list_transactions;
mod metadata;
mod offset_commit;
mod offset_delete;
mod offset_fetch;
mod offset_for_leader_epoch;
mod produce;
mod remove_raft_voter;
mod scatter;
mod sync_group;
mod topology;
mod transactions;
mod txn_offset_commit;
mod unregister_broker;
mod write_txn_markers;

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_lite::FutureExt;
use futures_util::future::LocalBoxFuture;
use kafka_protocol::ResponseError;
use kafka_protocol::protocol::{Encodable, HeaderVersion, StrBytes};
use skidway_protocol::{Decoded, Request, encode};

pub(crate) use self::fetch::{SessionLimits, Sessions};
use crate::budget::Charge;
use crate::connection::{Answer, Connection, Hangup};
use crate::core::Core;

type Outcome = Result<Answer, Hangup>;

/// What a handler knows besides its request's body.
#[derive(Clone, Copy)]
struct Call<'a> {
    connection: &'a Connection,
    core: &'a Core,
    version: i16,
    correlation_id: i32,
    started: Instant,
    /// Whether the request takes memory that other connections could use.
    holds_memory: bool,
}

impl Call<'_> {
    fn reply(&self, response: &(impl Encodable + HeaderVersion)) -> Outcome {
        Ok(encode(self.correlation_id, self.version, response)?.into())
    }

    /// Waits until the reply budget has room for a reply of about this size.
    async fn reserve(&self, bytes: usize) -> Charge {
        let mut memory = Charge::default();
        self.connection.reply_memory.raise(&mut memory, bytes).await;
        memory
    }

    fn deadline(&self, timeout_ms: i32) -> Instant {
        self.started + Duration::from_millis(timeout_ms.try_into().unwrap_or(0))
    }

    /// Versions before `since` do not know KAFKA_STORAGE_ERROR, and would not retry it.
    fn known_error(&self, error: ResponseError, since: i16) -> ResponseError {
        match error {
            ResponseError::KafkaStorageError if self.version < since => {
                ResponseError::NotLeaderOrFollower
            }
            _ => error,
        }
    }
}

/// A Produce or an OffsetCommit is under way when this returns. Anything else starts when it is first polled.
pub(crate) fn start<'a>(
    connection: &'a Connection,
    decoded: Decoded,
    memory: &Arc<Charge>,
) -> LocalBoxFuture<'a, Outcome> {
    let call = Call {
        connection,
        core: &connection.core,
        version: decoded.header.request_api_version,
        correlation_id: decoded.header.correlation_id,
        started: Instant::now(),
        holds_memory: memory.is_shared(),
    };
    let client_id = decoded.header.client_id.unwrap_or_default();
    macro_rules! dispatch {
        ($($api:ident => $module:ident,)*) => {
            match decoded.request {
                Request::Produce(request) => produce::start(call, request, memory.clone()).boxed_local(),
                Request::OffsetCommit(request) => offset_commit::start(call, request).boxed_local(),
                Request::JoinGroup(request) => join_group::handle(call, client_id, request).boxed_local(),
                Request::ConsumerGroupHeartbeat(request) => {
                    consumer_group_heartbeat::handle(call, client_id, request).boxed_local()
                }
                $(Request::$api(request) => $module::handle(call, request).boxed_local(),)*
            }
        };
    }
    dispatch! {
        Fetch => fetch,
        ListOffsets => list_offsets,
        Metadata => metadata,
        FindCoordinator => find_coordinator,
        ApiVersions => api_versions,
        CreateTopics => create_topics,
        DeleteTopics => delete_topics,
        InitProducerId => init_producer_id,
        OffsetForLeaderEpoch => offset_for_leader_epoch,
        OffsetFetch => offset_fetch,
        Heartbeat => heartbeat,
        LeaveGroup => leave_group,
        SyncGroup => sync_group,
        DescribeGroups => describe_groups,
        ListGroups => list_groups,
        DeleteGroups => delete_groups,
        OffsetDelete => offset_delete,
        ConsumerGroupDescribe => consumer_group_describe,
        DeleteRecords => delete_records,
        DescribeConfigs => describe_configs,
        AlterConfigs => alter_configs,
        IncrementalAlterConfigs => incremental_alter_configs,
        ListConfigResources => list_config_resources,
        CreatePartitions => create_partitions,
        DescribeCluster => describe_cluster,
        DescribeLogDirs => describe_log_dirs,
        DescribeTopicPartitions => describe_topic_partitions,
        DescribeProducers => describe_producers,
        ListPartitionReassignments => list_partition_reassignments,
        AlterPartitionReassignments => alter_partition_reassignments,
        ElectLeaders => elect_leaders,
        UnregisterBroker => unregister_broker,
        AlterReplicaLogDirs => alter_replica_log_dirs,
        DescribeQuorum => describe_quorum,
        RemoveRaftVoter => remove_raft_voter,
        AddPartitionsToTxn => add_partitions_to_txn,
        AddOffsetsToTxn => add_offsets_to_txn,
        EndTxn => end_txn,
        WriteTxnMarkers => write_txn_markers,
        TxnOffsetCommit => txn_offset_commit,
        DescribeTransactions => describe_transactions,
        ListTransactions => list_transactions,
        DescribeAcls => describe_acls,
        DescribeClientQuotas => describe_client_quotas,
        DescribeUserScramCredentials => describe_user_scram_credentials,
    }
}

fn text(text: impl ToString) -> StrBytes {
    StrBytes::from_string(text.to_string())
}
