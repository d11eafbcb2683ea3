//! Joins the settings about listeners into the sockets to open and the addresses to advertise.

use skidway_security::Protocol;

use crate::address::{self, Address, Endpoint};
use crate::quorum;
use crate::report::Findings;
use crate::resolve::Values;
use crate::source::Origin;
use crate::value::Lookup;

const BOUND: &str = "listeners";
const ADVERTISED: &str = "advertised.listeners";
const PROTOCOL_MAP: &str = "listener.security.protocol.map";
pub(crate) const CONTROLLER_NAMES: &str = "controller.listener.names";
pub(crate) const INPUTS: &[&str] = &[BOUND, ADVERTISED, PROTOCOL_MAP, CONTROLLER_NAMES];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listener {
    /// In upper case.
    pub name: String,
    pub protocol: Protocol,
    /// Port 0 asks for a free port.
    pub bind: Address,
    /// The host is never a wildcard. Port 0 stands for the port that was bound.
    pub advertised: Address,
}

#[derive(Default)]
pub(crate) struct Listeners {
    pub clients: Vec<Listener>,
    pub controllers: Vec<Listener>,
}

pub(crate) fn resolve(values: &Values, findings: &mut Findings) -> Listeners {
    if !values.are_sound(INPUTS) {
        return Listeners::default();
    }
    let advertised = endpoints(values, ADVERTISED);
    let bound = bound(values, &advertised, findings);
    let controller_names = values.list(CONTROLLER_NAMES);
    let is_controller = |name: &str| controller_names.iter().any(|n| n.eq_ignore_ascii_case(name));

    let mut listeners = Listeners::default();
    let mut refuse = |text| findings.refuse_any(values, INPUTS, text);
    for (index, endpoint) in bound.iter().enumerate() {
        let Endpoint { name, address, .. } = endpoint;
        if let Some(text) = bound[..index].iter().find_map(|earlier| clash(earlier, endpoint)) {
            refuse(text);
        }
        let protocol = protocol(values, name).map_err(&mut refuse).unwrap_or_default();
        let public = advertised.iter().find(|public| public.name == *name).unwrap_or(endpoint);
        let mut advertised = public.address.clone();
        if advertised.is_wildcard() {
            advertised.host = address::host_name();
        }
        let group =
            if is_controller(name) { &mut listeners.controllers } else { &mut listeners.clients };
        group.push(Listener { name: name.clone(), protocol, bind: address.clone(), advertised });
    }
    if !quorum::has_role(values, "broker") {
        listeners.clients.clear();
    } else if listeners.clients.is_empty() {
        refuse(format!(
            "Expected a listener for clients, one that is not in `{CONTROLLER_NAMES}`."
        ));
    }

    for (index, Endpoint { name, address, host_omitted }) in advertised.iter().enumerate() {
        let text = if is_controller(name) {
            continue;
        } else if advertised[..index].iter().any(|earlier| earlier.name == *name) {
            format!("{name} is listed twice.")
        } else if !bound.iter().any(|endpoint| endpoint.name == *name) {
            format!("`{BOUND}` has no listener named {name}.")
        } else if address.is_wildcard() && !host_omitted {
            format!("Clients cannot connect to {address}. Expected a host that they can reach.")
        } else {
            continue;
        };
        findings.refuse_any(values, &[ADVERTISED], text);
    }
    listeners
}

fn endpoints(values: &Values, name: &str) -> Vec<Endpoint> {
    values.list(name).iter().filter_map(|item| Endpoint::parse(item)).collect()
}

fn bound(values: &Values, advertised: &[Endpoint], findings: &mut Findings) -> Vec<Endpoint> {
    let given = values.winner(ADVERTISED).filter(|_| values.winner(BOUND).is_none());
    match given.filter(|_| !advertised.is_empty()) {
        // Kafka's images do this, and compose files rely on it.
        Some(given) if matches!(given.origin, Origin::Environment { .. }) => {
            let text = format!("`{BOUND}` is unset, so these ports open on every interface.");
            findings.caution(given, text);
            let mut bound = advertised.to_vec();
            bound.iter_mut().for_each(|endpoint| endpoint.address.host = "0.0.0.0".to_owned());
            return bound;
        }
        Some(given) if !advertised.iter().all(|endpoint| endpoint.address.is_loopback()) => {
            let text = format!("Only this machine can connect until `{BOUND}` is set too.");
            findings.caution(given, text);
        }
        _ => {}
    }
    endpoints(values, BOUND)
}

fn clash(a: &Endpoint, b: &Endpoint) -> Option<String> {
    let ips = a.address.ip().zip(b.address.ip());
    let families_differ = ips.is_some_and(|(a, b)| a.is_ipv4() != b.is_ipv4());
    if a.name == b.name {
        Some(format!("{} is listed twice.", a.name))
    } else if a.address.port == b.address.port && a.address.port != 0 && !families_differ {
        Some(format!("{} and {} both use port {}.", a.name, b.name, a.address.port))
    } else {
        None
    }
}

/// Of the listener of this name, which need not be one of this node's.
pub(crate) fn protocol(values: &Values, name: &str) -> Result<Protocol, String> {
    let map = values.list(PROTOCOL_MAP);
    let mut mappings = map.iter().rev().filter_map(|item| address::protocol_mapping(item));
    let is_controller =
        values.list(CONTROLLER_NAMES).iter().any(|it| it.eq_ignore_ascii_case(name));
    // As in Kafka, the controller's port is not left open by default beside ones that are secured.
    let is_secured =
        |it: &Endpoint| Protocol::named(&it.name).is_some_and(|it| it != Protocol::Plaintext);
    let has_default =
        is_controller && map.is_empty() && !endpoints(values, BOUND).iter().any(is_secured);
    let protocol = mappings
        .find_map(|(listener, protocol)| (listener == name).then_some(protocol))
        .or_else(|| Protocol::named(name))
        .or(has_default.then_some(Protocol::Plaintext));
    protocol.ok_or_else(|| {
        format!(
            "Listener {name} has no protocol. Add {name}:PLAINTEXT to `{PROTOCOL_MAP}`{}.",
            if is_controller { "" } else { ", or name it in `controller.listener.names`" }
        )
    })
}
