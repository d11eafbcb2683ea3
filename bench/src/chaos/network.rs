//! A network of namespaces that reaches nothing else, and goes when this program does.
//!
//! Host 0 has the clients and the others a node each. A router joins them, and drops what it is told to.

use std::fs::{self, File};
use std::net::Ipv4Addr;
use std::os::fd::{AsFd, AsRawFd};
use std::process::{self, Command};

use anyhow::{Context, Result};
use rustix::thread::{LinkNameSpaceType, UnshareFlags, move_into_link_name_space, unshare_unsafe};

use super::run_to_end;

pub(super) const CLIENTS: i32 = 0;

pub(super) struct Network {
    router: Namespace,
    hosts: Vec<Namespace>,
    /// From and to.
    cuts: Vec<(i32, i32)>,
}

struct Namespace(File);

impl Network {
    /// The calling thread stays on the clients' host.
    pub(super) fn new(nodes: i32) -> Result<Self> {
        let router = Namespace::new()?;
        fs::write("/proc/sys/net/ipv4/ip_forward", "1")?;
        let mut hosts = Vec::new();
        for host in CLIENTS..=nodes {
            hosts.push(Namespace::new()?);
            let (link, gateway) = (format!("to{host}"), Ipv4Addr::new(10, 0, host as u8, 254));
            ip(&format!("link add eth0 type veth peer name {link} netns {}", router.path()))?;
            ip(&format!("address add {}/24 dev eth0", address(host)))?;
            ip("link set lo up")?;
            ip("link set eth0 up")?;
            ip(&format!("route add default via {gateway}"))?;
            router.enter()?;
            ip(&format!("address add {gateway}/24 dev {link}"))?;
            ip(&format!("link set {link} up"))?;
        }
        hosts[CLIENTS as usize].enter()?;
        Ok(Self { router, hosts, cuts: Vec::new() })
    }

    /// A process that `action` starts stays on that host.
    pub(super) fn on<T>(&self, host: i32, action: impl FnOnce() -> Result<T>) -> Result<T> {
        self.within(&self.hosts[host as usize], action)
    }

    /// Silently, and in that direction alone.
    pub(super) fn cut(&mut self, from: i32, to: i32) -> Result<()> {
        if !self.cuts.contains(&(from, to)) {
            self.cuts.push((from, to));
            self.change_rule("add", (from, to))?;
        }
        Ok(())
    }

    pub(super) fn mend(&mut self) -> Result<()> {
        std::mem::take(&mut self.cuts).into_iter().try_for_each(|cut| self.change_rule("del", cut))
    }

    fn change_rule(&self, verb: &str, (from, to): (i32, i32)) -> Result<()> {
        let rule = format!("rule {verb} from {} to {} blackhole", address(from), address(to));
        self.within(&self.router, || ip(&rule))
    }

    fn within<T>(&self, namespace: &Namespace, action: impl FnOnce() -> Result<T>) -> Result<T> {
        namespace.enter()?;
        let outcome = action();
        self.hosts[CLIENTS as usize].enter()?;
        outcome
    }
}

pub(super) fn address(host: i32) -> Ipv4Addr {
    Ipv4Addr::new(10, 0, host as u8, 1)
}

impl Namespace {
    /// The calling thread moves into it.
    fn new() -> Result<Self> {
        // SAFETY: only unsharing the table of descriptors is unsound.
        unsafe { unshare_unsafe(UnshareFlags::NEWNET) }
            .context("cannot make a network namespace")?;
        Ok(Self(File::open("/proc/thread-self/ns/net")?))
    }

    fn enter(&self) -> Result<()> {
        Ok(move_into_link_name_space(self.0.as_fd(), Some(LinkNameSpaceType::Network))?)
    }

    fn path(&self) -> String {
        format!("/proc/{}/fd/{}", process::id(), self.0.as_raw_fd())
    }
}

fn ip(words: &str) -> Result<()> {
    run_to_end(Command::new("ip").args(words.split(' ')))
}
