//! The sizes of a batch: as sent, as stored and inflated.

use bytes::Bytes;
use kafka_protocol::ResponseError::{MessageTooLarge, RecordListTooLarge, UnknownServerError};
use skidway_storage::batch::{Codec, HEADER_BYTES};

use super::{CAP_BYTES, assert_still_serves, capped};
use crate::bad_input::inflating_to;
use crate::rig::{MIB, SMALL_SEGMENTS, batches, setup, start};

/// A frame that asks for a window of `2^log` bytes, and holds a sound record as a literal.
fn with_zstd_window(log: u8) -> Bytes {
    let record = &batches::of(Codec::None, &["x"])[HEADER_BYTES..];
    let start = [0x28, 0xb5, 0x2f, 0xfd, 0, (log - 10) << 3, (record.len() as u8) << 3 | 1, 0, 0];
    batches::with_payload(Codec::Zstd, &[&start, record].concat())
}

#[test]
fn a_batch_is_refused_past_each_of_its_sizes() {
    // It is inflated up to the limit, in a buffer that doubles.
    let (_broker, mut client) = start(capped(setup(), CAP_BYTES + 256 * MIB));
    let topic = client.create("events", 1, &[("max.message.bytes", "2000000"), SMALL_SEGMENTS]);
    let cases: [(Bytes, _); 4] = [
        (batches::sized(2 * MIB), MessageTooLarge),
        (batches::sized(MIB), RecordListTooLarge),
        (inflating_to(4096 * MIB), MessageTooLarge),
        (with_zstd_window(28), UnknownServerError),
    ];
    for (batch, error) in cases {
        assert_eq!(client.produce(&topic, 0, &batch), Err(error));
    }
    client.assert_log(&topic, 0, &[]);
    assert_eq!(client.produce(&topic, 0, &with_zstd_window(27)), Ok(0));
    assert_still_serves(&mut client);
}

#[test]
fn a_batch_is_refused_past_256_mib_whatever_the_settings_allow() {
    let generous = setup().set("socket.request.max.bytes", i32::MAX);
    // The request is read whole, into a buffer that doubles.
    let (_broker, mut client) = start(capped(generous, CAP_BYTES + 768 * MIB));
    let topic = client.create("events", 1, &[("max.message.bytes", "2000000000")]);
    assert_eq!(client.produce(&topic, 0, &batches::sized(256 * MIB + 1)), Err(RecordListTooLarge));
    client.assert_log(&topic, 0, &[]);
    assert_still_serves(&mut client);
}
