//! Plays a story about one partition. Each line is an event, `=>`, and the state after it.
//!
//! A state gives the leader and the sets that are not empty: `leader 1 isr 12 eligible 3`. Brokers
//! are single digits. It starts with the code of any refusal, and shows the replicas only if they
//! are not the first ones. `epoch N`, the leader epoch, is compared only where a line has it.

use skidway_cluster::{
    AlterIsr, AlterSettings, ElectLeaders, Election, IsrChange, LogEnd, Maintain, Move, NodeId,
    Owner, Partition, ReassignPartitions, RegisterBroker, ReportLogEnds, ReportOffline,
    SetStanding, SettingsChange, Standing, TopicError, TopicId, UnregisterBroker,
};

use crate::controller::*;

const TOPIC: &str = "t";

pub(crate) struct Story {
    pub(crate) controller: Controller,
    pub(crate) topic: TopicId,
    first_replicas: Vec<NodeId>,
    /// A leader's proposal that is on its way.
    delayed: Option<AlterIsr>,
}

impl Story {
    /// On brokers 1 to 5.
    pub(crate) fn new(replicas: &str, min_insync_replicas: usize) -> Self {
        let (mut controller, first_replicas) = (Controller::with_brokers(5), digits(replicas));
        let layout = skidway_cluster::Layout::Assigned(vec![(0, first_replicas.clone())]);
        let mut new = topic_with(TOPIC, layout);
        new.settings.insert("min.insync.replicas".into(), min_insync_replicas.to_string());
        Self { topic: controller.add(new), controller, first_replicas, delayed: None }
    }

    #[track_caller]
    pub(crate) fn play(&mut self, lines: &str) -> &mut Self {
        for line in lines.lines().map(str::trim).filter(|line| !line.is_empty()) {
            let (event, expected) = line.split_once("=>").expect("a line has a state");
            let outcome = self.happen(&Vec::from_iter(event.split_whitespace()));
            let mut state = self.state(outcome);
            if expected.contains("epoch") {
                state += &format!(" epoch {}", self.partition().leader_epoch);
            }
            assert_eq!(state, expected.trim(), "in the line {line:?}");
        }
        self
    }

    pub(crate) fn partition(&self) -> &Partition {
        &self.controller.image.topic_by_id(self.topic).unwrap().partitions[0]
    }

    /// What the leader would send now.
    pub(crate) fn proposal(&self, isr: &str) -> AlterIsr {
        let (leader, partition_epoch) =
            (self.partition().leader.unwrap(), self.partition().partition_epoch);
        let isr = digits(isr).into_iter().map(|id| (id, self.epoch(id))).collect();
        let changes = vec![IsrChange { topic: self.topic, index: 0, partition_epoch, isr }];
        AlterIsr { leader, broker_epoch: self.epoch(leader), changes }
    }

    /// `log` has the epoch of each record, or is `-`.
    pub(crate) fn report(&self, broker: NodeId, log: &str) -> ReportLogEnds {
        let epochs = Vec::from_iter(digits(log).into_iter().map(|digit| digit.0));
        let ends = vec![log_end(self.topic, self.partition().leader_epoch, &epochs)];
        ReportLogEnds { broker, broker_epoch: self.epoch(broker), ends }
    }

    fn happen(&mut self, event: &[&str]) -> Result<(), TopicError> {
        let (topic, id) = (self.topic, |text: &str| digits(text)[0]);
        match *event {
            ["fence", broker] => self.controller.stand(id(broker).0, Standing::Fenced),
            ["unfence", broker] => self.controller.stand(id(broker).0, Standing::Active),
            ["stop", broker] => self.controller.stand(id(broker).0, Standing::Stopping),
            ["restart", broker, how] => self.restart(id(broker), how),
            ["unregister", broker] => return self.controller.run(UnregisterBroker(id(broker))),
            ["disk", "fails", "on", broker] => {
                let (broker, partitions) = (id(broker), vec![(topic, 0)]);
                let broker_epoch = self.epoch(broker);
                self.controller.run(ReportOffline { broker, broker_epoch, partitions });
            }
            ["isr", members] => self.controller.run(self.proposal(members)),
            ["delay", "isr", members] => self.delayed = Some(self.proposal(members)),
            ["deliver"] => self.controller.run(self.delayed.clone().unwrap()),
            ["report", broker, log] => self.controller.run(self.report(id(broker), log)),
            ["elect", "preferred"] => return self.elect(Election::Preferred),
            ["elect", "unclean"] => return self.elect(Election::Unclean),
            ["reassign", target] => return self.reassign(Some(digits(target))),
            ["cancel"] => return self.reassign(None),
            ["set", name, value] => self.controller.set(Owner::Topic(TOPIC.into()), name, value),
            ["maintain", "settled", brokers] => {
                self.controller.run(Maintain { settled: digits(brokers), ..maintain() })
            }
            ["maintain"] => self.controller.run(maintain()),
            _ => panic!("no such event: {event:?}"),
        }
        Ok(())
    }

