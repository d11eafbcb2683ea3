//! Raft's own calls: both ends of each.

use std::sync::Arc;
use std::time::Duration;

use openraft::errors::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::network::RPCOption;
use openraft::raft::{
    AppendEntriesRequest, AppendEntriesResponse, SnapshotResponse, TransferLeaderRequest,
    TransferLeaderResponse, VoteRequest, VoteResponse,
};
use openraft::type_config::alias::{LogIdOf, VoteOf};
use openraft::{AnyError, RaftNetworkFactory, RaftNetworkV2};
use serde::{Deserialize, Serialize};
use skidway_cluster::Image;

use super::{Network, Refusal, Request, Response};
use crate::format::{Entry, EntryId, Snapshot, Vote};
use crate::member::Member;
use crate::node::{Node, Seat};
use crate::peers::Peers;
use crate::raft::{ImageSnapshot, Types};
use crate::{election, off_thread};

/// The answer waits for the other node's disk.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Serialize, Deserialize)]
pub(crate) enum RaftRequest {
    /// Would a candidate whose log ends here get a vote? It changes nothing.
    PreVote {
        last: Option<EntryId>,
    },
    Vote {
        vote: Vote,
        last: Option<EntryId>,
    },
    Append {
        vote: Vote,
        previous: Option<EntryId>,
        entries: Vec<Entry>,
        committed: Option<EntryId>,
    },
    Snapshot {
        vote: Vote,
        snapshot: Snapshot,
    },
    Transfer {
        vote: Vote,
        to: Member,
        last: Option<EntryId>,
    },
}

#[derive(Serialize, Deserialize)]
pub(crate) enum RaftResponse {
    PreVote { is_granted: bool },
    Vote { vote: Vote, last: Option<EntryId>, is_granted: bool },
    Appended,
    AppendedUpTo(Option<EntryId>),
    Conflict,
    HigherVote(Vote),
    Snapshot { vote: Vote },
    Transferred,
}

impl RaftRequest {
    pub(super) fn is_small(&self) -> bool {
        match self {
            Self::Append { entries, .. } => entries.is_empty(),
            other => !matches!(other, Self::Snapshot { .. }),
        }
    }
}

pub(super) async fn answer(
    node: &Node,
    seat: &Seat,
    request: RaftRequest,
) -> Result<RaftResponse, Refusal> {
    let (raft, stopped) = (&seat.raft, |_| Refusal::Interrupted);
    Ok(match request {
        RaftRequest::PreVote { last } => {
            RaftResponse::PreVote { is_granted: election::would_vote(node, seat, theirs(last)) }
        }
        RaftRequest::Vote { vote, last } => {
            // The flag skips openraft's lease on the old leader. The pre-vote has done that job.
            let request = VoteRequest {
                vote: vote.into(),
                last_log_id: theirs(last),
                leadership_transfer: true,
            };
            let VoteResponse { vote, vote_granted, last_log_id } =
                raft.vote(request).await.map_err(stopped)?;
            RaftResponse::Vote {
                vote: (&vote).into(),
                last: ours(last_log_id),
                is_granted: vote_granted,
            }
        }
        RaftRequest::Append { vote, previous, entries, committed } => {
            let request = AppendEntriesRequest {
                vote: vote.into(),
                prev_log_id: theirs(previous),
                entries: entries.into_iter().map(Into::into).collect(),
                leader_commit: theirs(committed),
            };
            match raft.append_entries(request).await.map_err(stopped)? {
                AppendEntriesResponse::Success => RaftResponse::Appended,
                AppendEntriesResponse::PartialSuccess(id) => RaftResponse::AppendedUpTo(ours(id)),
                AppendEntriesResponse::Conflict => RaftResponse::Conflict,
                AppendEntriesResponse::HigherVote(vote) => RaftResponse::HigherVote((&vote).into()),
            }
        }
        RaftRequest::Snapshot { vote, snapshot } => {
            let snapshot = off_thread(|| ImageSnapshot::try_from(snapshot)).await;
            let snapshot = snapshot.map_err(|_| Refusal::Unreadable)?;
            let installed = raft.install_full_snapshot(vote.into(), snapshot).await;
            RaftResponse::Snapshot {
                vote: (&installed.map_err(|_| Refusal::Interrupted)?.vote).into(),
            }
        }
        RaftRequest::Transfer { vote, to, last } => {
            let request = TransferLeaderRequest::new(vote.into(), to, theirs(last));
            let Ok(Ok(())) = raft.handle_transfer_leader(request).await else {
                return Err(Refusal::Interrupted);
            };
            RaftResponse::Transferred
        }
    })
}

