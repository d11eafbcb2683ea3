//! ApiVersions, framing, and the order of replies.

use anyhow::Result;
use bytes::BufMut;
use kafka_protocol::messages::{
    ApiKey, ApiVersionsRequest, ApiVersionsResponse, MetadataRequest, ShareGroupDescribeRequest,
};
use skidway_client::{Pending, request, wire};

use super::text;
use crate::batches::plain;
use crate::differential::api_name;
use crate::differential::probe::{Probe, versions};

scenarios!(connection: api_versions, client_software, unserved_requests, framing, pipelining);

const CORRELATION_ID: i32 = 7;

fn hello(name: &str, version: &str) -> ApiVersionsRequest {
    ApiVersionsRequest::default()
        .with_client_software_name(text(name))
        .with_client_software_version(text(version))
}

fn sized(contents: &[u8]) -> Vec<u8> {
    [&(contents.len() as i32).to_be_bytes(), contents].concat()
}

/// A frame whose header ends with a null client id.
fn frame(key: i16, version: i16, rest: &[u8]) -> Vec<u8> {
    let mut contents = Vec::new();
    contents.put_i16(key);
    contents.put_i16(version);
    contents.put_i32(CORRELATION_ID);
    contents.put_i16(-1);
    contents.put_slice(rest);
    sized(&contents)
}

fn api_versions(probe: &mut Probe) -> Result<()> {
    let request = hello("skidway-compat", "1.0");
    for version in versions::<ApiVersionsRequest>() {
        probe.ask_about("all but the lists", version, &request, |response| {
            ApiVersionsResponse::default()
                .with_error_code(response.error_code)
                .with_throttle_time_ms(response.throttle_time_ms)
                .with_zk_migration_ready(response.zk_migration_ready)
        })?;
    }
    let response = probe.unnoted(&request)?;
    for key in skidway_protocol::advertised_apis().iter().map(|api| api.api_key) {
        let range = response.api_keys.iter().find(|api| api.api_key == key);
        probe.note(&format!("the range of {}", api_name(key)), 4, &range.cloned());
    }
    let level = |name| {
        let feature =
            response.finalized_features.iter().find(|feature| feature.name.as_str() == name);
        feature.map(|feature| feature.max_version_level)
    };
    for name in ["group.version", "metadata.version", "transaction.version"] {
        probe.note(name, 4, &level(name));
    }

    for version in [-1, 99] {
        let request = frame(ApiKey::ApiVersions as i16, version, &[0, 2, b'a', 2, b'1', 0]);
        let in_v0 = Pending::<ApiVersionsRequest>::new(CORRELATION_ID, 0);
        probe.ask_raw("an unknown version", version, &request, |reply| in_v0.decode(reply))?;
    }
    probe.ask_if_open("open afterwards")
}

fn client_software(probe: &mut Probe) -> Result<()> {
    for (name, version) in
        [("", ""), ("a b", "1"), ("-a", "1"), ("a.", "1"), ("a_b", "1"), ("a", "1+2"), ("a", "")]
    {
        probe.ask_at(&format!("{name:?} at {version:?}"), 3..=4, &hello(name, version))?;
    }
    probe.ask_if_open("open afterwards")?;
    probe.ask_about("the shortest", 4, &hello("a", "1"), |response| response.error_code)
}

fn unserved_requests(probe: &mut Probe) -> Result<()> {
    let cases = [
        ("an unknown API", 9999, 0),
        ("a negative API key", -1, 0),
        ("Metadata, too new", ApiKey::Metadata as i16, 99),
        ("Metadata, negative", ApiKey::Metadata as i16, -1),
        ("Produce, advertised but too old", ApiKey::Produce as i16, 0),
        ("Produce, advertised but too old", ApiKey::Produce as i16, 1),
        ("Produce, advertised but too old", ApiKey::Produce as i16, 2),
        ("Fetch, too old", ApiKey::Fetch as i16, 3),
        ("ListOffsets, too old", ApiKey::ListOffsets as i16, 0),
        ("CreateTopics, too old", ApiKey::CreateTopics as i16, 1),
        ("DeleteTopics, too old", ApiKey::DeleteTopics as i16, 0),
        ("OffsetForLeaderEpoch, too old", ApiKey::OffsetForLeaderEpoch as i16, 1),
        ("OffsetCommit, too old", ApiKey::OffsetCommit as i16, 1),
        ("OffsetFetch, too old", ApiKey::OffsetFetch as i16, 0),
    ];
    for (label, key, version) in cases {
        probe.ask_raw(label, version, &frame(key, version, &[0; 32]), |_| Ok(true))?;
    }
    let request = wire::encode(CORRELATION_ID, 1, &ShareGroupDescribeRequest::default())?;
    probe.ask_raw("ShareGroupDescribe", 1, &request, |_| Ok(true))
}

fn framing(probe: &mut Probe) -> Result<()> {
    let metadata = |body: &[u8]| frame(ApiKey::Metadata as i16, 1, body);
    let cases = [
        ("no topics", metadata(&[0; 4])),
        ("bytes after the body", metadata(&[0, 0, 0, 0, 1, 2, 3])),
        ("no body", metadata(&[])),
        ("more topics than bytes", metadata(&i32::MAX.to_be_bytes())),
        ("a name cut short", metadata(&[0, 0, 0, 1, 0, 9, b'a'])),
        ("a null name", metadata(&[0, 0, 0, 1, 0xff, 0xff])),
        ("half a header", sized(&[0, 3, 0, 1])),
        ("an empty frame", sized(&[])),
        ("a negative size", (-1_i32).to_be_bytes().into()),
        ("a size over socket.request.max.bytes", ((100_i32 << 20) + 1).to_be_bytes().into()),
    ];
    for (label, bytes) in cases {
        let pending = Pending::<MetadataRequest>::new(CORRELATION_ID, 1);
        probe.ask_raw(label, 1, &bytes, |reply| Ok(pending.decode(reply)?.topics))?;
    }
    Ok(())
}

fn pipelining(probe: &mut Probe) -> Result<()> {
    let topic = probe.topic("t", 2, &[])?;
    let produce = |partition| request::produce(&topic, [(partition, plain())]);
    let waiting = request::fetch(&topic, [(0, 0)]).with_min_bytes(1).with_max_wait_ms(200);

    let fetch = probe.send(12, &waiting)?;
    let first = probe.send(9, &produce(0))?;
    probe.send(9, &produce(0).with_acks(0))?;
    let other = probe.send(9, &produce(1))?;
    let last = probe.send(9, &produce(0).with_acks(1))?;
    let end = probe.send(7, &request::list_offsets(&topic, 0, request::LATEST))?;

    probe.receive("a waiting fetch", 12, fetch)?;
    probe.receive("a produce behind it", 9, first)?;
    probe.receive("another partition, behind acks=0", 9, other)?;
    probe.receive("the first partition again", 9, last)?;
    probe.receive("the end offset", 7, end)
}
