//! Carries questions to a partition's leader, on this node or another, and the answers back.
//!
//! A core has one line to each node that it asks. Questions overlap on it, and a slow one holds up
//! no other.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::convert::Infallible;
use std::io;
use std::rc::Rc;

use futures_lite::FutureExt;
use skidway_cluster::NodeId;
use skidway_storage::PartitionId;
use tokio::sync::{Notify, Semaphore, oneshot};

use crate::channel::{Channel, Outbox, violation};
use crate::message::Relayed;
use crate::{Purpose, Replicator};

/// A question or an answer: some 50,000 partitions with the longest names.
const MAX_MESSAGE_BYTES: usize = 16 << 20;

/// How many of a line's questions are being answered at once. The rest wait in its socket.
const MAX_IN_HAND: usize = 65_536;

/// Either end of one connection.
#[derive(Default)]
pub(crate) struct Line {
    outbox: Outbox,
    stirred: Notify,
    asked: Cell<u64>,
    waiting: RefCell<BTreeMap<u64, oneshot::Sender<Vec<u8>>>>,
}

impl Line {
    fn send(&self, message: &Relayed, bytes: Vec<u8>) {
        self.outbox.push_with(message, Vec::from_iter((!bytes.is_empty()).then(|| bytes.into())));
        self.stirred.notify_one();
    }

    async fn talk(&self, channel: &Channel, replicator: &Replicator) -> io::Result<Infallible> {
        let talk = async {
            loop {
                self.stirred.notified().await;
                channel.send(&self.outbox).await?;
            }
        };
        talk.or(channel.watch(&*replicator.runtime, || self.send(&Relayed::Ping, Vec::new()))).await
    }
}

impl Replicator {
    /// `None` if the line fails first. The question may have arrived even so, or may yet.
    pub async fn relay(
        self: &Rc<Self>,
        node: NodeId,
        partition: PartitionId,
        question: Vec<u8>,
    ) -> Option<Vec<u8>> {
        if node == self.settings.node {
            return Some(self.host.answer(partition, question).await);
        }
        let line = self.lines.borrow_mut().entry(node).or_insert_with(|| self.open(node)).clone();
        let (number, (sender, answer)) =
            (line.asked.replace(line.asked.get() + 1), oneshot::channel());
        line.waiting.borrow_mut().insert(number, sender);
        line.send(&Relayed::Question(number, partition), question);
        drop(line);
        answer.await.ok()
    }

    fn open(self: &Rc<Self>, node: NodeId) -> Rc<Line> {
        let (replicator, line) = (self.clone(), Rc::<Line>::default());
        let opened = line.clone();
        self.spawn(async move {
            let Err(error) = replicator.ask_all(node, &line).await;
            tracing::debug!(%node, %error, "a line to another broker has ended");
            replicator.lines.borrow_mut().remove(&node);
        });
        opened
    }

    async fn ask_all(&self, node: NodeId, line: &Line) -> io::Result<Infallible> {
        let core = usize::from(self.runtime.random() as u16);
        let (channel, greeting) = self.call(node, Purpose::Relay { core }).await?;
        channel.send(&greeting).await?;
        let mut receiver = channel.receiver(MAX_MESSAGE_BYTES);
        // The socket may move between cores until the other end has spoken.
        let greeted = async { receiver.next::<Relayed>().await.map(drop) };
        let silence = async { channel.watch(&*self.runtime, || ()).await.map(drop) };
        greeted.or(silence).await?;
        let listen = async {
            loop {
                match receiver.next().await? {
                    (Relayed::Ping, _) => {}
                    (Relayed::Answer(number), answer) => {
                        let sender = line.waiting.borrow_mut().remove(&number);
                        drop(
                            sender
                                .ok_or_else(|| violation("nothing was asked"))?
                                .send(answer.into()),
                        );
                    }
                    (Relayed::Question(..), _) => return Err(violation("a question came back")),
                }
            }
        };
        listen.or(line.talk(&channel, self)).await
    }

    pub(crate) async fn answer_all(self: &Rc<Self>, channel: Channel) -> io::Error {
        let (line, in_hand) = (Rc::<Line>::default(), Rc::new(Semaphore::new(MAX_IN_HAND)));
        let listen = async {
            let mut receiver = channel.receiver(MAX_MESSAGE_BYTES);
            loop {
                let (number, partition, question) = match receiver.next().await? {
                    (Relayed::Ping, _) => continue,
                    (Relayed::Question(number, partition), bytes) => {
                        (number, partition, bytes.into())
                    }
                    (Relayed::Answer(_), _) => return Err(violation("nothing was asked")),
                };
                in_hand.acquire().await.expect("it is never closed").forget();
                let (host, line, in_hand) = (self.host.clone(), line.clone(), in_hand.clone());
                self.spawn(async move {
                    line.send(&Relayed::Answer(number), host.answer(partition, question).await);
                    in_hand.add_permits(1);
                });
            }
        };
        let Err(error) = listen.or(line.talk(&channel, self)).await;
        error
    }
}
