//! Several nodes that know each other. Their ids count from 1, and their ports outlast restarts.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::fs;
use std::net::SocketAddr;
use std::path::PathBuf;

use crate::{Broker, Port, Setup, Starting};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Both,
    Broker,
    Controller,
}

#[derive(Debug, Default)]
pub struct Cluster {
    nodes: BTreeMap<i32, State>,
    places: BTreeMap<i32, Place>,
}

#[derive(Debug)]
struct Place {
    role: Role,
    kafka: Port,
    controller: Port,
    log_dir: PathBuf,
}

#[derive(Debug)]
enum State {
    Stopped(Setup),
    Starting(Starting),
    Serving(Broker),
}

impl Cluster {
    /// Nodes that are all brokers and voters, not yet started.
    pub fn of(size: usize, setup: impl FnMut() -> Setup) -> Self {
        Self::with_roles(&vec![Role::Both; size], setup)
    }

    pub fn with_roles(roles: &[Role], mut setup: impl FnMut() -> Setup) -> Self {
        let mut cluster = Self::default();
        let ids = Vec::from_iter(roles.iter().map(|&role| cluster.add(role, setup())));
        let voters = ids.into_iter().filter(|id| cluster.places[id].role != Role::Broker);
        let voters = cluster.voters(&Vec::from_iter(voters));
        cluster.set("controller.quorum.voters", voters)
    }

    /// Gives a stopped node the next id, its role and its listeners, but no list of voters.
    pub fn add(&mut self, role: Role, setup: Setup) -> i32 {
        let id = self.places.len() as i32 + 1;
        let (kafka, controller) = (Port::reserve(), Port::reserve());
        let for_clients = format!("PLAINTEXT://{}", kafka.address());
        let for_nodes = format!("CONTROLLER://{}", controller.address());
        let (roles, listeners) = match role {
            Role::Both => ("broker,controller", format!("{for_clients},{for_nodes}")),
            Role::Broker => ("broker", for_clients),
            Role::Controller => ("controller", for_nodes),
        };
        self.places.insert(id, Place { role, kafka, controller, log_dir: setup.log_dir() });
        let setup = setup.set("node.id", id).set("process.roles", roles);
        let setup =
            setup.set("listeners", listeners).set("controller.listener.names", "CONTROLLER");
        self.nodes.insert(id, State::Stopped(setup));
        id
    }

    /// For every node, all of which must be stopped.
    pub fn set(mut self, key: &str, value: impl Display) -> Self {
        for id in self.ids() {
            self.configure(id, |setup| setup.set(key, &value));
        }
        self
    }

    /// Changes how a stopped node starts.
    pub fn configure(&mut self, id: i32, change: impl FnOnce(Setup) -> Setup) -> &mut Self {
        let setup = change(self.take_stopped(id));
        self.nodes.insert(id, State::Stopped(setup));
        self
    }

    /// Starts every node, and waits until all serve.
    pub fn start(mut self) -> Self {
        self.restart(&self.ids());
        self
    }

    /// Starts those of these nodes that are stopped, together, and waits until all of them serve.
    pub fn restart(&mut self, ids: &[i32]) {
        for &id in ids {
            if matches!(self.nodes[&id], State::Stopped(_)) {
                self.spawn(id);
            }
        }
        for &id in ids {
            let state = match self.take(id) {
                State::Starting(starting) => State::Serving(starting.once_ready()),
                other => other,
            };
            self.nodes.insert(id, state);
        }
    }

    /// Starts a stopped node, and does not wait for it.
    pub fn spawn(&mut self, id: i32) {
        let starting = self.take_stopped(id).launch();
        self.nodes.insert(id, State::Starting(starting));
    }

    /// Sends SIGKILL.
    pub fn kill(&mut self, id: i32) {
        self.stop(id, Starting::kill, Broker::kill);
    }

    /// Sends SIGTERM, and checks that the node stops cleanly.
    pub fn terminate(&mut self, id: i32) {
        self.stop(id, Starting::terminate, Broker::terminate);
    }

    pub fn pause(&self, id: i32) {
        self.node(id).pause();
    }

    pub fn resume(&self, id: i32) {
        self.node(id).resume();
    }

    /// Removes a stopped node's data, as a new disk would.
    pub fn wipe(&mut self, id: i32) {
        fs::remove_dir_all(self.setup(id).log_dir()).expect("remove the node's data");
    }

    /// Of a stopped node.
    pub fn setup(&self, id: i32) -> &Setup {
        let State::Stopped(setup) = &self.nodes[&id] else { panic!("node {id} is running") };
        setup
    }

    /// One that serves.
    pub fn node(&self, id: i32) -> &Broker {
        let State::Serving(broker) = &self.nodes[&id] else { panic!("node {id} is not serving") };
        broker
    }

    /// Everything that a running node has logged since its start.
    pub fn stderr(&self, id: i32) -> String {
        match &self.nodes[&id] {
            State::Stopped(_) => panic!("node {id} is stopped"),
            State::Starting(starting) => starting.stderr(),
            State::Serving(broker) => broker.stderr(),
        }
    }

    pub fn ids(&self) -> Vec<i32> {
        self.places.keys().copied().collect()
    }

    /// The nodes that have begun to serve, paused or not.
    pub fn running(&self) -> Vec<i32> {
        self.ids().into_iter().filter(|id| matches!(self.nodes[id], State::Serving(_))).collect()
    }

    /// Where Kafka clients connect.
    pub fn address(&self, id: i32) -> SocketAddr {
        self.places[&id].kafka.address()
    }

    pub fn controller_address(&self, id: i32) -> SocketAddr {
        self.places[&id].controller.address()
    }

    /// Every broker's address, for `bootstrap.servers`.
    pub fn bootstrap(&self) -> String {
        let brokers = self.places.values().filter(|place| place.role != Role::Controller);
        Vec::from_iter(brokers.map(|place| place.kafka.address().to_string())).join(",")
    }

    /// These nodes, for `controller.quorum.voters`.
    pub fn voters(&self, ids: &[i32]) -> String {
        Vec::from_iter(ids.iter().map(|&id| format!("{id}@{}", self.controller_address(id))))
            .join(",")
    }

    pub fn log_dir(&self, id: i32) -> PathBuf {
        self.places[&id].log_dir.clone()
    }

    fn stop(&mut self, id: i32, early: fn(Starting) -> Setup, late: fn(Broker) -> Setup) {
        let setup = match self.take(id) {
            State::Stopped(_) => panic!("node {id} is already stopped"),
            State::Starting(starting) => early(starting),
            State::Serving(broker) => late(broker),
        };
        self.nodes.insert(id, State::Stopped(setup));
    }

    fn take_stopped(&mut self, id: i32) -> Setup {
        let State::Stopped(setup) = self.take(id) else { panic!("node {id} is running") };
        setup
    }

    fn take(&mut self, id: i32) -> State {
        self.nodes.remove(&id).unwrap_or_else(|| panic!("there is no node {id}"))
    }
}
