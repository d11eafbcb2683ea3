//! Reads whole frames from the socket. A frame takes memory as its bytes arrive, not as announced.

use std::io;
use std::ops::Range;
use std::time::Duration;

use bytes::{BufMut, Bytes};
use futures_lite::FutureExt;
use skidway_protocol::{SIZE_PREFIX_BYTES, frame_size};

use super::{Connection, Hangup, MAX_IN_FLIGHT, STEP_BYTES};
use crate::budget::{Charge, OWN_BYTES};
use crate::metrics::{Stage, Stages};

/// Small requests arrive several to a read. The rest of a large one is read in place.
const BUFFER_BYTES: usize = 4096;

/// A frame up to this size gets all its memory at once, and before its first bytes if that is plentiful.
/// Were it to grow by steps, many half-read ones could fill the budget and then finish one at a time.
const TRUSTED_BYTES: usize = 2 << 20;

pub(super) struct Frames<'a> {
    connection: &'a Connection,
    buffer: Box<[u8; BUFFER_BYTES]>,
    unread: Range<usize>,
    /// How long the last frame waited for memory.
    pub(super) waited: Duration,
}

impl<'a> Frames<'a> {
    pub(super) fn new(connection: &'a Connection) -> Self {
        Self {
            connection,
            buffer: Box::new([0; BUFFER_BYTES]),
            unread: 0..0,
            waited: Duration::ZERO,
        }
    }

    /// The size of the next frame, or `None` if the client has closed its side.
    pub(super) async fn next_size(&mut self, max_bytes: usize) -> Result<Option<usize>, Hangup> {
        let connection = self.connection;
        let idle = async {
            drop(connection.turns(MAX_IN_FLIGHT).await);
            connection.unmuted().await;
            connection.idle_timeout().await;
            Err(Hangup::Idle)
        };
        let mut prefix = [0; SIZE_PREFIX_BYTES];
        match async { Ok(self.read_exact(&mut prefix).await) }.or(idle).await? {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(None),
            outcome => outcome?,
        }
        Ok(Some(frame_size(prefix, max_bytes)?))
    }

    /// The first `count` bytes of the next frame, which must fit in the buffer. They stay unread.
    pub(super) async fn peek(&mut self, count: usize) -> Result<&[u8], Hangup> {
        let connection = self.connection;
        let fill = async {
            while self.unread.len() < count {
                self.buffer.copy_within(self.unread.clone(), 0);
                self.unread = 0..self.unread.len();
                match connection.socket.read(&mut self.buffer[self.unread.end..]).await? {
                    0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                    arrived => self.unread.end += arrived,
                }
            }
            Ok(())
        };
        connection.step(fill, false).await?;
        Ok(&self.buffer[self.unread.start..][..count])
    }

    pub(super) async fn read(&mut self, size: usize) -> Result<(Bytes, Charge), Hangup> {
        let connection = self.connection;
        let (mut frame, mut memory) = (Vec::new(), Charge::default());
        let mut waits = Stages::default();
        while frame.len() < size {
            let arrived = frame.len();
            if arrived == frame.capacity() {
                let is_trusted =
                    size <= TRUSTED_BYTES && connection.request_memory.has_plenty(size);
                let capacity = match arrived {
                    0 if !is_trusted => size.min(OWN_BYTES),
                    _ => size.min(TRUSTED_BYTES.max(2 * arrived)),
                };
                waits
                    .time(Stage::Queue, connection.request_memory.raise(&mut memory, capacity))
                    .await;
                frame.reserve_exact(capacity - arrived);
                assert_eq!(frame.capacity(), capacity, "a read would run past the frame");
            }
            let enough = frame.capacity().min(arrived + STEP_BYTES);
            connection.step(self.fill(&mut frame, enough), memory.is_shared()).await?;
        }
        self.waited = waits[Stage::Queue];
        Ok((frame.into(), memory))
    }

    /// Reads until `frame` has `enough` bytes, and never past its capacity.
    async fn fill(&mut self, frame: &mut Vec<u8>, enough: usize) -> io::Result<()> {
        while frame.len() < enough {
            let room = frame.capacity() - frame.len();
            let is_in_place = self.unread.is_empty() && room >= BUFFER_BYTES;
            if !is_in_place || self.connection.socket.read_in_place(frame).await? == 0 {
                frame.extend_from_slice(self.take(room).await?);
            }
        }
        Ok(())
    }

    async fn read_exact(&mut self, mut out: &mut [u8]) -> io::Result<()> {
        while !out.is_empty() {
            let bytes = self.take(out.len()).await?;
            out.put_slice(bytes);
        }
        Ok(())
    }

    /// From one byte up to `most`, by way of the buffer.
    async fn take(&mut self, most: usize) -> io::Result<&[u8]> {
        if self.unread.is_empty() {
            self.unread = 0..self.connection.socket.read(&mut self.buffer[..]).await?;
        }
        let (start, count) = (self.unread.start, self.unread.len().min(most));
        self.unread.start += count;
        if count == 0 {
            Err(io::ErrorKind::UnexpectedEof.into())
        } else {
            Ok(&self.buffer[start..][..count])
        }
    }
}
