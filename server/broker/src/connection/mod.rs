//! One client's connection: a reader and a writer in one task, with requests in flight between.
//!
//! Produce requests overlap, as do offset commits, which is what lets one sync serve several. Any
//! other request waits for those before it, and holds back those after it. Replies leave in the
//! order of the requests.

mod frames;
mod login;
mod replies;
mod throttle;

use std::cell::{Cell, RefCell};
use std::future::pending;
use std::net::TcpStream;
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{io, mem};

use futures_lite::FutureExt;
use futures_util::future::LocalBoxFuture;
use kafka_protocol::messages::ApiKey;
use rustls::ServerConnection;
use skidway_config::Port;
use skidway_protocol::{
    Checked, DecodeError, ELEMENT_BYTES, EncodeError, FrameSizeError, Reply, api_versions_fallback,
    check,
};
use skidway_replication::{Hello, HelloError};
use skidway_security::Peer;
use skidway_storage::Loan;
use tokio::sync::{Semaphore, SemaphorePermit, SetOnce, mpsc};

use self::frames::Frames;
use self::throttle::Throttle;
use crate::api::{self, Sessions};
use crate::budget::{Account, Charge, OWN_BYTES};
use crate::core::{Core, billing};
use crate::error::with_causes;
use crate::listener::Admission;
use crate::metrics::Trace;
use crate::runtime::yield_if_needed;
use crate::security::{self, Session};
use crate::transport::{Detached, Transport};

/// Each overlaps only with its own kind, so an offset is never stored before the records sent ahead of it.
const OVERLAPPING: [ApiKey; 2] = [ApiKey::Produce, ApiKey::OffsetCommit];

/// Requests in flight on one connection. Idempotent producers send five.
const MAX_IN_FLIGHT: u32 = 128;

/// What the cache gives up for each connection: 16 KiB for its task and buffer, its own bytes each
/// way, and 16 KiB for the gaps that many connections' short-lived buffers leave in the heap.
const FOOTPRINT_BYTES: u64 = (32 << 10) + 2 * OWN_BYTES as u64;

/// While others wait for memory, a connection that holds some must move [`STEP_BYTES`] this often.
const STALL: Duration = Duration::from_secs(3);
const STEP_BYTES: usize = 64 << 10;

/// How long a client has to take its last replies when the broker stops.
const LINGER: Duration = Duration::from_secs(5);

/// How long a client has to read why it was refused.
const REFUSAL_LINGER: Duration = Duration::from_secs(1);

pub(crate) struct Connection {
    pub(crate) core: Rc<Core>,
    pub(crate) reply_memory: Account,
    pub(crate) sessions: RefCell<Sessions>,
    port: Arc<Port>,
    peer: RefCell<Rc<Peer>>,
    /// Of a login by SASL.
    session: RefCell<Option<Session>>,
    request_memory: Account,
    _footprint: Loan,
    throttle: Throttle,
    socket: Transport,
    /// Dropped after the socket is closed.
    pub(crate) admission: Admission,
    in_flight: Semaphore,
    reading_ended: SetOnce<()>,
    /// Set when the peer turns out to be a follower.
    hello: Cell<Option<Hello>>,
}

/// What a request comes to.
#[derive(Default)]
pub(crate) struct Answer {
    /// `None` for acks=0.
    pub(crate) reply: Option<Reply>,
    /// Held until the reply is sent.
    pub(crate) memory: Charge,
    pub(crate) trace: Trace,
}

impl From<Reply> for Answer {
    fn from(reply: Reply) -> Self {
        Self { reply: Some(reply), ..Self::default() }
    }
}

