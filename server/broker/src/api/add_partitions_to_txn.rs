//! AddPartitionsToTxn: from version 4 for many transactions, and also to ask what they have.

use kafka_protocol::ResponseError::{
    InvalidTopicException, OperationNotAttempted, TransactionAbortable, UnknownTopicOrPartition,
};
use kafka_protocol::messages::add_partitions_to_txn_request::AddPartitionsToTxnTransaction;
use kafka_protocol::messages::add_partitions_to_txn_response::{
    AddPartitionsToTxnPartitionResult, AddPartitionsToTxnResult, AddPartitionsToTxnTopicResult,
};
use kafka_protocol::messages::{AddPartitionsToTxnRequest, AddPartitionsToTxnResponse};
use skidway_cluster::acl::{Operation, ResourceType};
use skidway_coordinator::{Result, TRANSACTIONS_TOPIC, Text, TransactionProtocol};

use super::coordinators::code;
use super::transactions::{self, known_fencing, producer};
use super::{Access, Call, Outcome};

const FENCED_SINCE: i16 = 2;
const MANY_SINCE: i16 = 4;

pub(super) async fn handle(
    call: Call<'_>,
    access: Access<'_>,
    request: AddPartitionsToTxnRequest,
) -> Outcome {
    let mut response = AddPartitionsToTxnResponse::default();
    // Those versions are for one broker to ask another, on behalf of any producer.
    if call.version >= MANY_SINCE
        && let Err(error) = access.check_cluster(Operation::ClusterAction)
    {
        return call.reply(&response.with_error_code(error.code()));
    }
    for transaction in request.transactions {
        let result = AddPartitionsToTxnResult::default()
            .with_topic_results(add(call, &transaction, |_| Ok(())).await);
        response
            .results_by_transaction
            .push(result.with_transactional_id(transaction.transactional_id));
    }
    if call.version < MANY_SINCE {
        let only = AddPartitionsToTxnTransaction::default()
            .with_transactional_id(request.v3_and_below_transactional_id)
            .with_producer_id(request.v3_and_below_producer_id)
            .with_producer_epoch(request.v3_and_below_producer_epoch)
            .with_topics(request.v3_and_below_topics);
        let right =
            access.check(Operation::Write, ResourceType::TransactionalId, &only.transactional_id);
        let check = |topic: &str| right.and_then(|()| access.check_topic(Operation::Write, topic));
        response.results_by_topic_v3_and_below = add(call, &only, check).await;
    }
    call.reply(&response)
}

async fn add(
    call: Call<'_>,
    asked: &AddPartitionsToTxnTransaction,
    check: impl Fn(&str) -> Result<()>,
) -> Vec<AddPartitionsToTxnTopicResult> {
    let named = asked.topics.iter().flat_map(|it| {
        let right = check(&it.name);
        it.partitions.iter().map(move |&index| right.map(|()| (&it.name, index)))
    });
    let view = call.core.view();
    let found = Vec::from_iter(named.map(|named| {
        named.and_then(|(name, index)| match view.image.topic(name) {
            Some(topic) if &*topic.name == TRANSACTIONS_TOPIC => Err(InvalidTopicException),
            Some(topic) if (0..topic.partitions.len() as i32).contains(&index) => {
                Ok((topic.name.clone(), index))
            }
            _ => Err(UnknownTopicOrPartition),
        })
    }));
    let outcomes: Vec<_> = match found.iter().cloned().collect() {
        Ok(partitions) => ask(call, asked, partitions).await,
        Err(_) => found.into_iter().map(|it| it.and(Err(OperationNotAttempted))).collect(),
    };
    let mut outcomes = outcomes.into_iter();
    let topics = asked.topics.iter().map(|topic| {
        let partitions = topic.partitions.iter().zip(&mut outcomes).map(|(&index, outcome)| {
            let result = AddPartitionsToTxnPartitionResult::default().with_partition_index(index);
            result.with_partition_error_code(code(&outcome))
        });
        AddPartitionsToTxnTopicResult::default()
            .with_name(topic.name.clone())
            .with_results_by_partition(partitions.collect())
    });
    topics.collect()
}

async fn ask(
    call: Call<'_>,
    asked: &AddPartitionsToTxnTransaction,
    partitions: Vec<(Text, i32)>,
) -> Vec<Result<()>> {
    let (producer, adds) = (producer(asked.producer_id, asked.producer_epoch), !asked.verify_only);
    let count = partitions.len();
    let belong = transactions::request(call, &asked.transactional_id, move |it, now, id| {
        if adds {
            it.add(now, id, producer, &partitions, TransactionProtocol::Classic)?;
        }
        it.verify(id, producer, &partitions)
    });
    match known_fencing(call, belong.await, FENCED_SINCE) {
        Ok(belong) => {
            belong.into_iter().map(|it| it.then_some(()).ok_or(TransactionAbortable)).collect()
        }
        Err(error) => vec![Err(error); count],
    }
}
