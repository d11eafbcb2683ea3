//! For each API, a request and the rights that it needs.

use anyhow::Result;
use kafka_protocol::messages::alter_partition_reassignments_request::{
    ReassignablePartition, ReassignableTopic,
};
use kafka_protocol::messages::alter_replica_log_dirs_request::{
    AlterReplicaLogDir, AlterReplicaLogDirTopic,
};
use kafka_protocol::messages::alter_user_scram_credentials_request::ScramCredentialDeletion;
use kafka_protocol::messages::create_partitions_request::CreatePartitionsTopic;
use kafka_protocol::messages::delete_records_request::{
    DeleteRecordsPartition, DeleteRecordsTopic,
};
use kafka_protocol::messages::delete_topics_request::DeleteTopicState;
use kafka_protocol::messages::describe_log_dirs_request::DescribableLogDirTopic;
use kafka_protocol::messages::describe_user_scram_credentials_request::UserName;
use kafka_protocol::messages::fetch_request::ReplicaState;
use kafka_protocol::messages::list_partition_reassignments_request::ListPartitionReassignmentsTopics;
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::offset_delete_request::{
    OffsetDeleteRequestPartition, OffsetDeleteRequestTopic,
};
use kafka_protocol::messages::*;
use skidway_client::cluster::acls::{creation, deletion, listing};
use skidway_client::configs::{Edit, Resource};
use skidway_client::{Topic, Transactor, request};
use skidway_security::acl::Operation::*;
use skidway_security::acl::{Acl, Filter, Operation, ResourceType};
use uuid::Uuid;

use super::Estate;
use super::guests::{allow, on_cluster};
use super::table::Row;
use crate::batches::{plain, transactional};
use crate::differential::probe::Probe;
use crate::differential::scenarios::consumer::{self, Consumer};
use crate::differential::scenarios::member::{self, Member};
use crate::differential::scenarios::transactor::{self, TIMEOUT_MS};
use crate::differential::scenarios::{quorum, text};

const FOLLOWER: BrokerId = BrokerId(7);

pub(super) fn all<'a>(probe: &mut Probe, estate: &'a Estate) -> Result<Vec<Row<'a>>> {
    let parts = [
        records(&estate.topic),
        topics(probe, estate)?,
        settings(&estate.topic),
        groups(probe, estate)?,
        transactions(probe, estate)?,
        cluster(&estate.topic),
        security(),
    ];
    Ok(parts.into_iter().flatten().collect())
}

pub(super) fn on_topic(operation: Operation, topic: &Topic) -> Acl {
    allow(operation, ResourceType::Topic, &topic.name)
}

pub(super) fn on_group(operation: Operation, group: &GroupId) -> Acl {
    allow(operation, ResourceType::Group, group)
}

pub(super) fn on_id(operation: Operation, it: &Transactor) -> Acl {
    allow(operation, ResourceType::TransactionalId, &it.id)
}

/// For a request that is the same at every version.
fn same<R: Clone>(request: R) -> impl Fn(i16) -> R {
    move |_| request.clone()
}

pub(super) fn by_id(topic: &Topic) -> MetadataRequest {
    let topic = MetadataRequestTopic::default().with_name(None).with_topic_id(topic.id);
    MetadataRequest::default().with_topics(Some(vec![topic]))
}

pub(super) fn delete_by_id(topic: &Topic) -> DeleteTopicsRequest {
    let topic = DeleteTopicState::default().with_topic_id(topic.id);
    DeleteTopicsRequest::default().with_topics(vec![topic]).with_timeout_ms(TIMEOUT_MS)
}

pub(super) fn pages(topics: &[&Topic]) -> DescribeTopicPartitionsRequest {
    let named = |topic: &&Topic| {
        describe_topic_partitions_request::TopicRequest::default().with_name(topic.name.clone())
    };
    DescribeTopicPartitionsRequest::default().with_topics(topics.iter().map(named).collect())
}

pub(super) fn forget(group: &GroupId, topics: &[&Topic]) -> OffsetDeleteRequest {
    let topics = topics.iter().map(|topic| {
        let topic = OffsetDeleteRequestTopic::default().with_name(topic.name.clone());
        topic.with_partitions(vec![OffsetDeleteRequestPartition::default()])
    });
    OffsetDeleteRequest::default().with_group_id(group.clone()).with_topics(topics.collect())
}

