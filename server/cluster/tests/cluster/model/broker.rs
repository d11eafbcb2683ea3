//! The least that a broker must do for the controller's promises to hold.

use std::collections::BTreeMap;

use skidway_cluster::{AlterIsr, Image, IsrChange, NodeId, Partition, ReportLogEnds, SetStanding};

use crate::transcript::log_end;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Entry {
    pub(super) epoch: i32,
    pub(super) value: usize,
}

#[derive(Clone)]
pub(super) enum Message {
    Proposal(AlterIsr),
    Report(ReportLogEnds),
    Standing(SetStanding),
}

pub(super) struct Broker {
    pub(super) id: NodeId,
    pub(super) epoch: i64,
    /// The last image that it has learnt of.
    pub(super) version: usize,
    pub(super) log: Vec<Entry>,
    reign: Reign,
}

/// What a leader knows within one leader epoch.
#[derive(Default)]
struct Reign {
    leader_epoch: i32,
    /// Where the log ended when the reign began.
    start: usize,
    high_watermark: usize,
    /// Each follower's end, and the broker epoch under which it said so.
    followers: BTreeMap<NodeId, (usize, i64)>,
    pending: Option<IsrChange>,
}

pub(super) fn partition(image: &Image) -> &Partition {
    &image.topic("t").unwrap().partitions[0]
}

impl Broker {
    pub(super) fn new(id: NodeId, epoch: i64) -> Self {
        let reign = Reign { leader_epoch: -1, ..Reign::default() };
        Self { id, epoch, version: 0, log: Vec::new(), reign }
    }

    pub(super) fn learn(&mut self, images: &[Image], version: usize) {
        self.version = version;
        let Partition { leader_epoch, partition_epoch, .. } = *partition(&images[version]);
        if leader_epoch != self.reign.leader_epoch {
            self.reign = Reign { leader_epoch, start: self.log.len(), ..Reign::default() };
        }
        self.reign.pending.take_if(|pending| pending.partition_epoch < partition_epoch);
        if images[version].removed_replicas(self.id).count() > 0 {
            self.log.clear();
        }
    }

    /// As with acks=1, which is taken below the minimum too.
    pub(super) fn write(&mut self, images: &[Image], value: usize) {
        if partition(&images[self.version]).leader == Some(self.id) {
            self.log.push(Entry { epoch: self.reign.leader_epoch, value });
        }
    }

    pub(super) fn fetch(&mut self, leader: &mut Broker, images: &[Image], most: usize) {
        let is_replica = partition(&images[self.version]).replicas.contains(&self.id);
        if !is_replica || self.reign.leader_epoch != leader.reign.leader_epoch {
            return;
        }
        let shared = self.log.iter().zip(&leader.log).take_while(|(a, b)| a.epoch == b.epoch);
        let shared = shared.count();
        self.log.truncate(shared);
        self.log.extend(leader.log[shared..].iter().take(most));
        leader.reign.followers.insert(self.id, (self.log.len(), self.epoch));
    }

    /// What it has committed as the leader.
    pub(super) fn commit(&mut self, images: &[Image]) -> &[Entry] {
        let (image, reign) = (&images[self.version], &mut self.reign);
        let now = partition(image);
        let minimum = image.min_insync_replicas(image.topic("t").unwrap(), now);
        if now.leader == Some(self.id) && now.isr.len() >= minimum {
            let proposed = reign.pending.iter().flat_map(|it| &it.isr).map(|(id, _)| id);
            let awaited = now.isr.iter().chain(proposed).filter(|&&id| id != self.id);
            let ends = awaited.map(|id| reign.followers.get(id).map_or(0, |&(end, _)| end));
            reign.high_watermark = reign.high_watermark.max(ends.fold(self.log.len(), usize::min));
        }
        &self.log[..reign.high_watermark]
    }

    /// What it has to tell the controller. A leader takes `lagging` to be out of sync.
    pub(super) fn speak(&mut self, images: &[Image], lagging: &[NodeId]) -> Option<Message> {
        let (image, id, broker_epoch) = (&images[self.version], self.id, self.epoch);
        let (topic, now, reign) = (image.topic("t")?.id, partition(image), &mut self.reign);
        if now.awaits_report(id) {
            let epochs = Vec::from_iter(self.log.iter().map(|entry| entry.epoch));
            let ends = vec![log_end(topic, now.leader_epoch, &epochs)];
            return Some(Message::Report(ReportLogEnds { broker: id, broker_epoch, ends }));
        }
        if now.leader == Some(id) && reign.pending.is_none() {
            let member = |&replica: &NodeId| match reign.followers.get(&replica) {
                _ if replica != id && lagging.contains(&replica) => None,
                _ if now.isr.contains(&replica) => Some((replica, -1)),
                Some(&(end, epoch)) if end >= reign.start.max(reign.high_watermark) => {
                    Some((replica, epoch))
                }
                _ => None,
            };
            let isr = Vec::from_iter(now.replicas.iter().filter_map(member));
            let is_new = isr.len() != now.isr.len() || isr.iter().any(|&(_, epoch)| epoch >= 0);
            let change = IsrChange { topic, index: 0, partition_epoch: now.partition_epoch, isr };
            reign.pending = is_new.then_some(change);
        }
        let changes = vec![reign.pending.clone()?];
        Some(Message::Proposal(AlterIsr { leader: id, broker_epoch, changes }))
    }
}
