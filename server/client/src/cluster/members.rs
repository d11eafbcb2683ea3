//! The brokers and the controllers, and what only one broker can tell or change.

use std::collections::BTreeMap;
use std::time::Duration;

use kafka_protocol::messages::describe_log_dirs_request::DescribableLogDirTopic;
use kafka_protocol::messages::describe_quorum_request::{PartitionData, TopicData};
use kafka_protocol::messages::{
    DescribeClusterRequest, DescribeLogDirsRequest, DescribeQuorumRequest, TopicName,
};

use super::{Cluster, Failure, TopicPartition, address, by_topic, check, check_with, only};
use crate::configs::{Edit, Resource};
use crate::request::text;

#[derive(Debug)]
pub struct Members {
    pub cluster_id: String,
    /// All that are registered, by id.
    pub brokers: BTreeMap<i32, Member>,
}

#[derive(Debug)]
pub struct Member {
    pub address: String,
    pub rack: Option<String>,
    /// Whether the controller takes it for dead.
    pub is_fenced: bool,
}

#[derive(Debug)]
pub struct Quorum {
    pub leader: i32,
    /// Rises with each election.
    pub epoch: i32,
    pub voters: BTreeMap<i32, Voter>,
}

/// Each field is `None` if the leader has never heard from it.
#[derive(Debug)]
pub struct Voter {
    /// How many committed entries it lacks.
    pub lag: Option<u64>,
    pub silence: Option<Duration>,
}

impl Cluster {
    pub fn members(&mut self) -> Result<Members, Failure> {
        let request = DescribeClusterRequest::default().with_include_fenced_brokers(true);
        self.retrying(|cluster| {
            let response = cluster.ask_any(&request)?;
            check_with(response.error_code, &response.error_message)?;
            let brokers = response.brokers.iter().map(|broker| {
                let member = Member {
                    address: address(&broker.host, broker.port),
                    rack: broker.rack.as_ref().map(ToString::to_string),
                    is_fenced: broker.is_fenced,
                };
                (broker.broker_id.0, member)
            });
            Ok(Members { cluster_id: response.cluster_id.to_string(), brokers: brokers.collect() })
        })
    }

    /// Asks only once, since a cluster without a controller may stay so.
    pub fn quorum(&mut self) -> Result<Quorum, Failure> {
        let log = TopicData::default()
            .with_topic_name(TopicName(text("__cluster_metadata")))
            .with_partitions(vec![PartitionData::default()]);
        let response = self.ask_any(&DescribeQuorumRequest::default().with_topics(vec![log]))?;
        check_with(response.error_code, &response.error_message)?;
        let log = only(only(response.topics)?.partitions)?;
        check_with(log.error_code, &log.error_message)?;

        // The leader has just heard from itself, so no clock of ours comes into this.
        let now_ms = log.current_voters.iter().map(|voter| voter.last_fetch_timestamp).max();
        let shortfall = |from: i64, to: i64| (from >= 0).then(|| to.max(from).abs_diff(from));
        let voters = log.current_voters.iter().map(|voter| {
            let silence_ms = shortfall(voter.last_fetch_timestamp, now_ms.unwrap_or(0));
            let lag = shortfall(voter.log_end_offset, log.high_watermark);
            (voter.replica_id.0, Voter { lag, silence: silence_ms.map(Duration::from_millis) })
        });
        Ok(Quorum { leader: log.leader_id.0, epoch: log.leader_epoch, voters: voters.collect() })
    }

    /// The bytes of a broker's replicas of these partitions, or of all. It asks only once.
    pub fn replica_sizes(
        &mut self,
        broker: i32,
        partitions: Option<&[&TopicPartition]>,
    ) -> Result<BTreeMap<TopicPartition, u64>, Failure> {
        let topics = partitions.map(|partitions| {
            let topics = by_topic(partitions.iter().map(|&it| (it, ())), |it, ()| it.index);
            let topic = DescribableLogDirTopic::default;
            topics.map(|(name, all)| topic().with_topic(name).with_partitions(all)).collect()
        });
        let request = DescribeLogDirsRequest::default().with_topics(topics);
        let response = self.ask_broker(broker, &request)?;
        check(response.error_code)?;
        let topics = response.results.iter().flat_map(|dir| &dir.topics);
        let sizes = topics.flat_map(|topic| {
            topic.partitions.iter().filter(|it| !it.is_future_key).map(|it| {
                let bytes = it.partition_size.try_into().unwrap_or(0);
                (TopicPartition::new(&topic.name, it.partition_index), bytes)
            })
        });
        Ok(sizes.collect())
    }

    /// The value in force. It asks only once.
    pub fn broker_setting(&mut self, broker: i32, name: &str) -> Result<Option<String>, Failure> {
        let request = Resource::broker(broker).describe(&[name]);
        let result = only(self.ask_broker(broker, &request)?.results)?;
        check_with(result.error_code, &result.error_message)?;
        Ok(result.configs.first().and_then(|it| it.value.as_ref()).map(ToString::to_string))
    }

    /// Makes all of the changes or none. The broker must be running.
    pub fn alter_broker_settings(
        &mut self,
        broker: i32,
        changes: &[Edit<'_>],
    ) -> Result<(), Failure> {
        let request = Resource::broker(broker).edit(changes);
        self.retrying(|cluster| {
            let result = only(cluster.ask_broker(broker, &request)?.responses)?;
            check_with(result.error_code, &result.error_message)
        })
    }
}
