//! Subscriptions and assignments, which members pass to each other through the coordinator.
//!
//! Other clients wrote them, so no count in them is trusted. Every version starts with the fields
//! of version 0, which is the one written here and all that is read.

use bytes::{Buf, BufMut, Bytes};

use crate::TopicPartition;
use crate::cluster::by_topic;

const VERSION: i16 = 0;
const NO_USER_DATA: i32 = -1;

pub(super) fn subscription(topics: &[String]) -> Bytes {
    payload(topics, |out, topic| put_string(out, topic))
}

pub(super) fn assignment(partitions: &[TopicPartition]) -> Bytes {
    let topics = by_topic(partitions.iter().map(|it| (it, ())), |partition, ()| partition.index);
    payload(&Vec::from_iter(topics), |out, (topic, indexes)| {
        put_string(out, topic);
        out.put_i32(indexes.len() as i32);
        indexes.iter().for_each(|&index| out.put_i32(index));
    })
}

pub(super) fn read_subscription(mut bytes: &[u8]) -> Option<Vec<String>> {
    let _version = bytes.try_get_i16().ok()?;
    array(&mut bytes, topic_name)
}

pub(super) fn read_assignment(mut bytes: &[u8]) -> Option<Vec<TopicPartition>> {
    // What a member gets when its leader names it in no assignment.
    if bytes.is_empty() {
        return Some(Vec::new());
    }
    let _version = bytes.try_get_i16().ok()?;
    let topics = array(&mut bytes, |bytes| {
        let topic = topic_name(bytes)?;
        array(bytes, |bytes| Some(TopicPartition::new(&topic, bytes.try_get_i32().ok()?)))
    })?;
    Some(topics.into_iter().flatten().collect())
}

fn payload<T>(items: &[T], put: impl Fn(&mut Vec<u8>, &T)) -> Bytes {
    let mut out = Vec::new();
    out.put_i16(VERSION);
    out.put_i32(items.len() as i32);
    items.iter().for_each(|item| put(&mut out, item));
    out.put_i32(NO_USER_DATA);
    out.into()
}

fn put_string(out: &mut Vec<u8>, text: &str) {
    out.put_i16(text.len() as i16);
    out.put_slice(text.as_bytes());
}

fn array<T>(bytes: &mut &[u8], item: impl Fn(&mut &[u8]) -> Option<T>) -> Option<Vec<T>> {
    (0..bytes.try_get_i32().ok()?).map(|_| item(bytes)).collect()
}

/// No topic's name is longer than a byte can count, and each partition gets a copy of it.
fn topic_name(bytes: &mut &[u8]) -> Option<String> {
    let length = u8::try_from(bytes.try_get_i16().ok()?).ok()?;
    Some(str::from_utf8(bytes.split_off(..usize::from(length))?).ok()?.to_owned())
}

#[cfg(test)]
mod tests {
    use kafka_protocol::messages::{ConsumerProtocolAssignment, ConsumerProtocolSubscription};
    use kafka_protocol::protocol::{Decodable, Encodable};

    use super::*;

    /// Reads version 0 with another implementation, and writes it again as version 3.
    fn upgraded<M: Decodable + Encodable>(mut payload: Bytes) -> Vec<u8> {
        let version = payload.get_i16();
        let mut out = vec![0, 3];
        M::decode(&mut payload, version).unwrap().encode(&mut out, 3).unwrap();
        assert!(payload.is_empty());
        out
    }

    #[test]
    fn payloads_survive_a_client_that_writes_a_later_version() {
        let topics = vec!["a".to_owned(), "bc".to_owned()];
        let bytes = upgraded::<ConsumerProtocolSubscription>(subscription(&topics));
        assert_eq!(read_subscription(&bytes), Some(topics));

        let partitions = [("a", 0), ("a", 2), ("bc", 1)].map(|(t, i)| TopicPartition::new(t, i));
        let bytes = upgraded::<ConsumerProtocolAssignment>(assignment(&partitions));
        assert_eq!(read_assignment(&bytes), Some(partitions.to_vec()));
    }

    #[test]
    fn a_count_or_length_beyond_the_bytes_is_unreadable() {
        for bytes in [&b"\0\0\x7f\xff\xff\xff"[..], b"\0\0\0\0\0\x01\0\x09a", b"\0"] {
            assert_eq!((read_subscription(bytes), read_assignment(bytes)), (None, None));
        }
    }
}
