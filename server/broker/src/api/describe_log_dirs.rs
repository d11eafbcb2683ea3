//! DescribeLogDirs: how large each partition is, and how full each disk.

use std::collections::{BTreeMap, BTreeSet};
use std::path;
use std::rc::Rc;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::describe_log_dirs_response::{
    DescribeLogDirsPartition, DescribeLogDirsResult, DescribeLogDirsTopic,
};
use kafka_protocol::messages::{DescribeLogDirsRequest, DescribeLogDirsResponse, TopicName};
use skidway_storage::PartitionId;

use super::metadata::ENTRY_BYTES;
use super::scatter::{ask_replicas, by_topic};
use super::{Call, Outcome, text};
use crate::connection::Answer;
use crate::core::{Core, Replica};
use crate::runtime::{off_core, yield_if_needed};
use crate::view::{Place, View};

const SPACE_SINCE: i16 = 4;

/// A partition, by its topic's name too, and where it is.
type Located<'a> = (&'a str, PartitionId, Place);

pub(super) async fn handle(call: Call<'_>, request: DescribeLogDirsRequest) -> Outcome {
    let view = call.core.view();
    let (located, name_bytes) = locate(&view, &request).await;
    let memory = call.reserve(name_bytes * view.online.len() + located.len() * ENTRY_BYTES).await;

    let mut results = Vec::new();
    for (dir, root) in call.core.node.settings.log_dirs.iter().enumerate() {
        let root = path::absolute(root).unwrap_or_else(|_| root.clone());
        let mut result = DescribeLogDirsResult::default().with_log_dir(text(root.display()));
        if !view.online[dir] {
            results.push(result.with_error_code(ResponseError::KafkaStorageError.code()));
            continue;
        }
        // Without an answer, the sizes stay at -1, which means unknown.
        if call.version >= SPACE_SINCE
            && let Ok(disk) = off_core(move || rustix::fs::statvfs(root)).await
        {
            let bytes =
                |blocks: u64| blocks.saturating_mul(disk.f_frsize).try_into().unwrap_or(i64::MAX);
            (result.total_bytes, result.usable_bytes) =
                (bytes(disk.f_blocks), bytes(disk.f_bavail));
        }
        let here: Vec<_> = located.iter().filter(|(_, _, place)| place.dir == dir).collect();
        results.push(result.with_topics(measure(call.core, &here).await));
    }
    Ok(Answer { memory, ..call.reply(&DescribeLogDirsResponse::default().with_results(results))? })
}

/// Each partition that is asked for and open, once. Also gives the length of their topics' names.
async fn locate<'a>(view: &'a View, request: &DescribeLogDirsRequest) -> (Vec<Located<'a>>, usize) {
    let mut asked = BTreeMap::<&str, BTreeSet<i32>>::new();
    for topic in request.topics.iter().flatten() {
        asked.entry(&topic.topic).or_default().extend(&topic.partitions);
        yield_if_needed().await;
    }
    let (mut located, mut name_bytes) = (Vec::new(), 0);
    for topic in view.image.topics() {
        let indexes = asked.get(&*topic.name);
        if request.topics.is_none() || indexes.is_some() {
            name_bytes += topic.name.len();
            let places = (0..).zip(view.places_of(topic.id));
            let places =
                places.filter(|(index, _)| indexes.is_none_or(|asked| asked.contains(index)));
            located.extend(places.filter_map(|(index, &place)| {
                Some((&*topic.name, PartitionId { topic: topic.id.0, index }, place?))
            }));
        }
        yield_if_needed().await;
    }
    (located, name_bytes)
}

async fn measure(core: &Core, partitions: &[&Located<'_>]) -> Vec<DescribeLogDirsTopic> {
    let questions = partitions.iter().map(|&&(_, id, place)| Ok((place.core, (id, ()))));
    let size = async |replica: Rc<Replica>, ()| Ok(replica.log.size_bytes());
    let sizes = ask_replicas(core, questions, size).await;
    // One with no answer has been deleted meanwhile.
    let sizes = partitions.iter().zip(sizes).filter_map(|(&&(topic, id, _), size)| {
        let partition = DescribeLogDirsPartition::default()
            .with_partition_index(id.index)
            .with_partition_size(size.ok()?.cast_signed());
        Some((topic, partition))
    });
    let topics = by_topic(sizes).map(|(name, partitions)| {
        DescribeLogDirsTopic::default().with_name(TopicName(text(name))).with_partitions(partitions)
    });
    topics.collect()
}
