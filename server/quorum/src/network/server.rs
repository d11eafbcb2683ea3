//! The controller listener.

use std::convert::Infallible;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;

use super::message::Envelope;
use super::{Connection, IDLE_LIMIT, Refusal, Request, Response, frame, raft};
use crate::node::{Node, Seat};
use crate::{feed, heartbeats, office};

/// Each node keeps about four. Any more wait.
const MAX_CONNECTIONS: usize = 4096;

/// An error in `accept` is usually a shortage, which trying again at once would only prolong.
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);

const CLOSING: &str = "closing a connection to the controller listener";

pub(crate) async fn serve(node: Arc<Node>, listener: TcpListener) -> Infallible {
    let slots = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    let budget = Arc::new(Semaphore::new(frame::MAX_BODY_BYTES));
    loop {
        let slot = slots.clone().acquire_owned().await;
        let (socket, peer) = match listener.accept().await {
            Ok(accepted) => accepted,
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection on the controller listener");
                tokio::time::sleep(PAUSE_AFTER_ERROR).await;
                continue;
            }
        };
        let (node, budget) = (node.clone(), budget.clone());
        tokio::spawn(async move {
            let mut stream = match admit(&node, socket).await {
                Ok(stream) => stream,
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => return,
                Err(error) => return tracing::info!(%peer, %error, "{CLOSING}"),
            };
            let Err(error) = converse(&node, &mut stream, &budget).await;
            if error.kind() == ErrorKind::InvalidData {
                tracing::info!(%peer, %error, "{CLOSING}");
                // Its header tells a node of another release which version this one speaks.
                drop(reply(&mut stream, Err(Refusal::Unreadable)).await);
                drop(stream.shutdown().await);
            }
            drop(slot);
        });
    }
}

/// Goes by the latest that this node knows of users and their rights, wherever it has that from.
async fn admit(node: &Node, socket: TcpStream) -> io::Result<Connection> {
    socket.set_nodelay(true)?;
    let (told, replayed) = (node.images.borrow().clone(), node.seat.as_ref().map(Seat::image));
    let image = replayed.filter(|it| it.version() > told.version()).unwrap_or(told);
    Ok(Connection::new(node.network.transport.admit(socket, &image).await?))
}

async fn converse(
    node: &Node,
    stream: &mut Connection,
    budget: &Semaphore,
) -> io::Result<Infallible> {
    loop {
        let envelope = frame::read(stream, IDLE_LIMIT, Some(budget)).await?;
        // A caller that has given up has closed its end. Nothing then waits on its behalf.
        let answer = tokio::select! {
            biased;
            answer = answer(node, envelope) => answer,
            Ok([]) | Err(_) = stream.fill_buf() => return Err(ErrorKind::UnexpectedEof.into()),
        };
        reply(stream, answer).await?;
    }
}

async fn reply(stream: &mut Connection, answer: Result<Response, Refusal>) -> io::Result<()> {
    let is_small = answer.as_ref().map_or(true, Response::is_small);
    // The request was carried out, so this must not pass for one that could not be read.
    let frame = frame::encode(answer, is_small).await.map_err(io::Error::other)?;
    frame::write(stream, &frame).await
}

async fn answer(node: &Node, envelope: Envelope) -> Result<Response, Refusal> {
    if let (Some(&ours), Some(theirs)) = (node.network.cluster_id.get(), envelope.cluster_id)
        && ours != theirs
    {
        return Err(Refusal::OtherCluster(ours));
    }
    let seat = node.seat.as_ref().ok_or(Refusal::NotController)?;
    match envelope.request {
        Request::Heartbeat(caller) => Ok(Response::Heartbeat(heartbeats::answer(node, caller))),
        Request::Raft { to, .. } if to != seat.member => Err(Refusal::OtherMember),
        Request::Raft { request, .. } => {
            raft::answer(node, seat, request).await.map(Response::Raft)
        }
        Request::Follow { version } => Ok(Response::Follow(feed::answer(seat, version).await)),
        Request::Order(order) => office::answer(node, order).await.map(Response::Order),
    }
}
