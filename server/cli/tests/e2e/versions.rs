//! ApiVersions, and every version of every API that it advertises.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use bytes::Bytes;
use kafka_protocol::ResponseError::UnsupportedVersion;
use kafka_protocol::messages::{
    self, ApiVersionsRequest, ApiVersionsResponse, CreateTopicsRequest, DeleteTopicsRequest,
    FetchRequest, FindCoordinatorRequest, InitProducerIdRequest, ListOffsetsRequest,
    MetadataRequest, OffsetForLeaderEpochRequest, ProduceRequest,
};
use kafka_protocol::protocol::Request;
use skidway_client::{Pending, request, wire};

use crate::rig::{Client, batches, newest, outcome, setup, start, versions};

fn api_versions() -> ApiVersionsRequest {
    ApiVersionsRequest::default()
        .with_client_software_name("tests".into())
        .with_client_software_version("1.0".into())
}

fn ranges(response: &ApiVersionsResponse) -> BTreeMap<i16, RangeInclusive<i16>> {
    response.api_keys.iter().map(|api| (api.api_key, api.min_version..=api.max_version)).collect()
}

/// A frame encoded at version `encoded`, with a header that claims `claimed`.
fn mislabelled<R: Request>(request: &R, encoded: i16, claimed: i16) -> Bytes {
    let mut frame = wire::encode(77, encoded, request).unwrap().to_vec();
    frame[6..8].copy_from_slice(&claimed.to_be_bytes());
    frame.into()
}

#[test]
fn exactly_the_working_apis_are_advertised_in_whole_ranges() {
    fn whole<R: Request>() -> (i16, RangeInclusive<i16>) {
        (R::KEY, versions::<R>())
    }
    let expected = BTreeMap::from([
        // Older librdkafka compresses only if it sees v0 here.
        (ProduceRequest::KEY, 0..=newest::<ProduceRequest>()),
        whole::<FetchRequest>(),
        whole::<ListOffsetsRequest>(),
        whole::<MetadataRequest>(),
        // And it compresses with lz4 only if it sees this.
        whole::<FindCoordinatorRequest>(),
        whole::<ApiVersionsRequest>(),
        whole::<CreateTopicsRequest>(),
        whole::<DeleteTopicsRequest>(),
        whole::<InitProducerIdRequest>(),
        whole::<OffsetForLeaderEpochRequest>(),
        whole::<messages::OffsetCommitRequest>(),
        whole::<messages::OffsetFetchRequest>(),
        whole::<messages::JoinGroupRequest>(),
        whole::<messages::HeartbeatRequest>(),
        whole::<messages::LeaveGroupRequest>(),
        whole::<messages::SyncGroupRequest>(),
        whole::<messages::DescribeGroupsRequest>(),
        whole::<messages::ListGroupsRequest>(),
        whole::<messages::DeleteGroupsRequest>(),
        whole::<messages::OffsetDeleteRequest>(),
        whole::<messages::ConsumerGroupHeartbeatRequest>(),
        whole::<messages::ConsumerGroupDescribeRequest>(),
        whole::<messages::DeleteRecordsRequest>(),
        whole::<messages::DescribeConfigsRequest>(),
        whole::<messages::AlterConfigsRequest>(),
        whole::<messages::IncrementalAlterConfigsRequest>(),
        whole::<messages::ListConfigResourcesRequest>(),
        whole::<messages::CreatePartitionsRequest>(),
        whole::<messages::DescribeClusterRequest>(),
        whole::<messages::DescribeLogDirsRequest>(),
        whole::<messages::DescribeTopicPartitionsRequest>(),
        whole::<messages::DescribeProducersRequest>(),
        whole::<messages::ListPartitionReassignmentsRequest>(),
        whole::<messages::AlterPartitionReassignmentsRequest>(),
        whole::<messages::ElectLeadersRequest>(),
        whole::<messages::UnregisterBrokerRequest>(),
        whole::<messages::AlterReplicaLogDirsRequest>(),
        whole::<messages::DescribeQuorumRequest>(),
        whole::<messages::RemoveRaftVoterRequest>(),
        whole::<messages::AddPartitionsToTxnRequest>(),
        whole::<messages::AddOffsetsToTxnRequest>(),
        whole::<messages::EndTxnRequest>(),
        whole::<messages::WriteTxnMarkersRequest>(),
        whole::<messages::TxnOffsetCommitRequest>(),
        whole::<messages::DescribeTransactionsRequest>(),
        whole::<messages::ListTransactionsRequest>(),
        whole::<messages::DescribeAclsRequest>(),
        whole::<messages::SaslHandshakeRequest>(),
        whole::<messages::SaslAuthenticateRequest>(),
        whole::<messages::CreateAclsRequest>(),
        whole::<messages::DeleteAclsRequest>(),
        whole::<messages::AlterClientQuotasRequest>(),
        whole::<messages::AlterUserScramCredentialsRequest>(),
        whole::<messages::DescribeClientQuotasRequest>(),
        whole::<messages::DescribeUserScramCredentialsRequest>(),
    ]);
    let (_broker, mut client) = start(setup());
    for version in versions::<ApiVersionsRequest>() {
        let response = client.call(version, &api_versions()).unwrap();
        assert_eq!(outcome(response.error_code), Ok(()));
        assert_eq!(ranges(&response), expected, "v{version}");

        // Others change what clients send.
        let features: &[_] = if version < 3 {
            &[]
        } else {
            &["group.version", "metadata.version", "transaction.version"]
        };
        let supported = response.supported_features.iter().map(|feature| feature.name.as_str());
        let finalized = response.finalized_features.iter().map(|feature| feature.name.as_str());
        assert_eq!([Vec::from_iter(supported), Vec::from_iter(finalized)], [features; 2]);
    }
}

