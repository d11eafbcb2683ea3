//! Whether the listeners' addresses are this machine's, and whether the advertised ones lead to
//! them. Names are looked up, and nothing is bound or connected to.

use std::io;
use std::net::{IpAddr, ToSocketAddrs};

use skidway_config::{Address, Listener, Settings};

use super::finding::Finding;

const CHECK: &str = "addresses";

struct Network {
    /// `None` if the interfaces cannot be listed.
    own: Option<Vec<IpAddr>>,
    look_up: fn(&Address) -> io::Result<IpAddr>,
}

pub(super) fn check(settings: &Settings) -> Vec<Finding> {
    let own = if_addrs::get_if_addrs().ok().map(|all| all.iter().map(|it| it.ip()).collect());
    let look_up = |address: &Address| {
        Ok(address.to_socket_addrs()?.next().ok_or(io::ErrorKind::AddrNotAvailable)?.ip())
    };
    Network { own, look_up }.check(settings)
}

impl Network {
    fn check(&self, settings: &Settings) -> Vec<Finding> {
        let quorum = &settings.quorum;
        let others = quorum.voters.iter().filter(|&(&id, _)| id != settings.node_id);
        let others = others.map(|(_, address)| address).chain(&quorum.bootstrap_servers);
        let others = Vec::from_iter(others.map(|address| (address, (self.look_up)(address))));
        let has_remote_peers = others.iter().any(|it| it.1.as_ref().is_ok_and(|&ip| !self.has(ip)));

        let mut findings = Vec::from_iter(settings.listeners.iter().map(|listener| {
            let is_for_peers = listener.name == settings.inter_broker_listener_name();
            self.listener(listener, "advertised.listeners", is_for_peers && has_remote_peers)
        }));
        // The list of voters, not the advertised address, tells others where a voter is.
        let listed = quorum.voters.get(&settings.node_id).filter(|it| !it.is_wildcard());
        findings.extend(quorum.listener.clone().map(|own| match listed.cloned() {
            Some(advertised) => {
                let own = Listener { advertised, ..own };
                self.listener(&own, "controller.quorum.voters", has_remote_peers)
            }
            None => self.listener(&own, "advertised.listeners", has_remote_peers),
        }));
        let http = &settings.http_listener;
        findings.push(match self.bindable("HTTP", http, "skidway.http.listener") {
            Ok(_) => Finding::pass(CHECK, format!("HTTP listens on {http}.")),
            Err(finding) => finding,
        });
        findings.extend(others.iter().map(|(address, ip)| match ip {
            Ok(ip) => Finding::pass(CHECK, format!("The voter at {address} resolves to {ip}.")),
            Err(cause) => Finding::warn(
                CHECK,
                format!("The voter at {address} does not resolve: {cause}."),
                "Add the name to DNS or /etc/hosts, or correct the list of voters.",
            ),
        }));
        findings
    }

    fn listener(&self, listener: &Listener, setting: &str, has_remote_callers: bool) -> Finding {
        let Listener { name, bind, advertised, .. } = listener;
        let bound = match self.bindable(name, bind, "listeners") {
            Ok(ip) => ip,
            Err(finding) => return finding,
        };
        let text = format!("{name} listens on {bind}, advertised as {advertised}.");
        let fix = format!("In {setting}, name a host by which others reach this listener.");
        let warn = |why: &str| Finding::warn(CHECK, format!("{text} {why}"), &fix);
        match (self.look_up)(advertised) {
            Err(cause) => warn(&format!("That does not resolve here: {cause}.")),
            Ok(ip) if has_remote_callers && ip.is_loopback() => Finding::fail(
                CHECK,
                format!("{text} Nodes on other machines would call themselves at {ip}."),
                &fix,
            ),
            Ok(ip) if bound.is_loopback() && !ip.is_loopback() => Finding::warn(
                CHECK,
                format!("{text} Only this machine can connect."),
                format!("In listeners, give {name} the address {ip}, or none."),
            ),
            Ok(ip) if ip.is_loopback() && !bound.is_loopback() => {
                warn(&format!("Clients on other machines would call themselves at {ip}."))
            }
            Ok(ip) if !self.has(ip) => {
                warn(&format!("{ip} is not this machine's, so something must forward it."))
            }
            Ok(ip) if !bound.is_unspecified() && !bound.is_loopback() && ip != bound => {
                warn(&format!("It does not listen on {ip}."))
            }
            Ok(_) if advertised.port != 0 && advertised.port != bind.port => {
                warn("The ports differ, so something must forward one to the other.")
            }
            Ok(_) => Finding::pass(CHECK, &text),
        }
    }

