//! Files by path, on top of a [`Disk`]: short calls are retried, long writes are split and
//! throttled, errors name their path, and any failure to change something is reported to [`Health`].

mod descriptors;

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use bytes::Bytes;
use tokio::sync::Semaphore;

use self::descriptors::{Descriptors, Lease};
use crate::disk::{Access, BLOCK_BYTES, Disk, Mode, into_block, whole_blocks};
use crate::health::Health;
use crate::runtime::run_all;
use crate::{BytePosition, Cause, Counts, Error, Result};

/// The most that one call reads, and how many are in flight: what a write may have to wait behind.
const READ_BYTES: usize = 512 << 10;
const READ_DEPTH: usize = 2;

static PADDING: [u8; BLOCK_BYTES] = [0; BLOCK_BYTES];

#[derive(Clone, Copy, Debug)]
pub struct FileLimits {
    /// Descriptors held at once.
    pub open_files: usize,
    /// The most that one call writes, in whole blocks.
    pub write_bytes: usize,
    /// Direct writes in flight at once.
    pub write_depth: usize,
}

impl Default for FileLimits {
    fn default() -> Self {
        Self { open_files: 128, write_bytes: 256 << 10, write_depth: 8 }
    }
}

pub(crate) struct Files {
    disk: Rc<dyn Disk>,
    health: Rc<Health>,
    descriptors: Descriptors,
    limits: FileLimits,
    writes: Semaphore,
    reads: Semaphore,
    /// How a file is opened to be read.
    read_mode: Mode,
    counts: RefCell<Counts>,
}

/// A path, and how to open it when the time comes. A path has one access for the life of `Files`.
#[derive(Clone)]
pub(crate) struct Handle {
    files: Rc<Files>,
    path: PathBuf,
    access: Access,
    /// What its writes are counted as.
    cause: Cause,
}

impl Files {
    pub(crate) fn new(disk: Rc<dyn Disk>, health: Rc<Health>, limits: FileLimits) -> Rc<Self> {
        Self::with_mode(disk, health, limits, Mode::ReadWrite)
    }

    pub(crate) fn read_only(disk: Rc<dyn Disk>) -> Rc<Self> {
        Self::with_mode(disk, Rc::default(), FileLimits::default(), Mode::ReadOnly)
    }

    fn with_mode(
        disk: Rc<dyn Disk>,
        health: Rc<Health>,
        limits: FileLimits,
        read_mode: Mode,
    ) -> Rc<Self> {
        let descriptors = Descriptors::new(disk.clone(), health.clone(), limits.open_files);
        let writes = Semaphore::new(limits.write_depth);
        Rc::new(Self {
            disk,
            health,
            descriptors,
            limits,
            writes,
            reads: Semaphore::new(READ_DEPTH),
            read_mode,
            counts: RefCell::default(),
        })
    }

    pub(crate) fn counts(&self) -> Counts {
        *self.counts.borrow()
    }

    pub(crate) fn direct(self: &Rc<Self>, path: PathBuf) -> Handle {
        Handle { files: self.clone(), path, access: Access::Direct, cause: Cause::Rewrite }
    }

    pub(crate) fn buffered(self: &Rc<Self>, path: PathBuf) -> Handle {
        Handle { files: self.clone(), path, access: Access::Buffered, cause: Cause::Checkpoint }
    }

    /// In order of name.
    pub(crate) async fn list(&self, dir: &Path) -> Result<Vec<String>> {
        let mut names = self.disk.list(dir).await.map_err(Error::io("list", dir))?;
        names.sort();
        Ok(names)
    }

    pub(crate) async fn create_dir(&self, dir: &Path) -> Result<()> {
        self.change("create", dir, || self.disk.create_dir(dir)).await
    }

    pub(crate) async fn sync_dir(&self, dir: &Path) -> Result<()> {
        self.health.guard(self.descriptors.sync_dir(dir)).await
    }

