//! Holds a connection to its tenant's quotas.
//!
//! A reply leaves at once, with its throttle time, and the connection is muted for that long. A
//! request also waits, unread and holding no shared memory, for what the tenant's other connections
//! were charged before it. So more connections, or new ones, gain nothing.

use std::cell::{Cell, RefCell};
use std::net::TcpStream;
use std::os::fd::{AsRawFd, RawFd};
use std::rc::Rc;
use std::time::{Duration, Instant};

use futures_lite::FutureExt;
use futures_util::future::LocalBoxFuture;
use kafka_protocol::messages::ApiKey;
use skidway_cluster::quota::{Key, MAX_NAME_BYTES};
use skidway_protocol::{Decoded, Preamble, Request};
use skidway_security::Peer;
use skidway_security::quota::{Mark, Meter, Share};

use super::frames::Frames;
use super::{Answer, Connection, Hangup};
use crate::core::billing;

/// How often a waiting request looks for a change of its quota.
const RECHECK: Duration = Duration::from_millis(500);

/// The longest that a connection which has sat out a throttle time then waits for the others. Its
/// client was not told of this wait, and would time out.
const PATIENCE: Duration = Duration::from_secs(10);

/// Any other is closed after this long, just before its client would send the request again.
const GIVE_UP: Duration = Duration::from_secs(25);

/// The most that a request is charged on its own word, which is what clients send at most by default.
const STAKE_BYTES: usize = 1 << 20;

/// A request with more than this still to wait is dropped if its client has closed.
const ABANDONED: Duration = Duration::from_secs(30);

/// A tenant with no credit left fetches this long's worth at a time.
const FETCH_AHEAD: Duration = Duration::from_millis(100);

pub(super) struct Throttle {
    /// The connection's own socket, which outlives every use of this.
    descriptor: RawFd,
    tenant: RefCell<Option<Rc<Tenant>>>,
    /// Nothing is read until this is paid for.
    muted: RefCell<Option<Debt>>,
    /// When it was last let in or answered under a quota of request time.
    last_turn: Cell<Option<Instant>>,
}

/// The meters of a user and a client id, under one version of the metadata.
struct Tenant {
    peer: Rc<Peer>,
    client_id: Box<[u8]>,
    version: u64,
    produce: Option<Share>,
    fetch: Option<Share>,
    time: Option<Share>,
}

#[derive(Clone)]
struct Debt {
    key: Key,
    meter: Meter,
    mark: Mark,
}

/// A request that has been let in, and has yet to pay.
pub(super) struct Pass {
    tenant: Rc<Tenant>,
    api: ApiKey,
    version: i16,
    stake: Option<Stake>,
}

/// What a Produce has been charged before its bytes have come. It is given back if they never do.
struct Stake {
    debt: Debt,
    charged: usize,
    size: usize,
}

impl Stake {
    /// Charges the rest, and gives the debt for the whole.
    fn settle(mut self) -> Debt {
        let (rest, mut debt) = (self.size - std::mem::take(&mut self.charged), self.debt.clone());
        if rest > 0 {
            (_, debt.mark) = debt.meter.charge(rest as u64, Instant::now());
        }
        debt
    }
}

impl Drop for Stake {
    fn drop(&mut self) {
        if self.charged > 0 {
            self.debt.meter.refund(self.charged as u64, Instant::now());
        }
    }
}

impl Throttle {
    pub(super) fn new(stream: &TcpStream) -> Self {
        Self {
            descriptor: stream.as_raw_fd(),
            tenant: RefCell::default(),
            muted: RefCell::default(),
            last_turn: Cell::default(),
        }
    }

    /// Who pays for the time that the connection takes.
    pub(super) fn payer(&self) -> Option<Meter> {
        self.tenant.borrow().as_ref()?.meter(Key::RequestPercentage).cloned()
    }

    /// Unlike a read, this sees past the bytes that are waiting.
    fn has_client_closed(&self) -> bool {
        let mut socket = libc::pollfd { fd: self.descriptor, events: libc::POLLRDHUP, revents: 0 };
        // SAFETY: the pointer is to one `pollfd`, which lives through the call.
        unsafe { libc::poll(&mut socket, 1, 0) > 0 }
    }
}