#[derive(Clone)]
pub(crate) struct RaftLinks {
    pub(crate) network: Arc<Network>,
    pub(crate) peers: Arc<Peers>,
}

pub(crate) struct Link {
    links: RaftLinks,
    to: Member,
    recorded_address: String,
}

impl RaftLinks {
    pub(crate) fn link(&self, to: Member, recorded_address: &str) -> Link {
        Link { links: self.clone(), to, recorded_address: recorded_address.to_owned() }
    }
}

impl RaftNetworkFactory<Types> for RaftLinks {
    type Network = Link;

    async fn new_client(&mut self, to: Member, address: &String) -> Link {
        self.link(to, address)
    }
}

impl Link {
    /// No answer counts as a refusal.
    pub(crate) async fn would_vote(&self, last: Option<LogIdOf<Types>>) -> bool {
        let answer = self.call(RaftRequest::PreVote { last: ours(last) }).await;
        matches!(answer, Ok(RaftResponse::PreVote { is_granted: true }))
    }

    async fn call(&self, request: RaftRequest) -> Result<RaftResponse, Unreachable<Types>> {
        let address = self.links.peers.address_of(self.to, &self.recorded_address);
        let request = Request::Raft { to: self.to, request };
        match self.links.network.call(&address, request, PATIENCE).await {
            Ok(Response::Raft(response)) => Ok(response),
            Ok(_) => Err(mismatch()),
            Err(error) => Err(Unreachable::new(&error)),
        }
    }
}

type Reply<T> = Result<T, RPCError<Types>>;

impl RaftNetworkV2<Types> for Link {
    type SnapshotData = Image;

    async fn append_entries(
        &mut self,
        request: AppendEntriesRequest<Types>,
        _: RPCOption,
    ) -> Reply<AppendEntriesResponse<Types>> {
        let request = RaftRequest::Append {
            vote: (&request.vote).into(),
            previous: ours(request.prev_log_id),
            entries: request.entries.into_iter().map(Into::into).collect(),
            committed: ours(request.leader_commit),
        };
        match self.call(request).await? {
            RaftResponse::Appended => Ok(AppendEntriesResponse::Success),
            RaftResponse::AppendedUpTo(id) => Ok(AppendEntriesResponse::PartialSuccess(theirs(id))),
            RaftResponse::Conflict => Ok(AppendEntriesResponse::Conflict),
            RaftResponse::HigherVote(vote) => Ok(AppendEntriesResponse::HigherVote(vote.into())),
            _ => Err(mismatch().into()),
        }
    }

    async fn vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Reply<VoteResponse<Types>> {
        let (vote, last) = ((&request.vote).into(), ours(request.last_log_id));
        match self.call(RaftRequest::Vote { vote, last }).await? {
            RaftResponse::Vote { vote, last, is_granted } => {
                Ok(VoteResponse::new(VoteOf::<Types>::from(vote), theirs(last), is_granted))
            }
            _ => Err(mismatch().into()),
        }
    }

    async fn full_snapshot(
        &mut self,
        vote: VoteOf<Types>,
        snapshot: ImageSnapshot,
        cancel: impl Future<Output = ReplicationClosed> + Send + 'static,
        _: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        let snapshot = off_thread(move || Snapshot::from(&snapshot)).await;
        tokio::select! {
            closed = cancel => Err(closed.into()),
            answer = self.call(RaftRequest::Snapshot { vote: (&vote).into(), snapshot }) => {
                let RaftResponse::Snapshot { vote } = answer? else { return Err(mismatch().into()) };
                Ok(SnapshotResponse::new(vote.into()))
            }
        }
    }

    async fn transfer_leader(
        &mut self,
        request: TransferLeaderRequest<Types>,
        _: RPCOption,
    ) -> Reply<TransferLeaderResponse<Types>> {
        let (vote, to) = (request.from_leader().into(), *request.to_node_id());
        let last = ours(request.last_log_id().copied());
        self.call(RaftRequest::Transfer { vote, to, last }).await?;
        Ok(Ok(()))
    }
}

fn mismatch() -> Unreachable<Types> {
    Unreachable::new(&AnyError::error("the answer does not fit the request"))
}

fn ours(id: Option<LogIdOf<Types>>) -> Option<EntryId> {
    id.map(Into::into)
}

fn theirs(id: Option<EntryId>) -> Option<LogIdOf<Types>> {
    id.map(Into::into)
}
