//! The real disk, through glommio. Use it on a glommio executor only.

use std::os::fd::{AsRawFd, BorrowedFd};
use std::path::Path;
use std::{fs, io};

use async_trait::async_trait;
use bytes::BufMut;
use glommio::GlommioError;
use glommio::io::{BufferedFile, Directory, DmaFile, OpenOptions};
use rustix::fs::SeekFrom;
use rustix::io::Errno;

use super::{Access, BLOCK_BYTES, Disk, File, Mode, into_block};

#[derive(Clone, Copy, Debug, Default)]
pub struct Uring;

#[async_trait(?Send)]
impl Disk for Uring {
    async fn open(&self, path: &Path, access: Access, mode: Mode) -> io::Result<Box<dyn File>> {
        let mut options = OpenOptions::new();
        options.read(true).write(mode != Mode::ReadOnly).create(mode == Mode::Create);
        Ok(match access {
            Access::Direct => Box::new(options.dma_open(path).await.map_err(cause)?),
            Access::Buffered => Box::new(options.buffered_open(path).await.map_err(cause)?),
        })
    }

    async fn list(&self, dir: &Path) -> io::Result<Vec<String>> {
        let name = |entry: fs::DirEntry| entry.file_name().to_string_lossy().into_owned();
        off_core(dir, move |dir| fs::read_dir(dir)?.map(|entry| entry.map(name)).collect()).await
    }

    async fn create_dir(&self, dir: &Path) -> io::Result<()> {
        off_core(dir, |dir| fs::create_dir(dir)).await
    }

    async fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        // glommio resolves a relative path here against no directory at all.
        let directory = Directory::open(std::path::absolute(dir)?).await.map_err(cause)?;
        directory.sync().await.map_err(cause)?;
        directory.close().await.map_err(cause)
    }

    async fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let to = to.to_owned();
        off_core(from, move |from| fs::rename(from, to)).await
    }

    async fn remove_file(&self, path: &Path) -> io::Result<()> {
        off_core(path, |path| fs::remove_file(path)).await
    }

    async fn remove_dir(&self, dir: &Path) -> io::Result<()> {
        off_core(dir, |dir| fs::remove_dir_all(dir)).await
    }

    async fn available(&self, dir: &Path) -> io::Result<u64> {
        let space = off_core(dir, |dir| Ok(rustix::fs::statvfs(dir)?)).await?;
        // A file system with no fixed size reports none.
        Ok(if space.f_blocks == 0 {
            u64::MAX
        } else {
            space.f_bavail.saturating_mul(space.f_frsize)
        })
    }
}

#[async_trait(?Send)]
impl File for DmaFile {
    async fn read(&self, at: u64, len: usize, out: &mut Vec<u8>) -> io::Result<usize> {
        // glommio's own unaligned read returns too many bytes across the end of a file.
        let skipped = into_block(at);
        let span = (skipped + len).next_multiple_of(BLOCK_BYTES);
        let blocks = self.read_at_aligned(at - skipped as u64, span).await.map_err(cause)?;
        let wanted = blocks.get(skipped..blocks.len().min(skipped + len)).unwrap_or_default();
        out.extend_from_slice(wanted);
        Ok(wanted.len())
    }

    async fn write(&self, at: u64, pieces: &[&[u8]]) -> io::Result<usize> {
        // A new buffer holds someone else's bytes; the pieces cover every one of them.
        let mut buffer = self.alloc_dma_buffer(pieces.iter().map(|piece| piece.len()).sum());
        let mut unfilled = buffer.as_bytes_mut();
        pieces.iter().for_each(|piece| unfilled.put_slice(piece));
        self.write_at(buffer, at).await.map_err(cause)
    }

    async fn sync(&self) -> io::Result<()> {
        self.fdatasync().await.map_err(cause)
    }

    async fn allocate(&self, len: u64) -> io::Result<()> {
        self.pre_allocate(len, false).await.map_err(cause)
    }

    async fn truncate(&self, len: u64) -> io::Result<()> {
        DmaFile::truncate(self, len).await.map_err(cause)
    }

    async fn size(&self) -> io::Result<u64> {
        size_of_open(self)
    }

    async fn is_unwritten_from(&self, at: u64) -> io::Result<bool> {
        has_no_data_from(self, at)
    }
}

#[async_trait(?Send)]
impl File for BufferedFile {
    async fn read(&self, at: u64, len: usize, out: &mut Vec<u8>) -> io::Result<usize> {
        let bytes = self.read_at(at, len).await.map_err(cause)?;
        out.extend_from_slice(&bytes);
        Ok(bytes.len())
    }

    async fn write(&self, at: u64, pieces: &[&[u8]]) -> io::Result<usize> {
        self.write_at(pieces.concat(), at).await.map_err(cause)
    }

    async fn sync(&self) -> io::Result<()> {
        self.fdatasync().await.map_err(cause)
    }

    async fn allocate(&self, len: u64) -> io::Result<()> {
        self.pre_allocate(len, false).await.map_err(cause)
    }

    async fn truncate(&self, len: u64) -> io::Result<()> {
        BufferedFile::truncate(self, len).await.map_err(cause)
    }

    async fn size(&self) -> io::Result<u64> {
        size_of_open(self)
    }

    async fn is_unwritten_from(&self, at: u64) -> io::Result<bool> {
        has_no_data_from(self, at)
    }
}

/// An open file's inode is in memory, so this does not block. Through the ring it would go to a
/// kernel thread and back, a dozen times for each partition that a start opens.
fn size_of_open(file: &impl AsRawFd) -> io::Result<u64> {
    Ok(rustix::fs::fstat(descriptor(file))?.st_size as u64)
}

/// A file system that does not track holes says that all of a file is data, or refuses the question.
fn has_no_data_from(file: &impl AsRawFd, at: u64) -> io::Result<bool> {
    match rustix::fs::seek(descriptor(file), SeekFrom::Data(at)) {
        Ok(_) | Err(Errno::INVAL) => Ok(false),
        Err(Errno::NXIO) => Ok(true),
        Err(error) => Err(error.into()),
    }
}

fn descriptor(file: &impl AsRawFd) -> BorrowedFd<'_> {
    // SAFETY: the file keeps its descriptor open for as long as it is borrowed.
    unsafe { BorrowedFd::borrow_raw(file.as_raw_fd()) }
}

/// Runs a call that blocks on the executor's helper thread.
async fn off_core<T: Send + 'static>(
    path: &Path,
    call: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    let path = path.to_owned();
    glommio::executor().spawn_blocking(move || call(&path)).await
}

/// The system's own error, since ours adds the action and the path.
fn cause(error: GlommioError<()>) -> io::Error {
    match error {
        GlommioError::EnhancedIoError { source, .. } => source,
        other => other.into(),
    }
}
