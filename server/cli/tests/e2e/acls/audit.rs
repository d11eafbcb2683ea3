//! Which denials and changes reach the audit log.

use kafka_protocol::messages::alter_partition_reassignments_request::{
    ReassignablePartition, ReassignableTopic,
};
use kafka_protocol::messages::alter_replica_log_dirs_request::{
    AlterReplicaLogDir, AlterReplicaLogDirTopic,
};
use kafka_protocol::messages::create_partitions_request::CreatePartitionsTopic;
use kafka_protocol::messages::delete_records_request::{
    DeleteRecordsPartition, DeleteRecordsTopic,
};
use kafka_protocol::messages::offset_commit_request::OffsetCommitRequestTopic;
use kafka_protocol::messages::offset_delete_request::OffsetDeleteRequestTopic;
use kafka_protocol::messages::*;
use serde_json::{Value, json};
use skidway_client::configs::{Edit, Resource};
use skidway_client::{Transactor, request};
use skidway_harness::Broker;
use skidway_security::acl::Operation::{All, Describe};
use skidway_security::acl::{Acl, PatternType};

use super::{allow, create, delete, deny, setup};
use crate::rig::{Client, start, wait_until};

const LAST: &str = "the-last-change";

/// Those of one kind so far, each as the values of these fields. A last change shows that all
/// before it have been written.
fn events(broker: &Broker, client: &mut Client, kind: &str, fields: &[&str]) -> Vec<Value> {
    client.create(LAST, 1, &[]);
    wait_until("the log is written", || broker.stderr().contains(&format!("Topic:{LAST}")));
    let log = broker.stderr();
    let lines = log.lines().take_while(|line| !line.contains(&format!("Topic:{LAST}")));
    let lines = lines.filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let wanted = lines.filter(|line| line["event"] == kind);
    wanted.map(|line| fields.iter().map(|&field| line[field].clone()).collect()).collect()
}

#[test]
fn denials_are_listed_up_to_a_limit_and_what_a_list_hides_is_not() {
    let (broker, mut client) = start(setup());
    let topic = client.create("t", 3, &[]);
    let all_x = Acl { pattern_type: PatternType::Prefixed, ..deny(All, "x") };
    create(&mut client, &[deny(All, "t"), all_x]);
    assert_eq!(client.topic_names(), [""; 0]);
    client.ask(&request::fetch(&topic, [(0, 0), (1, 0), (2, 0)]));
    let names = Vec::from_iter((0..5000).map(|number| format!("x{number:04}")));
    client.ask(&request::metadata(&Vec::from_iter(names.iter().map(String::as_str))));

    let mut expected = vec![json!(["Fetch", "Read", "Topic", "t"])];
    expected.extend(names[..20].iter().map(|name| json!(["Metadata", "Describe", "Topic", name])));
    expected.push(json!(["Metadata", "Any", "Unlisted", "4980"]));
    let fields = ["api", "operation", "resource_type", "resource"];
    assert_eq!(events(&broker, &mut client, "denial", &fields), expected);
}

