//! Checks that a partition returns each producer's records once, in order and whole.
//!
//! Where there is cleanup, a record may be missing only if an offset was removed in its place.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use skidway_storage::batch::{Batch, Malformed, Record, batches};

use super::clock::Micros;
use super::record::{Stamp, read_key};
use crate::workload::{Cleanup, Workload};

pub(super) struct Audit {
    /// The next to fetch.
    pub(super) offset: i64,
    /// By producer, the sequence that is to come next.
    seen: Vec<u64>,
    value_bytes: usize,
    is_compacted: bool,
    /// Offsets that cleanup has removed, less the records found missing so far.
    excused: u64,
    /// By key, the sequence of its last record. Empty unless the topic is compacted.
    latest: HashMap<u32, u64>,
    read_bytes: u64,
    /// What retention must leave, if it deletes anything.
    retained_bytes: u64,
    has_skipped: bool,
}

impl Audit {
    pub(super) fn new(workload: &Workload) -> Self {
        let setting = |name| workload.topic_settings.get(name);
        let by_size = setting("retention.bytes").filter(|_| setting("retention.ms").is_none());
        Self {
            offset: 0,
            seen: vec![0; workload.producers],
            value_bytes: workload.record_bytes,
            is_compacted: workload.cleanup == Cleanup::Compaction,
            excused: 0,
            latest: HashMap::new(),
            read_bytes: 0,
            retained_bytes: by_size.and_then(|bytes| bytes.parse().ok()).unwrap_or(0),
            has_skipped: false,
        }
    }

    /// Passes over what retention has deleted.
    pub(super) fn skip_to(&mut self, log_start: i64) -> Result<()> {
        ensure!(log_start > self.offset, "records are lost: it ends before offset {}", self.offset);
        self.excused += log_start.abs_diff(self.offset);
        (self.offset, self.has_skipped) = (log_start, true);
        Ok(())
    }

    /// Adds to `dues` when each record was due. A fetch may end with part of a batch.
    pub(super) fn read(&mut self, fetched: &[u8], dues: &mut Vec<Micros>) -> Result<()> {
        for batch in batches(fetched).take_while(|b| !matches!(b, Err(Malformed::Incomplete))) {
            let offset = self.offset;
            let read = batch.map_err(Into::into).and_then(|batch| self.read_batch(batch, dues));
            read.with_context(|| format!("in the batch at offset {offset}"))?;
        }
        Ok(())
    }

    /// Whether all that was sent has come back or was removed, given each producer's count.
    pub(super) fn has_all(&self, sent: impl Iterator<Item = u64>) -> Result<()> {
        let mut excused = self.excused;
        for (producer, (&seen, sent)) in self.seen.iter().zip(sent).enumerate() {
            ensure!(seen <= sent, "producer {producer} sent {sent} records, but {seen} came back");
            excused = excused.checked_sub(sent - seen).with_context(|| {
                format!("records are lost: {seen} of producer {producer}'s {sent} came back")
            })?;
        }
        ensure!(excused == 0, "records are doubled: it has {excused} more offsets than were sent");
        let Self { read_bytes, retained_bytes, .. } = self;
        ensure!(
            !self.has_skipped || read_bytes >= retained_bytes,
            "records are lost: retention left {read_bytes} bytes, and must leave {retained_bytes}"
        );
        Ok(())
    }

    /// Whether this record is the last of its key that came back.
    pub(super) fn has(&self, key: u32, sequence: u64) -> Result<()> {
        let is_kept = self.latest.get(&key) == Some(&sequence);
        ensure!(is_kept, "the latest value of key {key} is lost: number {sequence}");
        Ok(())
    }

    fn read_batch(&mut self, batch: Batch<'_>, dues: &mut Vec<Micros>) -> Result<()> {
        batch.verify_crc()?;
        let mut outcome = Ok(());
        batch.for_each_record(|record| {
            if outcome.is_ok() && record.offset.0 >= self.offset {
                outcome = self.check(&record).map(|due| dues.push(due));
            }
        })?;
        self.pass_gap(batch.header().next_offset().0);
        self.read_bytes += batch.bytes().len() as u64;
        outcome
    }

    /// No record lies between the last one and `offset`.
    fn pass_gap(&mut self, offset: i64) {
        if self.is_compacted && offset > self.offset {
            self.excused += offset.abs_diff(self.offset);
        }
        self.offset = self.offset.max(offset);
    }

