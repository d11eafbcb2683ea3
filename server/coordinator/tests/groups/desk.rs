//! A coordinator with a log in memory, and short ways to write its requests.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use bytes::{BufMut, Bytes};
use skidway_cluster::{Image, NodeId, Partition, Record, Topic, TopicId};
use skidway_config::GroupSettings;
use skidway_coordinator::{
    Answer, Caller, Commit, CommitOffset, Coordinator, Entry, Join, Joined, Loader, MemberRef, Now,
    Protocol, Result, Sync, Synced, Text, Ticket,
};
use uuid::Uuid;

pub(crate) const SESSION_MS: i64 = 10_000;
pub(crate) const REBALANCE_MS: i64 = 30_000;
pub(crate) const PARTITIONS: i32 = 8;

pub(crate) struct Desk {
    pub(crate) coordinator: Coordinator,
    pub(crate) settings: GroupSettings,
    pub(crate) group: Text,
    pub(crate) log: Vec<Entry>,
    pub(crate) answers: BTreeMap<Ticket, Answer>,
    pub(crate) ms: i64,
    pub(crate) image: Image,
    issued: u64,
}

impl Desk {
    /// With the topics `a` and `b`, and no initial delay.
    pub(crate) fn new() -> Self {
        Self::with(|_| ())
    }

    pub(crate) fn with(adjust: impl FnOnce(&mut GroupSettings)) -> Self {
        let mut settings =
            GroupSettings { initial_rebalance_delay_ms: 0, ..GroupSettings::default() };
        adjust(&mut settings);
        let image = Image::default();
        let coordinator = Loader::default().finish(settings.clone(), 0, now(0, &image));
        let (log, answers) = Default::default();
        let mut desk = Self {
            coordinator,
            settings,
            group: "g".into(),
            log,
            answers,
            ms: 0,
            image,
            issued: 0,
        };
        desk.create_topic("a");
        desk.create_topic("b");
        desk
    }

    pub(crate) fn create_topic(&mut self, name: &str) {
        let node = NodeId(1);
        let partition = Partition {
            replicas: vec![node],
            isr: vec![node],
            leader: Some(node),
            ..Partition::default()
        };
        let id = TopicId(Uuid::from_u128(u128::from(self.image.version()) + 1));
        let partitions = vec![partition; PARTITIONS as usize];
        let topic = Topic { name: name.into(), id, settings: BTreeMap::new(), partitions };
        self.image = self.image.replay(&[Record::TopicCreated(Arc::new(topic))]).unwrap();
    }

    pub(crate) fn grow_topic(&mut self, name: &str, by: usize) {
        let topic = self.image.topic(name).unwrap();
        let partitions = vec![topic.partitions[0].clone(); by];
        self.image =
            self.image.replay(&[Record::PartitionsAdded { topic: topic.id, partitions }]).unwrap();
    }

    /// The coordinator is not told.
    pub(crate) fn delete_topic(&mut self, name: &str) {
        let id = self.image.topic(name).unwrap().id;
        self.image = self.image.replay(&[Record::TopicDeleted(id)]).unwrap();
    }