    fn restart(&mut self, broker: NodeId, how: &str) {
        let all = || vec![(self.topic, vec![0])];
        let (clean, whole, offline) = match how {
            "cleanly" => (true, all(), vec![]),
            "whole" => (false, all(), vec![]),
            "unproven" => (false, vec![], vec![]),
            "offline" => (true, all(), all()),
            _ => panic!("no such restart: {how}"),
        };
        self.controller.run(RegisterBroker { clean, whole, offline, ..register(broker.0) });
    }

    fn elect(&mut self, election: Election) -> Result<(), TopicError> {
        let partitions = Some(vec![(TOPIC.into(), vec![0])]);
        self.controller.run(ElectLeaders { election, partitions }).remove(0).1.remove(0).1
    }

    fn reassign(&mut self, target: Option<Vec<NodeId>>) -> Result<(), TopicError> {
        let moves = vec![(TOPIC.into(), vec![Move { index: 0, target }])];
        let command = ReassignPartitions { moves, may_change_replication_factor: true };
        self.controller.run(command).remove(0).remove(0)
    }

    fn epoch(&self, broker: NodeId) -> i64 {
        self.controller.image.broker(broker).unwrap().epoch
    }

    fn state(&self, outcome: Result<(), TopicError>) -> String {
        let partition = self.partition();
        let mut words =
            Vec::from_iter(outcome.err().map(|error| format!("error {}", error.code())));
        words.push(partition.leader.map_or("leaderless".into(), |id| format!("leader {id}")));
        let image = &self.controller.image;
        let removing = (1..=5).map(NodeId).filter(|&id| image.removed_replicas(id).count() > 0);
        let moved = partition.replicas != self.first_replicas;
        let target = partition.reassignment.as_ref().map(|it| it.target.clone());
        for (name, mut set, is_ordered) in [
            ("isr", partition.isr.clone(), false),
            ("eligible", partition.eligible.clone(), false),
            ("doubted", partition.doubted.clone(), false),
            ("offline", partition.offline.clone(), false),
            ("replicas", if moved { partition.replicas.clone() } else { vec![] }, true),
            ("target", target.unwrap_or_default(), true),
            ("removed", removing.collect(), false),
        ] {
            if !is_ordered {
                set.sort();
            }
            let members = String::from_iter(set.iter().map(NodeId::to_string));
            words.extend((!set.is_empty()).then(|| format!("{name} {members}")));
        }
        words.join(" ")
    }
}

impl Controller {
    pub(crate) fn stand(&mut self, id: i32, standing: Standing) {
        let broker_epoch = self.image.broker(NodeId(id)).unwrap().epoch;
        self.run(SetStanding { broker: NodeId(id), broker_epoch, standing });
    }

    pub(crate) fn set(&mut self, owner: Owner, name: &str, value: &str) {
        let from = owner.settings(&self.image).unwrap().clone();
        let mut to = from.clone();
        to.insert(name.into(), value.into());
        let changes = vec![SettingsChange { owner, from, to }];
        assert_eq!(self.run(AlterSettings { changes, validate_only: false }), [Ok(())]);
    }
}

/// With the default settings, and no broker settled.
pub(crate) fn maintain() -> Maintain {
    Maintain {
        returns_leaders: true,
        settled: Vec::new(),
        elects_unclean: false,
        offsets_replication_factor: 3,
        transactions_replication_factor: 3,
    }
}

/// Of partition 0, whose records have these epochs.
pub(crate) fn log_end(topic: TopicId, leader_epoch: i32, epochs: &[i32]) -> LogEnd {
    let mut epoch_starts = Vec::from_iter(epochs.iter().copied().zip(0..));
    epoch_starts.dedup_by_key(|&mut (epoch, _)| epoch);
    let (last_epoch, end) = (epochs.last().copied().unwrap_or(-1), epochs.len() as i64);
    LogEnd { topic, index: 0, leader_epoch, last_epoch, end, epoch_starts }
}

fn digits(text: &str) -> Vec<NodeId> {
    text.chars().filter_map(|digit| digit.to_digit(10)).map(|id| NodeId(id as i32)).collect()
}