/// Why the broker closes a connection.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Hangup {
    #[error(transparent)]
    Socket(#[from] io::Error),
    #[error("it was idle for connections.max.idle.ms")]
    Idle,
    #[error("the broker is stopping, and its last replies are still not taken")]
    Stopping,
    #[error("it stalled while holding memory that others were waiting for")]
    Stalled,
    #[error(transparent)]
    FrameSize(#[from] FrameSizeError),
    #[error(transparent)]
    Decode(#[from] DecodeError),
    #[error(transparent)]
    Encode(#[from] EncodeError),
    #[error(transparent)]
    Hello(#[from] HelloError),
    #[error("its tenant's other connections have used up its quota for longer than a client waits")]
    OverQuota,
    #[error("it did not log in within skidway.login.timeout.ms")]
    SlowLogin,
    #[error(
        "it announced a request of {0} bytes before its login, past sasl.server.max.receive.size"
    )]
    LargeLogin(usize),
    #[error("its login has run out, and it did not log in again")]
    Expired,
    #[error(
        "a follower has come to a listener other than inter.broker.listener.name, or to a lone node"
    )]
    MisplacedFollower,
    #[error("malformed request: {0}")]
    Malformed(&'static str),
    #[error("a produce with acks=0 failed, and has no other way to say so: {0}")]
    SilentProduce(String),
}

impl Hangup {
    fn is_refusal(&self) -> bool {
        matches!(self, Self::Socket(cause) if cause.kind() == io::ErrorKind::PermissionDenied)
    }
}

struct InFlight<'a> {
    answer: LocalBoxFuture<'a, Result<Answer, Hangup>>,
    api: ApiKey,
    /// When all of it had been read, and when its turn came.
    read: Instant,
    started: Instant,
    _memory: Arc<Charge>,
    _turn: SemaphorePermit<'a>,
}

pub(crate) async fn serve(core: Rc<Core>, stream: TcpStream, admission: Admission) {
    let port = core.node.security.settings.listeners[&*admission.listener].clone();
    let tls = port.incoming.tls.as_ref().map(|tls| {
        Box::new(ServerConnection::new(tls.config()).expect("the settings are sound").into())
    });
    let connection = Connection {
        request_memory: core.request_memory.account(),
        reply_memory: core.reply_memory.account(),
        _footprint: core.cache.lend(FOOTPRINT_BYTES),
        core,
        sessions: RefCell::default(),
        peer: RefCell::new(security::stranger(&port, admission.peer).into()),
        port,
        session: RefCell::default(),
        throttle: Throttle::new(&stream),
        socket: Transport::new(Detached { stream, tls }),
        admission,
        in_flight: Semaphore::new(MAX_IN_FLIGHT as usize),
        reading_ended: SetOnce::new(),
        hello: Cell::new(None),
    };
    let peer = connection.admission.peer;
    let outcome = billing::billed(|| connection.throttle.payer(), pin!(connection.run())).await;
    if outcome.as_ref().is_err_and(Hangup::is_refusal) {
        connection.socket.linger().or(connection.core.executor.sleep(REFUSAL_LINGER)).await;
    }
    match connection.close(outcome) {
        Ok(()) => {}
        Err(cause) if cause.is_refusal() => {
            tracing::info!(%peer, "closing a connection: {cause}")
        }
        Err(cause @ (Hangup::Socket(_) | Hangup::Idle)) => {
            tracing::debug!(%peer, "closing a connection: {cause}")
        }
        Err(cause) => tracing::warn!(%peer, "closing a connection: {}", with_causes(&cause)),
    }
}

impl Connection {
    /// Who the client has proved to be. No handler runs before it has.
    pub(crate) fn peer(&self) -> Rc<Peer> {
        self.peer.borrow().clone()
    }

    /// Resolves when a request that is merely waiting should answer now.
    pub(crate) async fn stop_waiting(&self, holds_memory: bool) {
        let pressure = async {
            if holds_memory { self.core.memory_pressure().await } else { pending().await }
        };
        let ended = async { *self.reading_ended.wait().await };
        ended.or(pressure).or(self.idle_timeout()).await;
    }

    /// A follower's socket stays open, and goes to replication.
    fn close(self, outcome: Result<(), Hangup>) -> Result<(), Hangup> {
        match self.hello.get().filter(|_| outcome.is_ok()) {
            Some(hello) => self.core.hand_over(hello, self.socket.detach()?, self.admission),
            None => self.socket.say_goodbye(),
        }
        outcome
    }

    fn check_follower(&self) -> Result<(), Hangup> {
        let node = &self.core.node;
        node.security.check_node(&self.port, &self.peer(), &self.core.view().image, "Replicate")?;
        let is_expected = !node.settings.quorum.is_alone()
            && self.port.name == node.settings.inter_broker_listener_name();
        if is_expected { Ok(()) } else { Err(Hangup::MisplacedFollower) }
    }

