//! Version 0 of ListOffsets, which Kafka 4 and kafka-protocol have dropped.
//!
//! Burrow 1.2 sends it to any broker, without asking which versions there are. So it is served but
//! not advertised. It passes through the same structs as version 1.

use bytes::{Buf, BufMut, Bytes};
use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_protocol::messages::{ApiKey, ListOffsetsRequest, ListOffsetsResponse};
use kafka_protocol::protocol::{Decodable, StrBytes};

use crate::{Cause, EncodeError, Reply, Request};

pub(crate) fn is(api: ApiKey, version: i16) -> bool {
    api == ApiKey::ListOffsets && version == 0
}

/// The body's shape has been checked, so its lengths add up.
pub(crate) fn decode(body: &mut Bytes) -> Result<Request, Cause> {
    let replica_id = body.try_get_i32()?;
    let topics = array(body, |body| {
        let length = usize::try_from(body.try_get_i16()?).or(Err("a topic's name is null"))?;
        let name = StrBytes::from_utf8(body.split_to(length))?;
        let partitions = array(body, |body| {
            let partition = ListOffsetsPartition::decode(body, 1)?;
            let _max_num_offsets = body.try_get_i32()?;
            Ok(partition)
        })?;
        Ok(ListOffsetsTopic::default().with_name(name.into()).with_partitions(partitions))
    })?;
    let request = ListOffsetsRequest::default().with_replica_id(replica_id.into());
    Ok(Request::ListOffsets(request.with_topics(topics)))
}

fn array<T>(
    body: &mut Bytes,
    item: impl Fn(&mut Bytes) -> Result<T, Cause>,
) -> Result<Vec<T>, Cause> {
    let count = usize::try_from(body.try_get_i32()?).or(Err("an array is null"))?;
    let mut items = Vec::with_capacity(count);
    for _ in 0..count {
        items.push(item(body)?);
    }
    Ok(items)
}

/// Answers a version 0 request. Each partition gets a list of one offset, or after an error none.
pub fn encode_list_offsets_v0(
    correlation_id: i32,
    response: &ListOffsetsResponse,
) -> Result<Reply, EncodeError> {
    // Names and counts come from a request, where they had these widths.
    let mut contents = Vec::new();
    contents.put_i32(correlation_id);
    contents.put_i32(response.topics.len() as i32);
    for topic in &response.topics {
        contents.put_i16(topic.name.len() as i16);
        contents.put_slice(topic.name.as_bytes());
        contents.put_i32(topic.partitions.len() as i32);
        for partition in &topic.partitions {
            let found = partition.error_code == 0;
            contents.put_i32(partition.partition_index);
            contents.put_i16(partition.error_code);
            contents.put_i32(found.into());
            if found {
                contents.put_i64(partition.offset);
            }
        }
    }
    Reply::framing(contents.into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::DecodeError;

    /// With no client id, from replica -1.
    const OPENING: &[u8] = b"\0\x02\0\0\0\0\0\x07\xff\xff\xff\xff\xff\xff";
    const ONE: &[u8] = b"\0\0\0\x01";
    const NULL: &[u8] = b"\xff\xff\xff\xff";
    /// At most one offset of partition 3, the earliest.
    const PARTITION: &[u8] = b"\0\0\0\x03\xff\xff\xff\xff\xff\xff\xff\xfe\0\0\0\x01";

    fn frame(topics: &[&[u8]]) -> Bytes {
        [OPENING, &topics.concat()].concat().into()
    }

    #[test]
    fn a_whole_request_is_read_and_no_part_of_one() {
        let whole = frame(&[ONE, b"\0\x01t", ONE, PARTITION]);
        let partition = ListOffsetsPartition::default().with_partition_index(3).with_timestamp(-2);
        let topic = ListOffsetsTopic::default()
            .with_name(StrBytes::from("t").into())
            .with_partitions(vec![partition]);
        let expected =
            ListOffsetsRequest::default().with_replica_id((-1).into()).with_topics(vec![topic]);
        assert_eq!(crate::decode(whole.clone()).unwrap().request, Request::ListOffsets(expected));
        for length in 0..whole.len() {
            assert!(crate::check(whole.slice(..length)).is_err(), "{length} bytes");
        }
    }

    #[test]
    fn nulls_and_names_that_are_not_text_are_refused() {
        for frame in [
            frame(&[NULL]),
            frame(&[ONE, b"\xff\xff", ONE, PARTITION]),
            frame(&[ONE, b"\0\x01t", NULL]),
            frame(&[ONE, b"\0\x01\xff", ONE, PARTITION]),
        ] {
            let outcome = crate::decode(frame);
            assert!(matches!(outcome, Err(DecodeError::Value { .. })), "{outcome:?}");
        }
    }
}
