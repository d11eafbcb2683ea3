//! How work reaches a core, from any thread, its own included.
//!
//! A sender makes a system call only if the core is asleep, so a busy core takes many messages for
//! one wake-up. The queue needs no bound of its own: whatever is in it is charged to the
//! budget of the connection that sent it.

use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};

use super::appends::{Append, AppendFailure, AppendJob, Appended};
use super::{Core, billing};
use crate::budget::Charge;
use crate::listener::ConnectionId;
use crate::metrics::Passage;
use crate::runtime::yield_if_needed;

enum Message {
    Task(Box<dyn FnOnce(Rc<Core>) + Send>),
    Append(ConnectionId, AppendJob),
    Exit,
}

pub(crate) struct Mailbox(mpsc::UnboundedSender<Message>);

pub(crate) struct Inbox(mpsc::UnboundedReceiver<Message>);

pub(crate) fn mailbox() -> (Mailbox, Inbox) {
    let (sender, receiver) = mpsc::unbounded_channel();
    (Mailbox(sender), Inbox(receiver))
}

impl Mailbox {
    /// Runs `work` on the core, in a task of its own.
    pub(crate) fn tell(&self, work: impl AsyncFnOnce(Rc<Core>) + Send + 'static) {
        let start = move |core: Rc<Core>| core.executor.clone().spawn(async { work(core).await });
        drop(self.0.send(Message::Task(Box::new(start))));
    }

    /// Like [`Self::tell`]. The work runs to its end even if nobody waits for the answer, so no
    /// disk call is ever abandoned. There is no answer only if the core has exited.
    pub(crate) fn ask<T: Send + 'static>(
        &self,
        work: impl AsyncFnOnce(Rc<Core>) -> T + Send + 'static,
    ) -> oneshot::Receiver<T> {
        let (reply, answer) = oneshot::channel();
        let payer = billing::payer();
        self.tell(async move |core| {
            drop(reply.send(billing::billed(move || payer.clone(), pin!(work(core))).await));
        });
        answer
    }

    /// Appends after the connection's earlier batches, and answers once all may be acknowledged.
    /// `memory` is held for as long as they are, even if the connection closes.
    pub(crate) fn append(
        &self,
        connection: ConnectionId,
        batches: Vec<Append>,
        memory: Arc<Charge>,
        passage: Arc<Passage>,
    ) -> oneshot::Receiver<Vec<Result<Appended, AppendFailure>>> {
        let (reply, answer) = oneshot::channel();
        let (payer, hop) = (billing::payer(), Duration::ZERO);
        let job = AppendJob { batches, memory, payer, passage, hop, reply };
        drop(self.0.send(Message::Append(connection, job)));
        answer
    }

    pub(crate) fn exit(&self) {
        drop(self.0.send(Message::Exit));
    }
}

impl Inbox {
    pub(super) async fn serve(mut self, core: Rc<Core>) {
        while let Some(message) = self.0.recv().await {
            match message {
                Message::Task(start) => start(core.clone()),
                Message::Append(connection, job) => core.queue_append(connection, job),
                Message::Exit => break,
            }
            yield_if_needed().await;
        }
    }
}
