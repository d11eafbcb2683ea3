//! AddOffsetsToTxn: adds a group's partition of the offsets topic to a transaction.

use kafka_protocol::ResponseError::CoordinatorNotAvailable;
use kafka_protocol::messages::{AddOffsetsToTxnRequest, AddOffsetsToTxnResponse};
use skidway_coordinator::{Coordinator, OFFSETS_TOPIC, TransactionProtocol};
use skidway_hosting::coordinating_partition;

use super::coordinators::{code, kept};
use super::transactions::{self, known_fencing, producer};
use super::{Call, Outcome, internal_topics};

const FENCED_SINCE: i16 = 2;

pub(super) async fn handle(call: Call<'_>, request: AddOffsetsToTxnRequest) -> Outcome {
    internal_topics::ensure(call, OFFSETS_TOPIC).await;
    let (producer, group) =
        (producer(request.producer_id, request.producer_epoch), kept(&request.group_id));
    let added = transactions::request(call, &request.transactional_id, move |it, now, id| {
        let partition = coordinating_partition::<Coordinator>(now.image, &group);
        let index = partition.ok_or(CoordinatorNotAvailable)?.index;
        it.add(now, id, producer, &[(OFFSETS_TOPIC.into(), index)], TransactionProtocol::Classic)
    });
    let error_code = code(&known_fencing(call, added.await, FENCED_SINCE));
    call.reply(&AddOffsetsToTxnResponse::default().with_error_code(error_code))
}
