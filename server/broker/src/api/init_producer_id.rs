//! InitProducerId: a new id for an idempotent producer. Ids come in blocks that the quorum has
//! recorded, so none is given twice, whatever crashes.

use kafka_protocol::ResponseError;
use kafka_protocol::messages::{InitProducerIdRequest, InitProducerIdResponse, ProducerId};

use super::{Call, Outcome};
use crate::node::Node;

pub(super) async fn handle(call: Call<'_>, request: InitProducerIdRequest) -> Outcome {
    let has_half_an_id = (request.producer_id.0 == -1) != (request.producer_epoch == -1);
    let id = match &request.transactional_id {
        _ if has_half_an_id => Err(ResponseError::InvalidRequest),
        Some(id) if id.is_empty() => Err(ResponseError::InvalidRequest),
        Some(_) => Err(ResponseError::NotCoordinator),
        None => next_id(&call.core.node).await.ok_or(ResponseError::CoordinatorLoadInProgress),
    };
    let response = InitProducerIdResponse::default();
    call.reply(&match id {
        Ok(id) => response.with_producer_id(ProducerId(id)).with_producer_epoch(0),
        Err(error) => response.with_error_code(error.code()).with_producer_epoch(-1),
    })
}

async fn next_id(node: &Node) -> Option<i64> {
    let mut block = node.producer_ids.lock().await;
    if block.is_empty() {
        *block = node.quorum.allocate_producer_ids().await.ok()?.reply;
    }
    block.next()
}