impl Tenant {
    fn meter(&self, key: Key) -> Option<&Meter> {
        let share = match key {
            Key::ProducerByteRate => &self.produce,
            Key::ConsumerByteRate => &self.fetch,
            Key::RequestPercentage => &self.time,
            Key::ConnectionCreationRate => &None,
        };
        share.as_ref().map(|share| &share.meter)
    }

    /// All that it has been charged so far.
    fn debt(&self, key: Key) -> Option<Debt> {
        let meter = self.meter(key)?;
        Some(Debt { key, meter: meter.clone(), mark: meter.mark(Instant::now()) })
    }
}

impl Debt {
    fn delay(&self) -> Duration {
        self.meter.delay(self.mark, Instant::now())
    }
}

impl Connection {
    /// Waits until the next frame, of `size` bytes, may be read.
    pub(super) async fn admit(
        &self,
        frames: &mut Frames<'_>,
        size: usize,
    ) -> Result<Option<Pass>, Hangup> {
        if self.core.view().image.quotas().is_empty() {
            self.throttle.tenant.take();
            return Ok(None);
        }
        Box::pin(self.admit_tenant(frames, size)).await
    }

    async fn admit_tenant(
        &self,
        frames: &mut Frames<'_>,
        size: usize,
    ) -> Result<Option<Pass>, Hangup> {
        let preamble = Preamble::parse(frames.peek(size.min(Preamble::BYTES)).await?);
        let Some(Preamble { api, version, client_id_bytes }) = preamble else {
            return Ok(None);
        };
        // No quota names a longer client id, so the rest of one could only tell meters apart.
        let header_bytes = size.min(Preamble::BYTES + client_id_bytes.min(MAX_NAME_BYTES + 1));
        let client_id = &frames.peek(header_bytes).await?[Preamble::BYTES..];

        let muted = self.throttle.muted.take();
        let was_muted = muted.is_some();
        self.wait_for(muted, None).await?;

        let tenant = self.tenant(client_id);
        if let Some(debt) = tenant.debt(Key::RequestPercentage) {
            // However small the quota, the tenant gets a request in for each window.
            let round = self.core.node.settings.quotas.window * debt.meter.sharers() as u32;
            let spent = self.throttle.last_turn.get().map_or(Duration::ZERO, |at| at.elapsed());
            self.wait_for(Some(debt), Some(round.saturating_sub(spent).min(PATIENCE))).await?;
            self.throttle.last_turn.set(Some(Instant::now()));
        }
        let mut stake = None;
        let ahead = match (api, tenant.meter(Key::ProducerByteRate)) {
            (ApiKey::Produce, Some(meter)) => {
                let charged = size.min(STAKE_BYTES);
                let (before, after) = meter.charge(charged as u64, Instant::now());
                let debt = |mark| Debt { key: Key::ProducerByteRate, meter: meter.clone(), mark };
                stake = Some(Stake { debt: debt(after), charged, size });
                Some(debt(before))
            }
            (ApiKey::Fetch, _) => tenant.debt(Key::ConsumerByteRate),
            _ => None,
        };
        let give_up = async {
            self.core.executor.sleep(GIVE_UP).await;
            Err(Hangup::OverQuota)
        };
        self.wait_for(ahead, was_muted.then_some(PATIENCE)).or(give_up).await?;
        Ok(Some(Pass { tenant: self.tenant(client_id), api, version, stake }))
    }

    /// Ends when the connection is no longer muted. It is not idle before that.
    pub(super) async fn unmuted(&self) {
        let muted = self.throttle.muted.borrow().clone();
        if muted.is_some() {
            drop(Box::pin(self.wait_for(muted, None)).await);
        }
    }

    fn mute(&self, debt: &Debt) {
        if !debt.delay().is_zero() {
            self.throttle.muted.replace(Some(debt.clone()));
        }
    }

    /// Until the debt is paid, its quota is gone, or `patience` is at an end.
    async fn wait_for(&self, debt: Option<Debt>, patience: Option<Duration>) -> Result<(), Hangup> {
        let Some(mut debt) = debt.filter(|debt| !debt.delay().is_zero()) else { return Ok(()) };
        let give_up = patience.map(|patience| Instant::now() + patience);
        while let Some(meter) = self.meter_now(&debt) {
            debt.meter = meter;
            let left = give_up.map(|at| at.saturating_duration_since(Instant::now()));
            let delay = debt.delay().min(left.unwrap_or(Duration::MAX));
            if delay.is_zero() {
                break;
            } else if delay > ABANDONED && self.throttle.has_client_closed() {
                return Err(Hangup::Socket(std::io::ErrorKind::ConnectionAborted.into()));
            }
            self.core.executor.sleep(delay.min(RECHECK)).await;
        }
        Ok(())
    }

