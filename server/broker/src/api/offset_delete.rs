//! OffsetDelete: forgets a group's place in topics that it no longer reads.

use kafka_protocol::ResponseError::UnknownTopicOrPartition;
use kafka_protocol::messages::offset_delete_request::OffsetDeleteRequestTopic;
use kafka_protocol::messages::offset_delete_response::{
    OffsetDeleteResponsePartition, OffsetDeleteResponseTopic,
};
use kafka_protocol::messages::{OffsetDeleteRequest, OffsetDeleteResponse};

use super::coordinators::{ask_coordinator, code, kept};
use super::{Call, Outcome};

pub(super) async fn handle(call: Call<'_>, request: OffsetDeleteRequest) -> Outcome {
    let view = call.core.view();
    let existing = |topic: &OffsetDeleteRequestTopic| {
        0..view.image.topic(&topic.name).map_or(0, |topic| topic.partitions.len() as i32)
    };
    let doomed = request.topics.iter().map(|topic| {
        (
            kept(&topic.name),
            topic.partitions.iter().map(|partition| partition.partition_index).collect(),
        )
    });
    let doomed = doomed.collect();
    let outcomes = match ask_coordinator(call, &request.group_id, |it, now, group| {
        it.delete_offsets(now, group, doomed)
    })
    .await
    {
        Ok(outcomes) => outcomes,
        Err(error) => {
            return call.reply(&OffsetDeleteResponse::default().with_error_code(error.code()));
        }
    };

    let topics = request.topics.iter().zip(outcomes).map(|(topic, outcome)| {
        let existing = existing(topic);
        let partitions = topic.partitions.iter().map(|partition| {
            let index = partition.partition_index;
            let outcome =
                if existing.contains(&index) { outcome } else { Err(UnknownTopicOrPartition) };
            OffsetDeleteResponsePartition::default()
                .with_partition_index(index)
                .with_error_code(code(&outcome))
        });
        OffsetDeleteResponseTopic::default()
            .with_name(topic.name.clone())
            .with_partitions(partitions.collect())
    });
    call.reply(&OffsetDeleteResponse::default().with_topics(topics.collect()))
}
