//! Checks that a partition returns each producer's records once, in order and whole.

use std::cmp::Ordering;

use anyhow::{Context, Result, bail, ensure};
use skidway_storage::batch::{Batch, Malformed, Record, batches};

use super::clock::Micros;
use super::record::Stamp;
use crate::workload::Workload;

pub(super) struct Audit {
    /// The next to fetch.
    pub(super) offset: i64,
    /// By producer.
    seen: Vec<u64>,
    value_bytes: usize,
}

impl Audit {
    pub(super) fn new(workload: &Workload) -> Self {
        Self { offset: 0, seen: vec![0; workload.producers], value_bytes: workload.record_bytes }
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

    /// Whether all that was sent has come back, given each producer's count.
    pub(super) fn has_all(&self, sent: impl Iterator<Item = u64>) -> Result<()> {
        for (producer, (&seen, sent)) in self.seen.iter().zip(sent).enumerate() {
            ensure!(
                seen >= sent,
                "records are lost: {seen} of producer {producer}'s {sent} came back"
            );
            ensure!(seen == sent, "producer {producer} sent {sent} records, but {seen} came back");
        }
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
        self.offset = self.offset.max(batch.header().next_offset().0);
        outcome
    }

    fn check(&mut self, record: &Record<'_>) -> Result<Micros> {
        let stamp = record.value.filter(|v| v.len() == self.value_bytes).and_then(Stamp::read);
        let known = stamp.and_then(|s| Some((s, self.seen.get_mut(usize::from(s.producer))?)));
        let Some((Stamp { producer, sequence, due }, next)) = known else {
            bail!("a record is not one that was sent");
        };
        match sequence.cmp(next) {
            Ordering::Equal => *next += 1,
            Ordering::Less => bail!("a record is doubled: producer {producer}'s number {sequence}"),
            Ordering::Greater => bail!(
                "a record is lost or out of order: producer {producer}'s number {sequence} came \
                 in place of number {next}"
            ),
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

    #[test]
    fn part_of_a_batch_waits_for_the_next_fetch_and_a_changed_byte_fails() {
        let mut log = log(&[(0, 0), (0, 1)]);
        assert_eq!(verdict(&log[..log.len() - 1], [1, 0]), "[0], next 1");
        log[500] ^= 1;
        assert!(verdict(&log, [2, 0]).starts_with("the batch carries CRC"));
    }
}
