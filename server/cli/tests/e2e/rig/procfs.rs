//! What the kernel knows of a running broker.

use std::fs;
use std::net::{SocketAddr, TcpStream};
use std::path::PathBuf;

use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};
use skidway_harness::Broker;

/// The numbered entries of one of the broker's directories in `/proc`.
fn entries(broker: &Broker, dir: &str) -> impl Iterator<Item = (i32, PathBuf)> {
    fs::read_dir(format!("/proc/{}/{dir}", broker.pid())).unwrap().map(|entry| {
        let entry = entry.unwrap();
        (entry.file_name().to_str().unwrap().parse().unwrap(), entry.path())
    })
}

/// The descriptors that are sockets.
pub(crate) fn sockets(broker: &Broker) -> Vec<i32> {
    let is_socket = |link: &PathBuf| {
        fs::read_link(link).is_ok_and(|target| target.to_string_lossy().starts_with("socket:"))
    };
    entries(broker, "fd").filter_map(|(fd, link)| is_socket(&link).then_some(fd)).collect()
}

/// A duplicate of the broker's end of the connection from `peer`.
pub(crate) fn accepted_socket(broker: &Broker, peer: SocketAddr) -> TcpStream {
    let pid = Pid::from_raw(broker.pid() as i32).unwrap();
    let process = pidfd_open(pid, PidfdFlags::empty()).unwrap();
    let duplicate = |fd| pidfd_getfd(&process, fd, PidfdGetfdFlags::empty()).unwrap();
    let mut sockets = sockets(broker).into_iter().map(duplicate).map(TcpStream::from);
    sockets.find(|socket| socket.peer_addr().ok() == Some(peer)).expect("it was accepted")
}

pub(crate) fn threads_named(broker: &Broker, name: &str) -> Vec<Pid> {
    let is_named =
        |task: &PathBuf| fs::read_to_string(task.join("comm")).is_ok_and(|n| n.trim_end() == name);
    let named = entries(broker, "task").filter(|(_, task)| is_named(task));
    named.map(|(id, _)| Pid::from_raw(id).unwrap()).collect()
}
