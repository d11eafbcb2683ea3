//! The buffer that decoders write into, and the one place where their output is limited.

use std::cell::Cell;
use std::io;

use super::MAX_KEPT_BYTES;

/// The error for output past the limit. No decoder gives it for a reason of its own.
pub(super) const OVER_LIMIT: io::ErrorKind = io::ErrorKind::FileTooLarge;

/// The room to give a decoder that can stop anywhere and go on.
pub(super) const STEP_BYTES: usize = 128 << 10;

thread_local! {
    static KEPT: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

/// The thread's buffer, given back on drop. A second one at the same time starts from nothing.
pub(in crate::batch) struct Scratch {
    /// Initialised to its length and never shortened, so that reuse zeroes nothing.
    buffer: Vec<u8>,
    filled: usize,
    limit: usize,
}

impl Scratch {
    pub(super) fn take(limit: usize) -> Self {
        Self { buffer: KEPT.take(), filled: 0, limit }
    }

    pub(super) fn filled(&self) -> &[u8] {
        &self.buffer[..self.filled]
    }

    /// Fails if `bytes` more would pass the limit.
    pub(super) fn admit(&self, bytes: usize) -> io::Result<()> {
        if bytes <= self.limit - self.filled { Ok(()) } else { Err(OVER_LIMIT.into()) }
    }

    /// Lends `room` bytes to `decode`, and keeps and returns as many as it says it wrote.
    pub(super) fn fill(
        &mut self,
        room: usize,
        decode: impl FnOnce(&mut [u8]) -> io::Result<usize>,
    ) -> io::Result<usize> {
        let end = self.filled + room;
        if end > self.buffer.capacity() {
            let doubled = (2 * self.buffer.capacity()).min(self.limit);
            self.buffer.reserve_exact(end.max(doubled) - self.buffer.len());
        }
        if end > self.buffer.len() {
            self.buffer.resize(end, 0);
        }
        let written = decode(&mut self.buffer[self.filled..end])?;
        self.admit(written)?;
        self.filled += written;
        Ok(written)
    }

    #[cfg(test)]
    pub(super) fn capacity(&self) -> usize {
        self.buffer.capacity()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if self.buffer.capacity() <= MAX_KEPT_BYTES {
            KEPT.set(std::mem::take(&mut self.buffer));
        }
    }
}
