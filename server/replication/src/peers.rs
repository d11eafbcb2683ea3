//! How a connection between two brokers begins, at both of its ends.

use std::io;
use std::rc::Rc;

use skidway_cluster::NodeId;

use crate::channel::{Channel, Outbox, violation};
use crate::{Hello, Purpose, Replicator, Wire};

impl Replicator {
    /// The core that is to [serve](Self::serve) a connection. The node may have fewer.
    pub fn core_for(&self, hello: &Hello) -> usize {
        match hello.purpose {
            Purpose::Follow { core } | Purpose::Relay { core } => core,
            Purpose::Borrow(partition, _) => self.host.core_of(partition).unwrap_or(0),
        }
    }

    /// Serves a broker that has said `hello`. This may be dropped.
    pub async fn serve(self: Rc<Self>, hello: Hello, wire: Box<dyn Wire>) -> io::Result<()> {
        let Hello { cluster, follower, leader, purpose, .. } = hello;
        match self.image().cluster_id() {
            None => return Err(io::Error::other("this broker has yet to register")),
            Some(own) if own.0 != cluster => {
                return Err(violation(format!("broker {follower} belongs to another cluster")));
            }
            Some(_) if leader != self.settings.node => {
                return Err(violation(format!("broker {follower} takes this for broker {leader}")));
            }
            Some(_) => {}
        }
        match purpose {
            Purpose::Follow { core } => Err(self.feed(hello, core, Channel::new(wire)).await),
            Purpose::Relay { .. } => Err(self.answer_all(Channel::new(wire)).await),
            Purpose::Borrow(partition, from) => {
                self.lend(partition, from, Channel::new(wire)).await
            }
        }
    }

    /// The outbox has the greeting.
    pub(crate) async fn call(
        &self,
        peer: NodeId,
        purpose: Purpose,
    ) -> io::Result<(Channel, Outbox)> {
        let image = self.image();
        let unknown = || io::Error::other("the metadata does not have both brokers");
        let hello = Hello {
            cluster: image.cluster_id().ok_or_else(unknown)?.0,
            follower: self.settings.node,
            broker_epoch: self.broker_epoch.get().ok_or_else(unknown)?,
            leader: peer,
            purpose,
        };
        let wire = self.host.connect(image.broker(peer).ok_or_else(unknown)?).await?;
        let outbox = Outbox::default();
        outbox.push(&hello.greeting());
        Ok((Channel::new(wire), outbox))
    }
}
