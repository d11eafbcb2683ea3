//! Reads a segment's batches in order and checks each. Fetches, recovery, index rebuilding and
//! inspection all read through this, so they agree on what is damage.
//!
//! A batch's CRC leaves out its offset, length and epoch. The offset must follow on from the batch
//! before, a wrong length fails the CRC, and the epoch is for the caller to judge. In a compacted
//! segment the offset need only lie between those of its neighbours.

use bytes::{Buf, Bytes};

use crate::batch::{Batch, HEADER_BYTES, Header, Malformed};
use crate::files::Handle;
use crate::{BytePosition, Error, MAX_BATCH_BYTES, Offset, Result};

/// What is known in advance about the next batch.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Expect {
    BaseOffset(Offset),
    /// As an index entry has it.
    LastOffset(Offset),
}

pub(crate) struct Scanner {
    file: Handle,
    position: BytePosition,
    expect: Expect,
    /// The file's bytes from `position` on.
    buffer: Bytes,
    /// Nothing from here on is read.
    pub(crate) end: BytePosition,
    /// How much to read at a time.
    pub(crate) chunk_bytes: usize,
    /// Set if the segment may skip offsets, to the offset after it.
    pub(crate) gaps_until: Option<Offset>,
}

impl Scanner {
    pub(crate) fn new(file: Handle, start: (BytePosition, Expect), end: BytePosition) -> Self {
        let (position, expect) = start;
        Self {
            file,
            position,
            expect,
            buffer: Bytes::new(),
            end,
            chunk_bytes: 1 << 20,
            gaps_until: None,
        }
    }

    pub(crate) fn from_start(file: Handle, base: Offset, end: BytePosition) -> Self {
        Self::new(file, (BytePosition(0), Expect::BaseOffset(base)), end)
    }

    pub(crate) fn position(&self) -> BytePosition {
        self.position
    }

    /// An offset in the next batch, or in the gap before it.
    pub(crate) fn upcoming(&self) -> Offset {
        let (Expect::BaseOffset(offset) | Expect::LastOffset(offset)) = self.expect;
        offset
    }

    /// The header of the next batch, which is yet to be checked against its CRC.
    pub(crate) async fn peek(&mut self) -> Result<Option<Header>> {
        if self.position >= self.end {
            return Ok(None);
        }
        self.fill(HEADER_BYTES).await?;
        let header = Header::parse(&self.buffer).map_err(|cause| self.damaged(cause))?;
        let (found, is_due) = match self.expect {
            Expect::BaseOffset(due) => (header.base_offset, self.may_follow(due, &header)),
            Expect::LastOffset(due) => (header.last_offset(), header.last_offset() == due),
        };
        if !is_due {
            let due = self.upcoming();
            return Err(self.damaged(format!("a batch has offset {found} where {due} was due")));
        }
        Ok(Some(header))
    }

    /// The batch that [`Self::peek`] just found.
    pub(crate) async fn take(&mut self, header: &Header) -> Result<Bytes> {
        self.verify(header).await?;
        if header.base_offset > self.upcoming()
            && let Some(following) = self.following(header).await?
            && self.may_have_moved_into(header, &following)
        {
            return Err(self.damaged("a batch's offsets overlap those of the next"));
        }
        self.position = self.position + header.size;
        self.expect = Expect::BaseOffset(header.next_offset());
        Ok(self.buffer.split_to(header.size))
    }

    pub(crate) async fn next(&mut self) -> Result<Option<(BytePosition, Header, Bytes)>> {
        let position = self.position;
        let Some(header) = self.peek().await? else { return Ok(None) };
        Ok(Some((position, header, self.take(&header).await?)))
    }

    /// Like [`Self::next`], passing over damage.
    pub(crate) async fn next_intact(&mut self) -> Result<Option<(BytePosition, Header)>> {
        loop {
            match self.next().await {
                Err(Error::Damaged { .. }) => self.skip_damage().await?,
                batch => return Ok(batch?.map(|(position, header, _)| (position, header))),
            }
        }
    }

    /// Whether the damage just met looks like space that was never written.
    pub(crate) fn at_padding(&self) -> bool {
        self.buffer.iter().take(HEADER_BYTES).all(|&byte| byte == 0)
    }

