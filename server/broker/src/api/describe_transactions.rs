//! DescribeTransactions: each id's producer, and its latest transaction.

use kafka_protocol::ResponseError::{InvalidRequest, TransactionalIdNotFound};
use kafka_protocol::messages::describe_transactions_response::{TopicData, TransactionState};
use kafka_protocol::messages::{
    DescribeTransactionsRequest, DescribeTransactionsResponse, ProducerId, TopicName,
};
use skidway_cluster::acl::{Operation, ResourceType};
use skidway_coordinator::{Transaction, Transactions};

use super::coordinators::{ask_partitions, drop_repeats, kept, large_reply, route};
use super::{Access, Call, Outcome, text};

pub(super) async fn handle(
    call: Call<'_>,
    access: Access<'_>,
    request: DescribeTransactionsRequest,
) -> Outcome {
    let (view, mut ids) = (call.core.view(), request.transactional_ids);
    drop_repeats(&mut ids, Clone::clone);
    let questions = ids.iter().map(|id| {
        access.check(Operation::Describe, ResourceType::TransactionalId, id)?;
        let routed =
            if id.is_empty() { Err(InvalidRequest) } else { route::<Transactions>(&view, id) };
        routed.map(|(owner, partition)| (owner, (partition, kept(id))))
    });
    let found = ask_partitions(call.core, questions, |it: &mut Transactions, _, id| {
        it.get(&id).cloned().ok_or(TransactionalIdNotFound)
    });
    let found = found.await;
    let states = ids.into_iter().zip(found).map(|(id, found)| {
        let refused = |error: kafka_protocol::ResponseError| {
            TransactionState::default().with_error_code(error.code())
        };
        found.map_or_else(refused, |it| describe(&access, it)).with_transactional_id(id)
    });
    large_reply(
        call,
        &DescribeTransactionsResponse::default().with_transaction_states(states.collect()),
    )
    .await
}

fn describe(access: &Access<'_>, transaction: Transaction) -> TransactionState {
    let topics = transaction.partitions.into_iter();
    let topics = topics
        .filter(|(name, _)| access.has(Operation::Describe, ResourceType::Topic, name))
        .map(|(name, partitions)| {
            TopicData::default()
                .with_topic(TopicName(text(name)))
                .with_partitions(Vec::from_iter(partitions))
        });
    TransactionState::default()
        .with_transaction_state(transaction.state.name().into())
        .with_transaction_timeout_ms(transaction.timeout_ms)
        .with_transaction_start_time_ms(transaction.started_ms)
        .with_producer_id(ProducerId(transaction.producer.id))
        .with_producer_epoch(transaction.producer.epoch)
        .with_topics(topics.collect())
}