    /// The debt's meter at its present rate, if the connection is still subject to it.
    fn meter_now(&self, debt: &Debt) -> Option<Meter> {
        let last = self.throttle.tenant.borrow().clone()?;
        let tenant = self.tenant(&last.client_id);
        tenant.meter(debt.key).filter(|meter| meter.is_same(&debt.meter)).cloned()
    }

    fn tenant(&self, client_id: &[u8]) -> Rc<Tenant> {
        let (view, peer) = (self.core.view(), self.peer());
        let version = view.image.version();
        if let Some(last) = &*self.throttle.tenant.borrow()
            && (last.version, &*last.client_id) == (version, client_id)
            && Rc::ptr_eq(&last.peer, &peer)
        {
            return last.clone();
        }
        let (quotas, name) = (view.image.quotas(), String::from_utf8_lossy(client_id));
        let share = |key| {
            let (meters, user) = (&self.core.node.meters, peer.principal.name());
            meters.for_client(quotas, key, user, &name, Instant::now()).map(Meter::share)
        };
        let tenant = Rc::new(Tenant {
            produce: share(Key::ProducerByteRate),
            fetch: share(Key::ConsumerByteRate),
            time: share(Key::RequestPercentage),
            peer,
            client_id: client_id.into(),
            version,
        });
        self.throttle.tenant.replace(Some(tenant.clone()));
        billing::switch_to(self.throttle.payer());
        tenant
    }

    /// Starts a request with `start`, and makes it pay when it is answered.
    pub(super) fn start_throttled<'a>(
        &'a self,
        pass: Option<Pass>,
        mut decoded: Decoded,
        start: impl FnOnce(Decoded) -> LocalBoxFuture<'a, Result<Answer, Hangup>>,
    ) -> LocalBoxFuture<'a, Result<Answer, Hangup>> {
        let Some(mut pass) = pass else { return start(decoded) };
        let produced = pass.stake.take().map(Stake::settle);
        produced.iter().for_each(|debt| self.mute(debt));
        if let (Request::Fetch(fetch), Some(meter)) =
            (&mut decoded.request, pass.tenant.meter(Key::ConsumerByteRate))
        {
            // Its size is known only afterwards, and the tenant's other fetches may fill meanwhile.
            let share = meter.credit(FETCH_AHEAD, Instant::now()) / meter.sharers() as u64;
            let share = i32::try_from(share).unwrap_or(i32::MAX).max(1);
            if share < fetch.max_bytes {
                fetch.max_bytes = share;
                fetch.min_bytes = fetch.min_bytes.min((share / 2).max(1));
            }
        }
        let answer = start(decoded);
        async move { self.settle(pass, produced, answer.await?) }.boxed_local()
    }

    fn settle(
        &self,
        pass: Pass,
        produced: Option<Debt>,
        mut answer: Answer,
    ) -> Result<Answer, Hangup> {
        let Pass { tenant, api, version, .. } = pass;
        let Some(reply) = answer.reply.take() else { return Ok(answer) };
        let fetched = tenant.meter(Key::ConsumerByteRate).filter(|_| api == ApiKey::Fetch);
        let fetched = fetched.map(|meter| {
            let (_, mark) = meter.charge(reply.len() as u64, Instant::now());
            Debt { key: Key::ConsumerByteRate, meter: meter.clone(), mark }
        });
        fetched.iter().for_each(|debt| self.mute(debt));
        let mut delay = produced.or(fetched).map_or(Duration::ZERO, |debt| debt.delay());

        billing::switch_to(self.throttle.payer());
        if let Some(debt) = tenant.debt(Key::RequestPercentage) {
            self.throttle.last_turn.set(Some(Instant::now()));
            delay = delay.max(debt.delay().min(self.core.node.settings.quotas.window));
        }
        answer.reply = Some(match i32::try_from(delay.as_millis()).unwrap_or(i32::MAX) {
            0 => reply,
            ms => reply.throttled(api, version, ms)?,
        });
        Ok(answer)
    }
}
