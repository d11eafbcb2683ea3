//! Nodes that a test starts, stops, wipes and cuts off. Their ids count from 1.

use std::collections::BTreeMap;
use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{fs, thread};

use futures_lite::future::block_on;
use skidway_cluster::{NodeId, RegisterBroker, Standing};
use skidway_harness::Port;
use skidway_quorum::{Options, Quorum, Role, StartError, Starting, Timing, random_topic_id};
use tempfile::TempDir;
use tokio::runtime::Runtime;
use tokio::sync::oneshot;

use crate::relay::Relay;
use crate::single::{causes, new_topic, scratch};

/// Only something that hangs takes this long, however busy the machine.
const PATIENCE: Duration = Duration::from_secs(90);

const MAX_NODES: i32 = 5;

pub(crate) const QUICK: Timing = Timing {
    heartbeat: Duration::from_millis(50),
    election: Duration::from_millis(400),
    session: Duration::from_millis(600),
    command: PATIENCE,
};

pub(crate) struct Nodes {
    running: BTreeMap<i32, Quorum>,
    starting: BTreeMap<i32, Starting>,
    pub(crate) timing: Timing,
    /// What nodes that start from now on have in `controller.quorum.voters`. The others observe.
    pub(crate) listed: Vec<i32>,
    ports: BTreeMap<i32, Port>,
    relays: BTreeMap<(i32, i32), Relay>,
    dir: TempDir,
    _stop_relays: oneshot::Sender<()>,
}

impl Nodes {
    pub(crate) fn listing(listed: &[i32]) -> Self {
        let runtime = runtime();
        let ports = BTreeMap::from_iter((1..=MAX_NODES).map(|id| (id, Port::reserve())));
        let ways = ports.keys().flat_map(|&from| ports.iter().map(move |to| (from, to)));
        let relays =
            ways.map(|(from, (&to, port))| ((from, to), Relay::to(port.address(), &runtime)));
        let relays = relays.collect();
        let (stop, stopped) = oneshot::channel();
        thread::spawn(move || runtime.block_on(stopped));
        Self {
            running: BTreeMap::new(),
            starting: BTreeMap::new(),
            timing: QUICK,
            listed: listed.to_vec(),
            ports,
            relays,
            dir: scratch(),
            _stop_relays: stop,
        }
    }

    /// Three voters that have formed a cluster, in which node 1 is a broker for good.
    pub(crate) fn three() -> Self {
        let mut nodes = Self::listing(&[1, 2, 3]);
        nodes.timing.session = PATIENCE * 10;
        nodes.start(&[1, 2, 3]);
        block_on(nodes[1].register_broker(registration(1))).unwrap();
        nodes
    }

    pub(crate) fn options(&self, id: i32) -> Options {
        let address = |to| if to == id { self.address(id) } else { self.relays[&(id, to)].address };
        Options {
            role: if self.listed.contains(&id) { self.voter(id) } else { Role::Observer },
            voters: self.listed.iter().map(|&to| (NodeId(to), address(to).to_string())).collect(),
            timing: self.timing,
            ..Options::alone(self.dir(id), NodeId(id))
        }
    }

    pub(crate) fn voter(&self, id: i32) -> Role {
        let address = self.address(id);
        Role::Voter { listener: TcpListener::bind(address).unwrap(), address: address.to_string() }
    }

    pub(crate) fn launch(&mut self, id: i32) {
        self.launch_with(self.options(id));
    }

    pub(crate) fn launch_with(&mut self, options: Options) {
        self.starting.insert(options.node_id.0, Quorum::launch(options).unwrap());
    }

    /// Launches those that are stopped, and waits until all have joined.
    pub(crate) fn start(&mut self, ids: &[i32]) {
        for &id in ids {
            if !self.starting.contains_key(&id) && !self.running.contains_key(&id) {
                self.launch(id);
            }
        }
        for id in ids {
            if let Some(starting) = self.starting.remove(id) {
                let joined = joined(starting).unwrap_or_else(|error| panic!("{}", causes(&error)));
                self.running.insert(*id, joined);
            }
        }
    }

    /// Gives a launched node several election timeouts in which it must not join, and stops it.
    #[track_caller]
    pub(crate) fn assert_kept_waiting(&mut self, id: i32) {
        let starting = self.starting.remove(&id).unwrap();
        let outcome = within(self.timing.election * 4, starting.joined());
        assert!(outcome.is_none(), "node {id} did not wait: {outcome:?}");
    }

