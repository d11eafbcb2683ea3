//! Reads the frames that a journal holds after a crash.
//!
//! They end at the first that is not intact. That is a torn tail, unless a frame further on says
//! that it had been synced.

use bytes::Bytes;

use super::format::{FRAME_HEADER_BYTES, Frame, Header, MAX_FRAME_BYTES};
use crate::disk::{BLOCK_BYTES, whole_blocks};
use crate::files::Handle;
use crate::{BytePosition, Error, Result};

const WINDOW_BYTES: usize = 1 << 20;

pub(crate) struct Reader {
    file: Handle,
    header: Header,
    position: u64,
    /// The ring's bytes from `window_at` on.
    window: Bytes,
    window_at: u64,
}

impl Reader {
    /// `None` if the journal was closed by a clean stop.
    pub(crate) async fn open(file: Handle) -> Result<Option<Self>> {
        let header = Header::decode(file.path(), &file.read_prefix(BLOCK_BYTES).await?)?;
        if header.generation == Header::CLOSED {
            return Ok(None);
        }
        let size = file.size().await?.unwrap_or(0);
        if size < header.file_bytes() {
            return Err(Error::damaged(file.path(), BytePosition(size), "it is cut short"));
        }
        Ok(Some(Self { file, header, position: header.tail, window: Bytes::new(), window_at: 0 }))
    }

    pub(crate) async fn next(&mut self) -> Result<Option<Frame>> {
        if let Some((frame, span)) = self.frame_at(self.position).await? {
            self.position += span;
            return Ok(Some(frame));
        }
        // No intact frame lies further than this from the one before a single damaged one.
        let reach = 2 * MAX_FRAME_BYTES as u64;
        let (mut probe, mut last_found) = (self.position, self.position);
        while probe < self.end().min(last_found + reach) {
            match self.frame_at(probe).await? {
                Some((frame, _)) if frame.synced > self.position => {
                    let (at, _) = self.header.locate(self.position);
                    return Err(Error::damaged(self.file.path(), at, "a synced frame has rotted"));
                }
                Some((_, span)) => (last_found, probe) = (probe, probe + span),
                None => probe += BLOCK_BYTES as u64,
            }
        }
        Ok(None)
    }

    fn end(&self) -> u64 {
        self.header.tail + self.header.capacity
    }

    async fn frame_at(&mut self, position: u64) -> Result<Option<(Frame, u64)>> {
        let start = self.bytes_at(position, FRAME_HEADER_BYTES).await?;
        let Some(len) = Frame::claimed_len(&start, self.header.generation, position) else {
            return Ok(None);
        };
        let bytes = Some(self.bytes_at(position, len).await?).filter(|bytes| bytes.len() == len);
        Ok(bytes.and_then(Frame::decode).map(|frame| (frame, whole_blocks(len as u64))))
    }

    /// Fewer than `len` bytes only where the ring meets its own tail.
    async fn bytes_at(&mut self, position: u64, len: usize) -> Result<Bytes> {
        let left = (self.end() - position) as usize;
        let len = len.min(left);
        let held = self.window_at..=self.window_at + self.window.len() as u64;
        if len == 0 {
            return Ok(Bytes::new());
        }
        if !held.contains(&position) || !held.contains(&(position + len as u64)) {
            let wanted = len.max(WINDOW_BYTES).min(left);
            let (at, before_wrap) = self.header.locate(position);
            let mut window = Vec::with_capacity(wanted);
            self.file.read(at, wanted.min(before_wrap), &mut window).await?;
            let after_wrap = wanted.saturating_sub(before_wrap);
            self.file.read(self.header.locate(0).0, after_wrap, &mut window).await?;
            window.resize(wanted, 0);
            (self.window, self.window_at) = (window.into(), position);
        }
        let start = (position - self.window_at) as usize;
        Ok(self.window.slice(start..start + len))
    }
}
