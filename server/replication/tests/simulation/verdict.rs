//! Once the faults stop, the cluster must come right unaided, and hold exactly what was committed.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use skidway_storage::batch::Batch;
use skidway_storage::{Batches, LeaderEpoch, Log, Offset};
use skidway_tiering::WholeLog;

use crate::history::Entry;
use crate::world::{Subject, World};

/// The longest that a fault outlasts the storm, with the restart that it may cause.
pub(crate) const AFTERMATH_MS: u64 = 4_500;

const PATIENCE_MS: u64 = 30_000;

type Contents = BTreeMap<Offset, (LeaderEpoch, Entry)>;

impl World {
    pub(crate) async fn judge(&self) {
        let counts = || self.histories.each_ref().map(|history| history.borrow().acknowledged);
        self.sleep(AFTERMATH_MS..=AFTERMATH_MS).await;
        let before = counts();
        self.wait_until("writes go on", || counts().iter().zip(before).all(|(&now, it)| now > it))
            .await;
        self.is_writing.set(false);
        self.sleep(1_500..=1_500).await;
        self.wait_until_level().await;
        self.wait_until_tidy().await;
        self.look();
        for subject in Subject::PLAIN {
            let mut replicas = Vec::new();
            for log in self.whole_logs(subject) {
                let contents = self.read(&log).await;
                replicas.push((log.start_offset(), contents, log.local().high_watermark()));
            }
            self.compare(subject, &replicas);
        }
    }

    pub(crate) async fn wait_until_level(&self) {
        let is_level = |subject| {
            let logs = self.logs(subject);
            logs.len() == 3
                && logs.iter().all(|log| log.high_watermark() == logs[0].appended_offset())
                && logs.iter().all(|log| log.high_watermark() == log.appended_offset())
        };
        let is_at_rest = || self.is_whole() && self.scenario.subjects().all(is_level);
        self.wait_until("all replicas are in sync, and level", is_at_rest).await;
    }

    pub(crate) fn logs(&self, subject: Subject) -> Vec<Rc<Log>> {
        self.whole_logs(subject).iter().map(|log| log.local().clone()).collect()
    }

    pub(crate) fn whole_logs(&self, subject: Subject) -> Vec<WholeLog> {
        let image = self.image();
        let replicas = subject.in_image(&image).unwrap().replicas.iter();
        replicas.filter_map(|&id| self.node(id).whole_log(subject)).collect()
    }

    pub(crate) async fn wait_until(&self, condition: &str, holds: impl Fn() -> bool) {
        let wait = async {
            while !holds() {
                self.sleep(100..=100).await;
            }
        };
        if self.within(PATIENCE_MS, wait).await.is_none() {
            let image = self.image();
            let states = self.scenario.subjects().map(|subject| {
                let marks = |log: &Rc<Log>| {
                    (log.start_offset(), log.high_watermark(), log.appended_offset())
                };
                (subject.in_image(&image), Vec::from_iter(self.logs(subject).iter().map(marks)))
            });
            panic!("it never holds that {condition}: {:?}", Vec::from_iter(states));
        }
    }

    /// A read that meets rot is tried again, until that has been repaired.
    async fn read(&self, log: &WholeLog) -> Contents {
        let (mut contents, mut next, mut failures) = (Contents::new(), Offset(0), 0);
        while next.max(log.start_offset()) < log.local().high_watermark() {
            let read =
                match self.read_whole(log, next.max(log.start_offset()), 1 << 20, false).await {
                    Ok((read, _)) => read,
                    Err(error) => {
                        failures += 1;
                        assert!(failures < 100, "offset {next} stays unreadable: {error}");
                        self.sleep(1_000..=1_000).await;
                        continue;
                    }
                };
            contents.extend(records(&read));
            next = read.next;
        }
        contents
    }

    fn compare(&self, subject: Subject, replicas: &[(Offset, Contents, Offset)]) {
        let (history, is_clean) = (self.history(subject).borrow(), !self.scenario.elects_unclean);
        let (_, first, _) = &replicas[0];
        let entries = |contents: &Contents| Vec::from_iter(contents.values().map(|&(_, it)| it));
        let expected =
            if is_clean { history.committed_entries().collect() } else { entries(first) };
        for (start, contents, end) in replicas {
            for (&offset, &(epoch, entry)) in contents {
                assert_eq!(entry, history.entry(offset, epoch), "{subject:?} at {offset}");
                let committed = match is_clean {
                    true => history.committed[offset.0 as usize],
                    false => first.get(&offset).map_or(epoch, |&(epoch, _)| epoch),
                };
                assert_eq!(epoch, committed, "the replicas of {subject:?} differ at {offset}");
            }
            match subject {
                Subject::Kept => assert_eq!(entries(contents), expected),
                Subject::Compacted => assert_eq!(table(entries(contents)), table(expected.clone())),
                _ => {
                    let start = contents.keys().next().map_or(*end, |&first| first.max(*start));
                    assert_eq!(contents.range(start..).count() as i64, *end - start);
                }
            }
        }
        if subject == Subject::Kept && is_clean {
            let values = BTreeSet::from_iter(expected.iter().map(|entry| entry.value));
            assert_eq!(values.len(), expected.len(), "a record is stored twice");
        }
    }
}

pub(crate) fn records(read: &Batches) -> Contents {
    let mut contents = Contents::new();
    for bytes in &read.batches {
        let batch = Batch::parse(bytes).unwrap();
        let visited = batch.for_each_record(|record| {
            let value = record.value.map(|it| u64::from_be_bytes(it.try_into().unwrap()));
            let entry = Entry { key: record.key.unwrap()[0], value };
            contents.insert(record.offset, (batch.header().leader_epoch, entry));
        });
        visited.unwrap();
    }
    contents
}

/// What a consumer knows that has read all of these.
fn table(entries: Vec<Entry>) -> BTreeMap<u8, u64> {
    let latest = BTreeMap::from_iter(entries.into_iter().map(|entry| (entry.key, entry.value)));
    latest.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
}
