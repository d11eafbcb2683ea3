//! One blocking connection to a broker.
//!
//! Requests may be pipelined; their responses must be received in the order they were sent.
//! Each send and each receive has a deadline of its own, however slowly the bytes move.

use std::io::ErrorKind::{Interrupted, WouldBlock};
use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::{Duration, Instant};

use bytes::Bytes;
use kafka_protocol::protocol::Request;

use crate::{Error, Pending, wire};

/// Twice the time that Kafka's clients allow a request.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

/// Well above a broker's `fetch.max.bytes`, which is 55 MiB by default.
pub const MAX_RESPONSE_BYTES: usize = 512 << 20;

#[derive(Debug)]
pub struct Connection {
    stream: TcpStream,
    timeout: Duration,
    last_correlation_id: i32,
}

impl Connection {
    pub fn connect(address: SocketAddr) -> Result<Self, Error> {
        Self::over(TcpStream::connect_timeout(&address, DEFAULT_TIMEOUT)?)
    }

    /// Takes over a blocking socket that is already connected.
    pub fn over(stream: TcpStream) -> Result<Self, Error> {
        stream.set_nodelay(true)?;
        Ok(Self { stream, timeout: DEFAULT_TIMEOUT, last_correlation_id: 0 })
    }

    /// Sets how long each later send or receive may take.
    pub fn set_timeout(&mut self, timeout: Duration) {
        self.timeout = timeout;
    }

    /// Sends a request and waits for its response.
    pub fn call<R: Request>(&mut self, version: i16, request: &R) -> Result<R::Response, Error> {
        let pending = self.send(version, request)?;
        self.receive(pending)
    }

    /// Sends a request without waiting for its response.
    pub fn send<R: Request>(&mut self, version: i16, request: &R) -> Result<Pending<R>, Error> {
        let correlation_id = self.last_correlation_id.wrapping_add(1);
        self.last_correlation_id = correlation_id;
        self.send_raw(&wire::encode(correlation_id, version, request)?)?;
        Ok(Pending::new(correlation_id, version))
    }

    /// Waits for the next response, which must be the one that `pending` stands for.
    pub fn receive<R: Request>(&mut self, pending: Pending<R>) -> Result<R::Response, Error> {
        pending.decode(self.receive_raw()?)
    }

    /// Waits up to `patience` for a response to begin, or the connection to end. Reads nothing.
    pub fn has_input(&mut self, patience: Duration) -> Result<bool, Error> {
        self.stream.set_read_timeout(Some(patience))?;
        match self.stream.peek(&mut [0]) {
            Ok(_) => Ok(true),
            Err(error) if matches!(error.kind(), WouldBlock | Interrupted) => Ok(false),
            Err(error) => Err(error.into()),
        }
    }

    /// Sends these bytes as they are, adding no size prefix.
    pub fn send_raw(&mut self, bytes: &[u8]) -> Result<(), Error> {
        Ok(self.until_deadline().write_all(bytes)?)
    }

    /// Waits for the next frame, and returns it without its size prefix.
    pub fn receive_raw(&mut self) -> Result<Bytes, Error> {
        let mut stream = self.until_deadline();
        let mut prefix = [0; 4];
        stream.read_exact(&mut prefix)?;
        let announced = i32::from_be_bytes(prefix);
        let size = usize::try_from(announced).ok().filter(|&size| size <= MAX_RESPONSE_BYTES);
        let mut frame = vec![0; size.ok_or(Error::ResponseSize(announced))?];
        stream.read_exact(&mut frame)?;
        Ok(frame.into())
    }

    fn until_deadline(&self) -> UntilDeadline<'_> {
        UntilDeadline { stream: &self.stream, started: Instant::now(), timeout: self.timeout }
    }
}

/// A socket's own timeout restarts with every call, so each call gets only the time left.
struct UntilDeadline<'a> {
    stream: &'a TcpStream,
    started: Instant,
    timeout: Duration,
}

impl UntilDeadline<'_> {
    fn time_left(&self) -> io::Result<Duration> {
        match self.timeout.saturating_sub(self.started.elapsed()) {
            Duration::ZERO => Err(io::ErrorKind::TimedOut.into()),
            left => Ok(left),
        }
    }
}

impl Read for UntilDeadline<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.stream.set_read_timeout(Some(self.time_left()?))?;
        self.stream.read(buffer)
    }
}

impl Write for UntilDeadline<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream.set_write_timeout(Some(self.time_left()?))?;
        self.stream.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stream.flush()
    }
}