    /// When reading ends, for whatever reason, the requests before that still get their replies.
    async fn run(&self) -> Result<(), Hangup> {
        let (requests, in_flight) = mpsc::unbounded_channel();
        let mut reading = Ok(());
        let read = async {
            let stop = async {
                self.core.stopping().await;
                Ok(())
            };
            reading = stop.or(self.read_requests(requests)).await;
            self.reading_ended.set(()).ok();
            self.core.stopping().await;
            self.core.executor.sleep(LINGER).await;
            Err(Hangup::Stopping)
        };
        read.or(self.write_replies(in_flight)).await?;
        reading
    }

    async fn read_requests<'a>(
        &'a self,
        requests: mpsc::UnboundedSender<InFlight<'a>>,
    ) -> Result<(), Hangup> {
        let (mut frames, mut last_kind) = (Frames::new(self), None);
        // Boxed, so that a connection does not carry a login's state for all its life.
        Box::pin(self.let_in(&mut frames)).await?;
        while let Some(size) =
            frames.next_size(self.core.node.settings.socket_request_max_bytes).await?
        {
            // Before the frame takes memory, or a long poll ahead of it would keep that from others.
            let mut turn = self.turns(1).await;
            let pass = self.admit(&mut frames, size).await?;
            let (frame, mut memory) = frames.read(size).await?;
            if self.renews_session(&frame)? {
                turn.merge(self.turns(MAX_IN_FLIGHT - 1).await);
                Box::pin(self.renew_session(&mut frames, frame)).await?;
                continue;
            }
            if let Some(hello) = Hello::parse(&frame) {
                self.check_follower()?;
                self.hello.set(Some(hello?));
                break;
            }
            let read = Instant::now() - frames.waited;
            let checked = check(frame);
            if let Ok(checked) = &checked {
                self.request_memory
                    .raise(&mut memory, size + checked.elements * ELEMENT_BYTES)
                    .await;
            }
            let kind =
                checked.as_ref().ok().map(Checked::api).filter(|api| OVERLAPPING.contains(api));
            if kind.is_none() {
                turn.merge(self.turns(MAX_IN_FLIGHT - 1).await);
            } else if mem::replace(&mut last_kind, kind) != kind {
                drop(self.turns(MAX_IN_FLIGHT - 1).await);
            }
            let (memory, started) = (Arc::new(memory), Instant::now());
            // The only faulty request that gets an answer is ApiVersions.
            let api = checked.as_ref().map_or(ApiKey::ApiVersions, Checked::api);
            let answer = match checked.and_then(Checked::decode) {
                Ok(decoded) => {
                    self.start_throttled(pass, decoded, |it| api::start(self, it, &memory))
                }
                Err(DecodeError::UnknownApiVersionsVersion { correlation_id, .. }) => {
                    async move { Ok(api_versions_fallback(correlation_id).into()) }.boxed_local()
                }
                Err(error) => return Err(error.into()),
            };
            drop(requests.send(InFlight {
                answer,
                api,
                read,
                started,
                _memory: memory,
                _turn: turn,
            }));
            yield_if_needed().await;
        }
        Ok(())
    }

    /// A request that may overlap takes one turn, and any other takes them all.
    async fn turns(&self, count: u32) -> SemaphorePermit<'_> {
        self.in_flight.acquire_many(count).await.expect("the semaphore is never closed")
    }

    async fn idle_timeout(&self) {
        match self.core.node.settings.connections_max_idle {
            Some(limit) => self.core.executor.sleep(limit).await,
            None => pending().await,
        }
    }

    /// Moves [`STEP_BYTES`] or less on the socket, unless the client takes too long over them.
    async fn step(
        &self,
        transfer: impl Future<Output = io::Result<()>>,
        holds_memory: bool,
    ) -> Result<(), Hangup> {
        let stalled = async {
            if !holds_memory {
                return pending().await;
            }
            self.core.executor.sleep(STALL).await;
            self.core.memory_pressure().await;
            Err(Hangup::Stalled)
        };
        let idle = async {
            self.idle_timeout().await;
            Err(Hangup::Idle)
        };
        async { Ok(transfer.await?) }.or(stalled).or(idle).await
    }
}
