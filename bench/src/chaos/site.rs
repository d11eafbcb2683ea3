//! The cluster under test, with its network and the history of what befalls it.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use fastrand::Rng;
use skidway_client::Cluster;
use skidway_client::cluster::{NewTopic, TopicPartition};

use super::check::Checker;
use super::history::{Event, History};
use super::network::Network;
use super::node::{self, IDS, Node};
use super::topics::{PARTITIONS, Topic};
use super::{HISTORY_FILE, Options, volume};
use crate::{Process, Skidway, wait};

/// For one attempt. [`Site::until`] makes more.
const CALL_TIMEOUT: Duration = Duration::from_secs(3);
const LOOK_INTERVAL: Duration = Duration::from_millis(50);

pub(super) struct Site {
    pub(super) clients: Option<Process>,
    pub(super) nodes: Vec<Node>,
    pub(super) network: Network,
    pub(super) history: History,
    pub(super) checker: Checker,
    pub(super) rng: Rng,
    pub(super) patience: Duration,
    /// The partitions that lack a replica, with the three that each is to have.
    pub(super) shrunk: Vec<(TopicPartition, [i32; 3])>,
    skidway: Skidway,
}

pub(super) fn bootstrap() -> [String; 3] {
    IDS.map(node::client_address)
}

pub(super) fn admin() -> Result<Cluster> {
    Ok(Cluster::connect(&bootstrap(), CALL_TIMEOUT)?)
}

impl Site {
    /// The calling thread moves into the site's namespaces for good. No node runs yet.
    pub(super) fn new(options: &Options, seed: u64, out: &Path) -> Result<Self> {
        let skidway = Skidway::find()?.tied_to_thread();
        volume::keep_mounts_private()?;
        let nodes = IDS.iter().map(|&id| Node::new(id, &options.dir, out, &options.settings));
        Ok(Self {
            clients: None,
            nodes: nodes.collect::<Result<_>>()?,
            network: Network::new(IDS.len() as i32)?,
            history: History::create(&out.join(HISTORY_FILE))?,
            checker: Checker::default(),
            rng: Rng::with_seed(seed),
            patience: options.patience,
            shrunk: Vec::new(),
            skidway,
        })
    }

    pub(super) fn node(&mut self, id: i32) -> &mut Node {
        &mut self.nodes[id as usize - 1]
    }

    /// With one core or two, since any number is to open any data.
    pub(super) fn start(&mut self, id: i32) -> Result<()> {
        self.nodes[id as usize - 1].start(&self.skidway, &self.network, self.rng.u8(1..=2))
    }

    pub(super) fn create_topics(&mut self) -> Result<()> {
        self.await_whole()?;
        let mut admin = Cluster::connect(&bootstrap(), self.patience)?;
        for topic in Topic::ALL {
            admin.create_topic(&NewTopic {
                name: topic.name(),
                partitions: Some(PARTITIONS),
                replication_factor: Some(IDS.len() as i16),
                settings: &topic.settings(),
            })?;
        }
        Ok(())
    }

    /// Undoes every fault that can be undone.
    pub(super) fn heal(&mut self) -> Result<()> {
        self.network.mend()?;
        for node in &mut self.nodes {
            node.volume.free()?;
            node.set_paused(false)?;
        }
        self.until("the replicas to be given back", |site| {
            let moves = Vec::from_iter(site.shrunk.iter().map(|(it, to)| (it, Some(&to[..]))));
            if !moves.is_empty() {
                admin()?.resize(&moves)?.into_values().collect::<Result<(), _>>()?;
            }
            site.shrunk.clear();
            Ok(())
        })?;
        self.history.note(Event::Healed)
    }

    /// Until every node has its vote and a whole copy of every partition, so that any one can be lost.
    pub(super) fn await_whole(&mut self) -> Result<()> {
        self.until("every replica to be whole", |site| {
            for node in &site.nodes {
                node.ensure_ready()?;
                node.ensure_undamaged()?;
                // Each is asked, since one may have old news.
                let address = [node::client_address(node.id)];
                for topic in Cluster::connect(&address, CALL_TIMEOUT)?.topics()? {
                    for (name, partition) in topic.each_partition().zip(&topic.partitions) {
                        ensure!(partition.in_sync.len() == IDS.len(), "{name} has {partition:?}");
                    }
                }
            }
            Ok(())
        })
    }

    /// Tries `attempt` until it succeeds. Meanwhile any node that is down is started, as by a supervisor.
    pub(super) fn until(
        &mut self,
        what: &str,
        mut attempt: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let mut last = anyhow!("it was never tried");
        let outcome = wait::until(what, self.patience, || {
            self.catch_up()?;
            for id in IDS {
                if !self.node(id).is_running() {
                    self.start(id)?;
                }
            }
            let Err(error) = attempt(self) else { return Ok(Some(())) };
            last = error;
            wait::pause(LOOK_INTERVAL).map(|()| None)
        });
        outcome.map_err(|error| anyhow!("{error:#}: {last:#}"))
    }

    /// Notes the nodes that have exited, and shows the checker what is new.
    pub(super) fn catch_up(&mut self) -> Result<()> {
        for node in &mut self.nodes {
            node.exit()?.into_iter().try_for_each(|exit| self.history.note(exit))?;
        }
        while let Some(line) = self.history.next()? {
            self.checker.observe(line);
        }
        self.clients.iter_mut().try_for_each(Process::ensure_running)
    }
}
