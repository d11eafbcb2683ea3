//! Replies as a client reads them, and the splicing of fetched records.

use bytes::Bytes;
use fastrand::Rng;
use kafka_protocol::messages::describe_configs_response::DescribeConfigsResult;
use kafka_protocol::messages::fetch_response::{
    AbortedTransaction, FetchableTopicResponse, LeaderIdAndEpoch, PartitionData,
};
use kafka_protocol::messages::{
    ApiVersionsRequest, ApiVersionsResponse, BrokerId, DescribeConfigsResponse, FetchResponse,
    TopicName,
};
use kafka_protocol::protocol::{Message, StrBytes};
use skidway_client::Pending;
use skidway_protocol::{
    EncodeError, EncodedList, Reply, advertised_apis, api_versions_fallback, encode, encode_fetch,
};

/// The bytes of a reply after its size prefix, which is checked.
fn body(reply: Reply) -> Bytes {
    let len = reply.len();
    let chunks = reply.into_chunks();
    assert!(chunks.iter().all(|chunk| !chunk.is_empty()));
    let mut frame = Bytes::from(chunks.concat());
    assert_eq!(frame.len(), len);
    assert_eq!(*frame.split_to(4), (frame.len() as i32).to_be_bytes());
    frame
}

fn fetch_response(partitions: usize) -> FetchResponse {
    let partitions = vec![PartitionData::default(); partitions];
    FetchResponse::default()
        .with_responses(vec![FetchableTopicResponse::default().with_partitions(partitions)])
}

/// Sizes fall on both sides of the splicing threshold and of each width of varint.
fn random_pieces(rng: &mut Rng) -> Vec<Bytes> {
    let piece = |rng: &mut Rng| {
        let size = rng.choice([0, 1, 126, 127, 2047, 2048, 16_382, 16_383, 40_000]).unwrap();
        Bytes::from(vec![rng.u8(..); size])
    };
    (0..rng.usize(..4)).map(|_| piece(rng)).collect()
}

fn random_partition(rng: &mut Rng, pieces: &[Bytes]) -> PartitionData {
    let aborted = vec![AbortedTransaction::default(); rng.usize(..3)];
    // A tagged field, which follows the records.
    let leader = LeaderIdAndEpoch::default().with_leader_id(BrokerId(rng.i32(-1..1)));
    PartitionData::default()
        .with_partition_index(rng.i32(..))
        .with_high_watermark(rng.i64(-1..1000))
        .with_aborted_transactions(rng.bool().then_some(aborted))
        .with_current_leader(leader)
        .with_records(Some(pieces.concat().into()))
}

#[test]
fn a_spliced_fetch_equals_the_plain_encoding() {
    for version in FetchResponse::VERSIONS.min..=FetchResponse::VERSIONS.max {
        for seed in 0..100 {
            let rng = &mut Rng::with_seed(seed);
            let mut response = FetchResponse::default();
            let mut records = Vec::new();
            for _ in 0..rng.usize(..4) {
                let name = TopicName(StrBytes::from("t".repeat(rng.usize(..200))));
                let mut topic = FetchableTopicResponse::default().with_topic(name);
                for _ in 0..rng.usize(..4) {
                    let pieces = random_pieces(rng);
                    topic.partitions.push(random_partition(rng, &pieces));
                    records.push(pieces);
                }
                response.responses.push(topic);
            }
            let plain = body(encode(7, version, &response).unwrap());
            let spliced = body(encode_fetch(7, version, response, records).unwrap());
            assert!(spliced == plain, "v{version}, seed {seed}");
        }
    }
}

#[test]
fn large_pieces_are_shared_and_small_ones_coalesced() {
    let large = Bytes::from(vec![1; 100_000]);
    let small = Bytes::from(vec![2; 100]);
    let records = vec![vec![large.clone(), large.clone()], vec![small; 1000], vec![]];
    let chunks = encode_fetch(7, 12, fetch_response(3), records).unwrap().into_chunks();
    let shared: Vec<_> = chunks.iter().map(|chunk| chunk.as_ptr() == large.as_ptr()).collect();
    assert_eq!(shared, [false, true, true, false]);
}

#[test]
fn records_must_match_the_partitions_and_fit_in_a_frame() {
    let outcome = encode_fetch(7, 12, fetch_response(2), vec![vec![]]);
    assert!(matches!(outcome, Err(EncodeError::RecordsMismatch { partitions: 2, records: 1 })));

    let two_gibibytes = vec![Bytes::from(vec![0; 1 << 20]); 2048];
    let outcome = encode_fetch(7, 11, fetch_response(1), vec![two_gibibytes]);
    assert!(matches!(outcome.map(drop), Err(EncodeError::TooLarge(_))));
}

#[test]
fn a_client_reads_the_advertised_list_at_every_version() {
    let response = ApiVersionsResponse::default().with_api_keys(advertised_apis());
    for version in 0..=ApiVersionsRequest::VERSIONS.max {
        let frame = body(encode(7, version, &response).unwrap());
        assert_eq!(Pending::<ApiVersionsRequest>::new(7, version).decode(frame).unwrap(), response);
    }
}

#[test]
fn the_fallback_is_version_0_with_error_35_and_our_range() {
    let newest = ApiVersionsRequest::VERSIONS.max as u8;
    let expected = [0, 0, 0, 7, 0, 35, 0, 0, 0, 1, 0, 18, 0, 0, 0, newest];
    assert_eq!(*body(api_versions_fallback(7)), expected);
}

#[test]
fn a_list_encoded_item_by_item_is_the_same_as_one_encoded_whole() {
    for version in DescribeConfigsResponse::VERSIONS.min..=DescribeConfigsResponse::VERSIONS.max {
        for count in [0, 1, 126, 127, 5000] {
            let result = |n: usize| {
                DescribeConfigsResult::default().with_resource_name(n.to_string().into())
            };
            let empty = DescribeConfigsResponse::default().with_throttle_time_ms(9);
            let whole = empty.clone().with_results((0..count).map(result).collect());

            let mut list = EncodedList::new(version);
            whole.results.iter().for_each(|result| list.push(result).unwrap());
            let [pieced, whole] = [list.into_reply(7, &empty), encode(7, version, &whole)]
                .map(|reply| reply.unwrap().into_chunks().concat());
            assert!(pieced == whole, "{count} items in v{version}");
        }
    }
}
