//! What the tasks of the quorum's thread share.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use openraft::RaftMetrics;
use openraft::async_runtime::watch::WatchReceiver;
use openraft::type_config::alias::{LogIdOf, StoredMembershipOf, VoteOf};
use skidway_cluster::{Image, Maintain, NodeId};
use tokio::sync::watch;

use crate::Failure;
use crate::database::Database;
use crate::feed::History;
use crate::member::Member;
use crate::network::{Network, RaftLinks};
use crate::office::Office;
use crate::peers::{Candidacy, Claim, Controller, Peers, Presence};
use crate::raft::{Raft, Types};

pub(crate) struct Node {
    pub(crate) id: NodeId,
    pub(crate) is_alone: bool,
    pub(crate) maintain: Maintain,
    pub(crate) network: Arc<Network>,
    pub(crate) peers: Arc<Peers>,
    /// An observer has none.
    pub(crate) seat: Option<Seat>,
    pub(crate) images: watch::Sender<Arc<Image>>,
    pub(crate) controller: watch::Sender<Option<Controller>>,
    pub(crate) broker_epoch: watch::Receiver<Option<i64>>,
}

/// A node's part in Raft.
pub(crate) struct Seat {
    pub(crate) member: Member,
    pub(crate) address: String,
    pub(crate) raft: Raft,
    pub(crate) database: Database,
    pub(crate) history: watch::Receiver<History>,
    /// While Raft has this node as its leader.
    pub(crate) office: watch::Sender<Option<Arc<Office>>>,
    /// It is about to stop, and stands in no election.
    pub(crate) is_retiring: AtomicBool,
}

impl Node {
    pub(crate) fn office(&self) -> Option<Arc<Office>> {
        self.seat.as_ref()?.office.borrow().clone()
    }

    pub(crate) fn links(&self) -> RaftLinks {
        RaftLinks { network: self.network.clone(), peers: self.peers.clone() }
    }

    /// The term in which this node leads, if it is fit to.
    pub(crate) fn claimed_term(&self) -> Option<u64> {
        let office = self.office()?;
        (self.is_alone || office.is_fit(&self.peers, self.seat.as_ref()?)).then_some(office.term)
    }

    pub(crate) fn presence(&self) -> Presence {
        let cluster_id = self.network.cluster_id.get().copied();
        let candidacy = self.seat.as_ref().map(|seat| Candidacy {
            member: seat.member,
            address: seat.address.clone(),
            is_empty: cluster_id.is_none() && seat.last_entry().is_none(),
            listed: self.peers.listed.keys().copied().collect(),
        });
        let claim = self.claimed_term().zip(self.seat.as_ref());
        Presence {
            node: self.id,
            cluster_id,
            version: self.images.borrow().version(),
            broker_epoch: *self.broker_epoch.borrow(),
            candidacy,
            claim: claim.map(|(term, seat)| Claim { term, voters: seat.voters() }),
        }
    }

    /// To be called whenever something is heard, and as time passes.
    pub(crate) fn review_controller(&self) {
        let own = self.claimed_term().map(|term| Controller { node: self.id, term, address: None });
        let other = self.peers.controller(self.peers.timing.election);
        let latest = other.into_iter().chain(own).max_by_key(|it| it.term);
        self.controller.send_if_modified(|known| {
            if *known == latest {
                return false;
            }
            match &latest {
                _ if self.is_alone => {}
                Some(it) => tracing::info!(node = %it.node, term = it.term, "found the controller"),
                None => tracing::info!("lost touch with the controller"),
            }
            *known = latest;
            true
        });
    }

    /// Ends once a controller other than `known` is.
    pub(crate) async fn until_replaced(&self, known: &Controller) {
        let is_other = |it: &Option<Controller>| it.as_ref().is_some_and(|it| it != known);
        drop(self.controller.subscribe().wait_for(is_other).await);
    }
}

impl Seat {
    pub(crate) fn image(&self) -> Arc<Image> {
        self.history.borrow().image.clone()
    }

    /// The latest in this node's log, committed or not.
    pub(crate) fn membership(&self) -> Arc<StoredMembershipOf<Types>> {
        self.raft.server_metrics().borrow_watched().membership_config.clone()
    }

    /// With their recorded addresses.
    pub(crate) fn voters(&self) -> Vec<(Member, String)> {
        let stored = self.membership();
        let address = |member| stored.membership().get_node(&member).cloned().unwrap_or_default();
        stored.voter_ids().map(|member| (member, address(member))).collect()
    }

    pub(crate) fn vote(&self) -> VoteOf<Types> {
        self.raft.server_metrics().borrow_watched().vote
    }

    pub(crate) fn last_entry(&self) -> Option<LogIdOf<Types>> {
        self.raft.data_metrics().borrow_watched().last_log
    }

    pub(crate) fn metrics(&self) -> RaftMetrics<Types> {
        self.raft.metrics().borrow_watched().clone()
    }

    pub(crate) fn is_retiring(&self) -> bool {
        self.is_retiring.load(Ordering::Relaxed)
    }

    /// Waits for `condition`, unless Raft stops first, as it does when any write fails.
    pub(crate) async fn until(
        &self,
        condition: impl Fn(&RaftMetrics<Types>) -> bool + Send,
    ) -> Result<(), Failure> {
        let mut metrics = self.raft.metrics();
        loop {
            {
                let latest = metrics.borrow_watched();
                latest.running_state.clone().map_err(Failure::new)?;
                if condition(&latest) {
                    return Ok(());
                }
            }
            if metrics.changed().await.is_err() {
                metrics.borrow_watched().running_state.clone().map_err(Failure::new)?;
                return Err(Failure::message("Raft has stopped"));
            }
        }
    }
}