    /// Moves from the damage just met to the next batch, or else to the end.
    pub(crate) async fn skip_damage(&mut self) -> Result<()> {
        if self.step_over_batch().await? {
            return Ok(());
        }
        let later =
            self.upcoming() + 1..self.gaps_until.unwrap_or(self.upcoming() + i64::from(i32::MAX));
        while self.buffer.len() >= HEADER_BYTES {
            self.advance(1);
            if self.buffer.len() < HEADER_BYTES {
                self.fill(HEADER_BYTES).await?;
            }
            let Ok(header) = Header::parse(&self.buffer) else { continue };
            if later.contains(&header.base_offset) {
                match self.verify(&header).await {
                    Err(Error::Damaged { .. }) => continue,
                    outcome => outcome?,
                }
                self.expect = Expect::BaseOffset(header.base_offset);
                return Ok(());
            }
        }
        self.drop_buffer();
        self.position = self.end;
        Ok(())
    }

    /// Tops up a buffer that is half used to a chunk and the header after it. It reads no further,
    /// since whatever the next calls leave is copied to join the next read.
    pub(crate) async fn read_ahead(&mut self) -> Result<()> {
        if self.buffer.len() > self.chunk_bytes / 2 {
            return Ok(());
        }
        self.read_more(self.chunk_bytes + HEADER_BYTES - self.buffer.len()).await
    }

    pub(crate) fn buffered_bytes(&self) -> usize {
        self.buffer.len()
    }

    pub(crate) fn drop_buffer(&mut self) {
        self.buffer = Bytes::new();
    }

    pub(crate) fn damaged(&self, cause: impl ToString) -> Error {
        Error::damaged(self.file.path(), self.position, cause)
    }

    /// Believes the damaged batch's length if the batch after it agrees. This comes before any
    /// search, which could mistake a record's value for a batch.
    async fn step_over_batch(&mut self) -> Result<bool> {
        while let Ok(damaged) = Header::parse(&self.buffer) {
            let next = match self.expect {
                Expect::BaseOffset(base) => base + i64::from(damaged.last_offset_delta) + 1,
                Expect::LastOffset(last) => last + 1,
            };
            let following = self.following(&damaged).await?;
            let Some(following) = following.filter(|header| self.may_follow(next, header)) else {
                break;
            };
            let is_suspect = self.may_have_moved_into(&damaged, &following);
            self.advance(damaged.size);
            self.expect = Expect::BaseOffset(if is_suspect { next } else { following.base_offset });
            if !is_suspect {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn may_follow(&self, due: Offset, header: &Header) -> bool {
        let is_within = |until| header.base_offset > due && header.next_offset() <= until;
        header.base_offset == due || self.gaps_until.is_some_and(is_within)
    }

    /// Whether the next batch overlaps the one after it, and the gap that it claims would explain
    /// that. Either offset could be the one that has rotted, so neither batch is served.
    fn may_have_moved_into(&self, header: &Header, following: &Header) -> bool {
        let (gap, overlap) =
            (header.base_offset - self.upcoming(), header.next_offset() - following.base_offset);
        self.may_follow(self.upcoming(), header) && (1..=gap).contains(&overlap)
    }

    /// The header after the next batch, whose own is `header`.
    async fn following(&mut self, header: &Header) -> Result<Option<Header>> {
        self.fill(header.size.min(MAX_BATCH_BYTES) + HEADER_BYTES).await?;
        Ok(self.buffer.get(header.size..).and_then(|rest| Header::parse(rest).ok()))
    }

    async fn verify(&mut self, header: &Header) -> Result<()> {
        if header.size > MAX_BATCH_BYTES.min(self.end - self.position) {
            return Err(self.damaged(Malformed::Incomplete));
        }
        self.fill(header.size).await?;
        let checked = Batch::parse(&self.buffer).and_then(|batch| batch.verify_crc());
        checked.map_err(|cause| self.damaged(cause))
    }

    /// Buffers at least `len` bytes, or all that there are. The header after them comes along, so
    /// that a large batch takes one read.
    async fn fill(&mut self, len: usize) -> Result<()> {
        match len.saturating_sub(self.buffer.len()) {
            0 => Ok(()),
            missing => self.read_more((missing + HEADER_BYTES).max(self.chunk_bytes)).await,
        }
    }

    async fn read_more(&mut self, len: usize) -> Result<()> {
        let buffered = self.buffer.len();
        let from = self.position + buffered;
        if from < self.end {
            let more = len.min(self.end - from);
            let mut bytes = Vec::with_capacity(buffered + more);
            bytes.extend_from_slice(&self.buffer);
            self.file.read(from, more, &mut bytes).await?;
            self.buffer = bytes.into();
        }
        Ok(())
    }

    fn advance(&mut self, len: usize) {
        self.buffer.advance(len);
        self.position = self.position + len;
    }
}
