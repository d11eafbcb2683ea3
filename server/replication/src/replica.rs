//! One partition on the core that owns it: its log, and its role.

use std::cell::RefCell;
use std::rc::Rc;

use skidway_cluster::NodeId;
use skidway_storage::{Durability, Log, Offset, PartitionId, Retention, Shard};
use tokio::sync::Mutex;

use crate::Term;
use crate::follower::Inflow;

pub struct Replica {
    pub(crate) id: PartitionId,
    /// Of its directory.
    pub(crate) name: String,
    pub(crate) shard: RefCell<Rc<Shard>>,
    /// Cutting or moving a log closes it, and puts its successor here.
    log: RefCell<Rc<Log>>,
    pub(crate) policy: RefCell<Policy>,
    role: RefCell<Role>,
    /// Held while the log is being cut or moved. The replica has no role meanwhile.
    pub(crate) reshaping: Mutex<()>,
}

/// What its topic's settings ask of a replica.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Policy {
    pub durability: Durability,
    /// Whether it goes on for a while on a disk that is too full for others.
    pub is_essential: bool,
    /// Whether it keeps to the sending throttle, as a leader.
    pub throttles_sending: bool,
    /// The replicas that keep to their receiving throttles, as followers.
    pub throttled_followers: Vec<NodeId>,
    /// `None` unless the topic is tiered.
    pub tiering: Option<TierPolicy>,
}

/// The log of a tiered topic has no retention of its own. These take its place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TierPolicy {
    /// Of the remote and the local records together.
    pub total: Retention,
    pub local: Retention,
    pub uploads: bool,
}

#[derive(Clone, Default)]
pub(crate) enum Role {
    #[default]
    Idle,
    Leader(Rc<Term>),
    Follower(Rc<Inflow>),
}

impl Replica {
    /// `log` is open in `shard` under `name`.
    pub fn new(
        id: PartitionId,
        name: String,
        shard: Rc<Shard>,
        log: Rc<Log>,
        policy: Policy,
    ) -> Rc<Self> {
        let (role, reshaping) = Default::default();
        let (shard, policy) = (RefCell::new(shard), RefCell::new(policy));
        let replica = Self { id, name, shard, log: log.clone().into(), policy, role, reshaping };
        replica.adopt(log);
        Rc::new(replica)
    }

    pub fn id(&self) -> PartitionId {
        self.id
    }

    /// That of its directory.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn log(&self) -> Rc<Log> {
        self.log.borrow().clone()
    }

    /// `None` unless it leads. Append to its log only straight after asking, with no wait between.
    pub fn term(&self) -> Option<Rc<Term>> {
        match &*self.role.borrow() {
            Role::Leader(term) => Some(term.clone()),
            _ => None,
        }
    }

    pub fn durability(&self) -> Durability {
        self.policy.borrow().durability
    }

    pub fn tier_policy(&self) -> Option<TierPolicy> {
        self.policy.borrow().tiering
    }

    /// Holds from the next append on.
    pub fn set_policy(&self, policy: Policy) {
        self.policy.replace(policy);
    }

    pub(crate) fn shard(&self) -> Rc<Shard> {
        self.shard.borrow().clone()
    }

    /// The present log has the settings, which may have changed while its successor was made.
    pub(crate) fn adopt(&self, successor: Rc<Log>) {
        successor.set_settings(self.log().settings());
        if self.policy.borrow().is_essential {
            successor.mark_essential();
        }
        self.log.replace(successor);
    }

    pub(crate) fn role(&self) -> Role {
        self.role.borrow().clone()
    }

    /// Ends the present role, and only then makes the next.
    pub(crate) fn change_role(&self, next: impl FnOnce() -> Role) {
        match self.role.take() {
            Role::Idle => {}
            Role::Leader(term) => term.end(),
            Role::Follower(inflow) => inflow.end(),
        }
        // What was known to be committed says nothing of the records that come next.
        self.log().commit_up_to(Offset(0));
        self.role.replace(next());
    }
}
