//! The quorum as its controller sees it.

use std::time::Duration;

use openraft::LogIdOptionExt;
use serde::{Deserialize, Serialize};
use skidway_cluster::NodeId;
use uuid::Uuid;

use crate::member::Member;
use crate::node::{Node, Seat};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Description {
    pub leader: NodeId,
    pub term: u64,
    /// How many entries are committed.
    pub committed: u64,
    /// In order of id, as are the observers.
    pub voters: Vec<Replica>,
    /// The brokers that do not vote, and the nodes that are catching up in order to.
    pub observers: Vec<Replica>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Replica {
    pub id: NodeId,
    /// Tells one metadata directory of a node from the next. Nil if it has none.
    pub directory: Uuid,
    /// How many entries it has, if that is known.
    pub log_end: Option<u64>,
    /// Since its last heartbeat.
    pub silence: Option<Duration>,
    pub is_caught_up: bool,
    /// The `host:port` of its controller listener.
    pub address: Option<String>,
}

pub(super) fn describe(node: &Node, seat: &Seat) -> Description {
    let (metrics, now) = (seat.metrics(), node.peers.clock.now());
    let (membership, committed) =
        (metrics.membership_config.membership(), metrics.local_committed.next_index());
    let callers = node.peers.tables().callers.clone();

    let of_member = |member: Member| {
        let matched = metrics.replication.as_ref().and_then(|it| *it.get(&member)?);
        let log_end = matched.map(|id| id.index + 1);
        let heard = callers.get(&(member.node(), Some(member))).map(|heard| now - heard.at);
        let recorded = membership.get_node(&member).map_or("", String::as_str);
        Replica {
            id: member.node(),
            directory: member.into(),
            log_end,
            silence: if member == seat.member { Some(Duration::ZERO) } else { heard },
            is_caught_up: log_end >= Some(committed),
            address: Some(node.peers.address_of(member, recorded)).filter(|it| !it.is_empty()),
        }
    };
    let version = seat.image().version();
    let brokers =
        callers.values().filter(|heard| heard.presence.candidacy.is_none()).map(|heard| {
            let is_caught_up = heard.presence.version >= version;
            Replica {
                id: heard.presence.node,
                directory: Uuid::nil(),
                log_end: is_caught_up.then_some(committed),
                silence: Some(now - heard.at),
                is_caught_up,
                address: None,
            }
        });

    let mut voters = Vec::from_iter(membership.voter_ids().map(of_member));
    let mut observers = Vec::from_iter(membership.learner_ids().map(of_member).chain(brokers));
    voters.sort_by_key(|it| it.id);
    observers.sort_by_key(|it| it.id);
    Description { leader: node.id, term: metrics.current_term, committed, voters, observers }
}
