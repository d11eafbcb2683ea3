//! What clients have produced to and fetched from each topic, through this broker.

use std::sync::Arc;

use futures_util::future::join_all;

use crate::metrics::Traffic;
use crate::node::Node;

pub(crate) struct TopicSurvey {
    pub(crate) name: Arc<str>,
    /// Since the start.
    pub(crate) traffic: Traffic,
}

/// Those that have a replica here or have had a request here, in order of name.
pub(crate) async fn topics(node: &Node) -> Vec<TopicSurvey> {
    let copy = |core: &crate::core::Mailbox| {
        core.ask(async |core| core.instruments.borrow().topics.clone())
    };
    let by_core = Vec::from_iter(join_all(node.cores.iter().map(copy)).await.into_iter().flatten());
    let view = node.view.borrow().clone();
    let surveys = view.image.topics().filter_map(|topic| {
        let is_here = view.slots_of(topic.id).iter().any(|slot| slot.place().is_some());
        let mut traffic = is_here.then(Traffic::default);
        for counted in by_core.iter().filter_map(|topics| topics.get(&topic.id)) {
            *traffic.get_or_insert_default() += *counted;
        }
        Some(TopicSurvey { name: topic.name.clone(), traffic: traffic? })
    });
    surveys.collect()
}
