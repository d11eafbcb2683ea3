//! The sizes of a batch: as sent, as stored and inflated.

use bytes::Bytes;
use kafka_protocol::ResponseError::{MessageTooLarge, RecordListTooLarge};

use super::{CAP_BYTES, assert_still_serves, capped};
use crate::bad_input::inflating_to;
use crate::rig::{MIB, SMALL_SEGMENTS, batches, setup, start};

#[test]
fn a_batch_is_refused_past_each_of_its_sizes() {
    // It is inflated up to the limit, in a buffer that doubles.
    let (_broker, mut client) = start(capped(setup(), CAP_BYTES + 256 * MIB));
    let topic = client.create("events", 1, &[("max.message.bytes", "2000000"), SMALL_SEGMENTS]);
    let cases: [(Bytes, _); 3] = [
        (batches::sized(2 * MIB), MessageTooLarge),
        (batches::sized(MIB), RecordListTooLarge),
        (inflating_to(4096 * MIB), MessageTooLarge),
    ];
    for (batch, error) in cases {
        assert_eq!(client.produce(&topic, 0, &batch), Err(error));
    }
    client.assert_log(&topic, 0, &[]);
    assert_still_serves(&mut client);
}
