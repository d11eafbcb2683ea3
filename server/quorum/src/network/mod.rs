//! Calls between nodes, over the controller listener: `message`s in `frame`s, one call at a time on
//! each connection. This file makes calls, `server` answers them, and `raft` adapts them to openraft.

mod frame;
mod message;
mod raft;
mod server;
mod transport;

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use futures_lite::future::{block_on, poll_once};
use skidway_cluster::ClusterId;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout};

use self::message::Envelope;
pub(crate) use self::message::{Order, Outcome, Refusal, Request, Response};
pub(crate) use self::raft::RaftLinks;
pub(crate) use self::server::serve;
pub(crate) use self::transport::Plaintext;
pub use self::transport::{Stream, Transport};

/// Buffered, so that its end can be seen without taking a byte.
type Connection = BufReader<Box<dyn Stream>>;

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

pub(crate) struct Network {
    transport: Arc<dyn Transport>,
    /// Once it is known, every request names it, and requests that name another are refused.
    pub(crate) cluster_id: OnceLock<ClusterId>,
    idle: Mutex<HashMap<String, Vec<(Connection, Instant)>>>,
}

impl Network {
    pub(crate) fn new(transport: Arc<dyn Transport>) -> Self {
        Self { transport, cluster_id: OnceLock::new(), idle: Mutex::default() }
    }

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
            None => self.connect(address, patience).await.map_err(CallError::NotSent)?,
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
    fn take_idle(&self, address: &str) -> Option<Connection> {
        let is_open = |stream: &mut Connection| block_on(poll_once(stream.fill_buf())).is_none();
        let mut idle = self.idle();
        let streams = idle.get_mut(address)?;
        streams.retain_mut(|(stream, since)| since.elapsed() < IDLE_LIMIT / 2 && is_open(stream));
        streams.pop().map(|(stream, _)| stream)
    }

    fn idle(&self) -> MutexGuard<'_, HashMap<String, Vec<(Connection, Instant)>>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn connect(&self, address: &str, patience: Duration) -> io::Result<Connection> {
        let socket = timeout(patience.min(CONNECT_PATIENCE), TcpStream::connect(address)).await??;
        socket.set_nodelay(true)?;
        let stream = timeout(CONNECT_PATIENCE, self.transport.call(socket, address)).await??;
        Ok(BufReader::new(stream))
    }
}
