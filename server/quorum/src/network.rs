//! The network of a quorum of one: there is none.
//!
//! Raft calls only other members, and a node starts only if it is the sole member. Should that
//! ever not hold, every call fails, so no vote or copy is counted that does not exist.

use openraft::errors::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::network::RPCOption;
use openraft::raft::{
    AppendEntriesRequest, AppendEntriesResponse, SnapshotResponse, VoteRequest, VoteResponse,
};
use openraft::type_config::alias::VoteOf;
use openraft::{AnyError, RaftNetworkFactory, RaftNetworkV2};
use skidway_cluster::Image;

use crate::raft::{ImageSnapshot, Types};

pub(crate) struct NoPeers;

type Reply<T> = Result<T, RPCError<Types>>;

fn unreachable<T, E: From<Unreachable<Types>>>() -> Result<T, E> {
    Err(Unreachable::new(&AnyError::error("a quorum of one has no peers")).into())
}

impl RaftNetworkFactory<Types> for NoPeers {
    type Network = Self;

    async fn new_client(&mut self, _: u64, _: &()) -> Self {
        Self
    }
}

impl RaftNetworkV2<Types> for NoPeers {
    type SnapshotData = Image;

    async fn append_entries(
        &mut self,
        _: AppendEntriesRequest<Types>,
        _: RPCOption,
    ) -> Reply<AppendEntriesResponse<Types>> {
        unreachable()
    }

    async fn vote(&mut self, _: VoteRequest<Types>, _: RPCOption) -> Reply<VoteResponse<Types>> {
        unreachable()
    }

    // openraft's default grants the vote without asking anyone.
    async fn pre_vote(
        &mut self,
        _: VoteRequest<Types>,
        _: RPCOption,
    ) -> Reply<VoteResponse<Types>> {
        unreachable()
    }

    async fn full_snapshot(
        &mut self,
        _: VoteOf<Types>,
        _: ImageSnapshot,
        _: impl Future<Output = ReplicationClosed> + Send + 'static,
        _: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        unreachable()
    }
}
