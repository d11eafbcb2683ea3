//! TxnOffsetCommit: offsets that count once their transaction commits.

use kafka_protocol::ResponseError::{self, NotCoordinator, UnknownTopicOrPartition};
use kafka_protocol::messages::txn_offset_commit_response::{
    TxnOffsetCommitResponsePartition, TxnOffsetCommitResponseTopic,
};
use kafka_protocol::messages::{TxnOffsetCommitRequest, TxnOffsetCommitResponse};
use skidway_cluster::acl::{Operation, ResourceType};
use skidway_coordinator::{Caller, Commit, CommitOffset, Coordinator, Result};
use skidway_hosting::Applicant;

use super::coordinators::{kept, member, route};
use super::offset_commit::Offsets;
use super::transactions::{known_refusal, producer, protocol};
use super::{Access, Call, Outcome};

const LOADING_SINCE: i16 = 2;
const ABORTABLE_SINCE: i16 = 4;
const SECOND_PROTOCOL_SINCE: i16 = 5;

pub(super) async fn handle(
    call: Call<'_>,
    access: Access<'_>,
    request: TxnOffsetCommitRequest,
) -> Outcome {
    let (view, mut offsets) = (call.core.view(), Offsets::default());
    let right = access
        .check(Operation::Write, ResourceType::TransactionalId, &request.transactional_id)
        .and_then(|()| access.check(Operation::Read, ResourceType::Group, &request.group_id));
    for topic in &request.topics {
        let right = right.and_then(|()| access.check_topic(Operation::Read, &topic.name));
        let found =
            right.and_then(|()| view.image.topic(&topic.name).ok_or(UnknownTopicOrPartition));
        for it in &topic.partitions {
            let position = (it.committed_offset, it.committed_leader_epoch);
            offsets.add(found, it.partition_index, position, &it.committed_metadata);
        }
    }
    let outcomes = match offsets.take_known() {
        Some(known) => {
            commit(call, &request, known).await.map_err(|error| known_error(call, error))
        }
        None => Ok(Vec::new()),
    };
    let mut codes = offsets.codes(outcomes);
    let topics = request.topics.into_iter().map(|topic| {
        let partitions = topic.partitions.iter().zip(&mut codes).map(|(partition, code)| {
            TxnOffsetCommitResponsePartition::default()
                .with_partition_index(partition.partition_index)
                .with_error_code(code)
        });
        TxnOffsetCommitResponseTopic::default()
            .with_partitions(partitions.collect())
            .with_name(topic.name)
    });
    call.reply(&TxnOffsetCommitResponse::default().with_topics(topics.collect()))
}

async fn commit(
    call: Call<'_>,
    request: &TxnOffsetCommitRequest,
    offsets: Vec<CommitOffset>,
) -> Result<Vec<Result<()>>> {
    let applicant = Applicant {
        transactional_id: kept(&request.transactional_id),
        producer: producer(request.producer_id, request.producer_epoch),
        protocol: protocol(call, SECOND_PROTOCOL_SINCE),
    };
    let caller = Caller {
        member: member(&request.member_id, request.group_instance_id.as_ref()),
        generation: request.generation_id,
        knows_member_epochs: true,
    };
    let (group, commit) = (kept(&request.group_id), Commit { caller, retention_ms: None, offsets });
    let (owner, id) = route::<Coordinator>(&call.core.view(), &group)?;
    let asked = call.core.mailbox(owner).ask(async move |owner| {
        owner.hosting.commit_in_transaction(id, &applicant, &group, commit).await
    });
    asked.await.unwrap_or(Err(NotCoordinator))
}

fn known_error(call: Call<'_>, error: ResponseError) -> ResponseError {
    match error {
        // Clients retry this one without looking for the group's coordinator again.
        ResponseError::ConcurrentTransactions if call.version >= LOADING_SINCE => {
            ResponseError::CoordinatorLoadInProgress
        }
        ResponseError::ConcurrentTransactions => ResponseError::CoordinatorNotAvailable,
        other => known_refusal(call, other, ABORTABLE_SINCE),
    }
}
