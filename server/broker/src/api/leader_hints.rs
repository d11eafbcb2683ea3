//! Saves a client that has the wrong leader or epoch a Metadata request (KIP-951).

use std::collections::BTreeSet;
use std::rc::Rc;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::BrokerId;
use kafka_protocol::protocol::StrBytes;
use skidway_cluster::NodeId;

use super::{Call, text};
use crate::view::{TopicKey, View};

/// Those of one reply.
pub(super) struct LeaderHints<'a> {
    call: Call<'a>,
    /// `None` if the reply's version has no hints.
    view: Option<Rc<View>>,
    leaders: BTreeSet<NodeId>,
}

pub(super) struct Leader {
    pub(super) id: BrokerId,
    pub(super) host: StrBytes,
    pub(super) port: i32,
    pub(super) rack: Option<StrBytes>,
}

impl<'a> LeaderHints<'a> {
    pub(super) fn new(call: Call<'a>, since: i16) -> Self {
        let view = (call.version >= since).then(|| call.core.view());
        Self { call, view, leaders: BTreeSet::new() }
    }

    /// The partition's leader and its epoch, if `error` says that the client's are stale.
    pub(super) fn hint(
        &mut self,
        error: ResponseError,
        topic: &TopicKey,
        index: i32,
    ) -> Option<(BrokerId, i32)> {
        let is_stale =
            matches!(error, ResponseError::NotLeaderOrFollower | ResponseError::FencedLeaderEpoch);
        let topic = self.view.as_ref().filter(|_| is_stale)?.topic(topic).ok()?;
        let partition = topic.partitions.get(usize::try_from(index).ok()?)?;
        self.leaders.insert(partition.leader?);
        Some((BrokerId(partition.leader?.0), partition.leader_epoch))
    }

    /// Where to find each that was named.
    pub(super) fn leaders(&self) -> impl Iterator<Item = Leader> {
        self.leaders.iter().filter_map(|&id| {
            let broker = self.view.as_ref()?.image.broker(id)?;
            let endpoint = broker.endpoints.get(&*self.call.connection.admission.listener)?;
            let (host, port) = (text(&endpoint.host), endpoint.port.into());
            Some(Leader { id: BrokerId(id.0), host, port, rack: broker.rack.as_ref().map(text) })
        })
    }
}