    /// Durable. Whatever is unsynced in the file, or in the directory's files, stays so.
    pub(crate) async fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        self.descriptors.forget(from).await;
        self.descriptors.forget(to).await;
        self.change("rename", from, || self.disk.rename(from, to)).await?;
        self.sync_dir(to.parent().expect("a file is in a directory")).await
    }

    pub(crate) async fn remove_file(&self, path: &Path) -> Result<()> {
        self.descriptors.forget(path).await;
        let remove = || async {
            match self.disk.remove_file(path).await {
                Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
                outcome => outcome,
            }
        };
        self.change("remove", path, remove).await
    }

    pub(crate) async fn remove_dir(&self, dir: &Path) -> Result<()> {
        self.change("remove", dir, || self.disk.remove_dir(dir)).await
    }

    async fn change<F: Future<Output = io::Result<()>>>(
        &self,
        action: &'static str,
        path: &Path,
        call: impl Fn() -> F,
    ) -> Result<()> {
        self.health.insist(|| async { call().await.map_err(Error::io(action, path)) }).await
    }
}

impl Handle {
    pub(crate) fn counted_as(self, cause: Cause) -> Self {
        Self { cause, ..self }
    }

    pub(crate) fn files(&self) -> &Files {
        &self.files
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// `None` if there is no such file.
    pub(crate) async fn size(&self) -> Result<Option<u64>> {
        match self.lease(self.files.read_mode).await {
            Ok(file) => file.size().await.map(Some).map_err(Error::io("measure", &self.path)),
            Err(error) if error.is_not_found() => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Appends `len` bytes to `out`, or fewer if the file ends first.
    pub(crate) async fn read(&self, at: BytePosition, len: usize, out: &mut Vec<u8>) -> Result<()> {
        out.reserve_exact(len);
        let mut done = 0;
        while done < len {
            // A write may be waiting for its one block, so that jumps the queue.
            let _slot =
                if len > BLOCK_BYTES { Some(self.files.reads.acquire().await) } else { None };
            let file = self.lease(self.files.read_mode).await?;
            let read = file.read((at + done).0, (len - done).min(READ_BYTES), out);
            match read.await.map_err(Error::io("read", &self.path))? {
                0 => break,
                count => done += count,
            }
        }
        Ok(())
    }

    /// Up to `limit` bytes from the start. A missing file reads as an empty one.
    pub(crate) async fn read_prefix(&self, limit: usize) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        if let Some(size) = self.size().await? {
            self.read(BytePosition(0), limit.min(size as usize), &mut bytes).await?;
        }
        Ok(bytes)
    }

    /// True only if nothing but zeros follows `end`. It reads no more than the rest of that block.
    pub(crate) async fn is_blank_after(&self, end: BytePosition) -> Result<bool> {
        let (next_block, mut padding) = (whole_blocks(end.0), Vec::new());
        self.read(end, (next_block - end.0) as usize, &mut padding).await?;
        let file = self.lease(self.files.read_mode).await?;
        let is_unwritten = file.is_unwritten_from(next_block).await;
        let is_unwritten = is_unwritten.map_err(Error::io("measure", &self.path))?;
        Ok(is_unwritten && padding.iter().all(|&byte| byte == 0))
    }

    /// Makes the file if it is missing. With direct access, `at` starts a block, and zeros fill the
    /// last one.
    pub(crate) async fn write(&self, at: BytePosition, pieces: Vec<Bytes>) -> Result<()> {
        let written = self.write_padded(at, pieces).await?;
        self.files.counts.borrow_mut().wrote(self.cause, written);
        Ok(())
    }

    /// Like [`Self::write`], for new batches that follow `repeated` bytes of their first block.
    pub(crate) async fn write_records(
        &self,
        at: BytePosition,
        repeated: usize,
        pieces: Vec<Bytes>,
    ) -> Result<()> {
        let records = pieces.iter().map(Bytes::len).sum::<usize>().saturating_sub(repeated);
        let written = self.write_padded(at, pieces).await?;
        let mut counts = self.files.counts.borrow_mut();
        counts.wrote(Cause::Records, records);
        counts.wrote(Cause::Padding, written - records);
        Ok(())
    }

    /// Gives the bytes that it wrote.
    async fn write_padded(&self, at: BytePosition, mut pieces: Vec<Bytes>) -> Result<usize> {
        let mut len = pieces.iter().map(Bytes::len).sum::<usize>();
        if self.access == Access::Direct {
            let padding = len.next_multiple_of(BLOCK_BYTES) - len;
            pieces.push(Bytes::from_static(&PADDING[..padding]));
            len += padding;
        }
        let FileLimits { write_bytes, write_depth, .. } = self.files.limits;
        // It waits for space with no lease in hand, or readers would find none.
        let write = || async {
            let file = self.lease(Mode::Create).await?;
            let mut pieces = pieces.iter().map(|piece| &piece[..]).collect();
            let calls = (0..len).step_by(write_bytes).map(|done| {
                self.write_chunk(&file, at + done, split_off_front(&mut pieces, write_bytes))
            });
            let outcome = run_all(write_depth, calls).await;
            self.changed(&file);
            outcome
        };
        self.files.health.insist(write).await.map(|()| len)
    }

    /// Makes durable the changes that have completed, and the file's name if it is new.
    pub(crate) async fn sync(&self) -> Result<()> {
        self.files.descriptors.sync(&self.path).await
    }

    /// Like [`Self::sync`], and covers what an earlier process left unsynced.
    pub(crate) async fn sync_inherited(&self) -> Result<()> {
        let open = async { self.lease(Mode::ReadWrite).await.map(|file| file.changed()) };
        self.files.health.guard(open).await?;
        self.sync().await
    }

    /// A failure changes no data, so it is the caller's to judge.
    pub(crate) async fn allocate(&self, len: u64) -> Result<()> {
        self.files.health.check()?;
        let file = self.lease(Mode::Create).await?;
        file.allocate(len).await.map_err(Error::io("reserve space for", &self.path))?;
        file.changed();
        Ok(())
    }

    /// Cuts off whatever follows `end`. The file may be shorter, or missing.
    pub(crate) async fn trim(&self, end: BytePosition) -> Result<()> {
        let trim = || async {
            if self.size().await?.is_some_and(|size| size > end.0) {
                let file = self.lease(Mode::ReadWrite).await?;
                file.truncate(end.0).await.map_err(Error::io("truncate", &self.path))?;
                self.changed(&file);
            }
            Ok(())
        };
        self.files.health.insist(trim).await
    }

    /// The file may be missing.
    pub(crate) async fn remove(&self) -> Result<()> {
        self.files.remove_file(&self.path).await
    }

    async fn lease(&self, mode: Mode) -> Result<Lease<'_>> {
        self.files.descriptors.lease(&self.path, self.access, mode).await
    }

    /// An index is checked whenever it is read, so closing its file need not wait for the disk.
    fn changed(&self, file: &Lease<'_>) {
        if self.cause == Cause::Index { file.waive_sync() } else { file.changed() }
    }

    async fn write_chunk(
        &self,
        file: &Lease<'_>,
        mut at: BytePosition,
        mut pieces: VecDeque<&[u8]>,
    ) -> Result<()> {
        // Others only reach the page cache, and a checkpoint must not queue behind a flood of records.
        let is_direct = self.access == Access::Direct;
        let _slot = if is_direct { Some(self.files.writes.acquire().await) } else { None };
        while !pieces.is_empty() {
            let call = file.write(at.0, pieces.make_contiguous());
            let mut done = call.await.map_err(Error::io("write", &self.path))?;
            if is_direct {
                done -= into_block(done as u64);
            }
            if done == 0 {
                return Err(Error::io("write", &self.path)(io::ErrorKind::WriteZero.into()));
            }
            split_off_front(&mut pieces, done);
            at = at + done;
        }
        Ok(())
    }
}

/// Takes up to `len` bytes, and leaves no empty piece first in either half.
fn split_off_front<'a>(pieces: &mut VecDeque<&'a [u8]>, mut len: usize) -> VecDeque<&'a [u8]> {
    let mut front = VecDeque::new();
    while let Some(piece) = pieces.pop_front_if(|piece| piece.len() <= len) {
        len -= piece.len();
        front.extend((!piece.is_empty()).then_some(piece));
    }
    if let Some(piece) = pieces.front_mut().filter(|_| len > 0) {
        front.extend(piece.split_off(..len));
    }
    front
}
