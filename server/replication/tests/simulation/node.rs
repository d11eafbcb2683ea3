//! A machine, whose broker is started again whenever it ends.

use std::cell::{Cell, RefCell};
use std::io;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use skidway_cluster::{Image, NodeId};
use skidway_replication::{Hello, Replica, Run, Wire};
use skidway_storage::Runtime;
use skidway_storage::sim::SimMachine;
use skidway_tiering::WholeLog;

use crate::broker::Process;
use crate::world::{Subject, World};

pub(crate) struct Node {
    pub(crate) id: NodeId,
    pub(crate) machine: SimMachine,
    /// How many times it has been booted, been given a new disk, and lost its process.
    pub(crate) boots: Cell<u32>,
    pub(crate) disks: Cell<u32>,
    deaths: Cell<u32>,
    /// Stands for the file in each log directory.
    pub(crate) run: RefCell<Option<Run>>,
    /// It may have lost committed records, and is not yet known to have them back.
    pub(crate) is_wounded: Cell<bool>,
    pub(crate) process: RefCell<Option<Rc<Process>>>,
}

impl Node {
    pub(crate) fn new(id: NodeId, machine: SimMachine) -> Self {
        let (boots, disks, deaths, run, is_wounded, process) = Default::default();
        Self { id, machine, boots, disks, deaths, run, is_wounded, process }
    }

    pub(crate) fn process(&self) -> Option<Rc<Process>> {
        self.process.borrow().clone()
    }

    pub(crate) fn replica(&self, subject: Subject) -> Option<Rc<Replica>> {
        Some(self.process()?.replicas.borrow().get(&subject)?.1.clone())
    }

    /// `None` until its broker serves.
    pub(crate) fn whole_log(&self, subject: Subject) -> Option<WholeLog> {
        let process = self.process().filter(|process| process.epoch.get().is_some())?;
        let (core, replica) = process.replicas.borrow().get(&subject)?.clone();
        Some(WholeLog::new(process.tierings[core].clone(), &replica))
    }

    pub(crate) fn is_registered(&self, image: &Image) -> bool {
        let epoch = self.process().and_then(|process| process.epoch.get());
        epoch.is_some_and(|epoch| image.broker_in_epoch(self.id, epoch).is_some())
    }

    pub(crate) fn root(&self, dir: usize) -> PathBuf {
        format!("/disk{}-{dir}", self.disks.get()).into()
    }

    pub(crate) fn kill(&self) {
        self.deaths.update(|count| count + 1);
        self.process.take();
        self.machine.kill();
    }

    pub(crate) fn spawn(&self, task: impl Future<Output = ()> + 'static) {
        self.machine.runtime().spawn(Box::pin(task));
    }

    pub(crate) fn accept(&self, wire: Box<dyn Wire>) -> io::Result<()> {
        let process = self.process().filter(|process| process.epoch.get().is_some());
        let process = process.ok_or(io::ErrorKind::ConnectionRefused)?;
        self.spawn(async move {
            let mut frame = Vec::new();
            while frame.get(3).is_none_or(|&length| frame.len() < 4 + usize::from(length)) {
                let mut buffer = [0; 256];
                let Ok(count @ 1..) = wire.read(&mut buffer).await else { return };
                frame.extend(&buffer[..count]);
            }
            let (hello, cores) =
                (Hello::parse(&frame[4..]).unwrap().unwrap(), &process.replicators);
            let served = cores[cores[0].core_for(&hello) % cores.len()].clone().serve(hello, wire);
            let kind = served.await.map_err(|error| error.kind());
            assert_ne!(kind, Err(io::ErrorKind::InvalidData), "a peer broke the protocol");
        });
        Ok(())
    }
}

impl World {
    /// Starts a node's process after a while, unless it is killed again by then.
    pub(crate) fn start(self: &Rc<Self>, id: NodeId, after: Duration) {
        let (world, deaths) = (self.clone(), self.node(id).deaths.get());
        self.spawn(async move {
            world.runtime.sleep(after).await;
            if world.node(id).deaths.get() == deaths {
                world.node(id).spawn(world.clone().live(id));
            }
        });
    }

    async fn live(self: Rc<Self>, id: NodeId) {
        let node = self.node(id);
        if let Err(error) = Process::run(&self, node).await {
            assert!(error.to_string().contains("simulated fault"), "broker {id}: {error}");
            node.run.take();
        }
        self.look();
        node.kill();
        self.start(id, self.millis(..1_500));
    }
}
