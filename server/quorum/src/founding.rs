//! Founds a cluster of one with metadata that comes from elsewhere.
//!
//! The records go through Raft's log like any others, so voters that join later are given them.

use std::path::Path;
use std::sync::Arc;

use skidway_cluster::{NodeId, Record};

use crate::directory::Directory;
use crate::joining::{failed, take_office};
use crate::network::{Network, RaftLinks};
use crate::node::Seat;
use crate::peers::Peers;
use crate::raft::Proposal;
use crate::worker::take_seat;
use crate::{Failure, Options, StartError, state_machine};

/// Makes the metadata directory in `dir`, which must have none, and blocks until it is durable.
/// `records` must replay on an empty image, and form the cluster. If this is interrupted, the
/// directory is of no use.
pub fn found(dir: &Path, node_id: NodeId, records: Vec<Record>) -> Result<(), StartError> {
    let options = Options::alone(dir.to_owned(), node_id);
    let (directory, database) = Directory::open(&options)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|error| failed(dir, Failure::new(error)))?;
    runtime.block_on(async {
        let network = Arc::new(Network::new(options.transport.clone()));
        let links = RaftLinks { network, peers: Arc::new(Peers::new(&options)) };
        let seat = take_seat(&options.role, &directory, database, links).await?;
        let committed = commit(&seat, records).await;
        let stopped = seat.raft.shutdown().await.map_err(Failure::new);
        committed.and(stopped).map_err(|failure| failed(&directory.path, failure))
    })
}

async fn commit(seat: &Seat, records: Vec<Record>) -> Result<(), Failure> {
    take_office(seat).await?;
    seat.until(|metrics| metrics.current_leader == Some(seat.member)).await?;
    let written = seat.raft.client_write(Proposal { records, follows: Some(0) }).await;
    if !written.map_err(Failure::new)?.data.took_effect {
        return Err(Failure::message("there is metadata here already"));
    }
    // A new voter is then sent a snapshot, and not one entry that may be as large.
    let last = state_machine::snapshot(seat).await?;
    seat.until(|metrics| metrics.purged >= last).await
}
