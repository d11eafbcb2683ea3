//! One file for each of Kafka's APIs. A handler translates, delegates, and translates back.

mod access;
mod acls;
mod add_offsets_to_txn;
mod add_partitions_to_txn;
mod alter_client_quotas;
mod alter_configs;
mod alter_partition_reassignments;
mod alter_replica_log_dirs;
mod alter_user_scram_credentials;
mod api_versions;
mod audit;
mod configs;
mod consumer_group_describe;
mod consumer_group_heartbeat;
mod coordinators;
mod create_acls;
mod create_partitions;
mod create_topics;
mod delete_acls;
mod delete_groups;
mod delete_records;
mod delete_topics;
mod denials;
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
mod dispatch;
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
mod sasl_authenticate;
mod sasl_handshake;
mod scatter;
mod sync_group;
mod topology;
mod transactions;
mod txn_offset_commit;
mod unregister_broker;
mod write_txn_markers;

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::LocalBoxFuture;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::ApiKey;
use kafka_protocol::protocol::{Encodable, HeaderVersion, StrBytes};
use skidway_protocol::{Decoded, encode};

use self::access::Access;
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
    api: ApiKey,
    version: i16,
    correlation_id: i32,
    started: Instant,
    /// Whether the request takes memory that large ones may be waiting for.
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
        api: decoded.api,
        version: decoded.header.request_api_version,
        correlation_id: decoded.header.correlation_id,
        started: Instant::now(),
        holds_memory: memory.is_large(),
    };
    let client_id = decoded.header.client_id.unwrap_or_default();
    dispatch::dispatch(call, client_id, decoded.request, memory)
}

fn text(text: impl ToString) -> StrBytes {
    StrBytes::from_string(text.to_string())
}
