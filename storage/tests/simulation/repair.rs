//! Damage is found by a read or by the scrub, and made good from another replica.

use std::ops::Range;
use std::time::Duration;

use bytes::Bytes;
use fastrand::Rng;
use skidway_storage::batch::Header;
use skidway_storage::{
    Compaction, Copies, CopyError, Durability, LeaderEpoch, Offset, RepairError, Runtime,
    ScrubSettings,
};

use crate::compaction::{MINUTE, THOROUGH, segment_for_each_batch};
use crate::machine::Machine;
use crate::single::{Single, batch, segment};

const VALUE_BYTES: usize = 300;
const HOUR: Duration = Duration::from_secs(3600);

fn batch_bytes() -> usize {
    batch(0, VALUE_BYTES).header().size
}

fn scrubbed(machine: &mut Machine) {
    machine.shard.scrub =
        Some(ScrubSettings { delay: MINUTE, interval: HOUR, bytes_per_second: 1000.0 });
    machine.tail_bytes = 0;
}

/// Twelve batches in segments of four, and a replica that has them in one.
fn replicas(seed: u64) -> (Single, Single) {
    let mut single = Single::new(seed, |machine| {
        scrubbed(machine);
        machine.log.segment_bytes = 4 * batch_bytes() as u64;
    });
    let mut other = Single::new(1, |_| ());
    single.fill(0..12, VALUE_BYTES);
    other.follow(&mut single);
    single.stop();
    (single, other)
}

impl Single {
    fn damage(&self) -> Vec<(i64, i64)> {
        self.log().damage().iter().map(|damage| (damage.start.0, damage.end.0)).collect()
    }

    fn flip(&self, offset: usize, byte: usize) {
        let at = offset % 4 * batch_bytes() + byte;
        self.edit(&segment(offset as i64 / 4 * 4, "log"), |bytes| bytes[at] ^= 1);
    }

    /// Answers with two batches at a time.
    pub(crate) fn source(&mut self) -> impl AsyncFnMut(Offset) -> Option<Copies> + use<> {
        let (log, all) = (self.log(), self.appended_from(self.log().start_offset()));
        async move |from| {
            let is_wanted = |batch: &&Bytes| Header::parse(batch).unwrap().next_offset() > from;
            let batches = all.iter().filter(is_wanted).take(2).flatten().copied().collect();
            let (cleaned_before, erased_before) = (log.cleaned_before(), log.erased_before());
            Some(Copies { batches, cleaned_before, erased_before })
        }
    }

    pub(crate) fn repair(
        &mut self,
        fetch: impl AsyncFnMut(Offset) -> Option<Copies> + 'static,
    ) -> Result<(), RepairError> {
        let log = self.log();
        self.sim.run(async move { log.repair(fetch).await })
    }
}

#[test]
fn a_read_records_the_damage_that_it_meets_and_a_restart_remembers() {
    let (mut single, _) = replicas(1);
    single.flip(5, 100);
    single.start().unwrap();
    assert!(!single.log().was_damaged());
    single.read(5).unwrap_err();
    assert_eq!(single.damage(), [(5, 6)]);
    single.stop();
    single.start().unwrap();
    assert!(single.log().was_damaged());
    single.truncate(7);
    assert_eq!(single.damage(), [(5, 6)]);
    single.truncate(5);
    assert_eq!((single.range(), single.log().was_damaged()), (0..5, false));
}

#[test]
fn recovery_tells_lost_records_from_a_torn_tail() {
    let (mut single, _) = replicas(1);
    single.edit(&segment(8, "log"), |bytes| bytes.extend([7; 100]));
    single.start().unwrap();
    assert!(!single.log().was_damaged());
    single.stop();
    single.edit(&segment(8, "log"), |bytes| bytes.truncate(2 * batch_bytes()));
    single.start().unwrap();
    assert_eq!(single.damage(), [(10, 12)]);
}

#[test]
fn the_scrub_finds_what_nobody_reads_in_each_round() {
    let (mut single, _) = replicas(1);
    single.flip(1, 100);
    single.start().unwrap();
    single.wait(2 * MINUTE);
    assert_eq!(single.damage(), [(1, 2)]);
    single.edit(&segment(4, "log"), |bytes| bytes.truncate(2 * batch_bytes() + 9));
    single.wait(HOUR / 2);
    assert_eq!(single.damage(), [(1, 2)]);
    single.wait(HOUR / 2);
    single.cut_power();
    single.start().unwrap();
    assert_eq!(single.damage(), [(1, 2), (6, 8)]);
}

#[test]
fn the_scrub_keeps_to_its_rate_and_holds_up_neither_retention_nor_a_stop() {
    let mut single = Single::new(1, |machine| {
        scrubbed(machine);
        machine.log.segment_bytes = 1 << 20;
    });
    single.fill(0..25, 100_000);
    let before = single.machine.disk.bytes_read();
    single.wait(10 * MINUTE);
    assert!((400_000..1_000_000).contains(&(single.machine.disk.bytes_read() - before)));
    single.configure(|log| log.retention.bytes = Some(1));
    single.wait(5 * MINUTE);
    assert_eq!((single.segments(), single.damage()), (vec![20], vec![]));
    let now = single.machine.runtime.now();
    single.stop();
    assert!(single.machine.runtime.now() - now < Duration::from_secs(1));
}

