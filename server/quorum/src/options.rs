//! What a node is told about itself and its cluster.

use std::collections::BTreeMap;
use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use skidway_cluster::{ClusterId, Maintain, NodeId};

use crate::network::{Plaintext, Transport};

#[derive(Debug)]
pub struct Options {
    /// A voter's files go in a [directory of their own](crate::DIRECTORY_NAME) inside this one.
    pub dir: PathBuf,
    pub node_id: NodeId,
    /// The cluster that the log directories belong to, if they do. The node then joins no other.
    pub cluster_id: Option<ClusterId>,
    pub role: Role,
    /// Each voter's `host:port`.
    pub voters: BTreeMap<NodeId, String>,
    /// Where to look for a cluster to join, if `voters` is empty. With neither, this node founds one.
    pub bootstrap_servers: Vec<String>,
    pub transport: Arc<dyn Transport>,
    pub timing: Timing,
    /// What this node runs as controller, with `settled` filled in.
    pub maintain: Maintain,
}

#[derive(Debug)]
pub enum Role {
    /// The only voter, with no socket.
    Alone,
    /// A voter, or to become one. Others reach the `listener` at `address`.
    Voter { listener: TcpListener, address: String },
    /// Follows the metadata, and stores none.
    Observer,
}

#[derive(Clone, Copy, Debug)]
pub struct Timing {
    pub heartbeat: Duration,
    /// A controller that is silent for this long is replaced.
    pub election: Duration,
    /// A broker that is silent for this long is fenced.
    pub session: Duration,
    /// How long a command may take, unless the node is [alone](Role::Alone).
    pub command: Duration,
}

impl Default for Timing {
    fn default() -> Self {
        Self {
            heartbeat: Duration::from_millis(200),
            election: Duration::from_millis(1000),
            session: Duration::from_millis(1500),
            command: Duration::from_secs(10),
        }
    }
}

impl Options {
    pub fn alone(dir: PathBuf, node_id: NodeId) -> Self {
        Self {
            dir,
            node_id,
            cluster_id: None,
            role: Role::Alone,
            voters: BTreeMap::new(),
            bootstrap_servers: Vec::new(),
            transport: Arc::new(Plaintext),
            timing: Timing::default(),
            maintain: Maintain {
                returns_leaders: true,
                settled: Vec::new(),
                elects_unclean: false,
                offsets_replication_factor: 3,
                transactions_replication_factor: 3,
            },
        }
    }

    /// The addresses of the other nodes that the settings name.
    pub(crate) fn seeds(&self) -> Vec<String> {
        if self.voters.is_empty() {
            return self.bootstrap_servers.clone();
        }
        let others = self.voters.iter().filter(|&(&id, _)| id != self.node_id);
        others.map(|(_, address)| address.clone()).collect()
    }
}
