//! A classic group and a KIP-848 one, which real consumers form on Kafka.

use anyhow::{Context, Result, ensure};
use skidway_bench::Broker;

use crate::clients::{Client, Protocol, Team, expect_protocol};
use crate::group::Description;
use crate::rig::Rig;

/// It has both protocols, and is quick to start.
const CLIENT: Client = Client::ConfluentKafka;
const PROTOCOLS: [Protocol; 2] = [Protocol::Eager, Protocol::Consumer];

/// One for each protocol, with a topic of its name.
pub(super) struct Groups<'a>(Vec<Team<'a>>);

impl<'a> Groups<'a> {
    /// Their members read, commit and leave, and then more is written.
    pub(super) fn form_and_leave(rig: &'a Rig, kafka: &Broker) -> Result<Self> {
        let mut groups = Self(Vec::new());
        for name in PROTOCOLS.map(Protocol::name) {
            let mut team = Team::new(rig, kafka.address(), name, name);
            team.create_topic(name, 2)?;
            groups.0.push(team);
        }
        groups.join("founder")?;
        groups.leave("founder")?;
        groups.0.iter_mut().try_for_each(Team::write)?;
        Ok(groups)
    }

    /// The same groups on a copy of their broker. They must have no members.
    pub(super) fn copied(&self) -> Self {
        Self(self.0.iter().map(Team::without_members).collect())
    }

    /// A new member must read just what its group has not.
    pub(super) fn resume_on(mut self, broker: &Broker) -> Result<()> {
        self.0.iter_mut().for_each(|team| team.move_to(broker.address()));
        self.join("successor")?;
        self.leave("successor")
    }

    /// Gives each group a member that is to outlive Kafka.
    pub(super) fn occupy(&mut self) -> Result<Vec<Description>> {
        self.join("survivor")
    }

    /// With another broker at Kafka's address, those keep their ids and partitions, and can rebalance.
    pub(super) fn carry_on(mut self, before: &[Description]) -> Result<()> {
        let after = self.share_a_round().context("after the import")?;
        ensure!(after == before, "the import changed {before:#?} into {after:#?}");
        self.join("newcomer")?;
        self.leave("survivor")?;
        self.leave("newcomer")
    }

    fn join(&mut self, name: &'static str) -> Result<Vec<Description>> {
        for (team, protocol) in self.0.iter_mut().zip(PROTOCOLS) {
            team.join(name, CLIENT, protocol)?;
        }
        self.share_a_round()
    }

    fn share_a_round(&mut self) -> Result<Vec<Description>> {
        let rounds = self.0.iter_mut().zip(PROTOCOLS).map(|(team, protocol)| {
            let group = team.share_a_round()?;
            expect_protocol(&group, protocol).map(|()| group)
        });
        rounds.collect()
    }

    fn leave(&mut self, name: &str) -> Result<()> {
        self.0.iter_mut().try_for_each(|team| team.leave(name))
    }
}
