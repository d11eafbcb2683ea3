//! How work reaches a core, from any thread, its own included.
//!
//! A sender makes a system call only if the core is asleep, so a busy core takes many messages for
//! one wake-up. The queues need no bound of their own: whatever is in them is charged to the
//! budget of the connection that sent it.

use std::rc::Rc;

use tokio::sync::{mpsc, oneshot};

use super::Core;
use super::appends::{Append, AppendFailure, AppendJob, Appended};
use crate::runtime::yield_if_needed;

enum Message {
    Task(Box<dyn FnOnce(Rc<Core>) + Send>),
    Exit,
}

pub(crate) struct Mailbox {
    messages: mpsc::UnboundedSender<Message>,
    appends: mpsc::UnboundedSender<AppendJob>,
}

pub(crate) struct Inbox {
    messages: mpsc::UnboundedReceiver<Message>,
    appends: mpsc::UnboundedReceiver<AppendJob>,
}

pub(crate) fn mailbox() -> (Mailbox, Inbox) {
    let (messages, appends) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
    (
        Mailbox { messages: messages.0, appends: appends.0 },
        Inbox { messages: messages.1, appends: appends.1 },
    )
}

impl Mailbox {
    /// Runs `work` on the core, in a task of its own.
    pub(crate) fn tell(&self, work: impl AsyncFnOnce(Rc<Core>) + Send + 'static) {
        let start = move |core: Rc<Core>| core.executor.clone().spawn(async { work(core).await });
        drop(self.messages.send(Message::Task(Box::new(start))));
    }

    /// Like [`Self::tell`]. The work runs to its end even if nobody waits for the answer, so no
    /// disk call is ever abandoned. There is no answer only if the core has exited.
    pub(crate) fn ask<T: Send + 'static>(
        &self,
        work: impl AsyncFnOnce(Rc<Core>) -> T + Send + 'static,
    ) -> oneshot::Receiver<T> {
        let (reply, answer) = oneshot::channel();
        self.tell(async move |core| drop(reply.send(work(core).await)));
        answer
    }

    /// Appends in the order of the calls, and answers once all the batches are stored.
    pub(crate) fn append(
        &self,
        batches: Vec<Append>,
    ) -> oneshot::Receiver<Vec<Result<Appended, AppendFailure>>> {
        let (reply, answer) = oneshot::channel();
        drop(self.appends.send(AppendJob { batches, reply }));
        answer
    }

    pub(crate) fn exit(&self) {
        drop(self.messages.send(Message::Exit));
    }
}

impl Inbox {
    pub(super) async fn serve(self, core: Rc<Core>) {
        let Self { mut messages, mut appends } = self;
        let appender = core.clone();
        core.executor.spawn(async move {
            while let Some(job) = appends.recv().await {
                appender.append(job).await;
            }
        });
        while let Some(Message::Task(start)) = messages.recv().await {
            start(core.clone());
            yield_if_needed().await;
        }
    }
}
