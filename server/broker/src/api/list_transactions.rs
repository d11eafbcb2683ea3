//! ListTransactions: the transactional ids that this broker coordinates.

use std::collections::HashSet;

use kafka_protocol::ResponseError::InvalidRegularExpression;
use kafka_protocol::messages::list_transactions_response::TransactionState;
use kafka_protocol::messages::{
    ListTransactionsRequest, ListTransactionsResponse, ProducerId, TransactionalId,
};
use skidway_cluster::acl::{Operation, ResourceType};
use skidway_coordinator::{Pattern, State, Transactions};

use super::coordinators::{ask_all, large_reply};
use super::{Access, Call, Outcome, text};
use crate::runtime::yield_if_needed;

pub(super) async fn handle(
    call: Call<'_>,
    access: Access<'_>,
    request: ListTransactionsRequest,
) -> Outcome {
    let mut response = ListTransactionsResponse::default();
    let pattern = request.transactional_id_pattern.filter(|pattern| !pattern.is_empty());
    let Ok(pattern) = pattern.map(|source| Pattern::new(&source)).transpose() else {
        return call.reply(&response.with_error_code(InvalidRegularExpression.code()));
    };
    let states: HashSet<_> = request.state_filters.iter().map(|state| state.as_str()).collect();
    let producers: HashSet<_> = request.producer_id_filters.iter().map(|id| id.0).collect();
    let unknown = states.iter().filter(|state| !State::NAMES.contains(state));
    response.unknown_state_filters = unknown.map(text).collect();

    let (listed, error_code) = ask_all(call.core, |it: &mut Transactions, now| {
        let age_ms = move |started_ms| now.wall_ms.saturating_sub(started_ms);
        it.list()
            .map(|(id, it)| (id.clone(), it.producer.id, it.state, age_ms(it.started_ms)))
            .collect()
    })
    .await;
    for (id, producer_id, state, age_ms) in listed {
        if (states.is_empty() || states.contains(state.name()))
            && (producers.is_empty() || producers.contains(&producer_id))
            && (request.duration_filter < 0 || age_ms > request.duration_filter)
            && pattern.as_ref().is_none_or(|pattern| pattern.matches(&id))
            && access.has(Operation::Describe, ResourceType::TransactionalId, &id)
        {
            let listed = TransactionState::default()
                .with_transactional_id(TransactionalId(text(id)))
                .with_producer_id(ProducerId(producer_id))
                .with_transaction_state(state.name().into());
            response.transaction_states.push(listed);
        }
        yield_if_needed().await;
    }
    large_reply(call, &response.with_error_code(error_code)).await
}