fn records(topic: &Topic) -> Vec<Row<'_>> {
    let as_follower = |version| {
        let fetch = request::fetch(topic, [(0, 0)]);
        match version {
            ..15 => fetch.with_replica_id(FOLLOWER),
            _ => fetch.with_replica_state(ReplicaState::default().with_replica_id(FOLLOWER)),
        }
    };
    let (offsets, epochs) = (
        request::list_offsets(topic, 0, request::EARLIEST),
        request::offset_for_leader_epoch(topic, 0, 0),
    );
    let deleting = DeleteRecordsTopic::default()
        .with_name(topic.name.clone())
        .with_partitions(vec![DeleteRecordsPartition::default().with_offset(1)]);
    let deleting = DeleteRecordsRequest::default().with_topics(vec![deleting]);
    let producers = describe_producers_request::TopicRequest::default()
        .with_name(topic.name.clone())
        .with_partition_indexes(vec![0]);
    let [read, write, describe] = [Read, Write, Describe].map(|it| [on_topic(it, topic)]);
    let node = [on_cluster(ClusterAction)];
    vec![
        Row::new(&read, same(request::fetch(topic, [(0, 0)]))),
        Row::new(&node, as_follower).about("as a follower"),
        Row::new(&write, same(request::produce(topic, [(0, plain())]))),
        Row::new(&describe, same(offsets.clone())),
        Row::new(&describe, same(offsets.with_replica_id(FOLLOWER))).about("as a follower"),
        Row::new(&describe, same(epochs.clone())),
        Row::new(&node, same(epochs.with_replica_id(FOLLOWER))).about("as a follower"),
        Row::new(&[on_topic(Delete, topic)], same(deleting.with_timeout_ms(TIMEOUT_MS))),
        Row::new(&read, same(DescribeProducersRequest::default().with_topics(vec![producers]))),
    ]
}

fn topics<'a>(probe: &mut Probe, estate: &'a Estate) -> Result<Vec<Row<'a>>> {
    let topic = &estate.topic;
    let [new, other_new, wanted] = ["new", "other-new", "wanted"].map(|it| probe.missing_topic(it));
    let (grown, doomed) = (probe.topic("grown", 1, &[])?, probe.topic("doomed", 1, &[])?);
    let (known_by_id, any) = (probe.topic("known-by-id", 1, &[])?, probe.topic("any", 1, &[])?);
    let creating = |topic: &Topic| same(request::create_topic(&topic.name, 1, &[]));
    let deleting = |topic: Topic| move |version| request::delete_topic(version, &topic.name);
    let growth = CreatePartitionsTopic::default().with_name(grown.name.clone()).with_count(2);
    let growing = CreatePartitionsRequest::default()
        .with_topics(vec![growth.with_assignments(None)])
        .with_timeout_ms(TIMEOUT_MS);
    let describe = [on_topic(Describe, topic)];
    let creator = [on_topic(Describe, &wanted), on_topic(Create, &wanted)];
    Ok(vec![
        Row::new(&describe, same(request::metadata(&[&topic.name]))),
        Row::new(&describe, same(by_id(topic))).about("by id").since(12),
        Row::new(&describe, same(MetadataRequest::default().with_topics(None)))
            .about("of all")
            .since(1),
        // Once, since Kafka creates it in its own time.
        Row::new(&creator, same(request::metadata(&[&wanted.name])))
            .about("that creates")
            .since(13),
        Row::new(&describe, same(pages(&[topic]))),
        Row::new(&describe, same(pages(&[]))).about("of all"),
        Row::new(&[on_topic(Create, &new)], creating(&new)),
        Row::new(&[on_cluster(Create)], creating(&other_new)).about("by the cluster's right"),
        Row::new(&[on_topic(Alter, &grown)], same(growing)),
        Row::new(&[on_topic(Delete, &doomed)], deleting(doomed)),
        Row::new(&[on_topic(Delete, &known_by_id)], same(delete_by_id(&known_by_id)))
            .about("by id")
            .since(6),
        Row::new(&[on_cluster(Delete)], deleting(any)).about("by the cluster's right"),
    ])
}

fn settings(topic: &Topic) -> Vec<Row<'_>> {
    let (own, broker, loggers) =
        (Resource::topic(&topic.name), Resource::broker(1), Resource::loggers(1));
    let (describe, alter) = ([on_cluster(DescribeConfigs)], [on_cluster(AlterConfigs)]);
    let listing = |version| {
        ListConfigResourcesRequest::default().with_resource_types(Vec::from_iter(
            Some(Resource::all_brokers().kind).filter(|_| version > 0),
        ))
    };
    let bytes = |name| [Edit::Set(name, "2000000")];
    vec![
        Row::new(&[on_topic(DescribeConfigs, topic)], same(own.describe(&["cleanup.policy"]))),
        Row::new(&describe, same(broker.describe(&["none"]))).about("of a broker"),
        Row::new(&describe, same(loggers.describe(&["none"]))).about("of loggers"),
        Row::new(&[on_topic(AlterConfigs, topic)], same(own.replace(&[]))),
        Row::new(&alter, same(broker.replace(&[]))).about("of a broker"),
        Row::new(&[on_topic(AlterConfigs, topic)], same(own.edit(&bytes("max.message.bytes")))),
        Row::new(&alter, same(broker.edit(&bytes("message.max.bytes")))).about("of a broker"),
        Row::new(&alter, same(loggers.edit(&[]))).about("of loggers"),
        Row::new(&describe, listing),
    ]
}

