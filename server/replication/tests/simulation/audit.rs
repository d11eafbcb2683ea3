//! What read_committed readers see of the [application](crate::application), on any replica, during
//! the faults and after them.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use skidway_storage::batch::{Batch, Marker};
use skidway_storage::{Log, Offset};
use skidway_tiering::WholeLog;
use tokio::sync::oneshot;

use crate::verdict::AFTERMATH_MS;
use crate::world::{Subject, World};

const KEYS: u64 = 5;

/// The record of one transaction. Many may try for a number, and each has a serial of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Posting {
    pub(crate) number: u64,
    pub(crate) serial: u64,
}

/// As the application was told. One that it never tried to commit is aborted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fate {
    Committed,
    Aborted,
    InDoubt,
}

#[derive(Default)]
pub(crate) struct Books {
    opened: Cell<u64>,
    fates: RefCell<BTreeMap<Posting, Fate>>,
    /// What readers saw meanwhile: of the ledger in order, and of the table at any time.
    followed: RefCell<Vec<Posting>>,
    browsed: RefCell<BTreeSet<Posting>>,
}

impl Posting {
    pub(crate) fn key(self) -> u8 {
        (self.number % KEYS) as u8
    }

    pub(crate) fn encode(self) -> Vec<u8> {
        [self.number, self.serial].map(u64::to_be_bytes).concat()
    }

    fn decode(bytes: &[u8]) -> Self {
        let [number, serial] = [0, 1].map(|at| u64::from_be_bytes(bytes.as_chunks().0[at]));
        Self { number, serial }
    }
}

impl Books {
    pub(crate) fn open(&self) -> u64 {
        self.opened.replace(self.opened.get() + 1)
    }

    pub(crate) fn record(&self, posting: Posting, fate: Fate) {
        self.fates.borrow_mut().insert(posting, fate);
    }

    fn committed(&self) -> usize {
        self.fates.borrow().values().filter(|&&fate| fate == Fate::Committed).count()
    }
}

/// One fetch, filtered as Kafka's consumer does. It also gives where to go on.
async fn fetch(
    world: &World,
    log: &WholeLog,
    from: Offset,
    max_bytes: usize,
) -> Option<(Vec<Posting>, Offset)> {
    let (read, mut ahead) = world.read_whole(log, from, max_bytes, true).await.ok()?;
    let (mut postings, mut aborting) = (Vec::new(), BTreeSet::new());
    for bytes in &read.batches {
        let batch = Batch::parse(bytes).unwrap();
        let header = batch.header();
        let begun = ahead.extract_if(.., |it| it.first_offset <= header.last_offset());
        aborting.extend(begun.map(|it| it.producer_id));
        if Marker::of(header, bytes).is_some_and(|marker| !marker.commits) {
            aborting.remove(&header.producer_id);
        } else if !header.is_control() && !aborting.contains(&header.producer_id) {
            batch.for_each_record(|it| postings.push(Posting::decode(it.value.unwrap()))).unwrap();
        }
    }
    Some((postings, read.next))
}

impl World {
    /// Whichever broker answers, the group is never behind a commit that was acknowledged before.
    pub(crate) async fn watch_the_group(self: Rc<Self>) {
        while self.is_writing.get() {
            let least = self.books.committed() as u64;
            if let Ok(number) = self.stable_number().await {
                assert!(
                    number >= least,
                    "the group is said to be at {number} after {least} commits"
                );
            }
            self.sleep(1..100).await;
        }
    }

    pub(crate) async fn follow_the_ledger(self: Rc<Self>) {
        let mut next = Offset(0);
        while self.is_writing.get() {
            if let Some((postings, after)) = self.fetch_anywhere(Subject::Ledger, next).await {
                self.books.followed.borrow_mut().extend(postings);
                next = after;
            }
        }
    }

    /// A slow reader, under whom the cleaner works.
    pub(crate) async fn browse_the_table(self: Rc<Self>) {
        let mut next = Offset(0);
        while self.is_writing.get() {
            if let Some((postings, after)) = self.fetch_anywhere(Subject::Table, next).await {
                self.books.browsed.borrow_mut().extend(postings);
                next = if after == next { Offset(0) } else { after };
            }
        }
    }

    async fn fetch_anywhere(
        self: &Rc<Self>,
        subject: Subject,
        from: Offset,
    ) -> Option<(Vec<Posting>, Offset)> {
        self.sleep(1..100).await;
        let node = self.random.borrow_mut().choice(&self.nodes)?;
        let (log, max_bytes) = (node.whole_log(subject)?, self.number(..1_000) as usize);
        let (world, (reply, answer)) = (self.clone(), oneshot::channel());
        node.spawn(async move { drop(reply.send(fetch(&world, &log, from, max_bytes).await)) });
        self.within(500, answer).await?.ok()?
    }

    pub(crate) async fn audit(&self) {
        self.sleep(AFTERMATH_MS..=AFTERMATH_MS).await;
        let before = self.books.committed();
        self.wait_until("transactions go on", || self.books.committed() > before).await;
        self.is_writing.set(false);
        // Until every stalled instance has made its last move, and that has timed out.
        self.sleep(20_000..=20_000).await;
        let logs = || self.scenario.subjects().flat_map(|subject| self.logs(subject));
        let is_closed = |log: Rc<Log>| log.last_stable_offset() == log.appended_offset();
        self.wait_until("no transaction is open", || logs().all(is_closed)).await;
        self.wait_until_level().await;
        self.wait_until_tidy().await;

        let count = loop {
            match self.stable_number().await {
                Ok(number) => break number,
                Err(_) => self.sleep(100..=100).await,
            }
        };
        let ledgers = self.read_everywhere(Subject::Ledger).await;
        let ledger = &ledgers[0];
        assert!(
            ledger.iter().map(|it| it.number).eq(0..count),
            "the group is at {count}: {ledger:?}"
        );
        assert!(ledgers.iter().all(|other| other == ledger), "the replicas differ: {ledgers:?}");
        let latest = |all: &Vec<Posting>| BTreeMap::from_iter(all.iter().map(|&it| (it.key(), it)));
        for table in self.read_everywhere(Subject::Table).await {
            assert_eq!(latest(&table), latest(ledger));
            self.books.browsed.borrow_mut().extend(table);
        }

        let Books { fates, followed, browsed, .. } = &self.books;
        for (posting, fate) in &*fates.borrow() {
            assert!(*fate != Fate::Committed || ledger.contains(posting), "{posting:?} is lost");
        }
        for posting in ledger {
            let fate = fates.borrow().get(posting).copied();
            assert!(fate.is_some_and(|it| it != Fate::Aborted), "{posting:?} was not to commit");
        }
        assert!(ledger.starts_with(&followed.borrow()), "a reader saw {followed:?}");
        assert!(browsed.borrow().iter().all(|it| ledger.contains(it)), "a reader saw {browsed:?}");
        if self.logs(Subject::Table).iter().any(|log| log.erased_before() > Offset(0)) {
            self.note("marker erased");
        }
    }

    async fn read_everywhere(&self, subject: Subject) -> Vec<Vec<Posting>> {
        let mut replicas = Vec::new();
        for log in self.whole_logs(subject) {
            let (mut all, mut next) = (Vec::new(), Offset(0));
            while next < log.local().high_watermark() {
                let (postings, after) =
                    fetch(self, &log, next, 1 << 20).await.expect("it is readable");
                all.extend(postings);
                next = after;
            }
            replicas.push(all);
        }
        replicas
    }
}
