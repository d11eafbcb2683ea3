//! Tells nodes from clients. Only a node may follow a partition, vote or send to a coordinator's
//! partitions, since any of those can lose what has been acknowledged.
//!
//! Kafka asks for ClusterAction, which everybody has unless ACLs say otherwise. Here that is not
//! enough where the settings show who the nodes are.

use std::io;

use skidway_cluster::Image;
use skidway_cluster::acl::{CLUSTER_NAME, Operation, ResourceType};
use skidway_config::{Port, Settings};
use skidway_security::acl::Authorizer;
use skidway_security::audit::Event;
use skidway_security::{Peer, Principal};

use super::Security;

/// Who passes for a node at a port, of those whom ACLs let through.
enum Nodes {
    Anyone,
    /// Super users, holders of an ACL for it, and this node's own principal where that can be told.
    NamedOr(Option<Principal>),
}

impl Security {
    /// `api` is what the audit log calls the attempt.
    pub(crate) fn check_node(
        &self,
        port: &Port,
        peer: &Peer,
        image: &Image,
        api: &str,
    ) -> io::Result<()> {
        let named = Authorizer {
            super_users: self.settings.super_users.clone(),
            allows_everyone_if_no_acl_found: false,
        };
        let is_allowed =
            self.authorizer.as_ref().is_none_or(|it| it.allows_cluster_action(image.acls(), peer));
        let is_like_us = match self.nodes_at(port) {
            Nodes::Anyone => true,
            Nodes::NamedOr(own) => own.as_ref() == Some(&peer.principal),
        };
        if is_allowed && (is_like_us || named.allows_cluster_action(image.acls(), peer)) {
            return Ok(());
        }
        let denial = Event::Denial {
            api,
            operation: Operation::ClusterAction.name(),
            resource_type: ResourceType::Cluster.name(),
            resource: CLUSTER_NAME,
        };
        self.audit.record(peer, &denial);
        let text =
            format!("{} is not a node; if it should be, add it to super.users", peer.principal);
        Err(io::Error::new(io::ErrorKind::PermissionDenied, text))
    }

    /// A warning for each port at which any client that can log in would pass for a node.
    pub(super) fn impostors(&self, settings: &Settings) -> impl Iterator<Item = String> {
        let is_lax = self.authorizer.as_ref().is_none_or(|it| it.allows_everyone_if_no_acl_found);
        let brokers = self.settings.listeners.get(settings.inter_broker_listener_name());
        let ports = brokers
            .filter(|_| !settings.quorum.is_alone())
            .into_iter()
            .chain([&self.settings.controller]);
        let open = ports.filter(move |port| {
            is_lax && port.incoming.authenticates() && matches!(self.nodes_at(port), Nodes::Anyone)
        });
        open.map(|port| {
            format!(
                "Whoever can log in at {} can act as a node. List the nodes in `super.users`.",
                port.name
            )
        })
    }

    /// Nodes share a password's user as a rule, but each may have a certificate of its own.
    fn nodes_at(&self, port: &Port) -> Nodes {
        let (outgoing, listed) = (port.outgoing.as_ref(), &self.settings.super_users);
        let own = outgoing.and_then(|outgoing| port.incoming.principal_of(outgoing));
        let has_password = outgoing
            .and_then(|it| it.sasl.as_ref())
            .is_some_and(|it| it.mechanism().has_password());
        let are_known = match &own {
            Some(own) => has_password || listed.iter().any(|it| it == own.as_str()),
            None => !listed.is_empty(),
        };
        if are_known { Nodes::NamedOr(own) } else { Nodes::Anyone }
    }
}
