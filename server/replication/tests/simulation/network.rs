//! Connections that delay and split what they carry, and hold it back while their way is cut.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, VecDeque};
use std::io::{self, IoSlice};
use std::rc::Rc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use bytes::{Buf, Bytes};
use skidway_cluster::NodeId;
use skidway_replication::Wire;
use skidway_storage::Runtime;
use tokio::sync::Notify;

use crate::world::World;

/// Small, so that senders have to wait.
const BUFFER_BYTES: usize = 8 << 10;

#[derive(Default)]
pub(crate) struct Network {
    /// From one node to another, in that direction alone.
    pub(crate) cuts: RefCell<BTreeSet<(NodeId, NodeId)>>,
    pub(crate) is_slow: Cell<bool>,
    pub(crate) mended: Notify,
}

#[derive(Default)]
struct Pipe {
    /// Each with when it arrives.
    pieces: RefCell<VecDeque<(Instant, Bytes)>>,
    is_closed: Cell<bool>,
    changed: Notify,
}

struct Socket {
    world: Rc<World>,
    /// From its peer, to it.
    way_in: (NodeId, NodeId),
    incoming: Rc<Pipe>,
    outgoing: Rc<Pipe>,
}

impl World {
    pub(crate) fn is_cut(&self, from: NodeId, to: NodeId) -> bool {
        self.network.cuts.borrow().contains(&(from, to))
    }

    pub(crate) fn latency(&self) -> Duration {
        let is_long = self.network.is_slow.get() && self.one_in(4);
        Duration::from_micros(self.number(50..if is_long { 400_000 } else { 1_000 }))
    }

    pub(crate) async fn connect(
        self: &Rc<Self>,
        from: NodeId,
        to: NodeId,
    ) -> io::Result<Box<dyn Wire>> {
        self.runtime.sleep(self.latency()).await;
        if self.is_cut(from, to) || self.is_cut(to, from) {
            self.sleep(..3_000).await;
            return Err(io::ErrorKind::TimedOut.into());
        }
        let (there, back) = (Rc::<Pipe>::default(), Rc::<Pipe>::default());
        let socket = |way_in, incoming: &Rc<Pipe>, outgoing: &Rc<Pipe>| {
            let (incoming, outgoing) = (incoming.clone(), outgoing.clone());
            Box::new(Socket { world: self.clone(), way_in, incoming, outgoing })
        };
        self.node(to).accept(socket((from, to), &there, &back))?;
        Ok(socket((to, from), &back, &there))
    }
}

#[async_trait(?Send)]
impl Wire for Socket {
    async fn read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        let (world, pipe) = (&self.world, &self.incoming);
        loop {
            let arrival = pipe.pieces.borrow().front().map(|&(arrival, _)| arrival);
            match arrival {
                _ if world.is_cut(self.way_in.0, self.way_in.1) => {
                    world.network.mended.notified().await
                }
                Some(arrival) if arrival > world.now() => world.runtime.sleep_until(arrival).await,
                Some(_) => break,
                None if pipe.is_closed.get() => return Ok(0),
                None => pipe.changed.notified().await,
            }
        }
        let mut pieces = pipe.pieces.borrow_mut();
        let count = buffer.len().min(pieces[0].1.len());
        pieces[0].1.copy_to_slice(&mut buffer[..count]);
        pieces.pop_front_if(|(_, piece)| piece.is_empty());
        pipe.changed.notify_waiters();
        Ok(count)
    }

    async fn write(&self, pieces: &[IoSlice<'_>]) -> io::Result<usize> {
        let (world, pipe) = (&self.world, &self.outgoing);
        while pipe.pieces.borrow().iter().map(|(_, it)| it.len()).sum::<usize>() > BUFFER_BYTES {
            if pipe.is_closed.get() {
                return Err(io::ErrorKind::BrokenPipe.into());
            }
            pipe.changed.notified().await;
        }
        let mut bytes = Vec::from_iter(pieces.iter().map(|piece| &**piece)).concat();
        if world.one_in(8) {
            bytes.truncate(world.number(1..=bytes.len() as u64) as usize);
        }
        let count = bytes.len();
        pipe.pieces.borrow_mut().push_back((world.now() + world.latency(), bytes.into()));
        pipe.changed.notify_waiters();
        Ok(count)
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        for pipe in [&self.incoming, &self.outgoing] {
            pipe.is_closed.set(true);
            pipe.changed.notify_waiters();
        }
    }
}
