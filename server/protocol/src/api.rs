//! The one table of served APIs. What is advertised and what is decoded both come from it.

use bytes::Bytes;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::api_versions_response::ApiVersion;
use kafka_protocol::messages::{self, ApiKey, ApiVersionsResponse};
use kafka_protocol::protocol::{Decodable, Message, VersionRange};

use crate::shape::{Shape, requests};
use crate::{Cause, Reply, encode};

pub(crate) struct Api {
    pub(crate) key: ApiKey,
    pub(crate) versions: VersionRange,
    pub(crate) shape: Shape,
    pub(crate) decode: fn(&mut Bytes, i16) -> Result<Request, Cause>,
}

macro_rules! served {
    ($($key:ident($request:ident) => $shape:ident,)*) => {
        /// A request to one of the served APIs.
        #[derive(Clone, Debug, PartialEq)]
        pub enum Request {
            $($key(messages::$request),)*
        }

        pub(crate) const SERVED: &[Api] = &[$(Api {
            key: ApiKey::$key,
            versions: messages::$request::VERSIONS,
            shape: requests::$shape,
            decode: |body, version| Ok(Request::$key(Decodable::decode(body, version)?)),
        },)*];
    };
}

served! {
    Produce(ProduceRequest) => PRODUCE,
    Fetch(FetchRequest) => FETCH,
    ListOffsets(ListOffsetsRequest) => LIST_OFFSETS,
    Metadata(MetadataRequest) => METADATA,
    FindCoordinator(FindCoordinatorRequest) => FIND_COORDINATOR,
    ApiVersions(ApiVersionsRequest) => API_VERSIONS,
    CreateTopics(CreateTopicsRequest) => CREATE_TOPICS,
    DeleteTopics(DeleteTopicsRequest) => DELETE_TOPICS,
    InitProducerId(InitProducerIdRequest) => INIT_PRODUCER_ID,
    OffsetForLeaderEpoch(OffsetForLeaderEpochRequest) => OFFSET_FOR_LEADER_EPOCH,
    OffsetCommit(OffsetCommitRequest) => OFFSET_COMMIT,
    OffsetFetch(OffsetFetchRequest) => OFFSET_FETCH,
    JoinGroup(JoinGroupRequest) => JOIN_GROUP,
    Heartbeat(HeartbeatRequest) => HEARTBEAT,
    LeaveGroup(LeaveGroupRequest) => LEAVE_GROUP,
    SyncGroup(SyncGroupRequest) => SYNC_GROUP,
    DescribeGroups(DescribeGroupsRequest) => DESCRIBE_GROUPS,
    ListGroups(ListGroupsRequest) => LIST_GROUPS,
    DeleteGroups(DeleteGroupsRequest) => DELETE_GROUPS,
    OffsetDelete(OffsetDeleteRequest) => OFFSET_DELETE,
    ConsumerGroupHeartbeat(ConsumerGroupHeartbeatRequest) => CONSUMER_GROUP_HEARTBEAT,
    ConsumerGroupDescribe(ConsumerGroupDescribeRequest) => CONSUMER_GROUP_DESCRIBE,
    DeleteRecords(DeleteRecordsRequest) => DELETE_RECORDS,
    DescribeConfigs(DescribeConfigsRequest) => DESCRIBE_CONFIGS,
    AlterConfigs(AlterConfigsRequest) => ALTER_CONFIGS,
    IncrementalAlterConfigs(IncrementalAlterConfigsRequest) => INCREMENTAL_ALTER_CONFIGS,
    ListConfigResources(ListConfigResourcesRequest) => LIST_CONFIG_RESOURCES,
    CreatePartitions(CreatePartitionsRequest) => CREATE_PARTITIONS,
    DescribeCluster(DescribeClusterRequest) => DESCRIBE_CLUSTER,
    DescribeLogDirs(DescribeLogDirsRequest) => DESCRIBE_LOG_DIRS,
    DescribeTopicPartitions(DescribeTopicPartitionsRequest) => DESCRIBE_TOPIC_PARTITIONS,
    DescribeProducers(DescribeProducersRequest) => DESCRIBE_PRODUCERS,
    ListPartitionReassignments(ListPartitionReassignmentsRequest) => LIST_PARTITION_REASSIGNMENTS,
    AlterPartitionReassignments(AlterPartitionReassignmentsRequest) => ALTER_PARTITION_REASSIGNMENTS,
    ElectLeaders(ElectLeadersRequest) => ELECT_LEADERS,
    UnregisterBroker(UnregisterBrokerRequest) => UNREGISTER_BROKER,
    AlterReplicaLogDirs(AlterReplicaLogDirsRequest) => ALTER_REPLICA_LOG_DIRS,
    DescribeQuorum(DescribeQuorumRequest) => DESCRIBE_QUORUM,
    RemoveRaftVoter(RemoveRaftVoterRequest) => REMOVE_RAFT_VOTER,
    AddPartitionsToTxn(AddPartitionsToTxnRequest) => ADD_PARTITIONS_TO_TXN,
    AddOffsetsToTxn(AddOffsetsToTxnRequest) => ADD_OFFSETS_TO_TXN,
    EndTxn(EndTxnRequest) => END_TXN,
    WriteTxnMarkers(WriteTxnMarkersRequest) => WRITE_TXN_MARKERS,
    TxnOffsetCommit(TxnOffsetCommitRequest) => TXN_OFFSET_COMMIT,
    DescribeTransactions(DescribeTransactionsRequest) => DESCRIBE_TRANSACTIONS,
    ListTransactions(ListTransactionsRequest) => LIST_TRANSACTIONS,
    DescribeAcls(DescribeAclsRequest) => DESCRIBE_ACLS,
    DescribeClientQuotas(DescribeClientQuotasRequest) => DESCRIBE_CLIENT_QUOTAS,
    DescribeUserScramCredentials(DescribeUserScramCredentialsRequest) => DESCRIBE_USER_SCRAM_CREDENTIALS,
    SaslHandshake(SaslHandshakeRequest) => SASL_HANDSHAKE,
    SaslAuthenticate(SaslAuthenticateRequest) => SASL_AUTHENTICATE,
    CreateAcls(CreateAclsRequest) => CREATE_ACLS,
    DeleteAcls(DeleteAclsRequest) => DELETE_ACLS,
    AlterClientQuotas(AlterClientQuotasRequest) => ALTER_CLIENT_QUOTAS,
    AlterUserScramCredentials(AlterUserScramCredentialsRequest) => ALTER_USER_SCRAM_CREDENTIALS,
}

