//! A loopback port that stays ours while nothing listens on it.

use std::net::{Ipv4Addr, SocketAddr};
use std::os::fd::OwnedFd;

use rustix::net::{self, AddressFamily, SocketFlags, SocketType, sockopt};

/// Bound but never listening. The kernel gives the port to nobody who asks for a free one, refuses
/// connections to it, and lets a server with SO_REUSEADDR listen on it.
#[derive(Debug)]
pub struct Port {
    address: SocketAddr,
    _holder: OwnedFd,
}

impl Port {
    pub fn reserve() -> Self {
        let reserve = || {
            let (family, kind) = (AddressFamily::INET, SocketType::STREAM);
            let holder = net::socket_with(family, kind, SocketFlags::CLOEXEC, None)?;
            sockopt::set_socket_reuseaddr(&holder, true)?;
            net::bind(&holder, &SocketAddr::from((Ipv4Addr::LOCALHOST, 0)))?;
            let address = net::getsockname(&holder)?.try_into()?;
            Ok::<_, rustix::io::Errno>(Self { address, _holder: holder })
        };
        reserve().expect("reserve a loopback port")
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }
}
