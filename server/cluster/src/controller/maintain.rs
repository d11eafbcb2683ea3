//! What the active controller does unasked.

use serde::{Deserialize, Serialize};

use super::draft::Draft;
use super::placement::Ring;
use crate::{Command, Decision, Image, NodeId, Partition};

const OFFSETS_TOPIC: &str = "__consumer_offsets";
const TRANSACTIONS_TOPIC: &str = "__transaction_state";

/// To be run about once a second. It takes one pass over the partitions, and mostly decides on no
/// record. The settings are the controller's own.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Maintain {
    /// `auto.leader.rebalance.enable`
    pub returns_leaders: bool,
    /// The brokers to which leadership may return: [`Liveness::settled`](crate::Liveness::settled).
    pub settled: Vec<NodeId>,
    /// `unclean.leader.election.enable`, for where no client has set it.
    pub elects_unclean: bool,
    /// `offsets.topic.replication.factor`
    pub offsets_replication_factor: usize,
    /// `transaction.state.log.replication.factor`
    pub transactions_replication_factor: usize,
}

impl Command for Maintain {
    type Reply = ();

    fn decide(self, image: &Image) -> Decision<()> {
        let mut draft = Draft::new(image);
        if self.returns_leaders {
            let is_due = |partition: &Partition| {
                let preferred = partition.replicas[0];
                partition.leader != Some(preferred)
                    && partition.isr.contains(&preferred)
                    && self.settled.contains(&preferred)
            };
            draft.revise_all(is_due, |it| it.next.leader = Some(it.next.replicas[0]));
        }
        self.elect_unclean(&mut draft);
        spread(image, &mut draft, OFFSETS_TOPIC, self.offsets_replication_factor);
        spread(image, &mut draft, TRANSACTIONS_TOPIC, self.transactions_replication_factor);
        draft.decide(())
    }
}

impl Maintain {
    /// Waits for the replicas that are there to report, so that the least is lost.
    fn elect_unclean(&self, draft: &mut Draft) {
        let is_leaderless = |partition: &Partition| partition.leader.is_none();
        draft.revise_all(is_leaderless, |revision| {
            let is_allowed = revision.image.allows_unclean_election(revision.topic);
            let unreported = revision.first_usable(|&id| revision.next.awaits_report(id));
            if is_allowed.unwrap_or(self.elects_unclean) && unreported.is_none() {
                revision.elect_unclean();
            }
        });
    }
}

/// A coordinators' topic was made with as many replicas as there were brokers at the time.
fn spread(image: &Image, draft: &mut Draft, topic: &str, wanted: usize) {
    let Some(topic) = image.topic(topic) else { return };
    let ring = Ring::of_active(image);
    let is_short = |it: &Partition| it.reassignment.is_none() && it.replicas.len() < wanted;
    draft.revise_topic(topic, is_short, |revision| {
        let mut target = revision.next.replicas.clone();
        ring.extend(&mut target, wanted, revision.index as usize);
        revision.reassign(target);
    });
}
