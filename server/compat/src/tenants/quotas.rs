//! AlterClientQuotas and DescribeClientQuotas.

use anyhow::Result;
use kafka_protocol::messages::alter_client_quotas_request::{EntityData, EntryData, OpData};
use kafka_protocol::messages::describe_client_quotas_request::ComponentData;
use kafka_protocol::messages::{
    AlterClientQuotasRequest, AlterClientQuotasResponse, DescribeClientQuotasRequest,
    DescribeClientQuotasResponse,
};

use super::{Pair, sorted};
use crate::rig::eventually;

type Text = &'static str;
type Part = (Text, Option<Text>);

const PRODUCE: Text = "producer_byte_rate";
const FETCH: Text = "consumer_byte_rate";
const TIME: Text = "request_percentage";
const CONNECT: Text = "connection_creation_rate";
const ALICE: Part = ("user", Some("alice"));
const BOB: Part = ("user", Some("bob"));
const APP: Part = ("client-id", Some("app"));
const ADDRESS: Part = ("ip", Some("127.0.0.9"));

const EXACT: i8 = 0;
const DEFAULT: i8 = 1;
const ANY: i8 = 2;

pub(super) fn compare(pair: &mut Pair) -> Result<()> {
    let set = |parts, key, value| entry(parts, &[(key, Some(value))]);
    let requests = [
        vec![entry(&[ALICE], &[(PRODUCE, Some(1e6)), (FETCH, Some(2e6)), (TIME, Some(0.25))])],
        vec![set(&[ALICE, APP], PRODUCE, 3.0), set(&[APP], FETCH, 4.0)],
        vec![set(&[("user", None)], FETCH, 1e9), set(&[("client-id", None)], TIME, 1e3)],
        vec![set(&[("user", None), ("client-id", None)], PRODUCE, 1e9)],
        vec![set(&[("user", Some("CN=é, O=<default>/%"))], PRODUCE, 5.0)],
        vec![set(&[ADDRESS], CONNECT, 6.0), set(&[("ip", None)], CONNECT, 1e6)],
        vec![entry(&[ALICE], &[(FETCH, None), ("unknown", None)]), entry(&[BOB], &[(TIME, None)])],
        vec![entry(&[BOB], &[])],
        vec![],
        vec![set(&[], PRODUCE, 1.0)],
        vec![set(&[("group", Some("g"))], PRODUCE, 1.0)],
        vec![set(&[("user", Some(""))], PRODUCE, 1.0), set(&[("client-id", Some(""))], TIME, 1.0)],
        vec![set(&[BOB, ADDRESS], CONNECT, 1.0)],
        vec![set(&[BOB], "unknown", 1.0), set(&[ADDRESS], PRODUCE, 1.0)],
        vec![set(&[BOB], CONNECT, 1.0)],
        vec![set(&[BOB], PRODUCE, 0.0), set(&[APP], TIME, -1.0)],
        vec![set(&[BOB], PRODUCE, 1.5), set(&[APP], FETCH, 1e19), set(&[ADDRESS], CONNECT, 3e9)],
        vec![entry(&[BOB], &[(PRODUCE, Some(1.0)), (FETCH, Some(-1.0))])],
        vec![entry(&[BOB], &[(PRODUCE, Some(1.0)), (PRODUCE, Some(2.0))])],
        vec![entry(&[BOB], &[(FETCH, None)]), entry(&[BOB], &[(PRODUCE, None)])],
    ];
    for (entries, version) in requests.into_iter().zip([0, 1].into_iter().cycle()) {
        pair.ask(version, &AlterClientQuotasRequest::default().with_entries(entries), altered)?;
    }
    let alter = |entry| AlterClientQuotasRequest::default().with_entries(vec![entry]);
    pair.ask(1, &alter(set(&[BOB], PRODUCE, 7.0)).with_validate_only(true), altered)?;

    // Kafka answers before it has applied a change, but applies them in order.
    pair.ask(1, &alter(set(&[("user", Some("last"))], PRODUCE, 8.0)), altered)?;
    for broker in &mut pair.both {
        let look = || Ok(broker.call(1, &filter(&[("user", EXACT, Some("last"))]))?.entries);
        eventually("the last quota", look, |found| found.iter().flatten().count() == 1)?;
    }
    let filters: [&[_]; 17] = [
        &[],
        &[("user", ANY, None)],
        &[("user", DEFAULT, None)],
        &[("user", EXACT, Some("alice"))],
        &[("user", EXACT, Some("nobody"))],
        &[("client-id", ANY, None)],
        &[("user", ANY, None), ("client-id", EXACT, Some("app"))],
        &[("user", DEFAULT, None), ("client-id", DEFAULT, None)],
        &[("ip", ANY, None)],
        &[("ip", EXACT, ADDRESS.1)],
        &[("", ANY, None)],
        &[("group", ANY, None)],
        &[("user", ANY, None), ("user", DEFAULT, None)],
        &[("user", ANY, None), ("ip", ANY, None)],
        &[("user", EXACT, None)],
        &[("user", DEFAULT, Some("alice"))],
        &[("user", 3, None)],
    ];
    for components in filters {
        pair.ask(0, &filter(components), described)?;
        pair.ask(1, &filter(components).with_strict(true), described)?;
    }
    Ok(())
}

/// No value removes the quota.
fn entry(parts: &[Part], changes: &[(Text, Option<f64>)]) -> EntryData {
    let part = |&(kind, name): &Part| {
        EntityData::default().with_entity_type(kind.into()).with_entity_name(name.map(Into::into))
    };
    let op = |&(key, value): &(Text, Option<f64>)| {
        let op = OpData::default().with_key(key.into());
        op.with_value(value.unwrap_or(0.0)).with_remove(value.is_none())
    };
    EntryData::default()
        .with_entity(parts.iter().map(part).collect())
        .with_ops(changes.iter().map(op).collect())
}

fn filter(components: &[(Text, i8, Option<Text>)]) -> DescribeClientQuotasRequest {
    let component = |&(kind, how, name): &(Text, i8, Option<Text>)| {
        let component = ComponentData::default().with_entity_type(kind.into());
        component.with_match_type(how).with_match(name.map(Into::into))
    };
    DescribeClientQuotasRequest::default()
        .with_components(components.iter().map(component).collect())
}

fn altered(response: AlterClientQuotasResponse) -> Vec<String> {
    sorted(response.entries.into_iter().map(|entry| {
        let entity = sorted(entry.entity.into_iter().map(|it| (it.entity_type, it.entity_name)));
        format!("{entity:?}: {}, message: {}", entry.error_code, entry.error_message.is_some())
    }))
}

fn described(response: DescribeClientQuotasResponse) -> (i16, Option<Vec<String>>) {
    let entries = response.entries.map(|entries| {
        sorted(entries.into_iter().map(|entry| {
            let entity =
                sorted(entry.entity.into_iter().map(|it| (it.entity_type, it.entity_name)));
            let values = sorted(entry.values.iter().map(|it| format!("{}={}", it.key, it.value)));
            format!("{entity:?}: {values:?}")
        }))
    });
    (response.error_code, entries)
}
