//! The addresses that an ACL is for.

use std::net::IpAddr;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use super::WILDCARD;

/// `*`, an address, or a CIDR block. Any other text is kept, as in Kafka, and matches nobody.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct Host {
    text: Box<str>,
    block: Option<IpNet>,
}

impl Host {
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// An IPv4 client of an IPv6 listener counts by its IPv4 address.
    pub fn covers(&self, address: IpAddr) -> bool {
        match self.block {
            Some(block) => block.contains(&address.to_canonical()),
            None => &*self.text == WILDCARD,
        }
    }

    pub fn covers_nobody(&self) -> bool {
        self.block.is_none() && &*self.text != WILDCARD
    }
}

impl From<&str> for Host {
    fn from(text: &str) -> Self {
        let one = text.parse().map(|address: IpAddr| address.to_canonical().into());
        Self { block: one.ok().or_else(|| text.parse().ok()), text: text.into() }
    }
}

impl From<String> for Host {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<Host> for String {
    fn from(host: Host) -> Self {
        host.text.into()
    }
}