fn finding(key_type: i8, key: &str) -> impl Fn(i16) -> FindCoordinatorRequest {
    move |version| {
        let request = FindCoordinatorRequest::default().with_key_type(key_type);
        match version {
            ..4 => request.with_key(text(key)),
            _ => request.with_coordinator_keys(vec![text(key)]),
        }
    }
}

fn groups<'a>(probe: &mut Probe, estate: &'a Estate) -> Result<Vec<Row<'a>>> {
    let Estate { topic, group, consumers, .. } = estate;
    let joined = probe.group("joined")?;
    let stranger = Member::of(group, "a").with_id("stranger").in_generation(1);
    let (read, describe) = ([on_group(Read, group)], [on_group(Describe, group)]);
    let leaver = stranger.clone();
    let joining = Consumer::of(&joined, "a", &[topic]).full();
    let deleting = DeleteGroupsRequest::default().with_groups_names(vec![group.clone()]);
    let committing = Member::of(group, "a").commit_one(topic, 2);
    Ok(vec![
        Row::new(&describe, finding(0, group)),
        Row::new(&read, same(stranger.join_request())),
        Row::new(&read, same(stranger.sync(&[]))),
        Row::new(&read, same(stranger.heartbeat())),
        Row::new(&read, move |version| leaver.leave(version)),
        Row::new(&[on_group(Read, &joined), on_topic(Describe, topic)], same(joining)),
        Row::new(&[on_group(Read, group), on_topic(Read, topic)], same(committing)),
        Row::new(&[on_group(Describe, group), on_topic(Describe, topic)], move |version| {
            member::fetch(version, group, Some(&[(topic, &[0])]))
        }),
        Row::new(&[on_group(Describe, group), on_topic(Describe, topic)], |version| {
            member::fetch(version, group, None)
        })
        .about("of all")
        .since(2),
        Row::new(&describe, same(ListGroupsRequest::default())),
        Row::new(&[on_cluster(Describe)], same(ListGroupsRequest::default()))
            .about("by the cluster's right"),
        Row::new(&describe, same(member::describe(&[group]))),
        Row::new(
            &[on_group(Describe, consumers), on_topic(Describe, topic)],
            same(consumer::describe(&[consumers])),
        ),
        Row::new(&[on_group(Delete, group), on_topic(Read, topic)], same(forget(group, &[topic]))),
        Row::new(&[on_group(Delete, group)], same(deleting)),
    ])
}

fn transactions<'a>(probe: &mut Probe, estate: &'a Estate) -> Result<Vec<Row<'a>>> {
    let Estate { topic, consumers: group, transactor: it, .. } = estate;
    let new = transactor::unknown(probe, "y")?;
    // It has no coordinator's word, so nothing that it is allowed changes anything.
    let lost = Transactor {
        producer_id: ProducerId(1 << 40),
        epoch: 1,
        ..transactor::unknown(probe, "z")?
    };
    let (write, describe) = (on_id(Write, &lost), [on_id(Describe, it)]);
    let (to_topic, from_group) = (on_topic(Write, topic), on_group(Read, group));
    let (adding, idempotent) =
        (|version| it.add(version, topic, &[0]), request::init_producer_id());
    let producing = lost.produce(topic, [(0, transactional(&lost, 0))]);
    let offsets = [write.clone(), from_group.clone(), on_topic(Read, topic)];
    let abort = same(lost.abort_in(topic, 9, 0));
    Ok(vec![
        Row::new(&describe, finding(1, &it.id)).about("of a transaction").since(1),
        Row::new(&[on_id(Write, &new)], same(new.init(TIMEOUT_MS))),
        Row::new(&[on_cluster(IdempotentWrite)], same(idempotent)).about("with no id"),
        Row::new(&[on_id(Write, it), to_topic.clone()], adding).until(3),
        Row::new(&[on_cluster(ClusterAction)], adding).about("as a broker").since(4),
        Row::new(&[write.clone(), to_topic], same(producing)).about("in a transaction"),
        Row::new(&[write.clone(), from_group], same(lost.add_offsets(group))),
        Row::new(&offsets, same(lost.commit_offset(group, topic, 9, 1))),
        Row::new(&[write], same(lost.end(true))),
        Row::new(&[on_cluster(ClusterAction)], abort).or(Alter),
        Row::new(&[on_cluster(Alter)], same(lost.abort_in(topic, 9, 0)))
            .about("as an operator")
            .or(ClusterAction),
        Row::new(&describe, same(it.describe())),
        Row::new(&describe, same(ListTransactionsRequest::default())),
    ])
}

