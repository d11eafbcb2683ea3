//! How a client proves who it is, before its first request and again before its session runs out.
//!
//! Nothing else is in flight meanwhile, so replies are written here and now.

use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use futures_lite::FutureExt;
use kafka_protocol::messages::ApiKey;
use skidway_protocol::{DecodeError, FrameSizeError, api_versions_fallback, decode};
use skidway_replication::Unsent;
use skidway_security::Peer;
use skidway_security::sasl::Refusal;

use super::frames::Frames;
use super::{Connection, Hangup};
use crate::api;
use crate::budget::Charge;
use crate::runtime::off_core;
use crate::security::Gate;

impl Connection {
    /// Does whatever the listener asks of a new connection.
    pub(super) async fn let_in(&self, frames: &mut Frames<'_>) -> Result<(), Hangup> {
        let handshake = async {
            let (security, peer) = (&self.core.node.security, Peer::clone(&self.peer()));
            let chain = self.socket.handshake().await;
            let chain = chain.map_err(|error| security.after_failed_handshake(&peer, error))?;
            self.peer.replace(security.after_handshake(&self.port, peer, chain.as_deref())?.into());
            if self.port.incoming.sasl.is_some() { self.log_in(frames, None).await } else { Ok(()) }
        };
        self.in_time(handshake).await
    }

    /// Whether the frame begins a new login. Any other is refused once the session has run out.
    pub(super) fn renews_session(&self, frame: &[u8]) -> Result<bool, Hangup> {
        match self.session.borrow().as_ref().and_then(|session| session.expires) {
            Some(_) if is(frame, ApiKey::SaslHandshake) => Ok(true),
            Some(expires) if expires <= Instant::now() => Err(Hangup::Expired),
            _ => Ok(false),
        }
    }

    pub(super) async fn renew_session(
        &self,
        frames: &mut Frames<'_>,
        handshake: Bytes,
    ) -> Result<(), Hangup> {
        self.in_time(self.log_in(frames, Some(handshake))).await
    }

    async fn log_in(
        &self,
        frames: &mut Frames<'_>,
        mut first: Option<Bytes>,
    ) -> Result<(), Hangup> {
        let mut gate = Gate::new(self.port.clone(), self.session.take());
        loop {
            let frame = match first.take() {
                Some(frame) => frame,
                None => self.next_small_frame(frames, gate.offer().max_frame_bytes).await?,
            };
            if !gate.has_begun() && is(&frame, ApiKey::ApiVersions) {
                self.tell_versions(frame).await?;
                continue;
            }
            let credentials = self.core.view().image.credentials().clone();
            let turn;
            (turn, gate) = off_core(move || (gate.answer(frame, &credentials), gate)).await;
            let (security, peer) = (&self.core.node.security, Peer::clone(&self.peer()));
            let verdict = turn.verdict.map(|verdict| security.after_login(peer, &gate, verdict));
            if matches!(verdict, Some(Err(_))) {
                self.core.executor.sleep(gate.offer().refusal_delay).await;
            }
            self.write_all(Unsent::from_iter([turn.reply.into()])).await?;
            if let Some((peer, session)) = verdict.transpose()? {
                self.peer.replace(peer.into());
                self.session.replace(Some(session));
                return Ok(());
            }
        }
    }

    async fn next_small_frame(
        &self,
        frames: &mut Frames<'_>,
        max_bytes: usize,
    ) -> Result<Bytes, Hangup> {
        let size = frames.next_size(max_bytes).await.map_err(|hangup| match hangup {
            Hangup::FrameSize(FrameSizeError::TooLarge { size, .. }) => Hangup::LargeLogin(size),
            other => other,
        });
        let size = size?.ok_or(Hangup::Socket(std::io::ErrorKind::UnexpectedEof.into()))?;
        Ok(frames.read(size).await?.0)
    }

    async fn tell_versions(&self, frame: Bytes) -> Result<(), Hangup> {
        let reply = match decode(frame) {
            Ok(decoded) => api::start(self, decoded, &Arc::new(Charge::default())).await?.reply,
            Err(DecodeError::UnknownApiVersionsVersion { correlation_id, .. }) => {
                Some(api_versions_fallback(correlation_id))
            }
            Err(error) => return Err(error.into()),
        };
        self.write_all(reply.into_iter().flat_map(|reply| reply.into_chunks()).collect()).await
    }

    async fn in_time(&self, login: impl Future<Output = Result<(), Hangup>>) -> Result<(), Hangup> {
        let late = async {
            self.core.executor.sleep(self.core.node.security.settings.login_timeout).await;
            Err(Hangup::SlowLogin)
        };
        match login.or(late).await {
            Err(cause @ (Hangup::SlowLogin | Hangup::LargeLogin(_))) => Err(self
                .core
                .node
                .security
                .refuse(&self.peer(), "none", &Refusal::new(cause))
                .into()),
            outcome => outcome,
        }
    }
}

fn is(frame: &[u8], api: ApiKey) -> bool {
    frame.starts_with(&(api as i16).to_be_bytes())
}
