//! The requests by which tools look at a cluster.

use anyhow::Result;
use kafka_protocol::messages::create_acls_request::AclCreation;
use kafka_protocol::messages::describe_client_quotas_request::ComponentData;
use kafka_protocol::messages::describe_log_dirs_request::DescribableLogDirTopic;
use kafka_protocol::messages::describe_topic_partitions_request::{Cursor, TopicRequest};
use kafka_protocol::messages::describe_user_scram_credentials_request::UserName;
use kafka_protocol::messages::{
    CreateAclsRequest, DeleteAclsRequest, DescribeAclsRequest, DescribeClientQuotasRequest,
    DescribeClusterRequest, DescribeLogDirsRequest, DescribeProducersRequest,
    DescribeTopicPartitionsRequest, DescribeUserScramCredentialsRequest,
    ListPartitionReassignmentsRequest, describe_producers_request,
};
use skidway_client::cluster::acls::deletion;
use skidway_security::acl::Filter;

use super::text;
use crate::batches::{plain, sequenced};
use crate::differential::probe::Probe;

scenarios!(describe: cluster, log_dirs, pages, producers, what_there_is_none_of);

fn cluster(probe: &mut Probe) -> Result<()> {
    let request = DescribeClusterRequest::default;
    probe.ask_all("plainly", &request())?;
    probe
        .ask_all("with operations", &request().with_include_cluster_authorized_operations(true))?;
    probe.ask("with fenced brokers", &request().with_include_fenced_brokers(true))?;
    for kind in [0, 2, 3] {
        probe.ask_at(
            &format!("endpoint type {kind}"),
            1..=2,
            &request().with_endpoint_type(kind),
        )?;
    }
    Ok(())
}

fn log_dirs(probe: &mut Probe) -> Result<()> {
    let topic = probe.topic("t", 3, &[])?;
    probe.fill(&topic, 0, &[plain(), plain()])?;
    probe.fill(&topic, 2, &[plain()])?;
    let about = |topics: &[(&str, &[i32])]| {
        let topics = topics.iter().map(|&(name, partitions)| {
            DescribableLogDirTopic::default()
                .with_topic(text(name))
                .with_partitions(partitions.into())
        });
        DescribeLogDirsRequest::default().with_topics(Some(topics.collect()))
    };
    probe.ask_all("some partitions", &about(&[(&topic.name, &[0, 1, 7, -1])]))?;
    probe.ask("repeats", &about(&[(&topic.name, &[2, 2]), (&topic.name, &[0, 2])]))?;
    probe.ask("no partitions", &about(&[(&topic.name, &[])]))?;
    probe.ask("a missing topic", &about(&[(&probe.name("missing"), &[0])]))?;
    probe.ask("no topics", &about(&[]))?;
    probe.ask_about("all topics", 4, &about(&[]).with_topics(None), |mut response| {
        response.results[0].topics.retain(|found| found.name == topic.name);
        response
    })
}

fn pages(probe: &mut Probe) -> Result<()> {
    for (name, partitions) in [("a", 3), ("c", 1), ("d", 2)] {
        probe.topic(name, partitions, &[])?;
    }
    let prefix = probe.name("");
    let page = |names: &str, limit, from: Option<(&str, i32)>| {
        let topic = |name| TopicRequest::default().with_name(text(&format!("{prefix}{name}")));
        let cursor = from.map(|(name, index)| {
            Cursor::default()
                .with_topic_name(text(&format!("{prefix}{name}")))
                .with_partition_index(index)
        });
        DescribeTopicPartitionsRequest::default()
            .with_topics(names.chars().map(topic).collect())
            .with_response_partition_limit(limit)
            .with_cursor(cursor)
    };
    let cases = [
        ("out of order, and twice", page("dcac", 100, None)),
        ("missing and illegal", page("b/c", 100, None)),
        ("cut inside a topic", page("acd", 2, None)),
        ("cut between topics", page("acd", 3, None)),
        ("cut before a missing one", page("abc", 3, None)),
        ("just fitting", page("acd", 6, None)),
        ("a limit of 0", page("a", 0, None)),
        ("a negative limit", page("a", -1, None)),
        ("from inside a topic", page("acd", 3, Some(("a", 2)))),
        ("from a later topic", page("acd", 9, Some(("c", 0)))),
        ("from the end of one", page("ac", 9, Some(("a", 3)))),
        ("from far past it", page("ac", 9, Some(("a", 1000)))),
        ("from a negative index", page("ac", 9, Some(("a", -1)))),
        ("from a topic not asked for", page("ad", 9, Some(("c", 0)))),
        ("all, from inside a topic", page("", 3, Some(("a", 2)))),
        ("all, from a missing topic", page("", 2, Some(("b", 1)))),
    ];
    cases.iter().try_for_each(|(label, request)| probe.ask(label, request))
}

fn producers(probe: &mut Probe) -> Result<()> {
    let topic = probe.topic("t", 2, &[])?;
    probe.fill(
        &topic,
        0,
        &[sequenced(7, 0, 0), plain(), sequenced(8, 3, 0), sequenced(7, 0, 2)],
    )?;
    let about = |name: &str, partitions: &[i32]| {
        let topic = describe_producers_request::TopicRequest::default().with_name(text(name));
        DescribeProducersRequest::default()
            .with_topics(vec![topic.with_partition_indexes(partitions.into())])
    };
    probe.ask("two producers, and none", &about(&topic.name, &[0, 1]))?;
    probe.ask("missing partitions", &about(&topic.name, &[-1, 2]))?;
    probe.ask("no partitions", &about(&topic.name, &[]))?;
    probe.ask("a missing topic", &about(&probe.name("missing"), &[0]))?;
    probe.ask("an illegal name", &about("a/b", &[0]))?;
    probe.ask_about("a partition twice", 0, &about(&topic.name, &[1, 1]), |response| {
        response.topics[0].partitions.len()
    })
}

fn what_there_is_none_of(probe: &mut Probe) -> Result<()> {
    const ANY: i8 = 1;
    const ANY_NAME: i8 = 2;
    probe.ask_all(
        "reassignments",
        &ListPartitionReassignmentsRequest::default().with_topics(None),
    )?;
    let acls = DescribeAclsRequest::default()
        .with_resource_type_filter(ANY)
        .with_pattern_type_filter(ANY)
        .with_operation(ANY)
        .with_permission_type(ANY);
    probe.ask_all("ACLs", &acls)?;
    let acl = AclCreation::default()
        .with_resource_type(2)
        .with_resource_name(text("t"))
        .with_principal(text("User:a"))
        .with_host(text("*"))
        .with_operation(2)
        .with_permission_type(3);
    probe.ask_all("a new ACL", &CreateAclsRequest::default().with_creations(vec![acl]))?;
    let filters = vec![deletion(&Filter::default())];
    probe.ask_all("deleting ACLs", &DeleteAclsRequest::default().with_filters(filters))?;

    let users = ComponentData::default()
        .with_entity_type(text("user"))
        .with_match_type(ANY_NAME)
        .with_match(None);
    probe.ask_all("quotas", &DescribeClientQuotasRequest::default())?;
    probe.ask_all(
        "users' quotas",
        &DescribeClientQuotasRequest::default().with_components(vec![users]),
    )?;

    let credentials = |users| DescribeUserScramCredentialsRequest::default().with_users(users);
    probe.ask_all("credentials", &credentials(None))?;
    probe.ask_all("a user's", &credentials(Some(vec![UserName::default().with_name(text("u"))])))
}
