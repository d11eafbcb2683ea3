//! AlterReplicaLogDirs: starts to move replicas to others of this broker's log directories.

use std::collections::BTreeMap;
use std::path::{self, Path};

use kafka_protocol::ResponseError;
use kafka_protocol::messages::alter_replica_log_dirs_response::{
    AlterReplicaLogDirPartitionResult, AlterReplicaLogDirTopicResult,
};
use kafka_protocol::messages::{AlterReplicaLogDirsRequest, AlterReplicaLogDirsResponse};
use serde_json::json;
use skidway_storage::PartitionId;
use tokio::sync::oneshot;

use super::scatter::by_topic;
use super::{Call, Outcome};
use crate::reconcile::{Errand, MoveOrder};
use crate::runtime::yield_if_needed;
use crate::view::View;

pub(super) async fn handle(call: Call<'_>, request: AlterReplicaLogDirsRequest) -> Outcome {
    let (node, view) = (&call.core.node, call.core.view());
    // As in Kafka, a partition's last mention counts.
    let mut asked = BTreeMap::new();
    for dir in &request.dirs {
        let is_named = |root: &_| path::absolute(root).is_ok_and(|it| it == Path::new(&*dir.path));
        let place = node.settings.log_dirs.iter().position(is_named);
        for topic in &dir.topics {
            for &index in &topic.partitions {
                asked.insert((&topic.name, index), check(call, &view, &topic.name, index, place));
                yield_if_needed().await;
            }
        }
    }
    let (reply, begun) = oneshot::channel();
    node.send(Errand::Move(asked.values().flatten().copied().collect(), reply));
    let mut begun = begun.await.unwrap_or_default().into_iter();

    let partitions = asked.into_iter().map(|((topic, index), order)| {
        let stopped = Err(ResponseError::ReplicaNotAvailable);
        let error = order.and_then(|_| begun.next().unwrap_or(stopped)).err();
        if let (Ok((_, dir)), None) = (order, error) {
            let dir = node.settings.log_dirs[dir].to_string_lossy();
            call.audit_topic(topic, json!({ "partition": index, "log_dir": dir }));
        }
        let result = AlterReplicaLogDirPartitionResult::default().with_partition_index(index);
        (topic, result.with_error_code(error.map_or(0, |error| error.code())))
    });
    let results = by_topic(partitions).map(|(topic, partitions)| {
        let result = AlterReplicaLogDirTopicResult::default().with_topic_name(topic.clone());
        result.with_partitions(partitions)
    });
    call.reply(&AlterReplicaLogDirsResponse::default().with_results(results.collect()))
}

fn check(
    call: Call<'_>,
    view: &View,
    topic: &str,
    index: i32,
    dir: Option<usize>,
) -> Result<MoveOrder, ResponseError> {
    let dir = dir.ok_or(ResponseError::LogDirNotFound)?;
    if view.settings.is_cordoned(&call.core.node.settings.log_dirs[dir]) {
        return Err(ResponseError::InvalidReplicaAssignment);
    }
    let has_index = |count| usize::try_from(index).is_ok_and(|index| index < count);
    let topic = view.image.topic(topic).filter(|topic| has_index(topic.partitions.len()));
    let topic = topic.ok_or(ResponseError::UnknownTopicOrPartition)?;
    Ok((PartitionId { topic: topic.id.0, index }, dir))
}
