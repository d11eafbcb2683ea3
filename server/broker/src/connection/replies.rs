//! Writes replies in the order of their requests. Those that are ready together share a write.

use std::future::pending;
use std::io;
use std::mem;
use std::time::{Duration, Instant};

use futures_lite::FutureExt;
use futures_lite::future::poll_once;
use skidway_replication::Unsent;
use tokio::sync::mpsc::UnboundedReceiver;

use super::{Connection, Hangup, InFlight, STEP_BYTES};
use crate::metrics::Timeline;
use crate::runtime::yield_if_needed;

/// A reply is [copied] once its client has taken nothing for this long.
const LAG: Duration = Duration::from_millis(50);

impl Connection {
    /// Ends when the reader has, and every reply is sent.
    pub(super) async fn write_replies(
        &self,
        mut requests: UnboundedReceiver<InFlight<'_>>,
    ) -> Result<(), Hangup> {
        let mut next = requests.recv().await;
        while let Some(mut request) = next.take() {
            let mut unsent = Unsent::default();
            let mut answered = Vec::new();
            let mut answer = (&mut request.answer).await;
            let outcome = loop {
                let ready = match answer {
                    Ok(ready) => ready,
                    Err(hangup) => break Err(hangup),
                };
                unsent.extend(ready.reply.into_iter().flat_map(|reply| reply.into_chunks()));
                answered.push((request, ready.memory, ready.trace, Instant::now()));

                if unsent.len() >= STEP_BYTES {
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

    pub(super) async fn write_all(&self, mut unsent: Unsent) -> Result<(), Hangup> {
        let mut is_copied = false;
        while !unsent.is_empty() {
            self.step(self.write_step(&mut unsent, &mut is_copied), true).await?;
            yield_if_needed().await;
        }
        Ok(())
    }

    async fn write_step(&self, unsent: &mut Unsent, is_copied: &mut bool) -> io::Result<()> {
        let mut sent = 0;
        while sent < STEP_BYTES && !unsent.is_empty() {
            let pieces = unsent.front();
            let lagging = async {
                if *is_copied {
                    pending().await
                } else {
                    self.core.executor.sleep(LAG).await
                }
                None
            };
            let written = async { Some(self.socket.write(&pieces).await) }.or(lagging).await;
            let Some(count) = written.transpose()? else {
                (*unsent, *is_copied) = (copied(mem::take(unsent)).await, true);
                continue;
            };
            sent += count;
            unsent.advance(count);
        }
        if unsent.is_empty() { self.socket.flush().await } else { Ok(()) }
    }
}

/// A piece is a slice of what was read from disk, or of a chunk of the cache. It keeps all of that
/// in memory, and is charged only for itself.
async fn copied(unsent: Unsent) -> Unsent {
    let mut left = unsent.len();
    let (mut copies, mut copy) = (Unsent::default(), Vec::with_capacity(left.min(STEP_BYTES)));
    for mut piece in unsent.into_pieces() {
        while !piece.is_empty() {
            let count = piece.len().min(STEP_BYTES - copy.len());
            copy.extend_from_slice(&piece.split_to(count));
            left -= count;
            if copy.len() == STEP_BYTES || left == 0 {
                let next = Vec::with_capacity(left.min(STEP_BYTES));
                copies.extend([mem::replace(&mut copy, next).into()]);
                yield_if_needed().await;
            }
        }
    }
    copies
}

#[cfg(test)]
mod tests {
    use bytes::Bytes;

    use super::*;
    use crate::runtime::block_on;

    #[test]
    fn a_copy_has_the_same_bytes_and_lets_go_of_their_buffer() {
        let buffer = Bytes::from_iter((0..=250).cycle().take(4 * STEP_BYTES));
        let ranges = [0..10, 20..20, 30..3 * STEP_BYTES, 5..STEP_BYTES];
        let wanted = ranges.clone().map(|range| &buffer[range]).concat();
        let pieces = ranges.into_iter().map(|range| buffer.slice(range)).collect();
        let copies = block_on(None, async |_| copied(pieces).await).unwrap();
        assert!(buffer.is_unique());
        assert!(Vec::from_iter(copies.into_pieces()).concat() == wanted);
    }
}
