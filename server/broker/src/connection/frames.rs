//! Reads whole frames from the socket. A frame takes memory as its bytes arrive, not as announced.

use std::io;
use std::ops::Range;

use bytes::Bytes;
use futures_lite::FutureExt;
use skidway_protocol::{SIZE_PREFIX_BYTES, frame_size};

use super::{Connection, Hangup, MAX_IN_FLIGHT, STEP_BYTES};
use crate::budget::{ALLOWANCE_BYTES, Charge};

/// Small requests arrive several to a read. The rest of a large one is read in place.
const BUFFER_BYTES: usize = 4096;

/// While memory is plentiful, a frame up to this size gets all of it at once, and is never moved.
const TRUSTED_BYTES: usize = 2 << 20;

pub(super) struct Frames<'a> {
    connection: &'a Connection,
    buffer: Box<[u8; BUFFER_BYTES]>,
    unread: Range<usize>,
}

impl<'a> Frames<'a> {
    pub(super) fn new(connection: &'a Connection) -> Self {
        Self { connection, buffer: Box::new([0; BUFFER_BYTES]), unread: 0..0 }
    }

    /// The size of the next frame, or `None` if the client has closed its side.
    pub(super) async fn next_size(&mut self) -> Result<Option<usize>, Hangup> {
        let connection = self.connection;
        let idle = async {
            drop(connection.turns(MAX_IN_FLIGHT).await);
            connection.idle_timeout().await;
            Err(Hangup::Idle)
        };
        let mut prefix = [0; SIZE_PREFIX_BYTES];
        match async { Ok(self.read_exact(&mut prefix).await) }.or(idle).await? {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(None),
            outcome => outcome?,
        }
        Ok(Some(frame_size(prefix, connection.core.node.settings.socket_request_max_bytes)?))
    }

    pub(super) async fn read(&mut self, size: usize) -> Result<(Bytes, Charge), Hangup> {
        let connection = self.connection;
        let (mut frame, mut memory) = (Vec::new(), Charge::default());
        while frame.len() < size {
            let arrived = frame.len();
            if arrived == frame.capacity() {
                let is_trusted =
                    size <= TRUSTED_BYTES && connection.request_memory.has_plenty(size);
                let capacity =
                    if is_trusted { size } else { size.min(ALLOWANCE_BYTES.max(2 * arrived)) };
                connection.request_memory.raise(&mut memory, capacity).await;
                frame.reserve_exact(capacity - arrived);
            }
            frame.resize(size.min(frame.capacity()).min(arrived + STEP_BYTES), 0);
            connection.step(self.read_exact(&mut frame[arrived..]), memory.is_shared()).await?;
        }
        Ok((frame.into(), memory))
    }

    async fn read_exact(&mut self, mut out: &mut [u8]) -> io::Result<()> {
        let socket = &self.connection.socket;
        while !out.is_empty() {
            let count = if self.unread.is_empty() && out.len() >= BUFFER_BYTES {
                socket.read(out).await?
            } else {
                if self.unread.is_empty() {
                    self.unread = 0..socket.read(&mut self.buffer[..]).await?;
                }
                let count = self.unread.len().min(out.len());
                out[..count].copy_from_slice(&self.buffer[self.unread.start..][..count]);
                self.unread.start += count;
                count
            };
            if count == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            out = &mut out[count..];
        }
        Ok(())
    }
}
