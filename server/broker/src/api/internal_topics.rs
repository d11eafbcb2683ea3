//! Makes each of the coordinators' topics, when a client first needs it.

use skidway_cluster::{CreateTopics, Layout, NewTopic, TopicError};
use skidway_coordinator::{OFFSETS_TOPIC, TRANSACTIONS_TOPIC};
use skidway_quorum::random_topic_id;

use super::{Call, create_topics};

pub(super) const COORDINATED: [&str; 2] = [OFFSETS_TOPIC, TRANSACTIONS_TOPIC];

/// Afterwards the view has it, unless it cannot be made.
pub(super) async fn ensure(call: Call<'_>, name: &str) {
    let (node, view) = (&call.core.node, call.core.view());
    if view.image.topic(name).is_some() {
        return;
    }
    let (groups, transactions) = (&node.settings.groups, &node.settings.transactions);
    let mut settings = vec![("cleanup.policy", "compact".to_owned())];
    let (partitions, replicas) = if name == OFFSETS_TOPIC {
        settings.extend([
            ("compression.type", "producer".to_owned()),
            ("segment.bytes", groups.offsets_topic_segment_bytes.to_string()),
        ]);
        (groups.offsets_topic_num_partitions, groups.offsets_topic_replication_factor)
    } else {
        settings.extend([
            ("compression.type", "uncompressed".to_owned()),
            ("min.insync.replicas", transactions.state_log_min_isr.to_string()),
            ("segment.bytes", transactions.state_log_segment_bytes.to_string()),
            ("unclean.leader.election.enable", "false".to_owned()),
        ]);
        (transactions.state_log_num_partitions, transactions.state_log_replication_factor)
    };
    // The controller adds the other replicas as brokers join.
    let takers = view.image.brokers().filter(|broker| !view.image.is_draining(broker.id));
    let brokers = i16::try_from(takers.count()).unwrap_or(i16::MAX);
    let layout = Layout::Counts { partitions, replication_factor: replicas.min(brokers) };
    let settings = settings.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
    let topic = NewTopic { name: name.into(), id: random_topic_id(), layout, settings };
    let command = CreateTopics { topics: vec![topic], validate_only: false };
    let Ok(outcomes) = create_topics::submit(call, command).await else { return };
    match &outcomes[0] {
        Ok(_) | Err(TopicError::TopicAlreadyExists(_)) => {}
        Err(error) => {
            tracing::error!(topic = name, %error, "cannot create {name}, so it has no coordinators")
        }
    }
}
