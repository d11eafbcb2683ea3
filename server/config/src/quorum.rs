//! Refuses settings that describe a larger cluster, in whose place this node would start its own.

use crate::address::{self, Address};
use crate::listeners::{self, Listeners};
use crate::report::Findings;
use crate::resolve::Values;
use crate::value::Lookup;

const ROLES: &str = "process.roles";
const VOTERS: &str = "controller.quorum.voters";
const BOOTSTRAP: &str = "controller.quorum.bootstrap.servers";
const SINGLE_NODE: &str = "Skidway runs as a single node for now.";

pub(crate) fn check(values: &Values, listeners: &Listeners, findings: &mut Findings) {
    let mut refuse = |name, text: &str| {
        findings.refuse_any(values, &[name], format!("{SINGLE_NODE} {text}"));
    };
    let roles = values.list(ROLES);
    let has_role = |role| roles.iter().any(|given| given == role);
    let (voters, servers) = (values.list(VOTERS), values.list(BOOTSTRAP));
    let names_a_quorum = !voters.is_empty() || !servers.is_empty();
    if !has_role("broker") || (names_a_quorum && !has_role("controller")) {
        refuse(ROLES, "Expected broker,controller.");
    }

    let node_id: i32 = values.integer("node.id");
    let is_me = |voter: &String| address::voter_id(voter) == Some(node_id);
    let is_mine = |server: &String| Address::parse(server).is_some_and(|at| owns(listeners, &at));
    match (voters.as_slice(), servers.as_slice()) {
        ([], []) => {}
        ([voter], _) if is_me(voter) || !values.are_sound(&["node.id"]) => {}
        ([_, ..], _) => {
            refuse(VOTERS, &format!("List node {node_id} alone, or remove the line."));
        }
        ([], [server]) if is_mine(server) || !values.are_sound(listeners::INPUTS) => {}
        ([], _) => {
            refuse(BOOTSTRAP, "List this node's controller listener alone, or remove the line.");
        }
    }
}

/// Goes by the settings alone and asks no name server, so a check gives the same answer offline.
fn owns(listeners: &Listeners, address: &Address) -> bool {
    let Listeners { clients, controllers } = listeners;
    let mut hosts =
        clients.iter().chain(controllers).flat_map(|l| [&l.bind.host, &l.advertised.host]);
    let host_is_mine = address.is_loopback()
        || address.host.eq_ignore_ascii_case(&address::host_name())
        || hosts.any(|host| host.eq_ignore_ascii_case(&address.host));
    let mut ports = controllers.iter().flat_map(|l| [l.bind.port, l.advertised.port]);
    host_is_mine && (controllers.is_empty() || ports.any(|port| port == address.port || port == 0))
}
