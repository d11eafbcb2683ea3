//! An application that counts exactly once. Each transaction writes the next number to the ledger
//! and the table, and commits the number after it as its group's offset.
//!
//! Two instances take the work from each other without warning. Either may stall at any step, and
//! its requests may come again long after their transaction has ended.

use std::rc::Rc;

use skidway_coordinator::{
    Answer, Caller, Commit, CommitOffset, Coordinator, Error, Join, MemberRef, Protocol, Result,
    Text, TransactionProtocol, Transactions,
};
use skidway_hosting::{Applicant, Hosting};
use skidway_replication::Replica;
use skidway_storage::batch::{Builder, Codec, Rules, validate};
use skidway_storage::{AppendError, Runtime};
use tokio::sync::oneshot;

use crate::audit::{Fate, Posting};
use crate::world::{Subject, World};

const GROUP: &str = "counters";
const TRANSACTION_TIMEOUT_MS: i32 = 2_500;
const REQUEST_TIMEOUT_MS: u64 = 3_000;
const LONGEST_DELAY_MS: u64 = 1_500;

struct Instance {
    world: Rc<World>,
    applicant: Applicant,
    caller: Caller,
    /// The next of each, in the ledger and in the table.
    sequence: i32,
    number: u64,
}

impl World {
    pub(crate) fn start_application(self: &Rc<Self>) {
        for name in ["first", "second"] {
            let world = self.clone();
            self.spawn(async move {
                while world.is_writing.get() {
                    let outcome =
                        async { Instance::start(&world, name.into()).await?.work().await };
                    let outcome = outcome.await;
                    tracing::info!("{} {name} ends with {outcome:?}", world.elapsed_ms());
                    let is_usurped =
                        matches!(outcome, Err(Error::UnknownMemberId | Error::IllegalGeneration));
                    if is_usurped {
                        world.note("usurped");
                    }
                    world.sleep(..if is_usurped { 3_000 } else { 300 }).await;
                }
            });
        }
        self.spawn(self.clone().watch_the_group());
        self.spawn(self.clone().follow_the_ledger());
        self.spawn(self.clone().browse_the_table());
    }

    /// The next number, once no transaction can change that.
    pub(crate) async fn stable_number(&self) -> Result<u64> {
        let fetch = async |hosting: Rc<Hosting>, _| {
            let is_confirmed = hosting.is_surely_leader(Subject::Offsets.id()).await;
            let groups = hosting.coordinator::<Coordinator>(Subject::Offsets.id())?;
            let fetched = groups.ask(|groups, now| {
                if !is_confirmed {
                    groups.prove_lead();
                }
                if groups.is_pending(GROUP, &Subject::Ledger.topic().into(), 0) {
                    return Err(Error::UnstableOffsetCommit);
                }
                let topics = groups.fetch_offsets(now, GROUP, &anonymous(), None)?;
                Ok(topics.first().map_or(0, |(_, all)| all[0].1.as_ref().unwrap().offset as u64))
            });
            fetched.await?
        };
        loop {
            match self.request(Subject::Offsets, fetch).await {
                Err(Error::UnstableOffsetCommit) => self.note("pending offset"),
                outcome => return outcome,
            }
            self.sleep(..100).await;
        }
    }

    /// On any broker that takes itself for the subject's leader, where it may be paused or killed.
    async fn request<T: 'static>(
        &self,
        subject: Subject,
        work: impl AsyncFnOnce(Rc<Hosting>, Rc<Replica>) -> Result<T> + 'static,
    ) -> Result<T> {
        self.runtime.sleep(self.latency()).await;
        let (node, replica) = self.any_leader(subject).ok_or(Error::LeaderNotAvailable)?;
        let (hosting, (reply, answer)) =
            (node.process().unwrap().hosting(subject), oneshot::channel());
        node.spawn(async move { drop(reply.send(work(hosting, replica).await)) });
        self.within(REQUEST_TIMEOUT_MS, answer)
            .await
            .and_then(|it| it.ok())
            .ok_or(Error::RequestTimedOut)?
    }
}

