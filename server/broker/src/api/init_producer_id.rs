//! InitProducerId: a new id for an idempotent producer, or a new epoch for a transactional one.

use kafka_protocol::ResponseError;
use kafka_protocol::messages::{
    InitProducerIdRequest, InitProducerIdResponse, ProducerId, TransactionalId,
};
use skidway_cluster::acl::{Operation, ResourceType};
use skidway_coordinator::Producer;

use super::transactions::{self, known_fencing, producer};
use super::{Access, Call, Outcome};

const FENCED_SINCE: i16 = 4;

pub(super) async fn handle(
    call: Call<'_>,
    access: Access<'_>,
    request: InitProducerIdRequest,
) -> Outcome {
    let (claimed, timeout_ms) =
        (producer(request.producer_id, request.producer_epoch), request.transaction_timeout_ms);
    let claims = (claimed.id != -1).then_some(claimed);
    let given = match (check(&access, request.transactional_id.as_ref()), &request.transactional_id)
    {
        (Err(error), _) => Err(error),
        _ if claims.is_some() == (claimed.epoch == -1) => Err(ResponseError::InvalidRequest),
        (_, Some(id)) => {
            transactions::request(call, id, move |it, now, id| it.init(now, id, timeout_ms, claims))
                .await
        }
        (_, None) => (call.core.node.producer_id().await)
            .map(|id| Producer { id, epoch: 0 })
            .ok_or(ResponseError::CoordinatorLoadInProgress),
    };
    let response = InitProducerIdResponse::default();
    call.reply(&match known_fencing(call, given, FENCED_SINCE) {
        Ok(it) => response.with_producer_id(ProducerId(it.id)).with_producer_epoch(it.epoch),
        Err(error) => response.with_error_code(error.code()).with_producer_epoch(-1),
    })
}

/// An idempotent producer needs no more than the right to write to some topic (KIP-679).
fn check(access: &Access<'_>, id: Option<&TransactionalId>) -> Result<(), ResponseError> {
    match id {
        Some(id) => access.check(Operation::Write, ResourceType::TransactionalId, id),
        None if access.has_on_some(Operation::Write, ResourceType::Topic) => Ok(()),
        None => access.check_cluster(Operation::IdempotentWrite),
    }
}
