//! Thousands of ill-behaved connections on one thread. Each that the broker closes comes back.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bytes::{Buf, Bytes, BytesMut};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketType, connect, socket, sockopt};
use skidway_protocol::SIZE_PREFIX_BYTES;

use super::script::{Place, Script};
use crate::wait;

/// At both ends. Larger buffers would keep in the kernel what the broker is meant to hold.
pub(super) const SOCKET_BYTES: usize = 64 << 10;

const LARGE_BYTES: usize = 1_000_000;
/// Just within what a broker counts as small.
const SMALL_BYTES: usize = 30_000;

/// A slow reader takes [`SOCKET_BYTES`] this often, which is enough not to count as stalled.
const SIP_EVERY: Duration = Duration::from_millis(500);

/// Enough that some are unread when the broker closes, which makes the close a reset. A client that
/// does not read would never see any other.
const UNREAD_FETCHES: usize = 128;

const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// Produces as fast as it is read from.
    Flooder,
    /// Works through the backlog.
    SlowReader,
    /// Asks for replies of this size, and reads none.
    StalledReader(usize),
    /// Sends all but the last byte of a request of this size.
    StalledSender(usize),
    Idle,
}

/// Each role's share of a full crowd, in percent.
pub(super) const CAST: [(Role, usize); 7] = [
    (Role::Flooder, 10),
    (Role::SlowReader, 10),
    (Role::StalledReader(LARGE_BYTES), 20),
    (Role::StalledReader(SMALL_BYTES), 20),
    // Many more would keep the flooders from the disk.
    (Role::StalledSender(LARGE_BYTES), 1),
    (Role::StalledSender(SMALL_BYTES), 20),
    (Role::Idle, 19),
];

pub(super) struct Crowd<'a> {
    address: SocketAddr,
    script: &'a Script,
    members: Vec<Member>,
    floods: Vec<Bytes>,
    unfinished: [Bytes; 2],
    /// How many connections the broker has closed.
    pub(super) closed: u64,
}

struct Member {
    role: Role,
    socket: TcpStream,
    unsent: Bytes,
    /// These three are a slow reader's.
    received: BytesMut,
    place: Place,
    next_sip: Instant,
}

impl<'a> Crowd<'a> {
    pub(super) fn new(address: SocketAddr, script: &'a Script) -> Result<Self> {
        let unfinished = [script.unfinished(SMALL_BYTES)?, script.unfinished(LARGE_BYTES)?];
        Ok(Self { address, script, members: Vec::new(), floods: Vec::new(), unfinished, closed: 0 })
    }

    pub(super) fn add(&mut self, role: Role, count: usize) -> Result<()> {
        for _ in 0..count {
            self.members.push(self.enter(role)?);
        }
        Ok(())
    }

    /// It holds from each flooder's next request on.
    pub(super) fn flood_with(&mut self, batch_bytes: usize) -> Result<()> {
        self.floods = self.script.floods(batch_bytes)?;
        Ok(())
    }

    pub(super) fn press_for(&mut self, duration: Duration) -> Result<()> {
        let (began, mut scratch) = (Instant::now(), vec![0; SOCKET_BYTES]);
        while began.elapsed() < duration {
            ensure!(!wait::interrupted(), "interrupted");
            let now = Instant::now();
            let mut polls = Vec::from_iter(self.members.iter().map(|member| member.interest(now)));
            match poll(&mut polls, Some(&TICK)) {
                Ok(_) | Err(Errno::INTR) => {}
                Err(errno) => return Err(errno.into()),
            }
            let events = Vec::from_iter(polls.iter().map(PollFd::revents));
            for (index, events) in events.into_iter().enumerate() {
                if !events.is_empty() && !self.act(index, events, &mut scratch)? {
                    self.members[index] = self.enter(self.members[index].role)?;
                    self.closed += 1;
                }
            }
        }
        Ok(())
    }

    fn enter(&self, role: Role) -> Result<Member> {
        let place = Place::random();
        let unsent = match role {
            Role::Flooder | Role::Idle => Bytes::new(),
            Role::SlowReader => self.script.fetch(place, LARGE_BYTES)?,
            Role::StalledReader(bytes) => {
                self.script.fetch(place, bytes)?.repeat(UNREAD_FETCHES).into()
            }
            Role::StalledSender(bytes) => self.unfinished[usize::from(bytes > SMALL_BYTES)].clone(),
        };
        let socket = dial(self.address).context("the crowd cannot connect")?;
        Ok(Member {
            role,
            socket,
            unsent,
            received: BytesMut::new(),
            place,
            next_sip: Instant::now(),
        })
    }

    /// False if the connection has ended.
    fn act(&mut self, index: usize, events: PollFlags, scratch: &mut [u8]) -> Result<bool> {
        let member = &mut self.members[index];
        if events.intersects(PollFlags::ERR | PollFlags::HUP | PollFlags::RDHUP) {
            return Ok(false);
        }
        if events.contains(PollFlags::OUT) {
            if member.unsent.is_empty() {
                member.unsent = self.floods[fastrand::usize(..self.floods.len())].clone();
            }
            let Some(count) = moved(member.socket.write(&member.unsent)) else { return Ok(false) };
            member.unsent.advance(count);
        }
        if events.contains(PollFlags::IN) {
            let Some(count) = moved(member.socket.read(scratch)) else { return Ok(false) };
            if member.role == Role::SlowReader {
                member.sip(&scratch[..count], self.script)?;
            }
        }
        Ok(true)
    }
}

impl Member {
    fn interest(&self, now: Instant) -> PollFd<'_> {
        let (mut flags, floods) = (PollFlags::RDHUP, self.role == Role::Flooder);
        flags.set(PollFlags::OUT, floods || !self.unsent.is_empty());
        flags.set(PollFlags::IN, floods || (self.role == Role::SlowReader && self.next_sip <= now));
        PollFd::new(&self.socket, flags)
    }

    /// Takes in part of a reply, and asks for more once that is whole.
    fn sip(&mut self, bytes: &[u8], script: &Script) -> Result<()> {
        self.next_sip =
            Instant::now() + SIP_EVERY.mul_f64(bytes.len() as f64 / SOCKET_BYTES as f64);
        self.received.extend_from_slice(bytes);
        let announced = (&self.received[..]).try_get_u32();
        if announced.is_ok_and(|size| self.received.len() == SIZE_PREFIX_BYTES + size as usize) {
            let reply = std::mem::take(&mut self.received).freeze();
            self.place = self.place.after(reply.slice(SIZE_PREFIX_BYTES..))?;
            self.unsent = script.fetch(self.place, LARGE_BYTES)?;
        }
        Ok(())
    }
}

fn dial(address: SocketAddr) -> io::Result<TcpStream> {
    let family = if address.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
    let socket = socket(family, SocketType::STREAM, None)?;
    sockopt::set_socket_recv_buffer_size(&socket, SOCKET_BYTES)?;
    sockopt::set_socket_send_buffer_size(&socket, SOCKET_BYTES)?;
    connect(&socket, &address)?;
    let socket = TcpStream::from(socket);
    socket.set_nodelay(true)?;
    socket.set_nonblocking(true).map(|()| socket)
}

/// `None` if the connection has ended.
fn moved(transfer: io::Result<usize>) -> Option<usize> {
    match transfer {
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => Some(0),
        Ok(0) | Err(_) => None,
        Ok(count) => Some(count),
    }
}