impl Instance {
    async fn start(world: &Rc<World>, transactional_id: Text) -> Result<Self> {
        let id = transactional_id.clone();
        let init = async move |hosting: Rc<Hosting>, _| {
            let coordinator = hosting.coordinator::<Transactions>(Subject::Decisions.id())?;
            coordinator.request(|it, now| it.init(now, &id, TRANSACTION_TIMEOUT_MS, None)).await
        };
        let producer = world.request(Subject::Decisions, init).await?;
        let caller =
            world.request(Subject::Offsets, async |hosting, _| usurp(hosting).await).await?;
        let protocol = if world.one_in(2) {
            TransactionProtocol::Classic
        } else {
            TransactionProtocol::Second
        };
        let (applicant, number) =
            (Applicant { transactional_id, producer, protocol }, world.stable_number().await?);
        Ok(Self { world: world.clone(), applicant, caller, sequence: 0, number })
    }

    async fn work(mut self) -> Result<()> {
        let world = self.world.clone();
        while world.is_writing.get() {
            let posting = Posting { number: self.number, serial: world.books.open() };
            if self.is_classic() {
                self.send(Subject::Decisions, self.add_partitions(), true).await?;
            }
            if world.one_in(20) {
                return self.abandon(posting).await;
            }
            for subject in [Subject::Ledger, Subject::Table] {
                self.send(subject, self.produce(posting), true).await?;
            }
            self.send(Subject::Offsets, self.commit_offset(), !self.is_classic()).await?;
            self.sequence += 1;
            self.end(posting, !world.one_in(4)).await?;
            world.sleep(..120).await;
        }
        Ok(())
    }

    /// Aborts while its only batch is still on the way.
    async fn abandon(mut self, posting: Posting) -> Result<()> {
        let late = self.produce(posting);
        self.end(posting, false).await?;
        self.world.sleep(..200).await;
        if self.world.request(Subject::Ledger, late).await.is_err() {
            self.world.note("late batch refused");
        }
        Ok(())
    }

    async fn end(&mut self, posting: Posting, commits: bool) -> Result<()> {
        let (books, Applicant { transactional_id: id, producer, protocol }) =
            (&self.world.books, self.applicant.clone());
        let end = async move |hosting: Rc<Hosting>, _| {
            let coordinator = hosting.coordinator::<Transactions>(Subject::Decisions.id())?;
            coordinator.request(|it, now| it.end(now, &id, producer, commits, protocol)).await
        };
        if commits {
            books.record(posting, Fate::InDoubt);
        }
        let mut outcome = self.send(Subject::Decisions, end.clone(), !self.is_classic()).await;
        while outcome.is_err_and(|error| error.is_retriable()) && !self.world.one_in(12) {
            self.world.note("end repeated");
            self.world.sleep(..500).await;
            outcome = self.world.request(Subject::Decisions, end.clone()).await;
        }
        let (fate, event) = match outcome {
            _ if !commits => (Fate::Aborted, "aborted"),
            Ok(_) => (Fate::Committed, "committed"),
            Err(Error::ProducerFenced | Error::InvalidTxnState) => {
                (Fate::Aborted, "commit refused")
            }
            Err(_) => (Fate::InDoubt, "in doubt"),
        };
        books.record(posting, fate);
        self.world.note(event);
        let next = outcome?;
        if next != producer {
            (self.applicant.producer, self.sequence) = (next, 0);
        }
        self.number += u64::from(commits);
        Ok(())
    }

