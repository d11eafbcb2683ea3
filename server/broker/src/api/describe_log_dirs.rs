//! DescribeLogDirs: how large each partition is, and how full each disk.

use std::collections::{BTreeMap, BTreeSet};
use std::path;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::describe_log_dirs_response::{
    DescribeLogDirsPartition, DescribeLogDirsResult, DescribeLogDirsTopic,
};
use kafka_protocol::messages::{DescribeLogDirsRequest, DescribeLogDirsResponse, TopicName};
use skidway_storage::PartitionId;

use super::metadata::ENTRY_BYTES;
use super::scatter::{by_topic, scatter};
use super::{Call, Outcome, text};
use crate::connection::Answer;
use crate::core::Core;
use crate::runtime::{off_core, yield_if_needed};
use crate::view::{Place, View};

const SPACE_SINCE: i16 = 4;

/// A partition, by its topic's name too, and where it is.
type Located<'a> = (&'a str, PartitionId, Place);

pub(super) async fn handle(call: Call<'_>, request: DescribeLogDirsRequest) -> Outcome {
    let view = call.core.view();
    let (located, name_bytes) = locate(&view, &request).await;
    let memory = call.reserve(name_bytes * view.online.len() + located.len() * ENTRY_BYTES).await;

    let (sizes, mut results) = (measure(call.core, &located).await, Vec::new());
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
        let here = sizes.iter().filter(|it| it.0 == dir).map(|(_, topic, it)| (topic, it.clone()));
        let topics = by_topic(here).map(|(name, partitions)| {
            let topic = DescribeLogDirsTopic::default().with_name(TopicName(text(name)));
            topic.with_partitions(partitions)
        });
        results.push(result.with_topics(topics.collect()));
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
            let places = (0..).zip(view.slots_of(topic.id));
            let places =
                places.filter(|(index, _)| indexes.is_none_or(|asked| asked.contains(index)));
            located.extend(places.filter_map(|(index, slot)| {
                Some((&*topic.name, PartitionId { topic: topic.id.0, index }, slot.place()?))
            }));
        }
        yield_if_needed().await;
    }
    (located, name_bytes)
}

/// Each replica and each copy that is on its way to another log directory, after its own.
async fn measure<'a>(
    core: &Core,
    partitions: &[Located<'a>],
) -> Vec<(usize, &'a str, DescribeLogDirsPartition)> {
    let questions = partitions.iter().map(|&(_, id, place)| Ok((place.core, id)));
    let send = |owner, ids: Vec<PartitionId>| {
        core.mailbox(owner).ask(async move |core| {
            let size = |id| {
                Ok::<_, ResponseError>((core.replica(id)?.log().size_bytes(), core.move_of(id)))
            };
            ids.into_iter().map(size).collect()
        })
    };
    let mut found = Vec::new();
    for (&(topic, id, place), answer) in partitions.iter().zip(scatter(questions, send).await) {
        // One with no answer has been deleted meanwhile.
        let Ok((bytes, moving)) = answer else { continue };
        let sized = |bytes: u64| {
            let partition = DescribeLogDirsPartition::default().with_partition_index(id.index);
            partition.with_partition_size(bytes.cast_signed())
        };
        found.push((place.dir, topic, sized(bytes)));
        found.extend(moving.map(|(dir, bytes, lag)| {
            (dir, topic, sized(bytes).with_offset_lag(lag).with_is_future_key(true))
        }));
    }
    found
}
