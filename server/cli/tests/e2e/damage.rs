//! Files that changed while the broker was stopped.

use std::fs;
use std::path::PathBuf;

use bytes::Bytes;
use kafka_protocol::ResponseError::{CorruptMessage, KafkaStorageError};
use skidway_client::{Topic, request};
use skidway_harness::Setup;

use crate::fetch::with_partition_max_bytes;
use crate::rig::batches::{assert_same, fetched, header};
use crate::rig::{KIB, SMALL_SEGMENTS, files, http, outcome, setup, start};

/// A cleanly stopped broker. Partition 0 has three segments of five batches, and 1 has one batch.
pub(crate) struct Stopped {
    pub(crate) setup: Setup,
    pub(crate) dir: PathBuf,
    pub(crate) segments: Vec<PathBuf>,
    topic: Topic,
    logs: [Vec<Bytes>; 2],
}

/// In the third batch of a segment.
pub(crate) const MID_SEGMENT: usize = 500 * KIB;

impl Stopped {
    pub(crate) fn new() -> Self {
        let (broker, mut client) = start(setup());
        let topic = client.create("events", 2, &[SMALL_SEGMENTS]);
        let logs = [client.fill(&topic, 0, 15, 200 * KIB), client.fill(&topic, 1, 1, 10)];
        let setup = broker.terminate();
        let dir = files::partition_dir(&setup.log_dir(), &topic, 0);
        let segments = files::segments(&dir);
        assert_eq!(segments.len(), 3);
        Self { setup, dir, segments, topic, logs }
    }
}

#[test]
fn a_flipped_bit_fails_only_the_fetches_that_reach_it() {
    // A sealed segment, and the active one, where damage must not pass for a torn tail.
    for (segment, damaged) in [(1, 7), (2, 12)] {
        let Stopped { setup, segments, topic, logs, .. } = Stopped::new();
        files::flip_bit(&segments[segment], MID_SEGMENT);
        let (broker, mut client) = start(setup);

        for (offset, sent) in (0..).zip(&logs[0]) {
            let request = request::fetch(&topic, [(0, offset), (1, 0)]);
            let data = client.fetch_all(&with_partition_max_bytes(request, sent.len()));
            if offset == damaged {
                let result = outcome(data[0].error_code);
                assert!(matches!(result, Err(CorruptMessage | KafkaStorageError)), "{result:?}");
            } else {
                assert_same(&fetched(&data[0]), std::slice::from_ref(sent));
            }
            assert_same(&fetched(&data[1]), &logs[1]);
        }
        // A fetch that would run over the damage stops short of it, or fails.
        let across = client.fetch(&topic, 0, damaged - 1);
        assert!(across.error_code != 0 || fetched(&across).len() == 1);

        assert_eq!(client.end_offset(&topic, 0), 15);
        client.assert_round_trip(&topic, 0);
        let name = segments[segment].file_name().unwrap().to_str().unwrap();
        assert!(broker.stderr().contains(name), "the log names the damaged file");
        http::wait_for(&broker, "skidway_damaged_replicas", 1);
    }
}

#[test]
fn a_flipped_offset_which_no_crc_covers_is_not_served() {
    let Stopped { setup, segments, topic, logs, .. } = Stopped::new();
    // The last byte of the third batch's base offset, which turns from 2 into 18.
    files::flip_bit(&segments[0], 2 * logs[0][0].len() + 7);
    let (_broker, mut client) = start(setup);

    for offset in 0..3 {
        let data = client.fetch(&topic, 0, offset);
        let served = if data.error_code == 0 { fetched(&data) } else { Vec::new() };
        let offsets: Vec<_> = served.iter().map(|batch| header(batch).base_offset.0).collect();
        assert!(offsets.iter().all(|&served| served < 2), "{offsets:?} from offset {offset}");
    }
    assert_same(&fetched(&client.fetch(&topic, 0, 14)), &logs[0][14..]);
}

#[test]
fn missing_indexes_are_rebuilt() {
    let Stopped { setup, segments, topic, logs, .. } = Stopped::new();
    for segment in &segments {
        fs::remove_file(segment.with_extension("index")).unwrap();
        fs::remove_file(segment.with_extension("timeindex")).unwrap();
    }
    let (_broker, mut client) = start(setup);

    let times: Vec<_> = logs[0].iter().map(|batch| header(batch).max_timestamp).collect();
    for (offset, sent) in logs[0].iter().enumerate().rev() {
        let first = fetched(&client.fetch(&topic, 0, offset as i64)).remove(0);
        assert_same(&[first], std::slice::from_ref(sent));
        let expected = times.iter().position(|&time| time >= times[offset]).unwrap();
        assert_eq!(client.list_offset(&topic, 0, times[offset]).offset, expected as i64);
    }
}
