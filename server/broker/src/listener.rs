//! Accepts connections on the main thread, within the limits, and gives each to the core that has
//! fewest. The kernel would spread a handful of clients badly.

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, SocketAddr, TcpStream, ToSocketAddrs};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use skidway_config::{Address, Settings};
use skidway_security::quota::Meter;
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::{Semaphore, watch};

use crate::node::Node;
use crate::{Error, connection};

/// An error in `accept` is usually a shortage, which trying again at once would only prolong.
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);

/// How many refused connections may be waiting to be closed. Each takes a descriptor.
const MAX_DETAINED: usize = 64;

/// Without SO_REUSEPORT, so that a second broker is refused the port and does not share it.
pub(crate) fn bind(
    setting: &'static str,
    address: &Address,
    settings: &Settings,
) -> Result<TcpListener, Error> {
    let bind = || {
        let address = address.to_socket_addrs()?.next().ok_or(io::ErrorKind::AddrNotAvailable)?;
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        // Accepted sockets inherit the rest.
        socket.set_nodelay(true)?;
        socket.set_keepalive(true)?;
        if let Some(bytes) = settings.socket_send_buffer_bytes {
            socket.set_send_buffer_size(bytes as u32)?;
        }
        if let Some(bytes) = settings.socket_receive_buffer_bytes {
            socket.set_recv_buffer_size(bytes as u32)?;
        }
        socket.bind(address)?;
        socket.listen(settings.socket_listen_backlog_size.cast_unsigned())
    };
    bind().map_err(|cause| Error::Listen { setting, address: address.to_string(), cause })
}

/// The open connections of all listeners.
#[derive(Clone)]
pub(crate) struct Census {
    counts: watch::Sender<Counts>,
    max: usize,
    max_per_ip: usize,
    /// For `max.connection.creation.rate`.
    pace: Arc<OnceLock<Meter>>,
    detained: Arc<Semaphore>,
}

#[derive(Default)]
struct Counts {
    ever: u64,
    total: usize,
    by_core: Vec<usize>,
    by_ip: HashMap<IpAddr, usize>,
}

/// Counts the connections that this process has accepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ConnectionId(u64);

/// A connection's place in the census, which it holds until it is closed.
pub(crate) struct Admission {
    census: Census,
    core: usize,
    pub(crate) id: ConnectionId,
    pub(crate) peer: SocketAddr,
    pub(crate) listener: Arc<str>,
}

impl Census {
    pub(crate) fn new(cores: usize, max: usize, max_per_ip: usize) -> Self {
        let counts = Counts { by_core: vec![0; cores], ..Counts::default() };
        let (pace, detained) = (Arc::default(), Arc::new(Semaphore::new(MAX_DETAINED)));
        Self { counts: watch::Sender::new(counts), max, max_per_ip, pace, detained }
    }

    pub(crate) async fn until_empty(&self) {
        self.until(|counts| counts.total == 0).await;
    }

    async fn until(&self, holds: impl FnMut(&Counts) -> bool) {
        drop(self.counts.subscribe().wait_for(holds).await);
    }

    /// Waits until the broker may take another connection. Brokers with a listener to themselves never wait.
    async fn keep_pace(&self, node: &Node, listener: &str) {
        let settings = &node.settings;
        let Some(rate) = settings.quotas.max_connection_creation_rate else { return };
        if settings.listeners.len() == 1 || *listener != *settings.inter_broker_listener_name() {
            let now = Instant::now();
            let meter = self.pace.get_or_init(|| node.meters.apart(rate, now));
            // Even an empty sleep would take until the timer's next tick.
            match meter.delay(meter.charge(1, now).1, now) {
                Duration::ZERO => {}
                delay => tokio::time::sleep(delay).await,
            }
        }
    }

    /// Closes a connection after a pause, which slows a client that tries again at once.
    fn detain(&self, stream: TcpStream, pause: Duration) {
        if let Ok(place) = self.detained.clone().try_acquire_owned() {
            tokio::spawn(async move {
                tokio::time::sleep(pause).await;
                drop((stream, place));
            });
        }
    }

    fn admit(&self, node: &Node, peer: SocketAddr, listener: &Arc<str>) -> Option<Admission> {
        let own_max = node.settings.quotas.max_connections_by_ip.get(&peer.ip().to_canonical());
        let max = own_max.unwrap_or(&self.max_per_ip);
        if self.counts.borrow().by_ip.get(&peer.ip()).unwrap_or(&0) >= max {
            tracing::info!(%peer, "closing a connection beyond max.connections.per.ip");
            return None;
        }
        let mut core = 0;
        self.counts.send_modify(|counts| {
            core = (0..counts.by_core.len()).min_by_key(|&core| counts.by_core[core]).unwrap_or(0);
            counts.ever += 1;
            counts.total += 1;
            counts.by_core[core] += 1;
            *counts.by_ip.entry(peer.ip()).or_default() += 1;
        });
        let id = ConnectionId(self.counts.borrow().ever);
        Some(Admission { census: self.clone(), core, id, peer, listener: listener.clone() })
    }
}

impl Drop for Admission {
    fn drop(&mut self) {
        self.census.counts.send_modify(|counts| {
            counts.total -= 1;
            counts.by_core[self.core] -= 1;
            let ip = self.peer.ip();
            let others = counts.by_ip.remove(&ip).filter(|&count| count > 1);
            counts.by_ip.extend(others.map(|count| (ip, count - 1)));
        });
    }
}

/// Runs until it is dropped. At `max.connections`, new ones wait their turn, as in Kafka.
pub(crate) async fn accept(node: &Node, census: &Census, name: &str, listener: TcpListener) {
    let name = Arc::from(name);
    loop {
        let accepted =
            listener.accept().await.and_then(|(stream, peer)| Ok((stream.into_std()?, peer)));
        let (stream, peer) = match accepted {
            Ok(accepted) => accepted,
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                tokio::time::sleep(PAUSE_AFTER_ERROR).await;
                continue;
            }
        };
        if let Err(pause) = charge_address(node, peer.ip()) {
            tracing::debug!(%peer, "closing a connection beyond connection_creation_rate");
            census.detain(stream, pause.min(node.settings.quotas.window));
            continue;
        }
        census.keep_pace(node, &name).await;
        census.until(|counts| counts.total < census.max).await;
        if let Some(admission) = census.admit(node, peer, &name) {
            let core = &node.cores[admission.core];
            core.tell(async move |core| connection::serve(core, stream, admission).await);
        }
    }
}

/// Fails with how long the address has yet to wait.
fn charge_address(node: &Node, address: IpAddr) -> Result<(), Duration> {
    let (image, now) = (node.view.borrow().image.clone(), Instant::now());
    let meter = node.meters.for_address(image.quotas(), address, now);
    meter.map_or(Ok(()), |meter| meter.try_charge(1, now))
}
