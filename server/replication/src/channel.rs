//! Messages on a [`Wire`], and the watch for a peer that has fallen silent.

use std::cell::{Cell, RefCell};
use std::convert::Infallible;
use std::io;
use std::ops::Range;
use std::time::Duration;

use bytes::{Buf, Bytes};
use serde::Serialize;
use serde::de::DeserializeOwned;
use skidway_storage::Runtime;

use crate::{Unsent, Wire};

const LENGTH_BYTES: usize = size_of::<u32>();

/// How far a read may pass a small message. That much may have to be moved, so after a large one,
/// which is mostly followed by another, it takes only the next length.
const READ_AHEAD_BYTES: usize = 64 << 10;
/// A buffer that has grown past this is given back once it is empty.
const KEPT_BYTES: usize = 4 << 20;

const PING_EVERY: Duration = Duration::from_secs(1);
/// Counted and not timed, so that a pause of this process is not blamed on the peer.
const MISSED_PINGS: u32 = 5;

pub(crate) struct Channel {
    wire: Box<dyn Wire>,
    /// `None` unless a read is waiting.
    missed_pings: Cell<Option<u32>>,
}

/// Messages that are yet to be sent, in order.
#[derive(Default)]
pub(crate) struct Outbox(RefCell<Queued>);

#[derive(Default)]
struct Queued {
    pieces: Unsent,
    /// What follows the pieces.
    encoded: Vec<u8>,
}

pub(crate) struct Receiver<'a> {
    channel: &'a Channel,
    max_bytes: usize,
    buffer: Vec<u8>,
    unread: Range<usize>,
}

impl Outbox {
    pub(crate) fn push(&self, message: &impl Serialize) {
        self.push_with(message, Vec::new());
    }

    pub(crate) fn push_with(&self, message: &impl Serialize, batches: Vec<Bytes>) {
        let Queued { pieces, encoded } = &mut *self.0.borrow_mut();
        let start = encoded.len();
        encoded.extend([0; LENGTH_BYTES]);
        postcard::to_io(message, &mut *encoded).expect("a Vec takes any message");
        let size = encoded.len() - start + batches.iter().map(Bytes::len).sum::<usize>();
        let length = (size - LENGTH_BYTES) as u32;
        encoded[start..][..LENGTH_BYTES].copy_from_slice(&length.to_be_bytes());
        if !batches.is_empty() {
            pieces.extend([std::mem::take(encoded).into()]);
            pieces.extend(batches);
        }
    }

    pub(crate) fn bytes(&self) -> usize {
        let Queued { pieces, encoded } = &*self.0.borrow();
        pieces.len() + encoded.len()
    }
}

impl Channel {
    pub(crate) fn new(wire: Box<dyn Wire>) -> Self {
        Self { wire, missed_pings: Cell::new(None) }
    }

    /// Sends what the outbox holds now. One call at a time.
    pub(crate) async fn send(&self, outbox: &Outbox) -> io::Result<()> {
        let Queued { mut pieces, encoded } = outbox.0.take();
        pieces.extend([encoded.into()]);
        while !pieces.is_empty() {
            let count = self.wire.write(&pieces.front()).await?;
            pieces.advance(count);
        }
        Ok(())
    }

    pub(crate) fn receiver(&self, max_bytes: usize) -> Receiver<'_> {
        Receiver { channel: self, max_bytes, buffer: Vec::new(), unread: 0..0 }
    }

    /// Calls `ping` from the start on, and fails once the peer's pings have stopped.
    pub(crate) async fn watch(
        &self,
        runtime: &dyn Runtime,
        ping: impl Fn(),
    ) -> io::Result<Infallible> {
        while self.missed_pings.get() < Some(MISSED_PINGS) {
            ping();
            runtime.sleep_until(runtime.now() + PING_EVERY).await;
            self.missed_pings.update(|missed| missed.map(|missed| missed + 1));
        }
        Err(io::Error::new(io::ErrorKind::TimedOut, "the peer has fallen silent"))
    }
}

impl Receiver<'_> {
    /// The next message, and the batches after it.
    pub(crate) async fn next<T: DeserializeOwned>(&mut self) -> io::Result<(T, &[u8])> {
        let length = self.take(LENGTH_BYTES).await?.get_u32() as usize;
        if length > self.max_bytes {
            return Err(violation(format!("a message of {length} bytes is too large")));
        }
        postcard::take_from_bytes(self.take(length).await?).map_err(violation)
    }

    async fn take(&mut self, count: usize) -> io::Result<&[u8]> {
        if self.unread.len() < count {
            self.buffer.copy_within(self.unread.clone(), 0);
            self.unread = 0..self.unread.len();
            let size =
                count + if count < READ_AHEAD_BYTES { READ_AHEAD_BYTES } else { LENGTH_BYTES };
            if self.buffer.len() < size || self.buffer.len() > KEPT_BYTES.max(size) {
                self.buffer.resize(size, 0);
                self.buffer.shrink_to(KEPT_BYTES);
            }
            while self.unread.end < count {
                self.channel.missed_pings.set(Some(0));
                let read = self.channel.wire.read(&mut self.buffer[self.unread.end..size]).await;
                self.channel.missed_pings.set(None);
                match read? {
                    0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                    arrived => self.unread.end += arrived,
                }
            }
        }
        self.unread.start += count;
        Ok(&self.buffer[self.unread.start - count..self.unread.start])
    }
}

/// The peer does not speak this protocol.
pub(crate) fn violation(cause: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause.to_string())
}
