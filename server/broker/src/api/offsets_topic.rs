//! Makes the offsets topic, when a client first needs it.

use std::collections::BTreeMap;

use skidway_cluster::{CreateTopics, Layout, NewTopic, TopicError};
use skidway_coordinator::OFFSETS_TOPIC;
use skidway_quorum::random_topic_id;

use super::Call;

/// Afterwards the view has it, unless it cannot be made.
pub(super) async fn ensure(call: Call<'_>) {
    let (node, view) = (&call.core.node, call.core.view());
    if view.image.topic(OFFSETS_TOPIC).is_some() {
        return;
    }
    let groups = &node.settings.groups;
    // The controller adds the other replicas as brokers join.
    let takers = view.image.brokers().filter(|broker| !view.image.is_draining(broker.id));
    let brokers = i16::try_from(takers.count()).unwrap_or(i16::MAX);
    let layout = Layout::Counts {
        partitions: groups.offsets_topic_num_partitions,
        replication_factor: groups.offsets_topic_replication_factor.min(brokers),
    };
    let settings = [
        ("cleanup.policy", "compact".to_owned()),
        ("compression.type", "producer".to_owned()),
        ("segment.bytes", groups.offsets_topic_segment_bytes.to_string()),
    ];
    let settings = BTreeMap::from(settings.map(|(name, value)| (name.to_owned(), value)));
    let topic = NewTopic { name: OFFSETS_TOPIC.into(), id: random_topic_id(), layout, settings };
    let command = CreateTopics { topics: vec![topic], validate_only: false };
    let Ok(committed) = node.quorum.create_topics(command).await else { return };
    match &committed.reply[0] {
        Ok(_) | Err(TopicError::TopicAlreadyExists(_)) => {
            node.caught_up(committed.image.version()).await
        }
        Err(error) => {
            tracing::error!(%error, "cannot create {OFFSETS_TOPIC}, so there can be no groups")
        }
    }
}
