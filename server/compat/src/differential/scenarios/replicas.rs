//! Elections, reassignments and unregistering, as far as one broker can show them.

use anyhow::Result;
use kafka_protocol::messages::alter_partition_reassignments_request::{
    ReassignablePartition, ReassignableTopic,
};
use kafka_protocol::messages::alter_replica_log_dirs_request::{
    AlterReplicaLogDir, AlterReplicaLogDirTopic,
};
use kafka_protocol::messages::elect_leaders_request::TopicPartitions;
use kafka_protocol::messages::list_partition_reassignments_request::ListPartitionReassignmentsTopics;
use kafka_protocol::messages::{
    AlterPartitionReassignmentsRequest, AlterReplicaLogDirsRequest, BrokerId,
    DescribeLogDirsRequest, ElectLeadersRequest, ListPartitionReassignmentsRequest,
    UnregisterBrokerRequest,
};

use super::text;
use crate::differential::probe::{Probe, versions};

// The setting only gets the scenario brokers of its own, since Kafka's is no use afterwards.
scenarios!(replicas: elections, reassignments, directories, unregistering { "num.partitions" = "1" });

fn elections(probe: &mut Probe) -> Result<()> {
    let (name, missing) = (probe.topic("t", 2, &[])?.name, probe.name("missing"));
    let of = |name: &str, partitions: &[i32]| {
        TopicPartitions::default().with_topic(text(name)).with_partitions(partitions.into())
    };
    let electing = |topics| ElectLeadersRequest::default().with_topic_partitions(topics);
    let some =
        electing(Some(vec![of(&name, &[1, 0, 2, -1, 0]), of(&missing, &[0]), of("a/b", &[0])]));
    probe.ask_all("preferred", &some)?;
    probe.ask_at("unclean", 1..=2, &some.clone().with_election_type(1))?;
    probe.ask_at("an unknown type", 1..=2, &some.with_election_type(2))?;
    probe.ask_all("no topics", &electing(Some(vec![])))?;
    probe.ask("no partitions", &electing(Some(vec![of(&name, &[]), of(&missing, &[])])))?;
    for version in versions::<ElectLeadersRequest>() {
        probe.ask_about("all", version, &electing(None), |mut response| {
            response.replica_election_results.retain(|result| result.topic == name);
            response
        })?;
    }
    Ok(())
}

fn reassignments(probe: &mut Probe) -> Result<()> {
    let (name, missing) = (probe.topic("t", 2, &[])?.name, probe.name("missing"));
    let of = |name: &str, moves: &[(i32, Option<&[i32]>)]| {
        let partitions = moves.iter().map(|&(index, target)| {
            ReassignablePartition::default()
                .with_partition_index(index)
                .with_replicas(target.map(|ids| ids.iter().copied().map(BrokerId).collect()))
        });
        ReassignableTopic::default().with_name(text(name)).with_partitions(partitions.collect())
    };
    let moving = |topics| AlterPartitionReassignmentsRequest::default().with_topics(topics);
    for (label, topics) in [
        ("no topics", vec![]),
        ("no partitions", vec![of(&name, &[]), of(&missing, &[])]),
        ("to where it is", vec![of(&name, &[(1, Some(&[1])), (0, Some(&[1]))])]),
        ("cancelling nothing", vec![of(&name, &[(0, None)])]),
        ("a missing topic", vec![of(&missing, &[(0, Some(&[1])), (1, None)])]),
        ("missing partitions", vec![of(&name, &[(2, Some(&[1])), (-1, None)])]),
        ("no replicas", vec![of(&name, &[(0, Some(&[]))])]),
        ("a broker twice", vec![of(&name, &[(0, Some(&[1, 1]))])]),
        ("unknown brokers", vec![of(&name, &[(0, Some(&[2])), (1, Some(&[-1]))])]),
        ("a topic twice", vec![of(&name, &[(0, Some(&[1]))]), of(&name, &[(0, None)])]),
    ] {
        probe.ask_all(label, &moving(topics))?;
    }
    let keeping = moving(vec![of(&name, &[(0, Some(&[1])), (1, Some(&[1, 2]))])]);
    probe.ask("keeping the factor", &keeping.with_allow_replication_factor_change(false))?;

    let listed = [&**name, &missing].map(|name| {
        ListPartitionReassignmentsTopics::default()
            .with_name(text(name))
            .with_partition_indexes(vec![0, 9])
    });
    let listing = ListPartitionReassignmentsRequest::default().with_topics(Some(listed.into()));
    probe.ask_all("afterwards", &listing)
}

fn directories(probe: &mut Probe) -> Result<()> {
    let (name, missing) = (probe.topic("t", 2, &[])?.name, probe.name("missing"));
    let own = probe.unnoted(&DescribeLogDirsRequest::default())?.results.remove(0).log_dir;
    let moving = |path: &str, name: &str, partitions: &[i32]| {
        let topic = AlterReplicaLogDirTopic::default()
            .with_name(text(name))
            .with_partitions(partitions.into());
        let dir = AlterReplicaLogDir::default().with_path(text(path)).with_topics(vec![topic]);
        AlterReplicaLogDirsRequest::default().with_dirs(vec![dir])
    };
    probe.ask_all("nothing", &AlterReplicaLogDirsRequest::default())?;
    probe.ask_all("to where it is", &moving(&own, &name, &[1, 0, 1]))?;
    probe.ask("an unknown directory", &moving("/none", &name, &[0]))?;
    probe.ask("a relative path", &moving("data", &name, &[0]))?;
    probe.ask("a missing partition", &moving(&own, &name, &[2]))?;
    probe.ask("a missing topic", &moving(&own, &missing, &[0]))
}

fn unregistering(probe: &mut Probe) -> Result<()> {
    for (label, id) in [("an unknown broker", 2), ("a negative id", -1), ("itself", 1)] {
        probe.ask_all(label, &UnregisterBrokerRequest::default().with_broker_id(BrokerId(id)))?;
    }
    Ok(())
}