    /// The classic protocol cannot tell one transaction's end or offsets from the next one's, so
    /// only the requests that it can are repeated there.
    async fn send<T: 'static>(
        &self,
        subject: Subject,
        work: impl AsyncFnOnce(Rc<Hosting>, Rc<Replica>) -> Result<T> + Clone + 'static,
        may_repeat: bool,
    ) -> Result<T> {
        let world = self.world.clone();
        if world.one_in(60) {
            world.sleep(..2 * TRANSACTION_TIMEOUT_MS as u64).await;
        }
        let outcome = world.request(subject, work.clone()).await;
        world.aim_at_transaction();
        if may_repeat && world.one_in(8) {
            self.world.spawn(async move {
                world.sleep(..LONGEST_DELAY_MS).await;
                drop(world.request(subject, work).await);
            });
        }
        outcome
    }

    fn is_classic(&self) -> bool {
        self.applicant.protocol == TransactionProtocol::Classic
    }

    fn add_partitions(
        &self,
    ) -> impl AsyncFnOnce(Rc<Hosting>, Rc<Replica>) -> Result<()> + Clone + use<> {
        let Applicant { transactional_id: id, producer, protocol } = self.applicant.clone();
        let partitions =
            [Subject::Ledger, Subject::Table, Subject::Offsets].map(|it| (it.topic().into(), 0));
        async move |hosting: Rc<Hosting>, _| {
            let coordinator = hosting.coordinator::<Transactions>(Subject::Decisions.id())?;
            coordinator.request(|it, now| it.add(now, &id, producer, &partitions, protocol)).await
        }
    }

    fn produce(
        &self,
        posting: Posting,
    ) -> impl AsyncFnOnce(Rc<Hosting>, Rc<Replica>) -> Result<()> + Clone + use<> {
        let (applicant, now_ms) = (self.applicant.clone(), self.world.runtime.wall_clock_ms());
        let batch = Builder::new(Codec::None)
            .producer(applicant.producer.id, applicant.producer.epoch, self.sequence)
            .transactional()
            .record(now_ms, Some(&[posting.key()]), Some(&posting.encode()));
        let batch = validate(batch.build(), &Rules::default(), now_ms).unwrap();
        async move |hosting: Rc<Hosting>, replica: Rc<Replica>| {
            let term = replica.term().ok_or(Error::NotLeaderOrFollower)?;
            hosting.await_pass(&applicant, replica.id(), &term, None).await?;
            match term.log().append(&batch, replica.durability()) {
                Ok(receipt) => {
                    term.committed(receipt.next_offset).await.map_err(skidway_hosting::commit_error)
                }
                Err(AppendError::Storage(_)) => Err(Error::KafkaStorageError),
                Err(_) => Err(Error::OutOfOrderSequenceNumber),
            }
        }
    }

    fn commit_offset(
        &self,
    ) -> impl AsyncFnOnce(Rc<Hosting>, Rc<Replica>) -> Result<()> + Clone + use<> {
        let offset = CommitOffset {
            topic: Subject::Ledger.topic().into(),
            topic_id: Subject::Ledger.id().topic,
            partition: 0,
            offset: self.number as i64 + 1,
            leader_epoch: -1,
            metadata: Text::default(),
        };
        let commit =
            Commit { caller: self.caller.clone(), retention_ms: None, offsets: vec![offset] };
        let applicant = self.applicant.clone();
        async move |hosting: Rc<Hosting>, _| {
            hosting
                .commit_in_transaction(Subject::Offsets.id(), &applicant, &GROUP.into(), commit)
                .await?[0]
        }
    }
}

/// Becomes the group's only member.
async fn usurp(hosting: Rc<Hosting>) -> Result<Caller> {
    let groups = hosting.coordinator::<Coordinator>(Subject::Offsets.id())?;
    let join = Join {
        member: MemberRef::default(),
        client_id: "counter".into(),
        client_host: "/".into(),
        session_timeout_ms: 60_000,
        rebalance_timeout_ms: 60_000,
        protocol_type: "counter".into(),
        protocols: vec![Protocol { name: "alone".into(), metadata: Default::default() }],
        takes_id_first: false,
        can_skip_assignment: false,
    };
    let answer = groups.ask_parked(|groups, now, ticket| {
        let others = groups.describe_classic(GROUP).into_iter().flat_map(|group| group.members);
        groups.leave(now, &GROUP.into(), &Vec::from_iter(others.map(|it| it.member)));
        groups.join(now, &GROUP.into(), join, ticket);
    });
    let Answer::Joined(joined) = answer.await? else { panic!("a join has another's answer") };
    joined.error.map_or(Ok(()), Err)?;
    let member = MemberRef { id: joined.member_id, instance_id: None };
    Ok(Caller { member, generation: joined.generation, ..anonymous() })
}

fn anonymous() -> Caller {
    Caller { member: MemberRef::default(), generation: -1, knows_member_epochs: true }
}
