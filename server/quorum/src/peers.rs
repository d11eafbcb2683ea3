//! What this node has heard from the others, and when. It lives in memory alone.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use skidway_cluster::{ClusterId, NodeId};

use crate::clock::Clock;
use crate::member::Member;
use crate::network::{CallError, Refusal};
use crate::{Options, Timing};

/// Past this many callers, a new one's heartbeats count for its broker's session and no more.
const MAX_CALLERS: usize = 4096;

/// How long a silent caller is still described.
const MEMORY: Duration = Duration::from_secs(300);

/// What a node says of itself, in a heartbeat and in the answer to one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Presence {
    pub(crate) node: NodeId,
    pub(crate) cluster_id: Option<ClusterId>,
    /// Of its image.
    pub(crate) version: u64,
    /// Once its broker has registered.
    pub(crate) broker_epoch: Option<i64>,
    /// If it is a voter, or wants to be one.
    pub(crate) candidacy: Option<Candidacy>,
    /// If it is the controller.
    pub(crate) claim: Option<Claim>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Candidacy {
    pub(crate) member: Member,
    pub(crate) address: String,
    /// It has no log, and has never been in a cluster.
    pub(crate) is_empty: bool,
    /// Its `controller.quorum.voters`.
    pub(crate) listed: BTreeSet<NodeId>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Claim {
    pub(crate) term: u64,
    /// With their addresses.
    pub(crate) voters: Vec<(Member, String)>,
}

/// Who leads, as far as this node knows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Controller {
    pub(crate) node: NodeId,
    pub(crate) term: u64,
    /// `None` for this node.
    pub(crate) address: Option<String>,
}

#[derive(Clone)]
pub(crate) struct Heard {
    pub(crate) presence: Presence,
    pub(crate) at: Duration,
}

/// Why a heartbeat got no answer.
#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Trouble {
    Stranger(ClusterId),
    Other(String),
}

pub(crate) struct Peers {
    pub(crate) clock: Clock,
    pub(crate) timing: Timing,
    pub(crate) listed: BTreeMap<NodeId, String>,
    pub(crate) seeds: Vec<String>,
    tables: Mutex<Tables>,
}

#[derive(Default)]
pub(crate) struct Tables {
    /// The last heartbeat from each node and directory.
    pub(crate) callers: BTreeMap<(NodeId, Option<Member>), Heard>,
    /// What came of the last heartbeat to each address.
    pub(crate) answers: BTreeMap<String, Result<Presence, Trouble>>,
    /// The latest controller other than this node, which a failed heartbeat does not unseat.
    pub(crate) claimant: Option<Claimant>,
}

pub(crate) struct Claimant {
    pub(crate) node: NodeId,
    pub(crate) claim: Claim,
    address: String,
    at: Duration,
    has_withdrawn: bool,
}

impl Peers {
    pub(crate) fn new(options: &Options) -> Self {
        Self {
            clock: Clock::new(options.timing.heartbeat * 3 / 2),
            timing: options.timing,
            listed: options.voters.clone(),
            seeds: options.seeds(),
            tables: Mutex::default(),
        }
    }

    pub(crate) fn tables(&self) -> MutexGuard<'_, Tables> {
        self.tables.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn note_caller(&self, presence: Presence) {
        let (at, callers) = (self.clock.now(), &mut self.tables().callers);
        let key = (presence.node, presence.candidacy.as_ref().map(|it| it.member));
        if !callers.contains_key(&key) {
            callers.retain(|_, heard| at - heard.at < MEMORY);
            if callers.len() >= MAX_CALLERS {
                return;
            }
        }
        callers.insert(key, Heard { presence, at });
    }

    /// Returns the trouble of the heartbeat before.
    pub(crate) fn note_answer(
        &self,
        address: &str,
        answer: Result<Presence, Trouble>,
    ) -> Option<Trouble> {
        let (at, mut tables) = (self.clock.now(), self.tables());
        match (&answer, &mut tables.claimant) {
            (Ok(Presence { node, claim: Some(claim), .. }), known) => {
                let outranks = |known: &Claimant| {
                    known.claim.term > claim.term && at - known.at < self.timing.election
                };
                if !known.as_ref().is_some_and(outranks) {
                    // One controller may answer under two spellings of its address. Keep to one.
                    let is_same = |known: &&Claimant| {
                        known.node == *node && at - known.at < self.timing.election / 2
                    };
                    let kept = known.as_ref().filter(is_same).map(|known| &*known.address);
                    let (address, claim) = (kept.unwrap_or(address).to_owned(), claim.clone());
                    *known =
                        Some(Claimant { node: *node, claim, address, at, has_withdrawn: false });
                }
            }
            (Ok(presence), Some(known)) if known.node == presence.node => {
                known.has_withdrawn = true
            }
            _ => {}
        }
        tables.answers.insert(address.to_owned(), answer)?.err()
    }

    /// The other node that has answered as controller `within` this time.
    pub(crate) fn controller(&self, within: Duration) -> Option<Controller> {
        let (now, tables) = (self.clock.now(), self.tables());
        let it = tables.claimant.as_ref().filter(|it| !it.has_withdrawn && now - it.at < within)?;
        Some(Controller { node: it.node, term: it.claim.term, address: Some(it.address.clone()) })
    }

    /// The last other controller, and when it last gave any sign of life.
    pub(crate) fn former_controller(&self) -> Option<(NodeId, Duration)> {
        let tables = self.tables();
        let former = tables.claimant.as_ref()?;
        let calls = tables.callers.values().filter(|heard| heard.presence.node == former.node);
        Some((former.node, calls.map(|heard| heard.at).fold(former.at, Duration::max)))
    }

    /// When the last other controller last answered as one.
    pub(crate) fn last_claim(&self) -> Option<Duration> {
        self.tables().claimant.as_ref().map(|it| it.at)
    }

    /// Whether `member` has sent a heartbeat within the election timeout.
    pub(crate) fn hears(&self, member: Member) -> bool {
        let (now, tables) = (self.clock.now(), self.tables());
        let heard = tables.callers.get(&(member.node(), Some(member)));
        heard.is_some_and(|heard| now - heard.at < self.timing.election)
    }

    /// The settings come first, then what the member says, then what the log has recorded.
    pub(crate) fn address_of(&self, member: Member, recorded: &str) -> String {
        let tables = self.tables();
        let heard = tables.callers.get(&(member.node(), Some(member)));
        let said = heard.and_then(|heard| Some(&heard.presence.candidacy.as_ref()?.address));
        self.listed.get(&member.node()).or(said).map_or(recorded, String::as_str).to_owned()
    }
}

impl From<CallError> for Trouble {
    fn from(error: CallError) -> Self {
        match error {
            CallError::Refused(Refusal::OtherCluster(id)) => Self::Stranger(id),
            other => Self::Other(other.to_string()),
        }
    }
}

impl std::fmt::Display for Trouble {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Stranger(id) => Refusal::OtherCluster(*id).fmt(f),
            Self::Other(reason) => f.write_str(reason),
        }
    }
}
