//! A node's directory, and blocking forms of the commands that every test uses.

use std::collections::BTreeMap;
use std::error::Error;
use std::iter;
use std::ops::Range;
use std::path::Path;

use futures_lite::future::block_on;
use skidway_cluster::{CreateTopics, Layout, NewTopic, NodeId, RegisterBroker, TopicId};
use skidway_quorum::{CommandError, Options, Quorum, random_topic_id};
use tempfile::TempDir;

pub(crate) const NODE: NodeId = NodeId(1);

pub(crate) fn scratch() -> TempDir {
    TempDir::with_prefix_in("quorum-", env!("CARGO_TARGET_TMPDIR")).unwrap()
}

pub(crate) fn options(dir: impl AsRef<Path>) -> Options {
    Options::alone(dir.as_ref().into(), NODE)
}

/// Starts the quorum and registers the node as a broker, as every start of a broker does.
pub(crate) fn start(dir: impl AsRef<Path>) -> Quorum {
    let quorum = Quorum::start(options(dir)).unwrap_or_else(|error| panic!("{}", causes(&error)));
    let broker = RegisterBroker {
        id: NODE,
        rack: None,
        endpoints: BTreeMap::new(),
        min_insync_replicas: 1,
        incarnation: random_topic_id().0,
        clean: false,
        whole: Vec::new(),
        offline: Vec::new(),
    };
    block_on(quorum.register_broker(broker)).unwrap();
    quorum
}

pub(crate) fn new_topic(name: &str, partitions: i32) -> CreateTopics {
    let topic = NewTopic {
        name: name.into(),
        id: random_topic_id(),
        layout: Layout::Counts { partitions, replication_factor: 1 },
        settings: [("flush.ms".into(), "5".into())].into(),
    };
    CreateTopics { topics: vec![topic], validate_only: false }
}

pub(crate) fn create(quorum: &Quorum, name: &str, size: i32) -> Result<TopicId, CommandError> {
    let reply = block_on(quorum.create_topics(new_topic(name, size)))?.reply;
    Ok(reply[0].as_ref().unwrap().id)
}

pub(crate) fn allocate(quorum: &Quorum) -> Result<Range<i64>, CommandError> {
    Ok(block_on(quorum.allocate_producer_ids())?.reply)
}

/// The error as an operator sees it.
pub(crate) fn causes(error: &(dyn Error + 'static)) -> String {
    let chain = iter::successors(Some(error), |&error| error.source());
    Vec::from_iter(chain.map(ToString::to_string)).join(": ")
}
