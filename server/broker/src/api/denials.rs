//! The replies to requests that are denied as a whole, before their handlers run.

use std::collections::BTreeSet;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::alter_client_quotas_response::{EntityData, EntryData};
use kafka_protocol::messages::alter_partition_reassignments_response::{
    ReassignablePartitionResponse, ReassignableTopicResponse,
};
use kafka_protocol::messages::alter_replica_log_dirs_response::{
    AlterReplicaLogDirPartitionResult, AlterReplicaLogDirTopicResult,
};
use kafka_protocol::messages::alter_user_scram_credentials_response::AlterUserScramCredentialsResult;
use kafka_protocol::messages::describe_user_scram_credentials_response::DescribeUserScramCredentialsResult;
use kafka_protocol::messages::list_partition_reassignments_response::{
    OngoingPartitionReassignment, OngoingTopicReassignment,
};
use kafka_protocol::messages::*;
use kafka_protocol::protocol::{Request, StrBytes};

use super::configs::Refusal;
use super::{create_acls, delete_acls, elect_leaders, join_group};

pub(super) trait Deniable: Request {
    fn denied(self, version: i16, error: ResponseError) -> Self::Response;
}

/// Each reply starts from its type's default and the error's code.
macro_rules! at_the_top {
    ($($request:ty $(=> $with_message:ident)?,)*) => {$(
        impl Deniable for $request {
            fn denied(self, _: i16, error: ResponseError) -> Self::Response {
                Self::Response::default().with_error_code(error.code())
                    $(.$with_message(why(error)))?
            }
        }
    )*};
}

at_the_top! {
    AddOffsetsToTxnRequest,
    DescribeAclsRequest => with_error_message,
    DescribeLogDirsRequest,
    DescribeQuorumRequest => with_error_message,
    EndTxnRequest,
    HeartbeatRequest,
    LeaveGroupRequest,
    ListConfigResourcesRequest,
    RemoveRaftVoterRequest => with_error_message,
    SyncGroupRequest,
    UnregisterBrokerRequest => with_error_message,
}

fn why(error: ResponseError) -> Option<StrBytes> {
    Some(Refusal::denied(error).message)
}

impl Deniable for JoinGroupRequest {
    fn denied(self, version: i16, error: ResponseError) -> JoinGroupResponse {
        join_group::response(version, skidway_coordinator::Joined::refused(error, "".into()))
    }
}

impl Deniable for CreateAclsRequest {
    fn denied(self, _: i16, error: ResponseError) -> CreateAclsResponse {
        create_acls::refusal(&self, Refusal::denied(error))
    }
}

impl Deniable for DeleteAclsRequest {
    fn denied(self, _: i16, error: ResponseError) -> DeleteAclsResponse {
        delete_acls::refusal(&self, Refusal::denied(error))
    }
}

impl Deniable for ElectLeadersRequest {
    fn denied(self, version: i16, error: ResponseError) -> ElectLeadersResponse {
        elect_leaders::refusal(self, version, Refusal::denied(error))
    }
}

impl Deniable for AlterPartitionReassignmentsRequest {
    fn denied(self, _: i16, error: ResponseError) -> AlterPartitionReassignmentsResponse {
        let refused = ReassignablePartitionResponse::default()
            .with_error_code(error.code())
            .with_error_message(why(error));
        let topics = self.topics.into_iter().map(|topic| {
            let indexes = topic.partitions.iter().map(|it| it.partition_index);
            ReassignableTopicResponse::default()
                .with_partitions(
                    indexes.map(|it| refused.clone().with_partition_index(it)).collect(),
                )
                .with_name(topic.name)
        });
        AlterPartitionReassignmentsResponse::default()
            .with_error_code(error.code())
            .with_error_message(why(error))
            .with_responses(topics.collect())
    }
}

impl Deniable for ListPartitionReassignmentsRequest {
    fn denied(self, _: i16, error: ResponseError) -> ListPartitionReassignmentsResponse {
        let blank = |index| OngoingPartitionReassignment::default().with_partition_index(index);
        let topics = self.topics.into_iter().flatten().map(|topic| {
            OngoingTopicReassignment::default()
                .with_name(topic.name)
                .with_partitions(topic.partition_indexes.into_iter().map(blank).collect())
        });
        ListPartitionReassignmentsResponse::default()
            .with_error_code(error.code())
            .with_error_message(why(error))
            .with_topics(topics.collect())
    }
}

impl Deniable for AlterReplicaLogDirsRequest {
    fn denied(self, _: i16, error: ResponseError) -> AlterReplicaLogDirsResponse {
        let refused = |index| {
            let result = AlterReplicaLogDirPartitionResult::default();
            result.with_partition_index(index).with_error_code(error.code())
        };
        let results = self.dirs.into_iter().flat_map(|dir| dir.topics).map(|topic| {
            AlterReplicaLogDirTopicResult::default()
                .with_topic_name(topic.name)
                .with_partitions(topic.partitions.into_iter().map(refused).collect())
        });
        AlterReplicaLogDirsResponse::default().with_results(results.collect())
    }
}

impl Deniable for DescribeClientQuotasRequest {
    fn denied(self, _: i16, error: ResponseError) -> DescribeClientQuotasResponse {
        let response = DescribeClientQuotasResponse::default().with_entries(None);
        response.with_error_code(error.code()).with_error_message(None)
    }
}

impl Deniable for AlterClientQuotasRequest {
    fn denied(self, _: i16, error: ResponseError) -> AlterClientQuotasResponse {
        let entries = self.entries.into_iter().map(|entry| {
            let entity = entry.entity.into_iter().map(|part| {
                let entity = EntityData::default().with_entity_type(part.entity_type);
                entity.with_entity_name(part.entity_name)
            });
            let entry = EntryData::default().with_entity(entity.collect());
            entry.with_error_code(error.code()).with_error_message(why(error))
        });
        AlterClientQuotasResponse::default().with_entries(entries.collect())
    }
}

impl Deniable for DescribeUserScramCredentialsRequest {
    fn denied(self, _: i16, error: ResponseError) -> DescribeUserScramCredentialsResponse {
        let refused = DescribeUserScramCredentialsResult::default()
            .with_error_code(error.code())
            .with_error_message(None);
        DescribeUserScramCredentialsResponse::default()
            .with_error_code(error.code())
            .with_error_message(None)
            .with_results(vec![refused; self.users.map_or(0, |users| users.len())])
    }
}

impl Deniable for AlterUserScramCredentialsRequest {
    fn denied(self, _: i16, error: ResponseError) -> AlterUserScramCredentialsResponse {
        let deleted = self.deletions.into_iter().map(|it| it.name);
        let users =
            BTreeSet::from_iter(deleted.chain(self.upsertions.into_iter().map(|it| it.name)));
        let results = users.into_iter().map(|user| {
            let result = AlterUserScramCredentialsResult::default().with_user(user);
            result.with_error_code(error.code()).with_error_message(why(error))
        });
        AlterUserScramCredentialsResponse::default().with_results(results.collect())
    }
}
