//! DescribeQuorum and RemoveRaftVoter, for a quorum of one.

use anyhow::Result;
use kafka_protocol::messages::describe_quorum_request::{PartitionData, TopicData};
use kafka_protocol::messages::{DescribeQuorumRequest, RemoveRaftVoterRequest};
use uuid::Uuid;

use super::text;
use crate::differential::probe::{Probe, versions};

scenarios!(quorum: describing, removing);

pub(super) fn about(topic: &str, partition: i32) -> DescribeQuorumRequest {
    let partition = PartitionData::default().with_partition_index(partition);
    let topic = TopicData::default().with_topic_name(text(topic)).with_partitions(vec![partition]);
    DescribeQuorumRequest::default().with_topics(vec![topic])
}

fn describing(probe: &mut Probe) -> Result<()> {
    for version in versions::<DescribeQuorumRequest>() {
        // Kafka's voter has no directory id in a fixed quorum, and a lone Skidway no listener.
        probe.ask_about("the log", version, &about("__cluster_metadata", 0), |mut response| {
            response.nodes.iter_mut().for_each(|node| node.listeners.clear());
            let voters = &mut response.topics[0].partitions[0].current_voters;
            voters.iter_mut().for_each(|voter| voter.replica_directory_id = Uuid::nil());
            response
        })?;
    }
    probe.ask_all("another partition", &about("__cluster_metadata", 1))?;
    probe.ask_all("another topic", &about("other", 0))?;
    probe.ask("nothing", &DescribeQuorumRequest::default())
}

fn removing(probe: &mut Probe) -> Result<()> {
    let stranger = RemoveRaftVoterRequest::default()
        .with_cluster_id(None)
        .with_voter_id(9)
        .with_voter_directory_id(Uuid::from_u128(9));
    probe.ask_all("a stranger", &stranger)?;
    probe.ask("another cluster", &stranger.with_cluster_id(Some(text("other"))))
}
