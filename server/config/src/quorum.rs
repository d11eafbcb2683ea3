//! This node's place in its cluster. Settings that could mean two things are refused, because the
//! wrong one would start a second cluster.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::address::{self, Address};
use crate::listeners::{self, Listener, Listeners};
use crate::report::Findings;
use crate::resolve::Values;
use crate::value::Lookup;

const ROLES: &str = "process.roles";
const VOTERS: &str = "controller.quorum.voters";
const BOOTSTRAP: &str = "controller.quorum.bootstrap.servers";
const INTER_BROKER: &str = "inter.broker.listener.name";
pub(crate) const INTER_BROKER_PROTOCOL: &str = "security.inter.broker.protocol";

/// So many heartbeats must go missing before a node is given up.
const HEARTBEATS_IN_A_TIMEOUT: u32 = 5;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QuorumSettings {
    pub is_broker: bool,
    /// True too of a node that runs alone.
    pub is_controller: bool,
    pub voters: BTreeMap<i32, Address>,
    /// Empty if there are `voters`, or if the setting names this node alone.
    pub bootstrap_servers: Vec<Address>,
    /// The one to open. A controller without one runs alone.
    pub listener: Option<Listener>,
    pub heartbeat_interval: Duration,
    pub session_timeout: Duration,
    pub election_timeout: Duration,
    pub(crate) inter_broker_listener_name: String,
}

pub(crate) fn has_role(values: &Values, role: &str) -> bool {
    values.list(ROLES).iter().any(|given| given == role)
}

impl QuorumSettings {
    pub(crate) fn new(values: &Values, listeners: &Listeners, findings: &mut Findings) -> Self {
        let voters = voters(values, findings);
        let servers = values.list(BOOTSTRAP);
        let names_a_quorum = !voters.is_empty() || !servers.is_empty();
        let is_controller = has_role(values, "controller") || !names_a_quorum;
        let mut servers = Vec::from_iter(servers.iter().filter_map(|it| Address::parse(it)));
        let is_own = |address| is_controller && owns(listeners, address);
        if !voters.is_empty() || matches!(servers.as_slice(), [only] if is_own(only)) {
            servers.clear();
        }

        let names = values.list("controller.listener.names");
        let named = |name: &String| {
            listeners.controllers.iter().find(|it| it.name.eq_ignore_ascii_case(name)).cloned()
        };
        let session_timeout = values.milliseconds("broker.session.timeout.ms");
        let election_timeout = values.milliseconds("controller.quorum.fetch.timeout.ms");
        let settings = Self {
            is_broker: has_role(values, "broker"),
            is_controller,
            voters,
            bootstrap_servers: servers,
            listener: names.iter().find_map(named).filter(|_| is_controller && names_a_quorum),
            heartbeat_interval: (values.milliseconds("broker.heartbeat.interval.ms"))
                .min(session_timeout.min(election_timeout) / HEARTBEATS_IN_A_TIMEOUT),
            session_timeout,
            election_timeout,
            inter_broker_listener_name: inter_broker_listener_name(values, &listeners.clients),
        };
        if values.are_sound(&[ROLES, VOTERS, BOOTSTRAP, "node.id"])
            && values.are_sound(listeners::INPUTS)
            && let Some((name, text)) = settings.fault(values, names_a_quorum, &listeners.clients)
        {
            findings.refuse_any(values, &[name], text);
        }
        settings
    }

    /// Whether no other node can be in its cluster.
    pub fn is_alone(&self) -> bool {
        self.is_controller && self.listener.is_none()
    }

    /// Whether the settings name a node other than the one with this id.
    pub(crate) fn names_others(&self, id: i32) -> bool {
        self.voters.keys().any(|&voter| voter != id) || !self.bootstrap_servers.is_empty()
    }

    /// The first, with the setting to blame, which was given.
    fn fault(
        &self,
        values: &Values,
        names_a_quorum: bool,
        clients: &[Listener],
    ) -> Option<(&'static str, String)> {
        let id: i32 = values.integer("node.id");
        let source = if self.voters.is_empty() { BOOTSTRAP } else { VOTERS };
        let others = self.voters.iter().filter(|&(&voter, _)| voter != id).map(|(_, it)| it);
        let (mut others, has_others) =
            (others.chain(&self.bootstrap_servers), self.names_others(id));
        let inter_broker = values.text(INTER_BROKER).to_ascii_uppercase();

        Some(if !self.is_broker && !has_role(values, "controller") {
            (ROLES, "Expected broker, controller or both.".into())
        } else if !self.is_broker && !names_a_quorum {
            (ROLES, format!("A node that is only a controller needs `{VOTERS}` or `{BOOTSTRAP}`."))
        } else if self.is_controller && !self.voters.is_empty() && !self.voters.contains_key(&id) {
            (VOTERS, format!("Node {id} is a controller, so list it, or set `{ROLES}` to broker."))
        } else if !self.is_controller && self.voters.contains_key(&id) {
            (VOTERS, format!("Node {id} is listed, so add controller to `{ROLES}`."))
        } else if self.is_alone() && (has_others || !self.is_broker) {
            let text = "A controller needs a listener for other nodes. Add one to `listeners`, \
                        and name it in `controller.listener.names`.";
            (source, text.into())
        } else if let Some(address) = others.find(|it| it.port == 0 || it.is_wildcard()) {
            (source, format!("This node cannot connect to {address}. Expected a host and a port."))
        } else if has_others
            && !inter_broker.is_empty()
            && self.is_broker
            && !clients.is_empty()
            && inter_broker != self.inter_broker_listener_name
        {
            (INTER_BROKER, format!("`listeners` has no listener for clients named {inter_broker}."))
        } else {
            return None;
        })
    }
}

fn voters(values: &Values, findings: &mut Findings) -> BTreeMap<i32, Address> {
    let mut voters = BTreeMap::new();
    for (id, address) in values.list(VOTERS).iter().filter_map(|item| address::voter(item)) {
        if voters.contains_key(&id) {
            findings.refuse_any(values, &[VOTERS], format!("Node {id} is listed twice."));
        } else if voters.values().any(|earlier| *earlier == address) {
            findings.refuse_any(values, &[VOTERS], format!("{address} is listed twice."));
        }
        voters.insert(id, address);
    }
    voters
}

fn inter_broker_listener_name(values: &Values, clients: &[Listener]) -> String {
    let named = |name: &str| clients.iter().find(|it| it.name.eq_ignore_ascii_case(name));
    let protocol = values.text(INTER_BROKER_PROTOCOL);
    let speaks_it = |it: &&Listener| it.protocol.name() == protocol;
    let listener = named(&values.text(INTER_BROKER)).or(named(&protocol));
    let is_given = values.winner(INTER_BROKER_PROTOCOL).is_some();
    let listener =
        listener.or(clients.iter().filter(|_| is_given).find(speaks_it)).or(clients.first());
    listener.map(|it| it.name.clone()).unwrap_or_default()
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
