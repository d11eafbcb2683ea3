//! One blocking connection to a broker.
//!
//! Requests may be pipelined; their responses must be received in the order they were sent.
//! Each send and each receive has a deadline of its own, however slowly the bytes move.

use std::io::ErrorKind::{Interrupted, WouldBlock};
use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use kafka_protocol::protocol::Request;

use crate::{ClientSecurity, Error, Login, Pending, Stream, wire};

/// Twice the time that Kafka's clients allow a request.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

/// Well above a broker's `fetch.max.bytes`, which is 55 MiB by default.
pub const MAX_RESPONSE_BYTES: usize = 512 << 20;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// How a TLS listener's complaint begins. As a size, it would be that of a frame of 336 MiB.
const TLS_ALERT: [u8; 3] = [0x15, 3, 3];

#[derive(Debug)]
pub struct Connection {
    stream: Stream,
    timeout: Duration,
    last_correlation_id: i32,
    session: Option<Session>,
}

/// A login that runs out, and what it takes to log in again.
#[derive(Debug)]
struct Session {
    security: Arc<ClientSecurity>,
    host: String,
    began: Instant,
    lifetime: Duration,
}

impl Connection {
    /// Connects to `host:port`, and logs in. `timeout` bounds each step, and each later call.
    pub fn open(
        address: &str,
        security: &Arc<ClientSecurity>,
        timeout: Duration,
    ) -> Result<Self, Error> {
        let host = address.rsplit_once(':').map_or(address, |(host, _)| host);
        let tls = security.tls.as_ref().map(|tls| tls.connect(host)).transpose();
        let tls = tls.map_err(|error| Error::Tls(error.to_string()))?;
        let mut connection =
            Self::new(Stream::new(connect(address, timeout.min(CONNECT_TIMEOUT))?, tls))?;
        connection.timeout = timeout;
        let mut stream = connection.until_deadline();
        while stream.armed()?.shake_hands()? {}
        connection.log_in(security.clone(), host.to_owned())?;
        Ok(connection)
    }

    /// To a PLAINTEXT listener.
    pub fn connect(address: SocketAddr) -> Result<Self, Error> {
        Self::over(TcpStream::connect_timeout(&address, DEFAULT_TIMEOUT)?)
    }

    /// Takes over a blocking socket that is already connected.
    pub fn over(stream: TcpStream) -> Result<Self, Error> {
        Self::new(Stream::new(stream, None))
    }

    fn new(stream: Stream) -> Result<Self, Error> {
        stream.socket().set_nodelay(true)?;
        Ok(Self { stream, timeout: DEFAULT_TIMEOUT, last_correlation_id: 0, session: None })
    }

    /// For a caller that does its own I/O.
    pub fn into_stream(self) -> Stream {
        self.stream
    }

    /// When to [renew](Self::renew_session) the login, if it runs out.
    pub fn session_renewal(&self) -> Option<Instant> {
        self.session.as_ref().and_then(|session| session.began.checked_add(session.lifetime / 2))
    }

    /// Logs in again if that is due. No response may be outstanding.
    pub fn renew_session(&mut self) -> Result<(), Error> {
        let is_due = self.session_renewal().is_some_and(|renewal| renewal <= Instant::now());
        let due = self.session.take_if(|_| is_due);
        due.map_or(Ok(()), |session| self.log_in(session.security, session.host))
    }

    fn log_in(&mut self, security: Arc<ClientSecurity>, host: String) -> Result<(), Error> {
        let Some(secret) = &security.sasl else { return Ok(()) };
        let (began, (mut login, first)) = (Instant::now(), Login::start(secret, &host)?);
        let mut next = Some(first);
        while let Some(frame) = next {
            self.send_raw(&frame)?;
            next = login.advance(self.receive_raw()?)?;
        }
        self.session = login.lifetime.map(|lifetime| Session { security, host, began, lifetime });
        Ok(())
    }

    /// Sets how long each later send or receive may take.
    pub fn set_timeout(&mut self, timeout: Duration) {
        self.timeout = timeout;
    }

    /// Sends a request and waits for its response. No other may be outstanding.
    pub fn call<R: Request>(&mut self, version: i16, request: &R) -> Result<R::Response, Error> {
        self.renew_session()?;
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
        self.stream.socket().set_read_timeout(Some(patience))?;
        match self.stream.wait_for_input() {
            Ok(()) => Ok(true),
            Err(error) if matches!(error.kind(), WouldBlock | Interrupted) => Ok(false),
            Err(error) => Err(error.into()),
        }
    }

    /// Sends these bytes as they are, adding no size prefix.
    pub fn send_raw(&mut self, bytes: &[u8]) -> Result<(), Error> {
        let mut stream = self.until_deadline();
        stream.write_all(bytes)?;
        Ok(stream.flush()?)
    }

    /// Waits for the next frame, and returns it without its size prefix.
    pub fn receive_raw(&mut self) -> Result<Bytes, Error> {
        let mut stream = self.until_deadline();
        let mut prefix = [0; 4];
        stream.read_exact(&mut prefix)?;
        if prefix.starts_with(&TLS_ALERT) {
            return Err(Error::UnexpectedTls);
        }
        let announced = i32::from_be_bytes(prefix);
        let size = usize::try_from(announced).ok().filter(|&size| size <= MAX_RESPONSE_BYTES);
        let mut frame = vec![0; size.ok_or(Error::ResponseSize(announced))?];
        stream.read_exact(&mut frame)?;
        Ok(frame.into())
    }

    fn until_deadline(&mut self) -> UntilDeadline<'_> {
        UntilDeadline { stream: &mut self.stream, started: Instant::now(), timeout: self.timeout }
    }
}

fn connect(address: &str, timeout: Duration) -> io::Result<TcpStream> {
    let mut last_error = io::Error::other("the name has no address");
    for resolved in address.to_socket_addrs()? {
        match TcpStream::connect_timeout(&resolved, timeout) {
            Ok(stream) => return Ok(stream),
            Err(error) => last_error = error,
        }
    }
    Err(last_error)
}

/// A socket's own timeout restarts with every call, so each call gets only the time left.
struct UntilDeadline<'a> {
    stream: &'a mut Stream,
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

    /// For a call that may both read and write.
    fn armed(&mut self) -> io::Result<&mut Stream> {
        let left = Some(self.time_left()?);
        self.stream.socket().set_read_timeout(left)?;
        self.stream.socket().set_write_timeout(left)?;
        Ok(self.stream)
    }
}

impl Read for UntilDeadline<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.stream.socket().set_read_timeout(Some(self.time_left()?))?;
        self.stream.read(buffer)
    }
}

impl Write for UntilDeadline<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream.socket().set_write_timeout(Some(self.time_left()?))?;
        self.stream.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stream.flush()
    }
}