    fn check(&mut self, record: &Record<'_>) -> Result<Micros> {
        self.pass_gap(record.offset.0);
        self.offset += 1;
        let stamp = record.value.filter(|v| v.len() == self.value_bytes).and_then(Stamp::read);
        let known = stamp.and_then(|s| Some((s, self.seen.get_mut(usize::from(s.producer))?)));
        let Some((Stamp { producer, sequence, due }, next)) = known else {
            bail!("a record is not one that was sent");
        };
        ensure!(sequence >= *next, "a record is doubled: producer {producer}'s number {sequence}");
        let excused = self.excused.checked_sub(sequence - *next);
        self.excused = excused.with_context(|| {
            format!(
                "a record is lost or out of order: producer {producer}'s number {sequence} came \
                 in place of number {next}"
            )
        })?;
        *next = sequence + 1;
        if self.is_compacted {
            let key = record.key.and_then(read_key).context("a record has lost its key")?;
            self.latest.insert(key, sequence);
        }
        Ok(due)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::load::record::Payloads;

    /// One batch for each `(producer, sequence)`, at offsets from 0.
    fn log(records: &[(u16, u64)]) -> Vec<u8> {
        let mut payloads = Payloads::new(&Workload::default());
        let batches = records.iter().zip(0_i64..).map(|(&(producer, sequence), offset)| {
            let stamp = Stamp { producer, sequence, due: sequence * 10 };
            let batch = payloads.batch(None, 0, [(0, stamp)].into_iter());
            [&offset.to_be_bytes(), &batch[8..]].concat()
        });
        batches.flatten().collect()
    }

    fn verdict(log: &[u8], sent: [u64; 2]) -> String {
        let mut audit = Audit::new(&Workload { producers: 2, ..Workload::default() });
        let mut dues = Vec::new();
        match audit.read(log, &mut dues).and_then(|()| audit.has_all(sent.into_iter())) {
            Ok(()) => format!("{dues:?}, next {}", audit.offset),
            Err(error) => error.root_cause().to_string(),
        }
    }

    #[test]
    fn each_anomaly_is_named() {
        let cases: [(&[_], _, _); 7] = [
            (&[(0, 0), (1, 0), (0, 1)], [2, 1], "[0, 0, 10], next 3"),
            (&[(0, 0), (0, 2)], [3, 0], "a record is lost or out of order: producer 0's number 2"),
            (&[(1, 1), (1, 0)], [0, 2], "a record is lost or out of order: producer 1's number 1"),
            (&[(0, 0), (0, 0)], [1, 0], "a record is doubled: producer 0's number 0"),
            (&[(0, 0)], [1, 1], "records are lost: 0 of producer 1's 1 came back"),
            (&[(0, 0), (0, 1)], [1, 0], "producer 0 sent 1 records, but 2 came back"),
            (&[(2, 0)], [0, 0], "a record is not one that was sent"),
        ];
        for (records, sent, expected) in cases {
            let verdict = verdict(&log(records), sent);
            assert!(verdict.starts_with(expected), "{records:?} gave {verdict:?}");
        }
    }

    /// Of `(offset, key, sequence)`, that are left of the keys 7, 8, 7, 8, 7.
    fn verdict_after(cleanup: Cleanup, start: i64, left: &[(i64, u32, u64)]) -> String {
        let topic_settings = [("retention.bytes".to_owned(), "2000".to_owned())].into();
        let workload = Workload { cleanup, keys: 9, topic_settings, ..Workload::default() };
        let (mut audit, mut payloads) = (Audit::new(&workload), Payloads::new(&workload));
        let mut check = || {
            if start > 0 {
                audit.skip_to(start)?;
            }
            for &(offset, key, sequence) in left {
                let stamp = Stamp { producer: 0, sequence, due: 0 };
                let batch = payloads.batch(None, 0, [(key, stamp)].into_iter());
                audit.read(&[&offset.to_be_bytes(), &batch[8..]].concat(), &mut Vec::new())?;
            }
            audit.has_all([5].into_iter())?;
            match cleanup {
                Cleanup::Compaction => audit.has(8, 3).and(audit.has(7, 4)),
                _ => Ok(()),
            }
        };
        check().map_or_else(|error| error.root_cause().to_string(), |()| "sound".to_owned())
    }

    #[test]
    fn cleanup_excuses_only_what_it_may_remove() {
        use Cleanup::{Compaction, Retention};
        let cases: [(_, _, &[_], _); 10] = [
            (Retention, 3, &[(3, 8, 3), (4, 7, 4)], "sound"),
            (Retention, 4, &[(4, 7, 4)], "records are lost: retention left 1102 bytes"),
            (Retention, 2, &[(2, 7, 2), (4, 7, 4)], "a record is lost or out of order"),
            (Retention, 2, &[(2, 8, 3), (3, 7, 4)], "a record is lost or out of order"),
            (Retention, 2, &[(2, 7, 2), (3, 8, 3)], "records are lost: 4 of producer 0's 5"),
            (Retention, 4, &[(4, 8, 3), (5, 7, 4)], "records are doubled"),
            (Compaction, 0, &[(1, 8, 1), (3, 8, 3), (4, 7, 4)], "sound"),
            (Compaction, 0, &[(1, 8, 1), (4, 7, 4)], "the latest value of key 8 is lost"),
            (Compaction, 0, &[(4, 7, 4)], "the latest value of key 8 is lost"),
            (Compaction, 0, &[(0, 8, 3), (1, 7, 4)], "a record is lost or out of order"),
        ];
        for (cleanup, start, left, expected) in cases {
            let verdict = verdict_after(cleanup, start, left);
            assert!(verdict.starts_with(expected), "{cleanup:?} of {left:?} gave {verdict:?}");
        }
    }

    #[test]
    fn part_of_a_batch_waits_for_the_next_fetch_and_a_changed_byte_fails() {
        let mut log = log(&[(0, 0), (0, 1)]);
        assert_eq!(verdict(&log[..log.len() - 1], [1, 0]), "[0], next 1");
        log[500] ^= 1;
        assert!(verdict(&log, [2, 0]).starts_with("the batch carries CRC"));
    }
}
