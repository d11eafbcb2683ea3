//! Writes replies in the order of their requests. Those that are ready together share a write.

use std::collections::VecDeque;
use std::io::{self, IoSlice};
use std::time::Instant;

use bytes::{Buf, Bytes};
use futures_lite::future::poll_once;
use tokio::sync::mpsc::UnboundedReceiver;

use super::{Connection, Hangup, InFlight, STEP_BYTES};
use crate::metrics::Timeline;
use crate::runtime::yield_if_needed;

/// The most pieces in one write. The kernel takes 1,024.
const MAX_PIECES: usize = 256;

/// The kernel copies all that it takes before it returns, and the core does nothing else meanwhile.
const MAX_WRITE_BYTES: usize = 256 << 10;

impl Connection {
    /// Ends when the reader has, and every reply is sent.
    pub(super) async fn write_replies(
        &self,
        mut requests: UnboundedReceiver<InFlight<'_>>,
    ) -> Result<(), Hangup> {
        let mut next = requests.recv().await;
        while let Some(mut request) = next.take() {
            let mut unsent = VecDeque::new();
            let mut answered = Vec::new();
            let mut answer = (&mut request.answer).await;
            let outcome = loop {
                let ready = match answer {
                    Ok(ready) => ready,
                    Err(hangup) => break Err(hangup),
                };
                unsent.extend(ready.reply.into_iter().flat_map(|reply| reply.into_chunks()));
                answered.push((request, ready.memory, ready.trace, Instant::now()));

                if unsent.iter().map(Bytes::len).sum::<usize>() >= STEP_BYTES {
                    break Ok(());
                }
                let Ok(mut following) = requests.try_recv() else { break Ok(()) };
                match poll_once(&mut following.answer).await {
                    Some(ready) => (request, answer) = (following, ready),
                    None => {
                        next = Some(following);
                        break Ok(());
                    }
                }
            };
            self.write_all(unsent).await?;
            let sent = Instant::now();
            for (InFlight { api, read, started, .. }, _memory, trace, answered) in answered {
                let timeline = Timeline { api, read, started, answered, sent };
                self.core.note_request(self.admission.peer, &timeline, trace);
            }
            outcome?;
            if next.is_none() {
                next = requests.recv().await;
            }
        }
        Ok(())
    }

    pub(super) async fn write_all(&self, mut unsent: VecDeque<Bytes>) -> Result<(), Hangup> {
        while !unsent.is_empty() {
            self.step(self.write_step(&mut unsent), true).await?;
            yield_if_needed().await;
        }
        Ok(())
    }

    async fn write_step(&self, unsent: &mut VecDeque<Bytes>) -> io::Result<()> {
        let mut sent = 0;
        while sent < STEP_BYTES && !unsent.is_empty() {
            let mut room = MAX_WRITE_BYTES;
            let pieces = unsent.iter().take(MAX_PIECES).map_while(|piece| {
                let len = piece.len().min(room);
                room -= len;
                (len > 0).then(|| IoSlice::new(&piece[..len]))
            });
            let pieces: Vec<_> = pieces.collect();
            let mut count = self.socket.write(&pieces).await?;
            sent += count;
            while let Some(piece) = unsent.pop_front_if(|piece| piece.len() <= count) {
                count -= piece.len();
            }
            if let Some(piece) = unsent.front_mut() {
                piece.advance(count);
            }
        }
        Ok(())
    }
}
