//! EndTxn: answered once the decision is committed. Its markers follow.

use kafka_protocol::messages::{EndTxnRequest, EndTxnResponse, ProducerId};
use skidway_coordinator::TransactionProtocol;

use super::coordinators::code;
use super::transactions::{self, known_fencing, producer, protocol};
use super::{Call, Outcome};

const FENCED_SINCE: i16 = 2;
const SECOND_PROTOCOL_SINCE: i16 = 5;

pub(super) async fn handle(call: Call<'_>, request: EndTxnRequest) -> Outcome {
    let (producer, commits) =
        (producer(request.producer_id, request.producer_epoch), request.committed);
    let protocol = protocol(call, SECOND_PROTOCOL_SINCE);
    let ended = transactions::request(call, &request.transactional_id, move |it, now, id| {
        it.end(now, id, producer, commits, protocol)
    });
    let next = known_fencing(call, ended.await, FENCED_SINCE);
    let response = EndTxnResponse::default().with_error_code(code(&next));
    call.reply(&match next.ok().filter(|_| protocol == TransactionProtocol::Second) {
        Some(next) => {
            response.with_producer_id(ProducerId(next.id)).with_producer_epoch(next.epoch)
        }
        None => response,
    })
}
