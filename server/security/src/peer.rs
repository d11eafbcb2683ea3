//! Who is at the other end of a connection.

use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;

const USER: &str = "User:";

/// As ACLs spell it: `User:` and a name. The name is the client's text, and may hold anything.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Principal(Arc<str>);

impl Principal {
    pub fn user(name: &str) -> Self {
        Self(format!("{USER}{name}").into())
    }

    /// Whoever has given no proof.
    pub fn anonymous() -> Self {
        Self::user("ANONYMOUS")
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn name(&self) -> &str {
        &self.0[USER.len()..]
    }
}

/// Escaped, for a line of the log.
impl fmt::Display for Principal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.escape_debug().fmt(f)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Peer {
    pub principal: Principal,
    pub address: SocketAddr,
    /// The name of the listener that it came to.
    pub listener: Arc<str>,
}