#[test]
fn any_damage_is_repaired_to_the_very_bytes() {
    for seed in 0..150 {
        let (mut random, (mut single, mut other)) = (Rng::with_seed(seed), replicas(seed));
        for _ in 0..random.u32(1..4) {
            let most = if random.bool() { 17 } else { batch_bytes() };
            single.flip(random.usize(..12), random.usize(..most));
        }
        let span: Range<usize> = random.usize(..700)..random.usize(700..4 * batch_bytes());
        match random.u32(..6) {
            0 => single.machine.disk.tamper(&segment(4, "log"), None).unwrap(),
            1 => single.edit(&segment(4, "log"), |bytes| bytes.truncate(span.end)),
            2 => single.edit(&segment(0, "log"), |bytes| bytes[span].fill(0)),
            _ => {}
        }
        single.start().unwrap();
        single.wait(2 * MINUTE);
        (8..12).for_each(|offset| drop(single.read(offset)));
        single.repair(other.source()).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        assert!(single.read_all() == other.read_all() && single.damage().is_empty(), "seed {seed}");
        assert_eq!(single.append(batch(12, VALUE_BYTES), Durability::Synced), Offset(12));
        single.stop();
        assert_eq!(single.damage_found(), 0, "seed {seed}");
    }
}

#[test]
fn a_power_cut_at_any_step_of_a_repair_leaves_the_damage_known_or_gone() {
    for steps in 0.. {
        let (mut single, mut other) = replicas(steps);
        single.flip(9, 100);
        single.machine.log.segment_bytes *= 2;
        single.start().unwrap();
        // In the journal, for the segment that is about to be replaced.
        single.fill(12..14, VALUE_BYTES);
        other.fill(12..14, VALUE_BYTES);
        single.read(9).unwrap_err();
        let (log, source) = (single.log(), other.source());
        let ended = single.sim.run_for(steps, async move { log.repair(source).await.unwrap() });
        single.cut_power();
        single.start().unwrap();
        let unreadable = single.unreadable();
        assert!(unreadable.is_empty() || (unreadable == [9] && ended.is_none()), "{steps} steps");
        assert_eq!(single.damage().len(), unreadable.len());
        single.repair(other.source()).unwrap();
        assert!(single.read_all() == other.read_all(), "{steps} steps");
        if ended.is_some() {
            assert!(steps > 30);
            return;
        }
    }
}

#[test]
fn copies_that_are_wrong_change_nothing() {
    let (mut single, _) = replicas(1);
    single.flip(5, 100);
    single.start().unwrap();
    single.read(5).unwrap_err();
    let stamped = |offset, epoch| {
        let mut bytes = Vec::new();
        batch(5, VALUE_BYTES).write_to(&mut bytes, Offset(offset), LeaderEpoch(epoch));
        bytes
    };
    let mut refusal = |bytes: Vec<u8>| {
        let (cleaned_before, erased_before) = Default::default();
        let copies = Copies { batches: bytes.into(), cleaned_before, erased_before };
        let error = single.repair(async move |_| Some(copies.clone())).unwrap_err();
        assert_eq!((single.unreadable(), single.has_draft()), (vec![5], false));
        error
    };
    let mut flipped = stamped(5, 5);
    flipped[100] ^= 1;
    assert!(matches!(refusal(flipped), RepairError::Copy(CopyError::Malformed(_))));
    assert!(matches!(refusal(stamped(6, 5)), RepairError::Copy(CopyError::Misplaced { .. })));
    assert!(matches!(refusal(stamped(4, 5)), RepairError::Copy(CopyError::Misplaced { .. })));
    assert!(matches!(refusal(stamped(5, 4)), RepairError::Diverges(Offset(5))));
    assert!(matches!(refusal(Vec::new()), RepairError::Unavailable(Offset(5))));
}

#[test]
fn a_stop_ends_a_repair_that_waits_for_its_source() {
    let (mut single, _) = replicas(1);
    single.flip(5, 100);
    single.start().unwrap();
    single.read(5).unwrap_err();
    let log = single.log();
    let repair = async move { drop(log.repair(async |_| std::future::pending().await).await) };
    single.machine.runtime.spawn(Box::pin(repair));
    single.wait(Duration::from_secs(1));
    single.stop();
    assert_eq!(single.damage_found(), 1);
}

/// Both hold `words`, a batch each. The first is compacted as given and loses the batch of `lost`.
fn compacted_apart(
    words: &[&str],
    lost: &[u8],
    compactions: [Option<Compaction>; 2],
) -> [Single; 2] {
    let [mut single, mut other] = [1, 2].map(|seed| Single::new(seed, scrubbed));
    single.write(words);
    other.follow(&mut single);
    for (replica, compaction) in [&mut single, &mut other].into_iter().zip(compactions) {
        compaction.inspect(|&compaction| replica.compact(compaction, 15 * MINUTE));
    }
    single.stop();
    single.edit(&segment(0, "log"), |bytes| {
        let at = bytes.windows(lost.len()).position(|found| found == lost).unwrap();
        bytes[at] ^= 1;
    });
    single.start().unwrap();
    (0..words.len() as i64).for_each(|offset| drop(single.read(offset)));
    [single, other]
}

