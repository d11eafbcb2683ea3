//! Quotas, and SCRAM's administration.
//!
//! A slow machine only gives a quota longer to refill, so bounds allow for the time that has passed.

mod addresses;
mod bytes;
mod credentials;
mod time;

use std::time::Instant;

use kafka_protocol::messages::alter_client_quotas_request::{EntityData, EntryData, OpData};
use kafka_protocol::messages::{AlterClientQuotasRequest, RequestHeader};
use kafka_protocol::protocol::{Encodable, Request};
use skidway_client::Pending;

use crate::rig::{Client, newest, outcome};

/// The default: this long's worth of a quota may be used at once.
const BURST_SECONDS: f64 = 10.0;

/// No name is the default, and no value removes the quota.
pub(crate) fn set_quota(
    admin: &mut Client,
    (kind, name): (&str, Option<&str>),
    key: &str,
    to: Option<f64>,
) {
    let text = |text: &str| text.to_owned().into();
    let entity =
        EntityData::default().with_entity_type(text(kind)).with_entity_name(name.map(text));
    let op = OpData::default().with_key(text(key)).with_value(to.unwrap_or(0.0));
    let entry = EntryData::default().with_entity(vec![entity]);
    let entry = entry.with_ops(vec![op.with_remove(to.is_none())]);
    let answer = admin.ask(&AlterClientQuotasRequest::default().with_entries(vec![entry]));
    assert_eq!(outcome(answer.entries[0].error_code), Ok(()));
}

fn frame<R: Request>(client_id: &str, request: &R) -> Vec<u8> {
    let (version, mut frame) = (newest::<R>(), Vec::new());
    let header = RequestHeader::default()
        .with_request_api_key(R::KEY)
        .with_request_api_version(version)
        .with_client_id(Some(client_id.to_owned().into()));
    header.encode(&mut frame, R::header_version(version)).unwrap();
    request.encode(&mut frame, version).unwrap();
    [&(frame.len() as u32).to_be_bytes()[..], &frame].concat()
}

pub(crate) fn post_as<R: Request>(client: &mut Client, client_id: &str, request: &R) -> Pending<R> {
    client.send_raw(&frame(client_id, request)).unwrap();
    Pending::new(0, newest::<R>())
}

fn ask_as<R: Request>(client: &mut Client, client_id: &str, request: &R) -> R::Response {
    let pending = post_as(client, client_id, request);
    client.answer(pending)
}

/// The most that a quota can have let through since `began`.
fn allowed(rate: f64, began: Instant) -> f64 {
    rate * (BURST_SECONDS + began.elapsed().as_secs_f64())
}
