//! DescribeProducers: the producers that partitions remember, and their open transactions.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::describe_producers_response::{
    PartitionResponse, ProducerState, TopicResponse,
};
use kafka_protocol::messages::{DescribeProducersRequest, DescribeProducersResponse, ProducerId};
use skidway_cluster::acl::Operation;

use super::configs::Refusal;
use super::metadata::{ENTRY_BYTES, why_missing};
use super::scatter::ask_replicas;
use super::{Access, Call, Outcome};
use crate::budget::{Charge, OWN_BYTES};
use crate::connection::Answer;
use crate::core::Replica;
use crate::runtime::yield_if_needed;
use crate::view::TopicKey;

/// A partition may have 100,000 producers, so the answers are charged a few at a time.
const PARTITIONS_AT_ONCE: usize = 16;

pub(super) async fn handle(
    call: Call<'_>,
    access: Access<'_>,
    request: DescribeProducersRequest,
) -> Outcome {
    let view = call.core.view();
    let mut asked = BTreeMap::<_, BTreeSet<i32>>::new();
    for topic in request.topics {
        asked.entry(topic.name).or_default().extend(topic.partition_indexes);
        yield_if_needed().await;
    }

    let (mut topics, mut memory, mut entries) = (Vec::new(), Charge::default(), 0);
    for (name, indexes) in asked {
        let routes = access.routes(&view, Operation::Read, &TopicKey::Name(name.0.clone()));
        let (routes, why) = match routes {
            Ok(routes) => (Ok(routes), None),
            Err(error @ ResponseError::TopicAuthorizationFailed) => {
                (Err(error), Some(Refusal::denied(error).message))
            }
            Err(_) => (Err(why_missing(&name)), Some("No topic has this name.".into())),
        };
        let mut partitions = Vec::new();
        for indexes in Vec::from_iter(indexes).chunks(PARTITIONS_AT_ONCE) {
            let questions =
                indexes.iter().map(|&index| routes?.to(index).map(|(core, id)| (core, (id, ()))));
            for (&index, answer) in
                indexes.iter().zip(ask_replicas(call.core, questions, producers).await)
            {
                let partition = PartitionResponse::default().with_partition_index(index);
                entries += 1 + answer.as_ref().map_or(0, Vec::len);
                partitions.push(match answer {
                    Ok(producers) => partition.with_active_producers(producers),
                    Err(error) => {
                        partition.with_error_code(error.code()).with_error_message(why.clone())
                    }
                });
            }
            let bytes = (entries * ENTRY_BYTES).next_multiple_of(OWN_BYTES);
            call.connection.reply_memory.raise(&mut memory, bytes).await;
            yield_if_needed().await;
        }
        topics.push(TopicResponse::default().with_name(name).with_partitions(partitions));
    }
    Ok(Answer { memory, ..call.reply(&DescribeProducersResponse::default().with_topics(topics))? })
}

async fn producers(replica: Rc<Replica>, (): ()) -> Result<Vec<ProducerState>, ResponseError> {
    let log = replica.log();
    let producers = log.producers().into_iter().map(|producer| {
        let open = log.open_transaction(producer.id);
        ProducerState::default()
            .with_producer_id(ProducerId(producer.id))
            .with_producer_epoch(producer.epoch.into())
            .with_last_sequence(producer.last_sequence)
            .with_last_timestamp(producer.last_timestamp)
            .with_coordinator_epoch(producer.last_marker.map_or(-1, |it| it.coordinator_epoch))
            .with_current_txn_start_offset(open.map_or(-1, |open| open.first_offset.0))
    });
    Ok(producers.collect())
}