#[test]
fn a_source_that_is_compacted_more_or_less_will_do() {
    let words = ["a=1", "b=lost", "a=2", "c=lost!", "b=2", "d=1"];
    let [mut single, mut other] = compacted_apart(&words, b"lost", [None, Some(THOROUGH)]);
    single.repair(other.source()).unwrap();
    assert_eq!(single.words(), "0:a=1 2:a=2 3:c=lost! 4:b=2 5:d=1");

    let words = ["a=1", "b=1", "c=lost", "b=2"];
    let [mut single, mut other] = compacted_apart(&words, b"lost", [Some(THOROUGH), None]);
    single.repair(other.source()).unwrap();
    single.wait(MINUTE);
    assert_eq!(single.words(), "0:a=1 2:c=lost 3:b=2");
}

#[test]
fn a_repair_that_could_bring_back_a_deleted_key_is_refused() {
    // The source still has the value whose tombstone is erased here.
    let words = ["gone=1 b=lost", "gone", "c=1"];
    let [mut single, mut other] = compacted_apart(&words, b"lost", [Some(THOROUGH), None]);
    assert!(matches!(single.repair(other.source()), Err(RepairError::ErasedHere(_))));
    other.compact(THOROUGH, MINUTE);
    single.repair(other.source()).unwrap();
    assert_eq!(single.words(), "1:b=lost 2:gone 3:c=1");
}

/// The first has lost the batch at offset 3, whose tombstone deletes its first record. The second has
/// erased that tombstone. The third has never been compacted.
fn tombstone_lost(seed: u64) -> [Single; 3] {
    let [mut single, mut other, mut dirty] = [seed, 1, 2].map(|seed| {
        Single::new(seed, |machine| {
            scrubbed(machine);
            segment_for_each_batch(machine);
        })
    });
    single.write(&["gone=1", "a=1", "c=1", "gone b=lost", "b=2"]);
    other.follow(&mut single);
    dirty.follow(&mut single);
    other.compact(THOROUGH, 15 * MINUTE);
    single.stop();
    single.edit(&segment(3, "log"), |bytes| bytes[70] ^= 1);
    single.start().unwrap();
    single.read(3).unwrap_err();
    [single, other, dirty]
}

#[test]
fn a_lost_tombstone_that_the_source_has_erased_still_deletes_its_key_wherever_power_is_cut() {
    for steps in (0..).step_by(3) {
        let [mut single, mut other, _] = tombstone_lost(steps);
        let (log, source) = (single.log(), other.source());
        let ended = single.sim.run_for(steps, async move { log.repair(source).await.unwrap() });
        single.cut_power();
        single.start().unwrap();
        assert!(single.read(3).is_ok() || ended.is_none());
        single.repair(other.source()).unwrap();
        assert_eq!(single.words(), "1:a=1 2:c=1 5:b=2", "{steps} steps");
        if ended.is_some() {
            assert!(steps > 100);
            return;
        }
    }
}

#[test]
fn one_sources_keys_are_not_joined_to_anothers_lack_of_their_tombstones() {
    let [mut single, mut other, mut dirty] = tombstone_lost(1);
    let (mut cleaned, mut dirty) = (other.source(), dirty.source());
    let mixed =
        async move |from| if from == Offset(0) { dirty(from).await } else { cleaned(from).await };
    assert!(matches!(single.repair(mixed), Err(RepairError::ErasedThere(_))));
    assert_eq!(single.damage(), [(3, 5)]);
}

#[test]
fn the_cleaner_goes_on_as_soon_as_the_damage_that_stopped_it_is_repaired() {
    let words = ["a=1", "b=lost", "a=2"];
    let [mut single, mut other] = compacted_apart(&words, b"lost", [None, None]);
    single.compact(THOROUGH, MINUTE);
    single.repair(other.source()).unwrap();
    single.wait(MINUTE);
    assert_eq!(single.words(), "1:b=lost 2:a=2");
}

#[test]
fn an_offset_that_has_rotted_within_its_gap_is_found_and_repaired() {
    let [mut single, mut other] = [1, 2].map(|seed| Single::new(seed, scrubbed));
    single.write(&["a=1", "a=2", "a=3", "b=1", "a=4"]);
    other.follow(&mut single);
    single.compact(THOROUGH, MINUTE);
    single.edit(&segment(0, "log"), |bytes| bytes[7] ^= 1);
    single.wait(2 * HOUR);
    assert_eq!(single.damage(), [(0, 5)]);
    single.repair(other.source()).unwrap();
    single.wait(MINUTE);
    assert_eq!(single.words(), "3:b=1 4:a=4");
}