    fn bindable(&self, name: &str, address: &Address, setting: &str) -> Result<IpAddr, Finding> {
        let cause = match (self.look_up)(address) {
            Ok(ip) if self.has(ip) => return Ok(ip),
            Ok(ip) => format!("no interface has {ip}"),
            Err(cause) => cause.to_string(),
        };
        Err(Finding::fail(
            CHECK,
            format!("{name} cannot listen on {address}: {cause}."),
            format!("In {setting}, give an address of this machine, or none for all of them."),
        ))
    }

    fn has(&self, ip: IpAddr) -> bool {
        ip.is_loopback()
            || ip.is_unspecified()
            || self.own.as_ref().is_none_or(|it| it.contains(&ip))
    }
}

#[cfg(test)]
mod tests {
    use skidway_config::Sources;

    use super::*;

    /// The machine has 192.0.2.1 and 192.0.2.2, and no name resolves.
    fn report(settings: &[String]) -> String {
        let sources = Sources { file: None, environment: Vec::new(), overrides: settings.to_vec() };
        let network = Network {
            own: Some(vec![[192, 0, 2, 1].into(), [192, 0, 2, 2].into()]),
            look_up: |address| address.host.parse().map_err(io::Error::other),
        };
        let findings = network.check(&skidway_config::load(sources).unwrap().settings);
        Vec::from_iter(findings.iter().map(Finding::to_string)).join("\n")
    }

    #[test]
    fn an_advertised_address_must_lead_to_its_listener() {
        for (bind, advertised, verdict, reason) in [
            (":9092", "192.0.2.1:9092", "ok", ""),
            ("127.0.0.1:9092", "127.0.0.1:9092", "ok", ""),
            (":9092", "127.0.0.1:9092", "warn", "would call themselves"),
            ("127.0.0.1:9092", "192.0.2.1:9092", "warn", "Only this machine"),
            (":9092", "one.example:9092", "warn", "does not resolve"),
            (":9092", "192.0.2.9:9092", "warn", "not this machine's"),
            ("192.0.2.2:9092", "192.0.2.1:9092", "warn", "does not listen on"),
            (":9092", "192.0.2.1:9093", "warn", "ports differ"),
            ("192.0.2.9:9092", "192.0.2.9:9092", "FAIL", "no interface has"),
        ] {
            let report = report(&[
                format!("listeners=PLAINTEXT://{bind}"),
                format!("advertised.listeners=PLAINTEXT://{advertised}"),
            ]);
            assert!(report.starts_with(verdict) && report.contains(reason), "{report}");
        }
    }

    #[test]
    fn loopback_fails_a_node_whose_peers_are_elsewhere() {
        let with_peer = |peer: &str| {
            report(&[
                "listeners=PLAINTEXT://127.0.0.1:9092,CONTROLLER://:9093".to_owned(),
                "controller.listener.names=CONTROLLER".to_owned(),
                format!("controller.quorum.voters=1@192.0.2.1:9093,2@{peer}:9093"),
            ])
        };
        assert!(with_peer("192.0.2.9").starts_with("FAIL"));
        assert!(!with_peer("192.0.2.2").contains("Fix:"));
        assert!(with_peer("two.example").contains("two.example:9093 does not resolve"));
    }
}
