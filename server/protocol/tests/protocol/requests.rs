//! Size prefixes, versions and the limits on a request.

use bytes::Bytes;
use kafka_protocol::messages::fetch_request::ReplicaState;
use kafka_protocol::messages::{ApiKey, FetchRequest, MetadataRequest};
use kafka_protocol::protocol::{Request as Message, StrBytes};
use skidway_client::{Topic, request, wire};
use skidway_protocol::{
    DecodeError, Fault, FrameSizeError, MAX_ELEMENTS, Request, SIZE_PREFIX_BYTES, advertised_apis,
    check, decode, frame_size,
};

fn frame(version: i16, request: &impl Message) -> Bytes {
    wire::encode(7, version, request).unwrap().slice(SIZE_PREFIX_BYTES..)
}

/// A frame with correlation id 7 and a null client id.
fn raw(api: ApiKey, version: i16, rest: &[u8]) -> Bytes {
    let key = (api as i16).to_be_bytes();
    [&key, &version.to_be_bytes(), &[0, 0, 0, 7, 0xff, 0xff][..], rest].concat().into()
}

fn fault(frame: Bytes) -> (&'static str, Fault) {
    match decode(frame) {
        Err(DecodeError::Shape { source, .. }) => (source.field, source.fault),
        other => panic!("expected a shape error, got {:?}", other.map(|decoded| decoded.header)),
    }
}

#[test]
fn a_size_prefix_is_allowed_up_to_the_limit_and_explained_past_it() {
    let cases = [
        (1000_i32.to_be_bytes(), Ok(1000)),
        (1001_i32.to_be_bytes(), Err(FrameSizeError::TooLarge { size: 1001, max_bytes: 1000 })),
        ([0xff; 4], Err(FrameSizeError::Negative(-1))),
        ([0x16, 0x03, 0x01, 0x02], Err(FrameSizeError::Tls)),
        (*b"GET ", Err(FrameSizeError::Http)),
    ];
    for (prefix, expected) in cases {
        assert_eq!(frame_size(prefix, 1000), expected);
    }
}

#[test]
fn exactly_the_advertised_versions_are_served_but_for_old_produce_and_list_offsets() {
    for api in advertised_apis() {
        let key = ApiKey::try_from(api.api_key).unwrap();
        for version in -1..=api.max_version + 1 {
            let refused = matches!(
                decode(raw(key, version, b"")),
                Err(DecodeError::UnsupportedVersion { .. }
                    | DecodeError::UnknownApiVersionsVersion { .. })
            );
            let advertised = (api.min_version..=api.max_version).contains(&version);
            let only_advertised = key == ApiKey::Produce && version < 3;
            let only_served = key == ApiKey::ListOffsets && version == 0;
            let served = (advertised && !only_advertised) || only_served;
            assert_eq!(refused, !served, "{key:?} v{version}");
        }
    }
    let produce = advertised_apis().into_iter().find(|api| api.api_key == ApiKey::Produce as i16);
    assert_eq!(produce.unwrap().min_version, 0);
}

#[test]
fn an_api_that_is_not_served_is_refused() {
    assert!(matches!(decode(raw(ApiKey::Vote, 0, b"")), Err(DecodeError::UnknownApi(52))));
}

#[test]
fn a_newer_api_versions_request_yields_its_correlation_id() {
    let error = decode(raw(ApiKey::ApiVersions, 99, b"anything")).unwrap_err();
    assert!(matches!(error, DecodeError::UnknownApiVersionsVersion { correlation_id: 7, .. }));
}

#[test]
fn produced_records_are_a_slice_of_the_frame() {
    let sent = request::produce(&Topic::named("events"), [(0, Bytes::from(vec![1; 500]))]);
    let frame = frame(9, &sent);
    let decoded = decode(frame.clone()).unwrap();
    assert_eq!((decoded.header.correlation_id, check(frame.clone()).unwrap().elements), (7, 2));
    let Request::Produce(received) = decoded.request else { panic!("not a Produce") };
    assert_eq!(received, sent);
    let records = received.topic_data[0].partition_data[0].records.as_ref().unwrap();
    assert!(frame.as_ptr_range().contains(&records.as_ptr()));
}

#[test]
fn a_null_topic_list_and_leftover_bytes_are_accepted() {
    let all_topics = MetadataRequest::default().with_topics(None);
    for version in 1..=13 {
        let padded = [&frame(version, &all_topics)[..], &[0, 0, 0]].concat();
        assert_eq!(decode(padded.into()).unwrap().request, Request::Metadata(all_topics.clone()));
    }
}

#[test]
fn a_fetch_may_name_partitions_up_to_the_budget() {
    let fetch = |partitions: usize| {
        let partitions = (0..partitions as i32).map(|index| (index, 0));
        frame(12, &request::fetch(&Topic::named("events"), partitions))
    };
    assert_eq!(check(fetch(MAX_ELEMENTS - 1)).unwrap().elements, MAX_ELEMENTS);
    assert_eq!(fault(fetch(MAX_ELEMENTS)), ("partitions", Fault::TooManyElements));
}

#[test]
fn unknown_tags_count_toward_the_budget() {
    let tags = (0..MAX_ELEMENTS as i32).map(|tag| (tag, Bytes::new())).collect();
    let request = MetadataRequest::default().with_unknown_tagged_fields(tags);
    assert_eq!(fault(frame(9, &request)).1, Fault::TooManyElements);
}

#[test]
fn a_bad_length_is_named() {
    let cases: [(i16, &[u8], _, _); 5] = [
        (1, &[0x7f, 0xff, 0xff, 0xff], "topics", Fault::TooManyElements),
        (1, &[0xff, 0xff, 0xff, 0xfe], "topics", Fault::NegativeLength(-2)),
        (1, &[0, 0, 0, 1, 0, 9, b'a'], "name", Fault::Truncated { needed: 9, left: 1 }),
        (9, &[0, 0xff, 0xff, 0xff, 0xff, 0x10], "topics", Fault::LongVarint),
        (9, &[0, 2, 0x81, 0x80, 0x02], "name", Fault::LongText(32_768)),
    ];
    for (version, rest, field, expected) in cases {
        assert_eq!(fault(raw(ApiKey::Metadata, version, rest)), (field, expected));
    }
}

#[test]
fn a_known_tag_must_declare_its_true_size() {
    let request = FetchRequest::default()
        .with_cluster_id(Some(StrBytes::from_static_str("cluster")))
        .with_replica_state(ReplicaState::default().with_replica_epoch(1));
    let mut frame = frame(15, &request).to_vec();
    assert_eq!(decode(frame.clone().into()).unwrap().request, Request::Fetch(request));

    let text = frame.windows(7).position(|window| window == b"cluster").unwrap();
    frame[text - 2] = 0;
    assert_eq!(fault(frame.into()), ("cluster_id", Fault::TagSize { declared: 0, taken: 8 }));
}

#[test]
fn text_that_is_not_utf8_is_refused() {
    let outcome = decode(raw(ApiKey::Metadata, 1, &[0, 0, 0, 1, 0, 1, 0xff]));
    assert!(matches!(outcome, Err(DecodeError::Value { .. })), "{outcome:?}");
}
