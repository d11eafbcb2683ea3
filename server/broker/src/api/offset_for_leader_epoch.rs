//! OffsetForLeaderEpoch: where an epoch ends, by which a reader learns that the log was cut.

use std::rc::Rc;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::offset_for_leader_epoch_response::{
    EpochEndOffset, OffsetForLeaderTopicResult,
};
use kafka_protocol::messages::{OffsetForLeaderEpochRequest, OffsetForLeaderEpochResponse};
use skidway_cluster::acl::Operation;
use skidway_storage::{LeaderEpoch, Offset};

use super::scatter::ask_replicas;
use super::{Access, Call, Outcome};
use crate::core::Replica;
use crate::view::TopicKey;

pub(super) async fn handle(
    call: Call<'_>,
    access: Access<'_>,
    request: OffsetForLeaderEpochRequest,
) -> Outcome {
    let view = &call.core.view();
    let is_node = access.has_on_cluster(Operation::ClusterAction);
    let questions = request.topics.iter().flat_map(|topic| {
        let key = TopicKey::Name(topic.topic.0.clone());
        let routes = match is_node {
            true => view.routes(&key),
            false => access.routes(view, Operation::Describe, &key),
        };
        topic.partitions.iter().map(move |partition| {
            let (core, id) = routes?.to(partition.partition)?;
            Ok((core, (id, (partition.leader_epoch, partition.current_leader_epoch))))
        })
    });
    let mut answers = ask_replicas(call.core, questions, end_of_epoch).await.into_iter();

    let topics = request.topics.into_iter().map(|topic| {
        let partitions = topic.partitions.iter().zip(&mut answers).map(|(partition, answer)| {
            let response = EpochEndOffset::default().with_partition(partition.partition);
            match answer {
                Ok(Some((epoch, end))) => {
                    response.with_leader_epoch(epoch.0).with_end_offset(end.0)
                }
                Ok(None) => response,
                Err(error) => response.with_error_code(error.code()),
            }
        });
        OffsetForLeaderTopicResult::default()
            .with_partitions(partitions.collect())
            .with_topic(topic.topic)
    });
    call.reply(&OffsetForLeaderEpochResponse::default().with_topics(topics.collect()))
}

async fn end_of_epoch(
    replica: Rc<Replica>,
    (epoch, believed_epoch): (i32, i32),
) -> Result<Option<(LeaderEpoch, Offset)>, ResponseError> {
    replica.check_epoch(believed_epoch)?;
    replica.term()?;
    Ok(replica.whole_log().end_of_epoch(LeaderEpoch(epoch)).filter(|_| epoch != -1))
}
