//! TLS and logins on tokio: for calls to other nodes, the controller listener and HTTP.

use std::io;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use skidway_client::Login;
use skidway_cluster::Image;
use skidway_config::Port;
use skidway_protocol::{SIZE_PREFIX_BYTES, frame_size};
use skidway_quorum::{Stream, Transport};
use skidway_security::sasl::Refusal;
use skidway_security::{Peer, tls};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};
use tokio_rustls::{TlsAcceptor, TlsConnector, client};

use super::{Gate, Security, stranger};
use crate::error::with_causes;

/// Of an answer to a login's request.
const MAX_ANSWER_BYTES: usize = 64 << 10;

pub(crate) enum Called {
    Plain(TcpStream),
    Tls(Box<client::TlsStream<TcpStream>>),
}

/// Gets in at `port` of the node on `host`.
pub(crate) async fn call(
    port: &Arc<Port>,
    mut socket: TcpStream,
    host: &str,
) -> io::Result<Called> {
    let unable = || format!("this node's settings do not let it log in at {}", port.name);
    let Some(tls) = &port.outgoing.as_ref().ok_or_else(|| io::Error::other(unable()))?.tls else {
        log_in(port, &mut socket, host).await?;
        return Ok(Called::Plain(socket));
    };
    let name = tls::server_name(host).map_err(io::Error::other)?;
    let handshake = TlsConnector::from(tls.config()).connect(name, socket).await;
    let mut stream =
        handshake.map_err(|error| io::Error::new(error.kind(), tls::explain(&error)))?;
    log_in(port, &mut stream, host).await?;
    Ok(Called::Tls(Box::new(stream)))
}

async fn log_in(port: &Arc<Port>, stream: &mut impl Stream, host: &str) -> io::Result<()> {
    if port.outgoing.as_ref().is_none_or(|outgoing| outgoing.sasl.is_none()) {
        return Ok(());
    }
    let failed = |error| io::Error::new(io::ErrorKind::PermissionDenied, with_causes(&error));
    let (port, host) = (port.clone(), host.to_owned());
    let start = move || {
        Login::start(
            port.outgoing.iter().flat_map(|it| &it.sasl).next().expect("it was just seen"),
            &host,
        )
    };
    let (mut login, first) = spawn_blocking(start).await?.map_err(failed)?;
    let mut next = Some(first);
    while let Some(request) = next {
        write(stream, &request).await?;
        let answer = read(stream, MAX_ANSWER_BYTES).await?;
        let advance = move || login.advance(answer).map(|next| (login, next));
        (login, next) = spawn_blocking(advance).await?.map_err(failed)?;
    }
    Ok(())
}

impl Security {
    /// Does the TLS handshake, if the port has one.
    pub(crate) async fn accept(
        &self,
        port: &Port,
        socket: TcpStream,
    ) -> io::Result<(Box<dyn Stream>, Peer)> {
        let peer = stranger(port, socket.peer_addr()?);
        let Some(tls) = &port.incoming.tls else { return Ok((Box::new(socket), peer)) };
        match TlsAcceptor::from(tls.config()).accept(socket).await {
            Ok(stream) => {
                let peer =
                    self.after_handshake(port, peer, stream.get_ref().1.peer_certificates())?;
                Ok((Box::new(stream), peer))
            }
            Err(error) => Err(self.after_failed_handshake(&peer, error)),
        }
    }

    async fn check_login(
        &self,
        port: &Arc<Port>,
        stream: &mut impl Stream,
        peer: Peer,
        image: &Image,
    ) -> io::Result<Peer> {
        let Some(offer) = &port.incoming.sasl else { return Ok(peer) };
        let mut gate = Gate::new(port.clone(), None);
        loop {
            let (frame, credentials) =
                (read(stream, offer.max_frame_bytes).await?, image.credentials().clone());
            let turn;
            (turn, gate) = spawn_blocking(move || (gate.answer(frame, &credentials), gate)).await?;
            let verdict = turn.verdict.map(|it| self.after_login(peer.clone(), &gate, it));
            if matches!(verdict, Some(Err(_))) {
                sleep(offer.refusal_delay).await;
            }
            write(stream, &turn.reply).await?;
            if let Some(verdict) = verdict {
                return Ok(verdict?.0);
            }
        }
    }
}

#[async_trait]
impl Transport for Security {
    async fn call(&self, socket: TcpStream, address: &str) -> io::Result<Box<dyn Stream>> {
        let host = address.rsplit_once(':').map_or(address, |(host, _)| host);
        Ok(match call(&self.settings.controller, socket, host).await? {
            Called::Plain(socket) => Box::new(socket),
            Called::Tls(stream) => stream,
        })
    }

    async fn admit(&self, socket: TcpStream, image: &Image) -> io::Result<Box<dyn Stream>> {
        let port = &self.settings.controller;
        let caller = stranger(port, socket.peer_addr()?);
        let admit = async {
            let (mut stream, peer) = self.accept(port, socket).await?;
            let peer = self.check_login(port, &mut stream, peer, image).await?;
            self.check_node(port, &peer, image, "Quorum").map(|()| stream)
        };
        match timeout(self.settings.login_timeout, admit).await {
            Err(_) => Err(self.refuse(&caller, "none", &Refusal::new("it did not log in in time"))),
            Ok(Err(error)) if error.kind() == io::ErrorKind::InvalidData => {
                Err(self.refuse(&caller, "none", &Refusal::new(error)))
            }
            Ok(outcome) => outcome,
        }
    }
}

async fn read(stream: &mut impl Stream, max_bytes: usize) -> io::Result<Bytes> {
    let mut prefix = [0; SIZE_PREFIX_BYTES];
    stream.read_exact(&mut prefix).await?;
    let text = "it sent something that is no part of a login; check both nodes' protocols";
    let size = frame_size(prefix, max_bytes)
        .map_err(|_| io::Error::new(io::ErrorKind::InvalidData, text))?;
    let mut frame = vec![0; size];
    stream.read_exact(&mut frame).await?;
    Ok(frame.into())
}

async fn write(stream: &mut impl Stream, frame: &[u8]) -> io::Result<()> {
    stream.write_all(frame).await?;
    stream.flush().await
}
