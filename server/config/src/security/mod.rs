//! What each port asks of its callers, and what this node brings to the ports of others.

mod client;
mod given;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use skidway_security::acl::Authorizer;
use skidway_security::audit::Destination;
use skidway_security::sasl::{Mechanism, Secret};
use skidway_security::{ClientSecurity, Fault, ListenerSecurity, Protocol};

pub use self::client::client_security;
use self::given::Given;
use crate::address::Address;
use crate::listeners::{self, CONTROLLER_NAMES, Listener};
use crate::quorum::{INTER_BROKER_PROTOCOL, QuorumSettings};
use crate::report::Findings;
use crate::resolve::Values;
use crate::value::{Lookup, printable};

const AUTHORIZER: &str = "authorizer.class.name";
const SUPER_USERS: &str = "super.users";
const ALLOW_EVERYONE: &str = "allow.everyone.if.no.acl.found";
const HTTP_PROTOCOL: &str = "skidway.http.security.protocol";

/// Kafka's own, present and past.
const AUTHORIZERS: [&str; 3] = [
    "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    "kafka.security.authorizer.AclAuthorizer",
    "kafka.security.auth.SimpleAclAuthorizer",
];

#[derive(Clone, Debug, Default)]
pub struct SecuritySettings {
    /// Those for clients, by name.
    pub listeners: BTreeMap<String, Arc<Port>>,
    pub controller: Arc<Port>,
    pub http: Arc<Port>,
    pub super_users: Vec<String>,
    pub login_timeout: Duration,
    pub audit: Option<Destination>,
    /// What the operator should know is open, each as a sentence.
    pub exposures: Vec<String>,
}

/// One named listener, here and on the other nodes.
#[derive(Debug, Default)]
pub struct Port {
    pub name: String,
    /// PLAINTEXT for one that this node only calls.
    pub incoming: ListenerSecurity,
    /// `None` if nodes do not call it, or if this one runs without others and could not.
    pub outgoing: Option<ClientSecurity>,
}

struct Builder<'a> {
    values: &'a Values,
    given: Given<'a>,
    findings: &'a mut Findings,
    names_others: bool,
    is_alone: bool,
    exposures: Vec<String>,
    /// Of one listener's faults, the later tend to follow from the first.
    refused: BTreeSet<String>,
}

impl SecuritySettings {
    pub(crate) fn new(
        values: &Values,
        clients: &[Listener],
        quorum: &QuorumSettings,
        http: &Address,
        findings: &mut Findings,
    ) -> Self {
        let names_others = quorum.names_others(values.integer("node.id"));
        let given = Given::new(values, findings);
        let mut builder = Builder {
            values,
            given,
            findings,
            names_others,
            is_alone: quorum.is_alone(),
            exposures: Vec::new(),
            refused: BTreeSet::new(),
        };
        let listeners = BTreeMap::from_iter(clients.iter().map(|listener| {
            let mut port = builder.port(&listener.name, listener.protocol, &listener.bind, None);
            if listener.name == quorum.inter_broker_listener_name {
                builder.check_inter_broker_protocol(listener);
                builder.for_nodes(
                    &mut port,
                    listener.protocol,
                    "sasl.mechanism.inter.broker.protocol",
                );
            }
            (listener.name.clone(), Arc::new(port))
        }));
        let controller = Arc::new(builder.controller(quorum));
        let protocol = Protocol::named(&values.text(HTTP_PROTOCOL)).unwrap_or_default();
        let http = Arc::new(builder.port("HTTP", protocol, http, Some(&[Mechanism::Plain])));

        let Builder { given, findings, exposures, .. } = builder;
        given.report_unused(findings);
        let super_users = super_users(values);
        if let Some(user) = super_users.iter().find(|user| !user.starts_with("User:")) {
            let text =
                format!("Expected `User:` before {}, and `;` between users.", printable(user));
            findings.refuse_any(values, &[SUPER_USERS], text);
        } else if let Some(given) =
            values.winner(SUPER_USERS).filter(|it| it.value.to_string().contains(",User:"))
        {
            findings.refuse(given, "Expected `;` between users, since a name may hold a comma.");
        }
        let mut settings = Self {
            listeners,
            controller,
            http,
            super_users,
            login_timeout: values.milliseconds("skidway.login.timeout.ms"),
            audit: None,
            exposures,
        };
        let is_secured = !values.text(AUTHORIZER).is_empty()
            || settings.ports().any(|port| port.incoming.protocol != Protocol::Plaintext);
        settings.audit = match values.text("skidway.audit.log") {
            path if path.is_empty() => is_secured.then_some(Destination::Stderr),
            path => Some(Destination::File {
                path: path.into(),
                max_bytes: values.integer("skidway.audit.log.bytes"),
            }),
        };
        settings
    }

    pub fn ports(&self) -> impl Iterator<Item = &Arc<Port>> {
        self.listeners.values().chain([&self.controller, &self.http])
    }
}

