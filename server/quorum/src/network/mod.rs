//! Calls between nodes, over the controller listener: `message`s in `frame`s, one call at a time on
//! each connection. This file makes calls, `server` answers them, and `raft` adapts them to openraft.

mod frame;
mod message;
mod raft;
mod server;

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use skidway_cluster::ClusterId;
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout};

use self::message::Envelope;
pub(crate) use self::message::{Order, Outcome, Refusal, Request, Response};
pub(crate) use self::raft::RaftLinks;
pub(crate) use self::server::serve;

const CONNECT_PATIENCE: Duration = Duration::from_secs(2);

/// For each address.
const IDLE_CONNECTIONS: usize = 4;

/// The server closes a connection that is idle for this long. Callers stop using it at half that.
const IDLE_LIMIT: Duration = Duration::from_secs(60);

#[derive(Debug, thiserror::Error)]
pub(crate) enum CallError {
    #[error("{0}")]
    NotSent(io::Error),
    #[error("the request is too large to send")]
    TooLarge,
    #[error("{0}")]
    Refused(Refusal),
    /// The request may have been carried out.
    #[error("{0}")]
    NoAnswer(io::Error),
}

#[derive(Default)]
pub(crate) struct Network {
    /// Once it is known, every request names it, and requests that name another are refused.
    pub(crate) cluster_id: OnceLock<ClusterId>,
    idle: Mutex<HashMap<String, Vec<(TcpStream, Instant)>>>,
}

impl Network {
    /// The answer must begin within `patience`. A call that is dropped closes its connection.
    pub(crate) async fn call(
        &self,
        address: &str,
        request: Request,
        patience: Duration,
    ) -> Result<Response, CallError> {
        let is_small = request.is_small();
        let envelope = Envelope { cluster_id: self.cluster_id.get().copied(), request };
        let frame = frame::encode(envelope, is_small).await.map_err(|_| CallError::TooLarge)?;
        let mut stream = match self.take_idle(address) {
            Some(stream) => stream,
            None => connect(address, patience).await.map_err(CallError::NotSent)?,
        };
        // A frame that was cut short is never acted on.
        frame::write(&mut stream, &frame).await.map_err(CallError::NotSent)?;
        drop(frame);
        let answer: Result<Response, Refusal> =
            frame::read(&mut stream, patience, None).await.map_err(CallError::NoAnswer)?;

        let mut idle = self.idle();
        let streams = idle.entry(address.to_owned()).or_default();
        if streams.len() < IDLE_CONNECTIONS {
            streams.push((stream, Instant::now()));
        }
        answer.map_err(CallError::Refused)
    }

    /// Closes the idle connections to an address that is of no more interest.
    pub(crate) fn forget(&self, address: &str) {
        self.idle().remove(address);
    }

    /// Skips those that the other end has closed: a request on one would have an unknown outcome.
    fn take_idle(&self, address: &str) -> Option<TcpStream> {
        let is_open = |stream: &TcpStream| {
            stream.try_read(&mut [0]).is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
        };
        let mut idle = self.idle();
        let streams = idle.get_mut(address)?;
        streams.retain(|(stream, since)| since.elapsed() < IDLE_LIMIT / 2 && is_open(stream));
        streams.pop().map(|(stream, _)| stream)
    }

    fn idle(&self) -> MutexGuard<'_, HashMap<String, Vec<(TcpStream, Instant)>>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

async fn connect(address: &str, patience: Duration) -> io::Result<TcpStream> {
    let stream = timeout(patience.min(CONNECT_PATIENCE), TcpStream::connect(address)).await??;
    stream.set_nodelay(true)?;
    Ok(stream)
}
