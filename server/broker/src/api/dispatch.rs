//! Each API's handler, and the right that it needs. The match is over every request that can be
//! decoded, and a row does not parse without its check, so no API is served without one.

use std::future::ready;
use std::sync::Arc;

use futures_lite::FutureExt;
use futures_util::future::LocalBoxFuture;
use kafka_protocol::protocol::StrBytes;
use skidway_cluster::acl::{CLUSTER_NAME, Operation, ResourceType};
use skidway_protocol::Request;

use super::denials::Deniable;
use super::*;

/// A check is one of these:
///
/// - `[anyone]`.
/// - `[Operation on Type]`, with `.field` for the resource's name, or several such. Without them
///   all, the handler does not run, and the reply is in `denials`.
/// - `[itemised]`, where part of a request may be denied, or part of a reply hidden. The handler
///   is given the [`Access`] to ask.
macro_rules! checked {
    ($call:ident, $request:ident, $handler:expr, [anyone]) => {
        $handler($call, $request).boxed_local()
    };
    ($call:ident, $request:ident, $handler:expr, [itemised]) => {
        $handler($call, Access::new($call), $request).boxed_local()
    };
    ($call:ident, $request:ident, $handler:expr,
     [$($operation:ident on $kind:ident $(.$field:ident)?),+]) => {{
        let access = Access::new($call);
        let verdict = Ok(())$(.and_then(|()| {
            let name = checked!(@name $request, $kind $(.$field)?);
            access.check(Operation::$operation, ResourceType::$kind, name)
        }))+;
        match verdict {
            Ok(()) => $handler($call, $request).boxed_local(),
            Err(error) => ready($call.reply(&$request.denied($call.version, error))).boxed_local(),
        }
    }};
    (@name $request:ident, Cluster) => { CLUSTER_NAME };
    (@name $request:ident, $kind:ident.$field:ident) => { $request.$field.as_str() };
}

pub(super) fn dispatch<'a>(
    call: Call<'a>,
    client_id: StrBytes,
    request: Request,
    memory: &Arc<Charge>,
) -> LocalBoxFuture<'a, Outcome> {
    macro_rules! table {
        ($($api:ident $check:tt => $handler:expr,)*) => {
            match request {
                $(Request::$api(request) => checked!(call, request, $handler, $check),)*
            }
        };
    }
    let produce = |call, access, request| produce::start(call, access, request, memory.clone());
    let join = |call, request| join_group::handle(call, client_id.clone(), request);
    let beat = |call, access, request| {
        consumer_group_heartbeat::handle(call, access, client_id.clone(), request)
    };
    table! {
        ApiVersions [anyone] => api_versions::handle,
        SaslHandshake [anyone] => sasl_handshake::handle,
        SaslAuthenticate [anyone] => sasl_authenticate::handle,

        Produce [itemised] => produce,
        Fetch [itemised] => fetch::handle,
        ListOffsets [itemised] => list_offsets::handle,
        OffsetForLeaderEpoch [itemised] => offset_for_leader_epoch::handle,
        DeleteRecords [itemised] => delete_records::handle,
        DescribeProducers [itemised] => describe_producers::handle,

        Metadata [itemised] => metadata::handle,
        DescribeTopicPartitions [itemised] => describe_topic_partitions::handle,
        CreateTopics [itemised] => create_topics::handle,
        CreatePartitions [itemised] => create_partitions::handle,
        DeleteTopics [itemised] => delete_topics::handle,

        DescribeConfigs [itemised] => describe_configs::handle,
        AlterConfigs [itemised] => alter_configs::handle,
        IncrementalAlterConfigs [itemised] => incremental_alter_configs::handle,
        ListConfigResources [DescribeConfigs on Cluster] => list_config_resources::handle,

        FindCoordinator [itemised] => find_coordinator::handle,
        JoinGroup [Read on Group.group_id] => join,
        SyncGroup [Read on Group.group_id] => sync_group::handle,
        Heartbeat [Read on Group.group_id] => heartbeat::handle,
        LeaveGroup [Read on Group.group_id] => leave_group::handle,
        ConsumerGroupHeartbeat [itemised] => beat,
        OffsetCommit [itemised] => offset_commit::start,
        OffsetFetch [itemised] => offset_fetch::handle,
        OffsetDelete [itemised] => offset_delete::handle,
        ListGroups [itemised] => list_groups::handle,
        DescribeGroups [itemised] => describe_groups::handle,
        ConsumerGroupDescribe [itemised] => consumer_group_describe::handle,
        DeleteGroups [itemised] => delete_groups::handle,

        InitProducerId [itemised] => init_producer_id::handle,
        AddPartitionsToTxn [itemised] => add_partitions_to_txn::handle,
        AddOffsetsToTxn [Write on TransactionalId.transactional_id, Read on Group.group_id]
            => add_offsets_to_txn::handle,
        TxnOffsetCommit [itemised] => txn_offset_commit::handle,
        EndTxn [Write on TransactionalId.transactional_id] => end_txn::handle,
        WriteTxnMarkers [itemised] => write_txn_markers::handle,
        DescribeTransactions [itemised] => describe_transactions::handle,
        ListTransactions [itemised] => list_transactions::handle,

        DescribeCluster [itemised] => describe_cluster::handle,
        DescribeLogDirs [Describe on Cluster] => describe_log_dirs::handle,
        AlterReplicaLogDirs [Alter on Cluster] => alter_replica_log_dirs::handle,
        ListPartitionReassignments [Describe on Cluster] => list_partition_reassignments::handle,
        AlterPartitionReassignments [Alter on Cluster] => alter_partition_reassignments::handle,
        ElectLeaders [Alter on Cluster] => elect_leaders::handle,
        UnregisterBroker [Alter on Cluster] => unregister_broker::handle,
        DescribeQuorum [Describe on Cluster] => describe_quorum::handle,
        RemoveRaftVoter [Alter on Cluster] => remove_raft_voter::handle,

        DescribeAcls [Describe on Cluster] => describe_acls::handle,
        CreateAcls [Alter on Cluster] => create_acls::handle,
        DeleteAcls [Alter on Cluster] => delete_acls::handle,
        DescribeClientQuotas [DescribeConfigs on Cluster] => describe_client_quotas::handle,
        AlterClientQuotas [AlterConfigs on Cluster] => alter_client_quotas::handle,
        DescribeUserScramCredentials [Describe on Cluster]
            => describe_user_scram_credentials::handle,
        AlterUserScramCredentials [Alter on Cluster] => alter_user_scram_credentials::handle,
    }
}
