//! What the transaction APIs share: the way to a coordinator, and errors that older versions know.

use kafka_protocol::ResponseError::{self, InvalidRequest, NotCoordinator};
use kafka_protocol::messages::ProducerId;
use skidway_coordinator::{Halt, Now, Producer, Result, Text, TransactionProtocol, Transactions};

use super::Call;
use super::coordinators::route;

pub(super) async fn request<T: Send + 'static>(
    call: Call<'_>,
    id: &str,
    work: impl Fn(&mut Transactions, Now<'_>, &Text) -> std::result::Result<T, Halt> + Send + 'static,
) -> Result<T> {
    if id.is_empty() {
        return Err(InvalidRequest);
    }
    let ((owner, partition), id) = (route::<Transactions>(&call.core.view(), id)?, Text::from(id));
    let asked = call.core.mailbox(owner).ask(async move |owner| {
        let coordinator = owner.hosting.coordinator::<Transactions>(partition)?;
        coordinator.request(|it, now| work(it, now, &id)).await
    });
    asked.await.unwrap_or(Err(NotCoordinator))
}

pub(super) fn producer(id: ProducerId, epoch: i16) -> Producer {
    Producer { id: id.0, epoch }
}

pub(super) fn protocol(call: Call<'_>, second_since: i16) -> TransactionProtocol {
    if call.version < second_since {
        TransactionProtocol::Classic
    } else {
        TransactionProtocol::Second
    }
}

/// Versions before `since` do not know PRODUCER_FENCED.
pub(super) fn known_fencing<T>(call: Call<'_>, outcome: Result<T>, since: i16) -> Result<T> {
    outcome.map_err(|error| match error {
        ResponseError::ProducerFenced if call.version < since => {
            ResponseError::InvalidProducerEpoch
        }
        other => other,
    })
}

/// Versions before `since` do not know TRANSACTION_ABORTABLE.
pub(super) fn known_refusal(call: Call<'_>, error: ResponseError, since: i16) -> ResponseError {
    match error {
        ResponseError::TransactionAbortable if call.version < since => {
            ResponseError::InvalidTxnState
        }
        other => other,
    }
}
