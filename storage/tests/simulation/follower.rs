//! A log that copies another, and then takes its place.

use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use skidway_storage::batch::Malformed;
use skidway_storage::sim::Simulation;
use skidway_storage::{CopyError, Durability, LeaderEpoch, Offset, Runtime};

use crate::compaction::{MINUTE, THOROUGH, segment_for_each_batch};
use crate::model::filler;
use crate::single::{EPOCH, Single, batch};

fn stamped(sequence: i32, offset: i64, epoch: LeaderEpoch) -> Vec<u8> {
    let mut bytes = Vec::new();
    batch(sequence, 10).write_to(&mut bytes, Offset(offset), epoch);
    bytes
}

#[test]
fn a_follower_that_takes_over_knows_the_last_fifteen_batches_of_a_producer() {
    for restarts in [false, true] {
        let (mut leader, mut follower) =
            (Single::new(1, |_| ()), Single::new(2, segment_for_each_batch));
        leader.fill(0..18, 100);
        follower.follow(&mut leader);
        if restarts {
            follower.cut_power();
            follower.start().unwrap();
        }
        assert_eq!(follower.read_all(), leader.read_all());
        follower.log().raise_epoch(LeaderEpoch(6));
        for sequence in 3..20 {
            let offset = follower.append(batch(sequence, 100), Durability::Synced);
            assert_eq!(offset, Offset(sequence.into()));
        }
        assert_eq!(
            follower.log().epoch_starts(),
            [(EPOCH, Offset(0)), (LeaderEpoch(6), Offset(18))]
        );
    }
}

#[test]
fn one_bad_batch_keeps_all_of_them_out() {
    let mut single = Single::new(1, |_| ());
    single.fill(0..1, 10);
    let log = single.log();
    let refusal = |second: &[u8]| {
        let bytes = [&stamped(1, 1, EPOCH), second].concat();
        let error = log.append_copies(&bytes, Durability::Synced).unwrap_err();
        assert_eq!(log.appended_offset(), Offset(1));
        error
    };
    let mut flipped = stamped(2, 2, EPOCH);
    flipped[70] ^= 1;
    assert!(matches!(refusal(&flipped), CopyError::Malformed(Malformed::Crc { .. })));
    assert!(matches!(refusal(&flipped[..70]), CopyError::Malformed(Malformed::Incomplete)));
    for offset in [1, 1 << 40] {
        assert!(matches!(refusal(&stamped(2, offset, EPOCH)), CopyError::Misplaced { .. }));
    }
    for epoch in [4, 6] {
        assert!(matches!(refusal(&stamped(2, 2, LeaderEpoch(epoch))), CopyError::Epoch { .. }));
    }
}

#[test]
fn a_compacted_log_is_copied_with_its_gaps_and_outlasts_a_power_cut() {
    let (mut leader, mut follower) = (Single::new(1, |_| ()), Single::new(2, |_| ()));
    leader.write(&["a=1", "b=1", "a=2", "a=3", "c=1 b=2", "a=4"]);
    leader.compact(THOROUGH, MINUTE);
    follower.follow(&mut leader);
    follower.cut_power();
    follower.remove_checkpoints();
    follower.start().unwrap();
    assert_eq!((follower.words(), follower.log().damage()), ("4:c=1 5:b=2 6:a=4".into(), vec![]));

    // Its own cleaner takes out what stood in for the gap.
    follower.compact(THOROUGH, MINUTE);
    assert_eq!(follower.read_all(), leader.read_all());
}

#[test]
fn a_gap_counts_as_part_of_the_later_epoch() {
    let mut single = Single::new(1, |_| ());
    let bytes = [stamped(0, 0, LeaderEpoch(2)), stamped(1, 9, LeaderEpoch(4))].concat();
    single.log().append_copies(&bytes, Durability::Synced).unwrap();
    assert_eq!(single.log().appended_end_of_epoch(LeaderEpoch(3)), (LeaderEpoch(2), Offset(1)));
    assert_eq!(single.appended_from(Offset(1))[0], filler(Offset(1)..Offset(9), LeaderEpoch(4), 1));
}

#[test]
fn a_follower_that_ends_inside_its_leaders_filler_goes_on_from_there() {
    let (mut leader, mut follower) = (Single::new(1, |_| ()), Single::new(2, |_| ()));
    leader.log().append_copies(&stamped(9, 9, EPOCH), Durability::Synced).unwrap();
    follower.fill(0..4, 10);
    follower.follow(&mut leader);
    let rest = [filler(Offset(4)..Offset(9), EPOCH, 9), Bytes::from(stamped(9, 9, EPOCH))];
    assert_eq!(follower.read_all()[4..], rest);
}

#[test]
fn a_tombstone_is_on_record_as_erased_whenever_it_is_gone() {
    for steps in 0.. {
        let mut single = Single::new(steps, |_| ());
        single.write(&["a=1", "b", "a", "b=1"]);
        single.compact(THOROUGH, MINUTE);
        assert_eq!((single.words(), single.log().erased_before()), ("2:a 3:b=1".into(), Offset(0)));
        single.wait(9 * MINUTE);
        let runtime = single.machine.runtime.clone();
        let has_ended = single.sim.run_for(steps, async move { runtime.sleep(MINUTE).await });
        single.cut_power();
        single.machine.log.compaction = None;
        single.start().unwrap();
        let found = (single.words(), single.log().erased_before().0);
        assert!(found == ("3:b=1".into(), 3) || found == ("2:a 3:b=1".into(), 0), "{found:?}");
        if has_ended.is_some() {
            assert!(steps > 20 && found.1 == 3);
            return;
        }
    }
}

#[test]
fn simulated_machines_crash_and_pause_one_by_one() {
    let mut sim = Simulation::new(1);
    let [killed, paused, spared] = [(); 3].map(|()| {
        let (machine, ticks) = (sim.add_machine(), Rc::new(std::cell::Cell::new(0)));
        let (runtime, counted) = (machine.runtime(), ticks.clone());
        machine.runtime().spawn(Box::pin(async move {
            loop {
                counted.update(|ticks| ticks + 1);
                runtime.sleep(Duration::from_secs(2)).await;
            }
        }));
        (machine, ticks)
    });
    let (runtime, machines) = (sim.runtime(), [killed.0, paused.0]);
    sim.run(async move {
        runtime.sleep(Duration::from_secs(3)).await;
        machines[0].cut_power();
        machines[1].pause();
        runtime.sleep(Duration::from_secs(10)).await;
        machines[1].resume();
        runtime.sleep(Duration::from_millis(2500)).await;
    });
    assert_eq!([&killed.1, &paused.1, &spared.1].map(|ticks| ticks.get()), [2, 4, 8]);
    assert_eq!(Rc::strong_count(&killed.1), 1);
}
