//! A core's socket, with TLS on it or not. Either way it can be moved to another core.

use std::cell::RefCell;
use std::future::poll_fn;
use std::io::ErrorKind::{InvalidData, UnexpectedEof, WouldBlock};
use std::io::{self, BufRead, IoSlice, Read, Write};
use std::net::TcpStream;
use std::task::{Context, Poll, Waker, ready};

use bytes::BufMut;
use rustls::Connection;
use rustls::pki_types::CertificateDer;

use crate::runtime::{Socket, yield_if_needed};

/// The most ciphertext in one read. The core does nothing else while it decrypts that.
const READ_BYTES: usize = 128 << 10;

/// One task may read and write at once. Either may be dropped while it waits, and has then moved
/// nothing.
pub(crate) struct Transport {
    socket: Socket,
    tls: Option<RefCell<Box<Connection>>>,
}

/// On its way to a core.
pub(crate) struct Detached {
    pub(crate) stream: TcpStream,
    pub(crate) tls: Option<Box<Connection>>,
}

impl Transport {
    pub(crate) fn new(Detached { stream, tls }: Detached) -> Self {
        Self { socket: Socket::new(stream), tls: tls.map(RefCell::new) }
    }

    pub(crate) fn detach(self) -> io::Result<Detached> {
        Ok(Detached { stream: self.socket.into_std()?, tls: self.tls.map(RefCell::into_inner) })
    }

    /// Gives the peer's certificates.
    pub(crate) async fn handshake(&self) -> io::Result<Option<Vec<CertificateDer<'static>>>> {
        let Some(tls) = &self.tls else { return Ok(None) };
        loop {
            poll_fn(|cx| self.poll_flush(&mut tls.borrow_mut(), cx)).await?;
            if !tls.borrow().is_handshaking() {
                return Ok(tls.borrow().peer_certificates().map(<[_]>::to_vec));
            }
            let read = |cx: &mut Context| {
                let tls = &mut **tls.borrow_mut();
                would_block(tls.read_tls(&mut Polled(&self.socket, cx))).map(|count| match count? {
                    0 => Err(UnexpectedEof.into()),
                    _ => process(tls),
                })
            };
            poll_fn(read).await?;
        }
    }

    pub(crate) async fn read(&self, mut buffer: &mut [u8]) -> io::Result<usize> {
        match &self.tls {
            None => poll_fn(|cx| self.socket.poll_read(cx, buffer)).await,
            Some(tls) => {
                let room = buffer.len();
                poll_fn(|cx| self.poll_decrypt(&mut tls.borrow_mut(), cx, &mut buffer, room)).await
            }
        }
    }

    /// Appends to `out`, up to its capacity. Zero may mean nothing yet, or the end.
    pub(crate) async fn read_in_place(&self, out: &mut Vec<u8>) -> io::Result<usize> {
        let Some(tls) = &self.tls else { return self.socket.read_arrived(out) };
        let room = out.capacity() - out.len();
        poll_fn(|cx| self.poll_decrypt(&mut tls.borrow_mut(), cx, out, room)).await
    }

    /// What it takes may wait in TLS's buffer for the next write, or for [`Self::flush`].
    pub(crate) async fn write(&self, pieces: &[IoSlice<'_>]) -> io::Result<usize> {
        let Some(tls) = &self.tls else {
            return poll_fn(|cx| self.socket.poll_write(cx, pieces)).await;
        };
        self.flush().await?;
        // It takes 64 KiB at most.
        tls.borrow_mut().writer().write_vectored(pieces)
    }

    pub(crate) async fn flush(&self) -> io::Result<()> {
        let Some(tls) = &self.tls else { return Ok(()) };
        poll_fn(|cx| self.poll_flush(&mut tls.borrow_mut(), cx)).await
    }

    /// Tells a TLS peer why the connection ends, if that needs no wait.
    pub(crate) fn say_goodbye(&self) {
        if let Some(mut tls) = self.tls.as_ref().map(RefCell::borrow_mut) {
            tls.send_close_notify();
            drop(self.poll_flush(&mut tls, &mut Context::from_waker(Waker::noop())));
        }
    }

    /// Says goodbye, and discards what comes until the peer closes. Closing with bytes unread would
    /// reset the connection, and the peer might try again without ever learning the cause.
    pub(crate) async fn linger(&self) {
        self.say_goodbye();
        self.socket.end_writing();
        let mut discarded = vec![0; 16 << 10];
        while let Ok(1..) = poll_fn(|cx| self.socket.poll_read(cx, &mut discarded)).await {
            yield_if_needed().await;
        }
    }

    /// rustls asks a socket for 4 KiB at a time, so it is fed from a larger read. That is no larger
    /// than `room`, so what does not fit is less than a record, and rustls can keep it.
    fn poll_decrypt(
        &self,
        tls: &mut Connection,
        cx: &mut Context,
        out: &mut impl BufMut,
        room: usize,
    ) -> Poll<io::Result<usize>> {
        thread_local!(static CIPHERTEXT: RefCell<Vec<u8>> = RefCell::new(vec![0; READ_BYTES]));
        let mut count = take_plaintext(tls, out, room);
        CIPHERTEXT.with_borrow_mut(|ciphertext| {
            while count == 0 && tls.wants_read() {
                let arrived =
                    ready!(self.socket.poll_read(cx, &mut ciphertext[..room.min(READ_BYTES)]))?;
                let mut arrived = &ciphertext[..arrived];
                if arrived.is_empty() {
                    break;
                }
                while !arrived.is_empty() && tls.read_tls(&mut arrived)? > 0 {
                    process(tls)?;
                    count += take_plaintext(tls, out, room - count);
                }
            }
            Poll::Ready(Ok(count))
        })
    }

    fn poll_flush(&self, tls: &mut Connection, cx: &mut Context) -> Poll<io::Result<()>> {
        while tls.wants_write() {
            ready!(would_block(tls.write_tls(&mut Polled(&self.socket, cx))))?;
        }
        Poll::Ready(Ok(()))
    }
}

fn process(tls: &mut Connection) -> io::Result<()> {
    tls.process_new_packets().map(drop).map_err(|error| io::Error::new(InvalidData, error))
}

fn take_plaintext(tls: &mut Connection, out: &mut impl BufMut, room: usize) -> usize {
    let (mut reader, mut taken) = (tls.reader(), 0);
    while taken < room
        && let Ok(chunk @ [_, ..]) = reader.fill_buf()
    {
        let count = chunk.len().min(room - taken);
        out.put_slice(&chunk[..count]);
        reader.consume(count);
        taken += count;
    }
    taken
}

/// A socket as rustls wants it. Where it would block, it has arranged to wake the task.
struct Polled<'a, 'b>(&'a Socket, &'a mut Context<'b>);

impl Read for Polled<'_, '_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        unless_pending(self.0.poll_read(self.1, buffer))
    }
}

impl Write for Polled<'_, '_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_vectored(&[IoSlice::new(bytes)])
    }

    fn write_vectored(&mut self, pieces: &[IoSlice]) -> io::Result<usize> {
        unless_pending(self.0.poll_write(self.1, pieces))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn unless_pending(poll: Poll<io::Result<usize>>) -> io::Result<usize> {
    if let Poll::Ready(outcome) = poll { outcome } else { Err(WouldBlock.into()) }
}

fn would_block(outcome: io::Result<usize>) -> Poll<io::Result<usize>> {
    match outcome {
        Err(error) if error.kind() == WouldBlock => Poll::Pending,
        outcome => Poll::Ready(outcome),
    }
}