    pub(crate) fn run<T>(&mut self, work: impl FnOnce(&mut Coordinator, Now<'_>, &Text) -> T) -> T {
        let outcome = work(&mut self.coordinator, now(self.ms, &self.image), &self.group);
        let output = self.coordinator.take_output();
        self.log.extend(output.entries);
        for (ticket, answer) in output.answers {
            assert_eq!(self.answers.insert(ticket, answer), None, "{ticket:?} is answered twice");
        }
        outcome
    }

    /// Ticks only when the coordinator has asked for it.
    pub(crate) fn wait(&mut self, ms: i64) {
        let end = self.ms + ms;
        while self.coordinator.next_deadline() <= end {
            self.ms = self.ms.max(self.coordinator.next_deadline());
            self.run(|it, now, _| it.tick(now));
        }
        self.ms = end;
    }

    /// Keeps each key's last entry, unless that is a tombstone.
    pub(crate) fn compact(&mut self) {
        let mut seen = HashSet::new();
        self.log.reverse();
        self.log.retain(|entry| seen.insert(entry.key.clone()) && entry.value.is_some());
        self.log.reverse();
    }

    pub(crate) fn restart(&mut self) {
        let mut loader = Loader::default();
        for Entry { key, value, topic_id } in &self.log {
            loader.replay(Entry { key, value: value.as_deref(), topic_id: *topic_id }).unwrap();
        }
        let seed = self.ticket().0;
        self.coordinator = loader.finish(self.settings.clone(), seed, now(self.ms, &self.image));
        self.run(|_, _, _| ());
    }

    pub(crate) fn join(&mut self, join: Join) -> Ticket {
        let ticket = self.ticket();
        self.run(|it, now, group| it.join(now, group, join, ticket));
        self.wait(0);
        ticket
    }

    pub(crate) fn sync(
        &mut self,
        member: &MemberRef,
        generation: i32,
        assignments: BTreeMap<Text, Bytes>,
    ) -> Ticket {
        let sync = Sync {
            member: member.clone(),
            generation,
            protocol_type: None,
            protocol: None,
            assignments,
        };
        let ticket = self.ticket();
        self.run(|it, now, group| it.sync(now, group, sync, ticket));
        ticket
    }

    /// `None` while it waits.
    pub(crate) fn joined(&self, ticket: Ticket) -> Option<Joined> {
        let Answer::Joined(joined) = self.answers.get(&ticket)? else { panic!("not a join") };
        Some(joined.clone())
    }

    pub(crate) fn synced(&self, ticket: Ticket) -> Option<Result<Synced>> {
        let Answer::Synced(synced) = self.answers.get(&ticket)? else { panic!("not a sync") };
        Some(synced.clone())
    }

    pub(crate) fn heartbeat(&mut self, member: &MemberRef, generation: i32) -> Result<()> {
        self.run(|it, now, group| it.heartbeat(now, group, member, generation))
    }

    pub(crate) fn leave(&mut self, member: &MemberRef) -> Result<()> {
        self.run(|it, now, group| it.leave(now, group, std::slice::from_ref(member)))[0]
    }

    /// Makes the first generation, of one member, and returns that member.
    pub(crate) fn found(&mut self, join: Join) -> MemberRef {
        let instance_id = join.member.instance_id.clone();
        let ticket = self.join(join);
        let joined = self.joined(ticket).unwrap();
        let member = MemberRef { id: joined.member_id, instance_id };
        let ticket =
            self.sync(&member, joined.generation, [(member.id.clone(), "all".into())].into());
        assert_eq!(self.synced(ticket).unwrap().unwrap().assignment, "all");
        member
    }

    pub(crate) fn offset(&self, topic: &str, partition: i32, offset: i64) -> CommitOffset {
        let topic_id = self.image.topic(topic).unwrap().id.0;
        CommitOffset {
            topic: topic.into(),
            topic_id,
            partition,
            offset,
            leader_epoch: 3,
            metadata: "m".into(),
        }
    }

    pub(crate) fn commit_all(
        &mut self,
        caller: Caller,
        offsets: Vec<CommitOffset>,
    ) -> Result<Vec<Result<()>>> {
        self.run(|it, now, group| {
            it.commit(now, group, Commit { caller, retention_ms: None, offsets })
        })
    }

    pub(crate) fn commit(
        &mut self,
        caller: Caller,
        topic: &str,
        partition: i32,
        offset: i64,
    ) -> Result<()> {
        self.commit_all(caller, vec![self.offset(topic, partition, offset)])?[0]
    }

    /// Each as its topic, partition and offset.
    pub(crate) fn committed(&mut self) -> Vec<(String, i32, i64)> {
        let topics =
            self.run(|it, now, group| it.fetch_offsets(now, group, &outsider(), None)).unwrap();
        let offsets = topics.into_iter().flat_map(|(topic, partitions)| {
            partitions.into_iter().map(move |(index, committed)| {
                (topic.to_string(), index, committed.unwrap().offset)
            })
        });
        offsets.collect()
    }

    /// Its state and its number of members.
    pub(crate) fn state(&self) -> Option<(&'static str, usize)> {
        self.coordinator
            .describe_classic(&self.group)
            .map(|group| (group.state, group.members.len()))
    }

    fn ticket(&mut self) -> Ticket {
        self.issued += 1;
        Ticket(self.issued)
    }
}

/// The two clocks differ, so that a mix-up shows.
pub(crate) fn now(ms: i64, image: &Image) -> Now<'_> {
    Now { wall_ms: 1_700_000_000_000 + ms, steady_ms: ms, image }
}

/// Of a consumer of topic `a`, in one step.
pub(crate) fn join(member: &MemberRef) -> Join {
    let mut subscription = vec![0, 0];
    subscription.put_i32(1);
    subscription.put_slice(b"\x00\x01a");
    subscription.put_i32(-1);
    Join {
        member: member.clone(),
        client_id: "client".into(),
        client_host: "/127.0.0.1".into(),
        session_timeout_ms: SESSION_MS as i32,
        rebalance_timeout_ms: REBALANCE_MS as i32,
        protocol_type: "consumer".into(),
        protocols: vec![Protocol { name: "range".into(), metadata: subscription.into() }],
        takes_id_first: false,
        can_skip_assignment: true,
    }
}

pub(crate) fn newcomer() -> Join {
    join(&MemberRef::default())
}

pub(crate) fn instance(id: &str) -> Join {
    join(&MemberRef { id: "".into(), instance_id: Some(id.into()) })
}

pub(crate) fn caller(member: &MemberRef, generation: i32) -> Caller {
    Caller { member: member.clone(), generation, knows_member_epochs: true }
}

pub(crate) fn outsider() -> Caller {
    caller(&MemberRef::default(), -1)
}
