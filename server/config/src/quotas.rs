//! The settings that quotas run by.

use std::collections::BTreeMap;
use std::net::{IpAddr, ToSocketAddrs};
use std::time::Duration;

use crate::report::Findings;
use crate::resolve::Values;
use crate::value::{Lookup, printable};

const OVERRIDES: &str = "max.connections.per.ip.overrides";

#[derive(Clone, Debug, PartialEq)]
pub struct QuotaSettings {
    pub window: Duration,
    /// A tenant that has been quiet may use this long's worth of its quota at once.
    pub burst: Duration,
    pub max_connection_creation_rate: Option<u64>,
    pub max_connections_by_ip: BTreeMap<IpAddr, usize>,
}

impl QuotaSettings {
    pub(crate) fn new(values: &Values, findings: &mut Findings) -> Self {
        let mut max_connections_by_ip = BTreeMap::new();
        for (host, count) in values.list(OVERRIDES).iter().filter_map(|it| host_and_count(it)) {
            match (host, 0).to_socket_addrs() {
                Ok(found) => {
                    max_connections_by_ip.extend(found.map(|it| (it.ip().to_canonical(), count)));
                }
                Err(error) => {
                    let text = format!("Cannot resolve {}: {error}.", printable(host));
                    findings.refuse_any(values, &[OVERRIDES], text);
                }
            }
        }
        let window = Duration::from_secs(values.integer("quota.window.size.seconds"));
        let rate: u64 = values.integer("max.connection.creation.rate");
        Self {
            window,
            burst: window * (values.integer::<u32>("quota.window.num") - 1).max(1),
            max_connection_creation_rate: (rate < i32::MAX as u64).then_some(rate),
            max_connections_by_ip,
        }
    }
}

/// An IPv6 address may be in brackets or bare.
pub(crate) fn host_and_count(text: &str) -> Option<(&str, usize)> {
    let (host, count) = text.rsplit_once(':')?;
    let host = host.trim().trim_start_matches('[').trim_end_matches(']');
    Some((host, count.trim().parse().ok()?)).filter(|_| !host.is_empty())
}