fn cluster(topic: &Topic) -> Vec<Row<'_>> {
    let (describe, alter) = ([on_cluster(Describe)], [on_cluster(Alter)]);
    let name = || topic.name.clone();
    let operations =
        DescribeClusterRequest::default().with_include_cluster_authorized_operations(true);
    let sized = DescribableLogDirTopic::default().with_topic(name()).with_partitions(vec![0]);
    let moved = AlterReplicaLogDirTopic::default().with_name(name()).with_partitions(vec![0]);
    let dir = AlterReplicaLogDir::default().with_path(text("/none")).with_topics(vec![moved]);
    let listed = ListPartitionReassignmentsTopics::default()
        .with_name(name())
        .with_partition_indexes(vec![0]);
    let target = ReassignablePartition::default().with_replicas(Some(vec![BrokerId(1)]));
    let reassigned = ReassignableTopic::default().with_name(name()).with_partitions(vec![target]);
    let elected = elect_leaders_request::TopicPartitions::default()
        .with_topic(name())
        .with_partitions(vec![0]);
    let voter = RemoveRaftVoterRequest::default()
        .with_cluster_id(Some(text("other")))
        .with_voter_id(9)
        .with_voter_directory_id(Uuid::from_u128(9));
    vec![
        Row::new(&describe, same(operations)),
        Row::new(&describe, same(DescribeLogDirsRequest::default().with_topics(Some(vec![sized])))),
        Row::new(&alter, same(AlterReplicaLogDirsRequest::default().with_dirs(vec![dir]))),
        Row::new(
            &describe,
            same(ListPartitionReassignmentsRequest::default().with_topics(Some(vec![listed]))),
        ),
        Row::new(
            &alter,
            same(AlterPartitionReassignmentsRequest::default().with_topics(vec![reassigned])),
        ),
        Row::new(
            &alter,
            same(ElectLeadersRequest::default().with_topic_partitions(Some(vec![elected]))),
        ),
        Row::new(&alter, same(UnregisterBrokerRequest::default().with_broker_id(FOLLOWER))),
        Row::new(&describe, same(quorum::about("other", 0))),
        Row::new(&alter, same(voter)),
    ]
}

fn security() -> Vec<Row<'static>> {
    use alter_client_quotas_request::{EntityData, EntryData, OpData};

    let (describe, alter) = ([on_cluster(Describe)], [on_cluster(Alter)]);
    let acl = allow(Read, ResourceType::Topic, "nowhere");
    let filter = Filter { name: Some(acl.name.to_string()), ..Filter::default() };
    let nothing = Filter { name: Some("nothing".into()), ..Filter::default() };
    let user =
        EntityData::default().with_entity_type(text("user")).with_entity_name(Some(text("u")));
    let rate = OpData::default().with_key(text("producer_byte_rate")).with_value(1e6);
    let quota = EntryData::default().with_entity(vec![user]).with_ops(vec![rate]);
    let quotas =
        AlterClientQuotasRequest::default().with_entries(vec![quota]).with_validate_only(true);
    let users = Some(vec![UserName::default().with_name(text("u"))]);
    let credential = ScramCredentialDeletion::default().with_name(text("u")).with_mechanism(1);
    let software = ApiVersionsRequest::default()
        .with_client_software_name(text("test"))
        .with_client_software_version(text("1"));
    vec![
        Row::trimmed(&[], same(software), |response| {
            *response = ApiVersionsResponse::default().with_error_code(response.error_code)
        }),
        Row::new(&[], same(SaslHandshakeRequest::default().with_mechanism(text("PLAIN")))),
        Row::new(&[], same(SaslAuthenticateRequest::default())),
        Row::new(&describe, same(listing(&nothing))),
        Row::new(&alter, same(CreateAclsRequest::default().with_creations(vec![creation(&acl)]))),
        Row::new(&alter, same(DeleteAclsRequest::default().with_filters(vec![deletion(&filter)]))),
        Row::new(&[on_cluster(DescribeConfigs)], same(DescribeClientQuotasRequest::default())),
        Row::new(&[on_cluster(AlterConfigs)], same(quotas)),
        Row::new(&describe, same(DescribeUserScramCredentialsRequest::default().with_users(users))),
        Row::new(
            &alter,
            same(AlterUserScramCredentialsRequest::default().with_deletions(vec![credential])),
        ),
    ]
}
