//! A socket, with TLS on it or not. It blocks if the socket does.

use std::io::ErrorKind::WouldBlock;
use std::io::{self, BufReader, Read, Write};
use std::net::TcpStream;

use rustls::ClientConnection;

/// rustls asks for 4 KiB at a time, which is too little for a system call.
const TLS_READ_BYTES: usize = 64 << 10;

#[derive(Debug)]
pub struct Stream {
    /// Without TLS, it buffers nothing.
    socket: BufReader<TcpStream>,
    tls: Option<Box<ClientConnection>>,
}

impl Stream {
    pub(crate) fn new(socket: TcpStream, tls: Option<ClientConnection>) -> Self {
        let capacity = if tls.is_some() { TLS_READ_BYTES } else { 0 };
        Self { socket: BufReader::with_capacity(capacity, socket), tls: tls.map(Box::new) }
    }

    /// For its options, and to wait on.
    pub fn socket(&self) -> &TcpStream {
        self.socket.get_ref()
    }

    /// Whether a read has something to go on that a wait on the socket would not show.
    pub fn has_unread(&self) -> bool {
        self.tls.as_ref().is_some_and(|tls| !tls.wants_read()) || !self.socket.buffer().is_empty()
    }

    /// Whether some of what was written still needs a flush.
    pub fn has_unsent(&self) -> bool {
        self.tls.as_ref().is_some_and(|tls| tls.wants_write())
    }

    /// Takes one step of the TLS handshake, and says whether there are more.
    pub(crate) fn shake_hands(&mut self) -> io::Result<bool> {
        self.flush()?;
        let is_handshaking = self.tls.as_ref().is_some_and(|tls| tls.is_handshaking());
        if is_handshaking && !self.decrypt()? {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(is_handshaking)
    }

    /// Waits until a read would not. TLS's own messages do not count.
    pub(crate) fn wait_for_input(&mut self) -> io::Result<()> {
        match self.tls {
            None => self.socket().peek(&mut [0]).map(drop),
            Some(_) => {
                while self.tls.as_ref().is_some_and(|tls| tls.wants_read()) && self.decrypt()? {}
                Ok(())
            }
        }
    }

    /// False at the end of the stream.
    fn decrypt(&mut self) -> io::Result<bool> {
        let Some(tls) = &mut self.tls else { return Ok(false) };
        let count = tls.read_tls(&mut self.socket)?;
        if let Err(error) = tls.process_new_packets() {
            // The alert tells the broker why.
            drop(tls.write_tls(self.socket.get_mut()));
            return Err(io::Error::new(io::ErrorKind::InvalidData, error));
        }
        Ok(count > 0)
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.tls.is_some() {
            self.wait_for_input()?;
        }
        match &mut self.tls {
            Some(tls) => tls.reader().read(buffer),
            None => self.socket.get_mut().read(buffer),
        }
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.flush()?;
        let Some(tls) = &mut self.tls else { return self.socket.get_mut().write(bytes) };
        let count = tls.writer().write(bytes)?;
        match self.flush() {
            Err(error) if error.kind() != WouldBlock => Err(error),
            _ => Ok(count),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        while let Some(tls) = self.tls.as_mut().filter(|tls| tls.wants_write()) {
            tls.write_tls(self.socket.get_mut())?;
        }
        Ok(())
    }
}