#[test]
fn each_change_is_listed_once_and_a_refused_or_only_validated_one_is_not() {
    let (broker, mut client) = start(setup().set("offsets.topic.num.partitions", 1));
    let (own, group) = (Resource::topic("t"), GroupId("g".into()));
    let setting = [Edit::Delete("made.up"), Edit::Set("retention.ms", "7")];
    client.ask(&request::create_topic("t", 1, &[]).with_validate_only(true));
    let topic = client.create("t", 1, &[("segment.ms", "9000")]);
    let name = || topic.name.clone();
    client.ask(&request::create_topic("t", 1, &[]));
    client.ask(&request::metadata(&["used"]));

    let growth = CreatePartitionsTopic::default().with_name(name()).with_count(2);
    let growing =
        CreatePartitionsRequest::default().with_topics(vec![growth.with_assignments(None)]);
    for validate_only in [true, false] {
        client.ask(&growing.clone().with_validate_only(validate_only));
        client.ask(&own.edit(&setting).with_validate_only(validate_only));
        let level = Resource::loggers(1).edit(&[Edit::Set("root", "WARN")]);
        client.ask(&level.with_validate_only(validate_only));
    }
    client.ask(&Resource::all_brokers().replace(&[("log.retention.ms", "8")]));
    client.ask(&Resource::broker(1).edit(&[Edit::Set("sasl.jaas.config", "hunter2")]));

    create(&mut client, &[allow(Describe, "other"), allow(Describe, "other")]);
    delete(&mut client, Describe);
    let records = DeleteRecordsTopic::default()
        .with_name(name())
        .with_partitions(vec![DeleteRecordsPartition::default()]);
    client.ask(&DeleteRecordsRequest::default().with_topics(vec![records]).with_timeout_ms(60_000));
    let target = ReassignablePartition::default().with_replicas(Some(vec![BrokerId(1)]));
    let moved = ReassignableTopic::default().with_name(name()).with_partitions(vec![target]);
    client.ask(&AlterPartitionReassignmentsRequest::default().with_topics(vec![moved]));
    let log_dir = broker.setup().log_dir().display().to_string();
    let moved = AlterReplicaLogDirTopic::default().with_name(name()).with_partitions(vec![0]);
    let dir = AlterReplicaLogDir::default().with_path(log_dir.clone().into());
    client
        .ask(&AlterReplicaLogDirsRequest::default().with_dirs(vec![dir.with_topics(vec![moved])]));
    let hanging = Transactor { producer_id: ProducerId(5), epoch: 0, ..Transactor::named("x") };
    client.ask(&hanging.abort_in(&topic, 0, 0));

    client.ask(&FindCoordinatorRequest::default().with_coordinator_keys(vec![group.0.clone()]));
    let offsets = OffsetCommitRequestTopic::default().with_name(name());
    let commit = OffsetCommitRequest::default()
        .with_group_id(group.clone())
        .with_topics(vec![offsets.with_partitions(vec![Default::default()])]);
    let committed =
        |client: &mut Client| client.ask(&commit).topics[0].partitions[0].error_code == 0;
    wait_until("the group has an offset", || committed(&mut client));
    let offsets = OffsetDeleteRequestTopic::default().with_name(name());
    let offsets = vec![offsets.with_partitions(vec![Default::default()])];
    client.ask(&OffsetDeleteRequest::default().with_group_id(group.clone()).with_topics(offsets));
    assert!(committed(&mut client));
    let groups = vec![group, GroupId("missing".into())];
    client.ask(&DeleteGroupsRequest::default().with_groups_names(groups));
    let entity = alter_client_quotas_request::EntityData::default().with_entity_type("user".into());
    let rate = alter_client_quotas_request::OpData::default().with_key("producer_byte_rate".into());
    let quota = alter_client_quotas_request::EntryData::default()
        .with_entity(vec![entity.with_entity_name(Some("ann".into()))])
        .with_ops(vec![rate.with_value(9.0)]);
    client.ask(&AlterClientQuotasRequest::default().with_entries(vec![quota]));
    client.delete(&topic);

    let changes = events(&broker, &mut client, "change", &["api", "resource", "details"]);
    let edit = |setting, value| json!([{ "setting": setting, "edit": "set", "value": value }]);
    let expected = [
        ("CreateTopics", "Topic:t", "settings", json!({ "segment.ms": "9000" })),
        ("Metadata", "Topic:used", "partitions", json!(1)),
        ("CreatePartitions", "Topic:t", "partitions", json!(2)),
        ("IncrementalAlterConfigs", "Topic:t", "edits", edit("retention.ms", "7")),
        ("IncrementalAlterConfigs", "BrokerLogger:1", "edits", edit("root", "WARN")),
        ("AlterConfigs", "Broker:*", "edits", edit("log.retention.ms", "8")),
        ("CreateAcls", "Topic:other", "operation", json!("Describe")),
        ("DeleteAcls", "Topic:other", "principal", json!("User:ANONYMOUS")),
        ("DeleteRecords", "Topic:t", "partitions", json!([{ "partition": 0, "before": 0 }])),
        (
            "AlterPartitionReassignments",
            "Topic:t",
            "moves",
            json!([{ "partition": 0, "replicas": [1] }]),
        ),
        ("AlterReplicaLogDirs", "Topic:t", "log_dir", json!(log_dir)),
        ("WriteTxnMarkers", "Topic:t", "producer_id", json!(5)),
        ("FindCoordinator", "Topic:__consumer_offsets", "partitions", json!(1)),
        ("OffsetDelete", "Group:g", "topics", json!(["t"])),
        ("DeleteGroups", "Group:g", "topics", Value::Null),
        ("AlterClientQuotas", r#"user="ann""#, "producer_byte_rate", json!(9.0)),
        ("DeleteTopics", "Topic:t", "partitions", Value::Null),
    ];
    assert_eq!(changes.len(), expected.len(), "{changes:#?}");
    for (change, (api, resource, field, value)) in changes.iter().zip(expected) {
        assert_eq!(
            [&change[0], &change[1], &change[2][field]],
            [&json!(api), &json!(resource), &value]
        );
    }
    assert!(!broker.stderr().contains("hunter2"));
}
