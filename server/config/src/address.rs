//! Hosts and ports, and the forms in which settings spell them.

use std::net::{IpAddr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::{fmt, io, vec};

use skidway_security::Protocol;

/// The longest name that DNS allows.
const MAX_HOST_BYTES: usize = 253;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    /// A name or an IP address, without brackets.
    pub host: String,
    pub port: u16,
}

impl Address {
    /// Reads `host:port` or `[v6]:port`. An empty host means every IPv4 interface.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (host, port) = text.rsplit_once(':')?;
        let host = match host.strip_prefix('[') {
            Some(rest) => rest.strip_suffix(']').filter(|ip| ip.parse::<Ipv6Addr>().is_ok())?,
            None if host.is_empty() => "0.0.0.0",
            None => Some(host).filter(|host| is_name(host) && host.len() <= MAX_HOST_BYTES)?,
        };
        Some(Self { host: host.to_owned(), port: port.parse().ok()? })
    }

    pub(crate) fn ip(&self) -> Option<IpAddr> {
        self.host.parse().ok()
    }

    pub fn is_wildcard(&self) -> bool {
        self.ip().is_some_and(|ip| ip.is_unspecified())
    }

    pub(crate) fn is_loopback(&self) -> bool {
        self.host.eq_ignore_ascii_case("localhost") || self.ip().is_some_and(|ip| ip.is_loopback())
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

impl ToSocketAddrs for Address {
    type Iter = vec::IntoIter<SocketAddr>;

    fn to_socket_addrs(&self) -> io::Result<Self::Iter> {
        (self.host.as_str(), self.port).to_socket_addrs()
    }
}

/// An item of `listeners` or `advertised.listeners`.
#[derive(Clone, Debug)]
pub(crate) struct Endpoint {
    /// In upper case, as Kafka compares listeners' names.
    pub name: String,
    pub address: Address,
    pub host_omitted: bool,
}

impl Endpoint {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (name, address) = text.split_once("://").filter(|(name, _)| is_name(name))?;
        Some(Self {
            name: name.to_ascii_uppercase(),
            address: Address::parse(address)?,
            host_omitted: address.starts_with(':'),
        })
    }
}

/// Reads `id@host:port`.
pub(crate) fn voter(text: &str) -> Option<(i32, Address)> {
    let (id, address) = text.split_once('@')?;
    id.parse().ok().filter(|&id| id >= 0).zip(Address::parse(address))
}

/// The listener's name, in upper case, and its protocol in `NAME:PROTOCOL`.
pub(crate) fn protocol_mapping(text: &str) -> Option<(String, Protocol)> {
    let (name, protocol) = text.split_once(':')?;
    let protocol = Protocol::named(protocol.trim())?;
    is_name(name.trim()).then(|| (name.trim().to_ascii_uppercase(), protocol))
}

pub(crate) fn is_name(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|b| b.is_ascii_alphanumeric() || b"._-".contains(&b))
}

pub(crate) fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}