impl Api {
    pub(crate) fn with_key(key: i16) -> Option<&'static Self> {
        SERVED.iter().find(|api| api.key as i16 == key)
    }

    fn advertised(&self) -> ApiVersion {
        let min_version = match self.key {
            // Unless it sees v0 here, librdkafka before 2.11.1 silently stops compressing.
            ApiKey::Produce => 0,
            _ => self.versions.min,
        };
        ApiVersion::default()
            .with_api_key(self.key as i16)
            .with_min_version(min_version)
            .with_max_version(self.versions.max)
    }
}

/// The list for an ApiVersions response.
pub fn advertised_apis() -> Vec<ApiVersion> {
    SERVED.iter().map(Api::advertised).collect()
}

/// Answers [`crate::DecodeError::UnknownApiVersionsVersion`] in version 0, which every client reads,
/// with the versions of ApiVersions that it may try instead.
pub fn api_versions_fallback(correlation_id: i32) -> Reply {
    let own_range = SERVED.iter().filter(|api| api.key == ApiKey::ApiVersions).map(Api::advertised);
    let response = ApiVersionsResponse::default()
        .with_error_code(ResponseError::UnsupportedVersion.code())
        .with_api_keys(own_range.collect());
    encode(correlation_id, 0, &response).expect("version 0 has both fields")
}