#[test]
fn a_newer_client_is_told_our_range_in_v0_and_stays_connected() {
    let (_broker, mut client) = start(setup());
    client.send_raw(&mislabelled(&api_versions(), 3, 99)).unwrap();
    let response = client.answer(Pending::<ApiVersionsRequest>::new(77, 0));
    assert_eq!(outcome(response.error_code), Err(UnsupportedVersion));
    assert_eq!(ranges(&response)[&ApiVersionsRequest::KEY], versions::<ApiVersionsRequest>());

    assert_eq!(outcome(client.ask(&api_versions()).error_code), Ok(()));
}

#[test]
fn metadata_v0_may_follow_api_versions_in_the_same_packet() {
    let (_broker, mut client) = start(setup());
    let first = wire::encode(1, 0, &api_versions()).unwrap();
    let second = wire::encode(2, 0, &request::metadata(&[])).unwrap();
    client.send_raw(&[first, second].concat()).unwrap();

    assert_eq!(outcome(client.answer(Pending::<ApiVersionsRequest>::new(1, 0)).error_code), Ok(()));
    assert_eq!(client.answer(Pending::<MetadataRequest>::new(2, 0)).brokers.len(), 1);
}

#[test]
fn produce_is_refused_below_v3_and_above_the_newest() {
    let (broker, mut client) = start(setup());
    let topic = client.create("events", 1, &[]);
    let produce = request::produce(&topic, [(0, batches::sized(10))]);
    for claimed in [-1, 0, 1, 2, 99] {
        let frame = mislabelled(&produce, 3, claimed);
        Client::of(&broker).assert_closed_by(&frame, &format!("Produce v{claimed}"));
    }
    assert_eq!(client.end_offset(&topic, 0), 0);
}

#[test]
fn every_version_of_the_data_apis_works_without_asking_first() {
    let (broker, mut admin) = start(setup());
    let topic = admin.create("events", 1, &[]);
    let mut client = Client::of(&broker);

    let mut sent = Vec::new();
    for version in versions::<ProduceRequest>() {
        let batch = batches::sized(10);
        let response = client.call(version, &request::produce(&topic, [(0, batch.clone())]));
        assert_eq!(Client::base_offsets(response.unwrap()), [Ok(sent.len() as i64)], "v{version}");
        sent.push(batch);
    }
    let end = sent.len() as i64;

    for version in versions::<FetchRequest>() {
        let response = client.call(version, &request::fetch(&topic, [(0, 0)])).unwrap();
        match &response.responses[0] {
            named if version < 13 => assert_eq!(named.topic, topic.name),
            by_id => assert_eq!(by_id.topic_id, topic.id),
        }
        let data = Client::partitions(response).remove(0);
        assert_eq!(data.high_watermark, end, "v{version}");
        batches::assert_same(&batches::fetched(&data), &sent);
    }
    for version in versions::<ListOffsetsRequest>() {
        let response = client.call(version, &request::list_offsets(&topic, 0, request::LATEST));
        assert_eq!(response.unwrap().topics[0].partitions[0].offset, end, "v{version}");
    }
    for version in versions::<OffsetForLeaderEpochRequest>() {
        let response = client.call(version, &request::offset_for_leader_epoch(&topic, 0, 0));
        assert_eq!(response.unwrap().topics[0].partitions[0].end_offset, end, "v{version}");
    }
}

#[test]
fn every_version_of_the_control_apis_works_without_asking_first() {
    let (_broker, mut client) = start(setup());
    client.create("events", 2, &[]);
    let first_id = client.producer_id();

    for version in versions::<MetadataRequest>() {
        let response = client.call(version, &request::metadata(&["events"])).unwrap();
        assert_eq!(response.topics[0].partitions.len(), 2, "v{version}");
    }
    for version in versions::<InitProducerIdRequest>() {
        let response = client.call(version, &request::init_producer_id()).unwrap();
        assert_eq!((outcome(response.error_code), response.producer_epoch), (Ok(()), 0));
        assert!(response.producer_id.0 >= 0 && response.producer_id.0 != first_id, "v{version}");
    }
    for version in versions::<CreateTopicsRequest>() {
        let create = request::create_topic(&format!("created-{version}"), 1, &[]);
        let response = client.call(version, &create).unwrap();
        assert_eq!(outcome(response.topics[0].error_code), Ok(()), "v{version}");
    }
    for version in versions::<DeleteTopicsRequest>() {
        let topic = client.create(&format!("deleted-{version}"), 1, &[]);
        let response = client.call(version, &request::delete_topic(version, &topic.name)).unwrap();
        let deleted = &response.responses[0];
        assert_eq!((outcome(deleted.error_code), &deleted.name), (Ok(()), &Some(topic.name)));
    }
}