    /// With no word to the others.
    pub(crate) fn stop(&mut self, id: i32) {
        match self.running.remove(&id) {
            Some(quorum) => quorum.shutdown().unwrap(),
            None => drop(self.starting.remove(&id).unwrap()),
        }
    }

    pub(crate) fn wipe(&mut self, id: i32) {
        fs::remove_dir_all(self.dir(id)).unwrap();
    }

    /// Holds up the calls that `from` makes to `to`.
    pub(crate) fn cut(&self, from: i32, to: i32) {
        self.relays[&(from, to)].set_cut(true);
    }

    pub(crate) fn isolate(&self, id: i32) {
        for other in 1..=MAX_NODES {
            self.cut(id, other);
            self.cut(other, id);
        }
    }

    pub(crate) fn heal(&self) {
        self.relays.values().for_each(|relay| relay.set_cut(false));
    }

    pub(crate) fn running(&self) -> Vec<i32> {
        self.running.keys().copied().collect()
    }

    pub(crate) fn others(&self, id: i32) -> Vec<i32> {
        self.running().into_iter().filter(|&other| other != id).collect()
    }

    /// Waits until these nodes agree that one of them is the controller.
    pub(crate) fn controller_among(&self, ids: &[i32]) -> i32 {
        wait_for("a controller", || {
            let controller = self[ids[0]].controller().filter(|it| ids.contains(&it.0))?;
            ids.iter().all(|&id| self[id].controller() == Some(controller)).then_some(controller.0)
        })
    }

    pub(crate) fn controller(&self) -> i32 {
        self.controller_among(&self.running())
    }

    pub(crate) fn voters(&self, asked: i32) -> Vec<i32> {
        block_on(self[asked].describe()).unwrap().voters.iter().map(|voter| voter.id.0).collect()
    }

    /// A busy machine may bring about an election at any time, and with it an unknown outcome.
    pub(crate) fn create(&self, through: i32, name: &str, partitions: i32) {
        wait_for("the topic", || {
            let committed =
                block_on(self[through].create_topics(new_topic(name, partitions))).ok()?;
            assert!(committed.image.topic(name).is_some(), "{:?}", committed.reply);
            Some(())
        });
    }

    pub(crate) fn register(&self, id: i32) -> i64 {
        let epoch = block_on(self[id].register_broker(registration(id))).unwrap().reply;
        self[id].keep_alive(epoch);
        epoch
    }

    pub(crate) fn wait_for_standing(&self, asked: i32, broker: i32, standing: Standing) {
        let has_it = || Some(self[asked].image().broker(NodeId(broker))?.standing == standing);
        wait_for("the broker's standing", || has_it()?.then_some(()));
    }

    /// Until every running node has one image, with at least these topics.
    pub(crate) fn assert_all_have(&self, topics: &[&str]) {
        wait_for("the images to agree", || {
            let images = Vec::from_iter(self.running.values().map(Quorum::image));
            let has_topics = topics.iter().all(|name| images[0].topic(name).is_some());
            (has_topics && images.iter().all(|image| *image == images[0])).then_some(())
        });
    }

    pub(crate) fn address(&self, id: i32) -> SocketAddr {
        self.ports[&id].address()
    }

    pub(crate) fn dir(&self, id: i32) -> PathBuf {
        self.dir.path().join(id.to_string())
    }
}

impl std::ops::Index<i32> for Nodes {
    type Output = Quorum;

    fn index(&self, id: i32) -> &Quorum {
        &self.running[&id]
    }
}

pub(crate) fn registration(id: i32) -> RegisterBroker {
    RegisterBroker {
        id: NodeId(id),
        rack: None,
        endpoints: BTreeMap::new(),
        min_insync_replicas: 1,
        incarnation: random_topic_id().0,
        clean: false,
        whole: Vec::new(),
        offline: Vec::new(),
    }
}

pub(crate) fn joined(starting: Starting) -> Result<Quorum, StartError> {
    within(PATIENCE, starting.joined()).expect("the node neither joined nor failed")
}

pub(crate) fn within<T>(time: Duration, future: impl Future<Output = T>) -> Option<T> {
    runtime().block_on(async { tokio::time::timeout(time, future).await.ok() })
}

#[track_caller]
pub(crate) fn wait_for<T>(what: &str, mut find: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = find() {
            return found;
        }
        assert!(started.elapsed() < PATIENCE, "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(5));
    }
}

fn runtime() -> Runtime {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap()
}