impl Builder<'_> {
    fn port(
        &mut self,
        name: &str,
        protocol: Protocol,
        bind: &Address,
        mechanisms: Option<&[Mechanism]>,
    ) -> Port {
        let incoming = ListenerSecurity::new(protocol, &self.given.of_listener(name), mechanisms);
        let incoming =
            incoming.map_err(|fault| self.refuse(name, protocol, &fault)).unwrap_or_default();
        if let Some(Err(fault)) = incoming.tls.as_ref().map(|tls| tls.check_dates()) {
            self.exposures.push(format!("Listener {name}: {fault}"));
        }
        let lack = match (incoming.authenticates(), protocol.has_tls()) {
            _ if bind.is_loopback() => None,
            (false, false) => Some("with no login and no encryption"),
            (false, true) => Some("with no login"),
            (true, false) => Some("with no encryption"),
            (true, true) => None,
        };
        self.exposures.extend(lack.map(|lack| {
            format!("{name} on {bind} is open beyond this machine, {lack}. See docs/security.md.")
        }));
        Port { name: name.to_owned(), incoming, outgoing: None }
    }

    /// A node that is only a broker calls controllers under the first of their listeners' names.
    fn controller(&mut self, quorum: &QuorumSettings) -> Port {
        let (mut port, protocol) =
            match (&quorum.listener, self.values.list(CONTROLLER_NAMES).first()) {
                (Some(own), _) => {
                    (self.port(&own.name, own.protocol, &own.bind, None), own.protocol)
                }
                (None, Some(name)) if !quorum.is_alone() => {
                    let name = name.to_ascii_uppercase();
                    let refuse =
                        |text| self.findings.refuse_any(self.values, &[CONTROLLER_NAMES], text);
                    let protocol = listeners::protocol(self.values, &name).map_err(refuse);
                    (Port { name, ..Port::default() }, protocol.unwrap_or_default())
                }
                (None, _) => Default::default(),
            };
        self.for_nodes(&mut port, protocol, "sasl.mechanism.controller.protocol");
        port
    }

    /// Adds what this node needs to call the same listener of another.
    fn for_nodes(&mut self, port: &mut Port, protocol: Protocol, mechanism_setting: &str) {
        let properties = self.given.of_listener(&port.name);
        let outgoing = ClientSecurity::new(protocol, &properties, mechanism_setting);
        if let Some(offer) = &mut port.incoming.sasl {
            let named = Mechanism::named(&self.values.text(mechanism_setting));
            let named = named.filter(|_| self.values.winner(mechanism_setting).is_some());
            let mechanisms =
                named.map_or_else(|| Vec::from_iter(offer.mechanisms()), |it| vec![it]);
            offer.admit_first_user(&Vec::from_iter(
                mechanisms.into_iter().flat_map(|it| Secret::of(it, &properties)),
            ));
        }
        let outgoing = outgoing.and_then(|outgoing| {
            let checked = port.incoming.check_caller(&outgoing);
            checked
                .map(|()| outgoing)
                .map_err(|text| Fault { key: mechanism_setting.to_owned(), text })
        });
        match outgoing {
            Err(fault) if self.names_others => self.refuse(&port.name, protocol, &fault),
            Err(fault) if !self.is_alone => {
                self.exposures
                    .push(format!("No other node can join through {}: {fault}", port.name));
            }
            outgoing => port.outgoing = outgoing.ok(),
        }
    }

    fn check_inter_broker_protocol(&mut self, Listener { name, protocol, .. }: &Listener) {
        let given = self.values.winner(INTER_BROKER_PROTOCOL);
        if let Some(given) = given.filter(|given| given.value.to_string() != protocol.name()) {
            let text = format!(
                "Brokers would use listener {name}, which is {protocol}. Add a listener with this protocol, or remove the line."
            );
            self.findings.refuse(given, text);
        }
    }

    fn refuse(&mut self, listener: &str, protocol: Protocol, fault: &Fault) {
        if !self.refused.insert(listener.to_owned()) {
            return;
        }
        if let Some(given) = self.given.assignment(&fault.key) {
            return self.findings.refuse(given, format!("For listener {listener}: {}", fault.text));
        }
        let text = format!(
            "Listener {listener} uses {protocol}, and `{}` is not set. {}",
            fault.key, fault.text
        );
        let causes =
            if listener == "HTTP" { &[HTTP_PROTOCOL, "listeners"] } else { listeners::INPUTS };
        self.findings.refuse_any(self.values, causes, text);
    }
}

pub(crate) fn authorizer(values: &Values, findings: &mut Findings) -> Option<Authorizer> {
    let class = values.text(AUTHORIZER);
    if class.is_empty() {
        if let Some(given) = values.winner(ALLOW_EVERYONE) {
            findings.caution(
                given,
                format!("No effect. Without `{AUTHORIZER}`, everyone may do everything."),
            );
        }
        return None;
    }
    if !AUTHORIZERS.contains(&class.as_str()) {
        let text = format!(
            "Skidway cannot run a Java class. For ACLs, write:\n    {AUTHORIZER}={}",
            AUTHORIZERS[0]
        );
        findings.refuse_any(values, &[AUTHORIZER], text);
    }
    Some(Authorizer {
        super_users: super_users(values),
        allows_everyone_if_no_acl_found: values.boolean(ALLOW_EVERYONE),
    })
}

fn super_users(values: &Values) -> Vec<String> {
    let users = values.text(SUPER_USERS);
    users.split(';').map(str::trim).filter(|user| !user.is_empty()).map(str::to_owned).collect()
}
