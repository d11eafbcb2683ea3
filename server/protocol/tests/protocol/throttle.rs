//! The throttle time, put into replies that are already encoded.

use bytes::Bytes;
use kafka_protocol::messages::fetch_response::{FetchableTopicResponse, PartitionData};
use kafka_protocol::messages::produce_response::{NodeEndpoint, TopicProduceResponse};
use kafka_protocol::messages::*;
use kafka_protocol::protocol::{Message, Request};
use skidway_client::{Pending, wire};
use skidway_protocol::{Preamble, Reply, advertised_apis, encode, encode_fetch};

const MS: i32 = 0x0102_0304;

fn bytes(reply: Reply) -> Bytes {
    let len = reply.len();
    let chunks = reply.into_chunks();
    assert!(chunks.iter().all(|chunk| !chunk.is_empty()));
    assert_eq!(chunks.concat().len(), len);
    chunks.concat().into()
}

/// At every version, patching must give what encoding `throttled` would have.
fn check<R: Request>(plain: R::Response, throttled: R::Response) -> i16 {
    let api = ApiKey::try_from(R::KEY).unwrap();
    for version in R::VERSIONS.min..=R::VERSIONS.max {
        let patched = encode(7, version, &plain).unwrap().throttled(api, version, MS).unwrap();
        let expected = encode(7, version, &throttled).unwrap();
        assert_eq!(bytes(patched), bytes(expected), "{api:?} v{version}");
    }
    R::KEY
}

#[test]
fn it_lands_in_its_field_at_every_version_of_every_api() {
    macro_rules! with_field {
        ($($request:ident)*) => {
            vec![$({
                let plain = <$request as Request>::Response::default();
                check::<$request>(plain.clone(), plain.with_throttle_time_ms(MS))
            }),*]
        };
    }
    let mut checked = with_field! {
        ProduceRequest FetchRequest ListOffsetsRequest MetadataRequest FindCoordinatorRequest
        ApiVersionsRequest CreateTopicsRequest DeleteTopicsRequest InitProducerIdRequest
        OffsetForLeaderEpochRequest OffsetCommitRequest OffsetFetchRequest JoinGroupRequest
        HeartbeatRequest LeaveGroupRequest SyncGroupRequest DescribeGroupsRequest ListGroupsRequest
        DeleteGroupsRequest OffsetDeleteRequest ConsumerGroupHeartbeatRequest
        ConsumerGroupDescribeRequest DeleteRecordsRequest DescribeConfigsRequest AlterConfigsRequest
        IncrementalAlterConfigsRequest ListConfigResourcesRequest CreatePartitionsRequest
        DescribeClusterRequest DescribeLogDirsRequest DescribeTopicPartitionsRequest
        DescribeProducersRequest ListPartitionReassignmentsRequest AlterPartitionReassignmentsRequest
        ElectLeadersRequest UnregisterBrokerRequest AlterReplicaLogDirsRequest RemoveRaftVoterRequest
        AddPartitionsToTxnRequest AddOffsetsToTxnRequest EndTxnRequest TxnOffsetCommitRequest
        DescribeTransactionsRequest ListTransactionsRequest DescribeAclsRequest CreateAclsRequest
        DeleteAclsRequest DescribeClientQuotasRequest AlterClientQuotasRequest
        DescribeUserScramCredentialsRequest AlterUserScramCredentialsRequest
    };
    checked.extend([
        check::<DescribeQuorumRequest>(Default::default(), Default::default()),
        check::<WriteTxnMarkersRequest>(Default::default(), Default::default()),
        check::<SaslHandshakeRequest>(Default::default(), Default::default()),
        check::<SaslAuthenticateRequest>(Default::default(), Default::default()),
    ]);
    for api in advertised_apis() {
        assert!(checked.contains(&api.api_key), "API {} is not checked here", api.api_key);
    }
}

#[test]
fn it_lands_between_a_produce_replys_list_and_its_tagged_fields() {
    let response = ProduceResponse::default()
        .with_responses(vec![TopicProduceResponse::default(); 3])
        .with_node_endpoints(vec![NodeEndpoint::default().with_port(9092)]);
    let reply = encode(7, 12, &response).unwrap().throttled(ApiKey::Produce, 12, MS).unwrap();
    let decoded = Pending::<ProduceRequest>::new(7, 12).decode(bytes(reply).slice(4..)).unwrap();
    assert_eq!(decoded, response.with_throttle_time_ms(MS));
}

#[test]
fn fetched_records_are_still_not_copied() {
    let records = Bytes::from(vec![9; 100_000]);
    let topic = FetchableTopicResponse::default().with_partitions(vec![PartitionData::default()]);
    let response = FetchResponse::default().with_responses(vec![topic]);
    for version in FetchRequest::VERSIONS.min..=FetchRequest::VERSIONS.max {
        let reply = encode_fetch(7, version, response.clone(), vec![vec![records.clone()]]);
        let chunks = reply.unwrap().throttled(ApiKey::Fetch, version, MS).unwrap().into_chunks();
        assert!(chunks.iter().any(|chunk| chunk.as_ptr() == records.as_ptr()));
        let frame = Bytes::from(chunks.concat()).slice(4..);
        let decoded = Pending::<FetchRequest>::new(7, version).decode(frame).unwrap();
        assert_eq!(decoded.throttle_time_ms, MS);
        assert_eq!(decoded.responses[0].partitions[0].records.as_ref(), Some(&records));
    }
}

#[test]
fn a_preamble_needs_ten_bytes_and_a_served_api() {
    let frame = wire::encode(1, 9, &MetadataRequest::default()).unwrap().slice(4..);
    let expected = Preamble { api: ApiKey::Metadata, version: 9, client_id_bytes: "skidway".len() };
    assert_eq!(Preamble::parse(&frame), Some(expected));
    assert_eq!(Preamble::parse(&frame[..9]), None);
    assert_eq!(Preamble::parse(&[0x7f; 10]), None);
    assert_eq!(Preamble::parse(&[0, 3, 0, 9, 0, 0, 0, 1, 0xff, 0xff]).unwrap().client_id_bytes, 0);
}
