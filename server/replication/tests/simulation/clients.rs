//! Producers, which write to any broker that takes itself for the leader, and an operator who
//! deletes records.

use std::collections::VecDeque;
use std::rc::Rc;

use skidway_replication::{Replica, Term};
use skidway_storage::batch::{Builder, Codec, Rules, validate};
use skidway_storage::{AppendError, Offset, Receipt, Runtime};
use skidway_tiering::{Tiering, WholeLog};
use tokio::sync::oneshot;

use crate::history::Entry;
use crate::node::Node;
use crate::world::{Subject, World};

const PRODUCER_ID: i64 = 1;
const KEYS: u64 = 12;
const IN_FLIGHT: u64 = 5;
const TIMEOUT_MS: u64 = 800;

#[derive(Clone)]
struct Batch {
    entries: Vec<Entry>,
    /// That of its first record, if it is idempotent.
    sequence: Option<i32>,
}

impl World {
    pub(crate) fn start_clients(self: &Rc<Self>, subject: Subject) {
        self.spawn(self.clone().produce(subject));
        self.spawn(self.clone().produce_carelessly(subject));
    }

    /// With acks=all, and never giving up on a batch.
    async fn produce(self: Rc<Self>, subject: Subject) {
        let is_idempotent = subject == Subject::Kept && !self.scenario.elects_unclean;
        let (mut unanswered, mut sequence) = (VecDeque::new(), 0);
        while self.is_writing.get() {
            self.sleep(..400).await;
            for _ in unanswered.len() as u64..self.number(1..=IN_FLIGHT) {
                let batch = self.batch(subject, is_idempotent.then_some(sequence));
                sequence += batch.entries.len() as i32;
                unanswered.push_back(batch);
            }
            let (world, batches) = (self.clone(), unanswered.clone());
            let answers = self.ask_leader(subject, async move |replica, term| {
                let append = |batch| world.append(subject, &replica, &term, batch, true);
                let mut receipts = Vec::from_iter(batches.iter().map_while(append));
                for (count, receipt) in receipts.iter().enumerate() {
                    if term.committed(receipt.next_offset).await.is_err() {
                        receipts.truncate(count);
                        break;
                    }
                }
                world.look();
                receipts
            });
            let answers = answers.await.filter(|_| !self.one_in(20));
            for receipt in answers.into_iter().flatten() {
                let batch = unanswered.pop_front().unwrap();
                self.acknowledge(subject, receipt.base_offset, &batch.entries);
            }
        }
    }

    /// With acks=0, which leaves deposed leaders with records that nobody else has.
    async fn produce_carelessly(self: Rc<Self>, subject: Subject) {
        while self.is_writing.get() {
            let (world, batch) = (self.clone(), self.batch(subject, None));
            let append = async move |replica: Rc<Replica>, term: Rc<Term>| {
                world.append(subject, &replica, &term, &batch, false);
            };
            self.ask_leader(subject, append).await;
            self.sleep(..600).await;
        }
    }

    pub(crate) async fn delete_records(self: Rc<Self>) {
        let (world, subject) = (self.clone(), Subject::Expiring);
        let delete = async move |replica: Rc<Replica>, term: Rc<Term>| {
            let (log, tiering) = (term.log(), world.tiering_of(&replica)?);
            let start = WholeLog::new(tiering.clone(), &replica).start_offset();
            let offset = world.number(start.0 as u64..=log.high_watermark().0 as u64);
            world.look();
            log.delete_before(Offset(offset as i64)).await.ok()?;
            let start = log.deleted_before();
            term.all_start_at(start).await.ok()?;
            tiering.record_deletion(&replica).await.then_some(())?;
            let history = &mut *world.history(subject).borrow_mut();
            history.deleted_before = history.deleted_before.max(start);
            Some(())
        };
        self.ask_leader(subject, delete).await;
    }

    /// That of the core that has it.
    fn tiering_of(&self, replica: &Rc<Replica>) -> Option<Rc<Tiering>> {
        self.nodes.iter().filter_map(Node::process).find_map(|process| {
            let replicas = process.replicas.borrow();
            let (core, _) = replicas.values().find(|(_, it)| Rc::ptr_eq(it, replica))?;
            Some(process.tierings[*core].clone())
        })
    }

    fn batch(&self, subject: Subject, sequence: Option<i32>) -> Batch {
        let entry = |_| {
            let is_tombstone = subject == Subject::Compacted && self.one_in(3);
            Entry {
                key: self.number(..KEYS) as u8,
                value: (!is_tombstone).then(|| self.number(..)),
            }
        };
        Batch { entries: (0..self.number(1..=3)).map(entry).collect(), sequence }
    }

    /// One of the brokers that take themselves for it.
    pub(crate) fn any_leader(&self, subject: Subject) -> Option<(&Node, Rc<Replica>)> {
        let leaders = self.nodes.iter().filter_map(|node| Some((node, node.replica(subject)?)));
        let leaders = Vec::from_iter(leaders.filter(|(_, replica)| replica.term().is_some()));
        self.random.borrow_mut().choice(leaders)
    }

    /// Runs `work` on a broker's machine, where it may be paused or killed.
    async fn ask_leader<T: 'static>(
        &self,
        subject: Subject,
        work: impl AsyncFnOnce(Rc<Replica>, Rc<Term>) -> T + 'static,
    ) -> Option<T> {
        let (node, replica) = self.any_leader(subject)?;
        let (reply, answer) = oneshot::channel();
        node.spawn(async move {
            if let Some(term) = replica.term() {
                drop(reply.send(work(replica, term).await));
            }
        });
        self.within(TIMEOUT_MS, answer).await?.ok()
    }

    fn append(
        &self,
        subject: Subject,
        replica: &Replica,
        term: &Term,
        batch: &Batch,
        needs_minimum: bool,
    ) -> Option<Receipt> {
        if needs_minimum {
            term.check().ok()?;
        }
        let (log, now_ms) = (term.log(), self.runtime.wall_clock_ms());
        let mut builder = Builder::new(Codec::None);
        if let Some(sequence) = batch.sequence {
            builder = builder.producer(PRODUCER_ID, 0, sequence);
        }
        for Entry { key, value } in &batch.entries {
            let value = value.map(u64::to_be_bytes);
            builder = builder.record(now_ms, Some(&[*key]), value.as_ref().map(|it| &it[..]));
        }
        let (validated, previous) =
            (validate(builder.build(), &Rules::default(), now_ms), log.last_epoch());
        let receipt = match log.append(&validated.unwrap(), replica.durability()) {
            // A deposed leader may lack the batches before it.
            Err(AppendError::Sequence(_) | AppendError::Storage(_)) => return None,
            receipt => receipt.unwrap(),
        };
        if receipt.is_duplicate {
            self.note("duplicate");
        } else {
            let history = &mut self.history(subject).borrow_mut();
            history.add(receipt.base_offset, log.epoch(), previous, &batch.entries);
        }
        Some(receipt)
    }
}
