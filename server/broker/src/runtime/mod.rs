//! The executor of one core. This module and storage's disk are all that name glommio.
//!
//! Tasks are detached and run to their end, since glommio leaks memory for each that is cancelled.
//!
//! glommio's own preemption is switched off. In 0.12, a preemption that comes just before the tasks
//! run is taken to mean that there are none, and the core sleeps with work to do. Both its timer
//! and a `Latency::Matters` queue can cause that, so [`yield_if_needed`] keeps the time instead.

mod deadlines;
mod slices;
mod usage;

use std::cell::RefCell;
use std::io::{self, IoSlice};
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, IntoRawFd};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant, SystemTime};

use futures_lite::{AsyncRead, AsyncWrite};
use futures_util::future::LocalBoxFuture;
use glommio::{
    GlommioError, LocalExecutorBuilder, Placement, PoolPlacement, ReactorErrorKind, TaskQueueHandle,
};
use rustix::buffer::spare_capacity;
use rustix::io::Errno;
use rustix::net::{RecvFlags, Shutdown, recv, shutdown};
use skidway_storage::Runtime;

use self::deadlines::Deadlines;
pub(crate) use self::slices::give_way;
pub use self::slices::yield_if_needed;
use self::usage::Watched;
pub use self::usage::{Usage, usage};
use crate::Error;

const NEVER: Duration = Duration::from_secs(1 << 30);

/// Registered buffers count against memlock, and ours are mostly larger than any pool would be.
const REGISTERED_BYTES: usize = 64 << 10;

/// One for the disk's calls that block, and one for a batch that is slow to validate.
const HELPER_THREADS: usize = 2;

/// A handle on the executor of the thread that it was given to.
#[derive(Clone)]
pub struct Executor {
    deadlines: Rc<Deadlines>,
}

/// Runs `main` to its end on an executor on this thread, pinned to `cpu` if one is given.
pub fn block_on<T>(cpu: Option<usize>, main: impl AsyncFnOnce(Executor) -> T) -> Result<T, Error> {
    let builder = LocalExecutorBuilder::new(cpu.map_or(Placement::Unbound, Placement::Fixed))
        .preempt_timer(NEVER)
        .io_memory(REGISTERED_BYTES)
        .blocking_thread_pool_placement(PoolPlacement::Unbound(HELPER_THREADS));
    let executor = builder.make().map_err(|error| match error {
        GlommioError::ReactorError(ReactorErrorKind::MemLockLimit(limit, needed)) => {
            Error::Memlock { limit, needed }
        }
        other => Error::IoUring(other.to_string()),
    })?;
    Ok(executor.run(async {
        let executor = Executor { deadlines: Rc::default() };
        let deadlines = executor.deadlines.clone();
        executor.spawn(async move { deadlines.drive(glommio::timer::sleep).await });
        Watched { task: main(executor) }.await
    }))
}

/// Like [`block_on`], on a new thread.
pub(crate) fn spawn_thread(
    name: String,
    cpu: usize,
    main: impl AsyncFnOnce(Executor) + Send + 'static,
) -> Result<JoinHandle<Result<(), Error>>, Error> {
    let thread = thread::Builder::new().name(name).spawn(move || block_on(Some(cpu), main));
    thread.map_err(|cause| Error::System("start a thread", cause))
}

/// Runs `work` on one of this core's helper threads.
pub(crate) async fn off_core<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    glommio::executor().spawn_blocking(work).await
}

impl Executor {
    pub fn spawn(&self, task: impl Future<Output = ()> + 'static) {
        // Plain `spawn_local` would run the task at once, inside whatever the caller has borrowed.
        let task = glommio::spawn_local_into(Watched { task }, TaskQueueHandle::default());
        task.expect("the default queue is always there").detach();
    }

    pub fn sleep(&self, duration: Duration) -> impl Future<Output = ()> + use<> {
        self.deadlines.sleep_until(Instant::now() + duration)
    }
}

impl Runtime for Executor {
    fn now(&self) -> Instant {
        Instant::now()
    }

    fn wall_clock_ms(&self) -> i64 {
        SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as i64)
    }

    fn sleep_until(&self, deadline: Instant) -> LocalBoxFuture<'static, ()> {
        Box::pin(self.deadlines.sleep_until(deadline))
    }

    fn spawn(&self, task: LocalBoxFuture<'static, ()>) {
        Self::spawn(self, task);
    }

    fn random(&self) -> u64 {
        // From the kernel: a client must not be able to guess a journal's generation.
        let (high, low) = uuid::Uuid::new_v4().as_u64_pair();
        high ^ low
    }
}

/// A connection that one task reads and writes at once. Both wait for readiness and lend the
/// kernel no buffer, so either may be dropped while it waits.
pub(crate) struct Socket(RefCell<glommio::net::TcpStream>);

impl Socket {
    pub(crate) fn new(stream: std::net::TcpStream) -> Self {
        // SAFETY: the descriptor is an open socket, and `into_raw_fd` gives up its only owner.
        Self(RefCell::new(unsafe { glommio::net::TcpStream::from_raw_fd(stream.into_raw_fd()) }))
    }

    /// So that another core may take it.
    pub(crate) fn into_std(self) -> io::Result<std::net::TcpStream> {
        self.with_descriptor(|socket| socket.try_clone_to_owned()).map(Into::into)
    }

    pub(crate) fn poll_read(&self, cx: &mut Context, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut *self.0.borrow_mut()).poll_read(cx, buffer)
    }

    /// Appends what has arrived, up to `out`'s capacity. Zero may mean nothing yet, or the end.
    pub(crate) fn read_arrived(&self, out: &mut Vec<u8>) -> io::Result<usize> {
        match self.with_descriptor(|socket| recv(socket, spare_capacity(out), RecvFlags::DONTWAIT))
        {
            Err(Errno::AGAIN | Errno::INTR) => Ok(0),
            outcome => Ok(outcome?.0),
        }
    }

    pub(crate) fn poll_write(
        &self,
        cx: &mut Context,
        pieces: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut *self.0.borrow_mut()).poll_write_vectored(cx, pieces)
    }

    pub(crate) fn end_writing(&self) {
        self.with_descriptor(|socket| shutdown(socket, Shutdown::Write).ok());
    }

    fn with_descriptor<T>(&self, call: impl FnOnce(BorrowedFd<'_>) -> T) -> T {
        let stream = self.0.borrow();
        // SAFETY: the stream keeps its descriptor open for as long as it is borrowed.
        call(unsafe { BorrowedFd::borrow_raw(stream.as_raw_fd()) })
    }
}
