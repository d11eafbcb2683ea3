//! What consumers put in the classic protocol's opaque bytes. Other protocol types are never read.

use std::collections::BTreeSet;

use bytes::Bytes;
use skidway_cluster::{Image, TopicId};

use crate::record::{Read, Reader, Writer};
use crate::{Partition, Partitions, Text, by_topic};

pub(crate) const CONSUMER_TYPE: &str = "consumer";

const WITH_OWNED: i16 = 1;
const WITH_GENERATION: i16 = 2;
/// The newest that is known. Later ones may only add to its end.
const WITH_RACK: i16 = 3;
const NULL: i32 = -1;

pub(crate) struct Subscription {
    pub(crate) topics: BTreeSet<Text>,
    pub(crate) owned: Partitions,
    pub(crate) rack_id: Option<Text>,
}

/// Every version of a subscription starts with these.
pub(crate) fn subscribed_topics(metadata: &[u8]) -> Option<Vec<&str>> {
    let (0.., mut subscription) = Reader::versioned(metadata).ok()? else { return None };
    subscription.array(Reader::str).ok()
}

pub(crate) fn read_subscription(metadata: &[u8], image: &Image) -> Option<Subscription> {
    let (version @ 0.., mut fields) = Reader::versioned(metadata).ok()? else { return None };
    let topics = fields.array(Reader::text).ok()?;
    let _user_data = fields.bytes().ok()?;
    let mut subscription = Subscription { topics, owned: Partitions::new(), rack_id: None };
    if version >= WITH_OWNED {
        subscription.owned = partitions(&mut fields, image).ok()?;
    }
    if version >= WITH_GENERATION {
        fields.i32().ok()?;
    }
    if version >= WITH_RACK {
        subscription.rack_id = fields.nullable_text().ok()?.filter(|rack| !rack.is_empty());
    }
    Some(subscription)
}

pub(crate) fn empty_subscription() -> Bytes {
    let topics = 0;
    Writer::versioned(0, false).i32(topics).i32(NULL).finish().into()
}

/// `None` unless it is partitions and nothing else. No bytes at all are no partitions.
pub(crate) fn read_assignment(assignment: &[u8], image: &Image) -> Option<Partitions> {
    if assignment.is_empty() {
        return Some(Partitions::new());
    }
    let (0.., mut fields) = Reader::versioned(assignment).ok()? else { return None };
    let assigned = partitions(&mut fields, image).ok()?;
    fields.bytes().ok()?.is_empty().then_some(assigned)
}

/// For the member that subscribed with `metadata`.
pub(crate) fn write_assignment<'a>(
    metadata: &[u8],
    assigned: impl IntoIterator<Item = &'a Partition>,
    image: &Image,
) -> Bytes {
    let version = Reader::versioned(metadata).map_or(0, |(version, _)| version.min(WITH_RACK));
    let topics = by_topic(assigned).into_iter();
    let named = topics.filter_map(|(id, indexes)| Some((image.topic_by_id(TopicId(id))?, indexes)));
    Writer::versioned(version, false)
        .array(Vec::from_iter(named), |out, (topic, indexes)| {
            out.text(&topic.name).array(indexes, Writer::i32)
        })
        .i32(NULL)
        .finish()
        .into()
}

/// Those that exist.
fn partitions(fields: &mut Reader<'_>, image: &Image) -> Read<Partitions> {
    let mut partitions = Partitions::new();
    fields.array::<_, ()>(|fields| {
        let (topic, indexes): (_, Vec<_>) =
            (image.topic(fields.str()?), fields.array(Reader::i32)?);
        if let Some(topic) = topic {
            let exists = |index: &i32| (0..topic.partitions.len() as i32).contains(index);
            partitions.extend(indexes.into_iter().filter(exists).map(|index| (topic.id.0, index)));
        }
        Ok(())
    })?;
    Ok(partitions)
}
