//! Batches that are missing from within a log, and the transactions that they may have ended.

use bytes::Bytes;
use skidway_client::request;
use skidway_storage::batch::Marker;
use skidway_storage::{LeaderEpoch, Offset};

use super::kafka::{CLEANED, HIGH_WATERMARKS, STARTS};
use super::{import, pair, record, transactional};
use crate::rig::batches::now_ms;
use crate::rig::start;

const COMPACT: [(&str, &str); 1] = [("cleanup.policy", "compact")];

fn commit(offset: i64, producer: i64) -> Bytes {
    let (marker, mut batch) = (Marker { commits: true, coordinator_epoch: 1 }, Vec::new());
    marker.batch(producer, 0, now_ms()).write_to(&mut batch, Offset(offset), LeaderEpoch(0));
    batch.into()
}

#[test]
fn zeros_in_a_sealed_segment_are_damage_unless_no_offset_is_missing() {
    let (node, kafka) = pair();
    kafka.create("table", 1, &COMPACT);
    kafka.checkpoint(CLEANED, &["table 0 2"]);
    kafka.segment("table-0", 2, &[record(2, "c")]);
    let (zeros, dry_run) =
        (Bytes::from(vec![0; 100]), || import(&[&kafka], &node).with("--dry-run"));
    kafka.segment("table-0", 0, &[record(0, "a"), record(1, "b"), zeros.clone()]);
    dry_run().succeeds(&[]);

    kafka.segment("table-0", 0, &[record(0, "a"), zeros]);
    dry_run().with("--accept-loss").fails(&["is damaged", "zeros where a batch was due"]);
    kafka.was_killed();
    dry_run().fails(&["table-0 is cut at offset 1, with data after it", "--accept-loss"]);
}

#[test]
fn a_gap_that_compaction_does_not_explain_is_a_loss() {
    let (node, kafka) = pair();
    for (name, settings) in [("events", &[][..]), ("table", &COMPACT)] {
        kafka.create(name, 3, settings);
        let partition = |index| format!("{name}-{index}");
        // Before a segment, before an empty one, and within one.
        (0..2).for_each(|index| _ = kafka.segment(&partition(index), 0, &[record(0, "a")]));
        kafka.segment(&partition(0), 10, &[record(10, "b")]);
        kafka.segment(&partition(1), 10, &[]);
        kafka.segment(&partition(2), 0, &[record(0, "a"), record(10, "b")]);
    }
    kafka.checkpoint(CLEANED, &["table 0 4"]);
    import(&[&kafka], &node).with("--dry-run").fails(&["A segment is missing", "--accept-loss"]);
    let report = import(&[&kafka], &node).with("--dry-run --accept-loss").succeeds(&[
        "events-0 has no records for 9 of its offsets, the first being 1",
        "events-1 has no records for 9",
        "events-2 has no records for 9",
        "table-0 has no records for 6 of its offsets, the first being 4",
        "table-1 has no records for 9",
    ]);
    assert!(!report.contains("table-2"), "{report}");
}

#[test]
fn an_index_with_no_segment_is_a_loss_unless_its_records_were_deleted() {
    let (node, kafka) = pair();
    kafka.create("table", 4, &COMPACT);
    for (index, missing) in [(0, 0), (1, 6), (2, 10), (3, 0)] {
        kafka.segment(&format!("table-{index}"), 5, &[record(5, "a")]);
        kafka.segment(&format!("table-{index}"), 9, &[record(9, "b")]);
        kafka.write(&format!("table-{index}/{missing:020}.index"), "");
    }
    kafka.checkpoint(CLEANED, &["table 0 9", "table 1 9", "table 2 9", "table 3 9"]);
    kafka.checkpoint(STARTS, &["table 3 5"]);
    let refusal = import(&[&kafka], &node).fails(&[
        "table-0 lacks its segment at offset 0",
        "table-1 lacks its segment at offset 6",
        "table-2 lacks its segment at offset 10",
    ]);
    assert!(!refusal.contains("table-3"), "{refusal}");
}

#[test]
fn a_transaction_that_is_open_where_a_loss_begins_is_aborted_and_named() {
    let (node, kafka) = pair();
    let topic = kafka.create("events", 3, &[]);
    let (aborted, next) = (transactional(0, 7, 0, "aborted"), transactional(2, 7, 1, "kept"));
    // Offset 1 had its marker, and the producer's next one commits.
    kafka.segment("events-0", 0, std::slice::from_ref(&aborted));
    kafka.segment("events-0", 2, &[next.clone(), commit(3, 7)]);
    kafka.segment("events-1", 0, std::slice::from_ref(&aborted));
    kafka.checkpoint(HIGH_WATERMARKS, &["events 1 2"]);
    kafka.segment("events-2", 0, &[aborted, vec![0; 100].into(), next]);
    kafka.was_killed();

    let named =
        [0, 1, 2].map(|it| format!("producer 7 from offset 0 of events-{it} is aborted at 1"));
    import(&[&kafka], &node).fails(&["producer 7 from offset 0", "--accept-loss"]);
    import(&[&kafka], &node).with("--accept-loss").succeeds(&named.each_ref().map(String::as_str));
    let (_broker, mut client) = start(node);
    for (index, end) in [(0, 4), (1, 2), (2, 2)] {
        assert_eq!(client.served(&topic, index).end, end);
        let fetch = request::fetch(&topic, [(index, 0)]).with_isolation_level(1);
        let fetched = client.fetch_all(&fetch).remove(0);
        let aborts = fetched.aborted_transactions.into_iter().flatten();
        assert_eq!(Vec::from_iter(aborts.map(|it| (it.producer_id.0, it.first_offset))), [(7, 0)]);
        assert_eq!(fetched.last_stable_offset, end);
    }
}

#[test]
fn a_hole_with_no_room_to_abort_its_transactions_is_refused() {
    let (node, kafka) = pair();
    kafka.create("events", 1, &[]);
    kafka.segment("events-0", 0, &[transactional(0, 7, 0, "a"), transactional(1, 8, 0, "b")]);
    kafka.segment("events-0", 3, &[commit(3, 7), commit(4, 8)]);
    let cause = "offsets 2 to 2 are missing, and may have ended any of 2 transactions";
    import(&[&kafka], &node).with("--dry-run --accept-loss").fails(&[cause]);
}
