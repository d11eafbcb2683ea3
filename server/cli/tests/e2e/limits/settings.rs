//! The size of settings, of a request that changes them and of a reply that lists them; loggers.

use kafka_protocol::ResponseError::{InvalidConfig, PolicyViolation};
use kafka_protocol::messages::{DescribeConfigsRequest, IncrementalAlterConfigsRequest};
use skidway_client::configs::{Edit, Resource};
use skidway_client::request;

use super::{CAP_BYTES, LONG_TEXT_BYTES, assert_still_serves, capped, long_text};
use crate::rig::{Client, MIB, Outcome, outcome, setup, start};

/// With a [long value](long_number) each, four fit in 128 KiB and five do not.
const TOPIC_SETTINGS: [&str; 5] =
    ["retention.ms", "retention.bytes", "segment.ms", "flush.ms", "flush.messages"];
const BROKER_SETTINGS: [&str; 5] = [
    "log.retention.ms",
    "log.retention.bytes",
    "log.roll.ms",
    "log.flush.interval.ms",
    "log.flush.interval.messages",
];

/// A value is kept as it was spelt.
fn long_number() -> String {
    "0".repeat(LONG_TEXT_BYTES) + "123456789"
}

fn setting_all(
    resource: &Resource,
    names: &[impl AsRef<str>],
    value: &str,
) -> IncrementalAlterConfigsRequest {
    resource.edit(&Vec::from_iter(names.iter().map(|name| Edit::Set(name.as_ref(), value))))
}

fn alter(client: &mut Client, request: &IncrementalAlterConfigsRequest) -> Vec<Outcome<()>> {
    client.ask(request).responses.iter().map(|it| outcome(it.error_code)).collect()
}

#[test]
fn the_settings_of_a_topic_or_a_broker_are_refused_past_128_kib() {
    let (_broker, mut client) = start(capped(setup(), CAP_BYTES));
    let value = long_number();
    let creation = request::create_topic("large", 1, &TOPIC_SETTINGS.map(|name| (name, &*value)));
    assert_eq!(outcome(client.ask(&creation).topics[0].error_code), Err(InvalidConfig));
    assert_eq!(client.topic_names(), [""; 0]);

    client.create("events", 1, &[]);
    for (resource, names) in
        [(Resource::topic("events"), TOPIC_SETTINGS), (Resource::all_brokers(), BROKER_SETTINGS)]
    {
        assert_eq!(alter(&mut client, &setting_all(&resource, &names[..4], &value)), [Ok(())]);
        let before = client.settings(&resource);
        let fifth = setting_all(&resource, &names[4..], &value);
        assert_eq!(alter(&mut client, &fifth), [Err(InvalidConfig)]);
        assert_eq!(client.settings(&resource), before);
    }
    assert_still_serves(&mut client);
}

#[test]
fn a_request_changes_no_more_topics_once_it_has_passed_16_mib_of_settings() {
    const REQUEST_BYTES: usize = 16 * MIB;
    // Settings are copied several times on their way to the controller.
    let (_broker, mut client) = start(capped(setup(), CAP_BYTES + 8 * REQUEST_BYTES));
    // Those that the controller refuses count too. Storing as much takes a debug build seconds.
    let oversized = REQUEST_BYTES.div_ceil(TOPIC_SETTINGS.len() * LONG_TEXT_BYTES);
    let names = Vec::from_iter((0..oversized + 2).map(|number| format!("t{number}")));
    let mut creation = request::create_topic("", 1, &[]);
    creation.topics =
        names.iter().flat_map(|name| request::create_topic(name, 1, &[]).topics).collect();
    assert!(client.ask(&creation).topics.iter().all(|topic| topic.error_code == 0));

    let topics = Vec::from_iter(names.iter().map(|name| Resource::topic(name)));
    let [first, middle @ .., last] = &topics[..] else { unreachable!() };
    let (before, value) = (client.settings(first), long_number());
    let mut request = setting_all(first, &TOPIC_SETTINGS, "1000");
    for topic in middle {
        request.resources.extend(setting_all(topic, &TOPIC_SETTINGS, &value).resources);
    }
    request.resources.extend(setting_all(last, &TOPIC_SETTINGS, "1000").resources);
    let expected = [vec![Ok(())], vec![Err(InvalidConfig); oversized], vec![Err(PolicyViolation)]];
    assert_eq!(alter(&mut client, &request), expected.concat());
    assert_ne!(client.settings(first), before);
    assert_eq!(client.settings(last), before);
    assert_still_serves(&mut client);
}

#[test]
fn a_reply_describes_no_more_once_it_has_128_mib() {
    const REPLY_BYTES: usize = 128 * MIB;
    // The reply grows in a buffer that doubles.
    const CAP: usize = CAP_BYTES + 4 * REPLY_BYTES;
    // The value is given again among its synonyms.
    const RESULT_BYTES: usize = 2 * LONG_TEXT_BYTES;
    let (_broker, mut client) = start(capped(setup().set("broker.rack", long_text(0)), CAP));
    // Repeats are dropped, so each also asks for a name of its own.
    let asking =
        |number: usize| Resource::broker(1).describe(&["broker.rack", &number.to_string()]);
    let resources = (0..CAP / RESULT_BYTES).flat_map(|number| asking(number).resources);
    let request = DescribeConfigsRequest::default().with_resources(resources.collect());
    let results = client.ask(&request.with_include_synonyms(true)).results;

    let described = results.iter().take_while(|it| it.error_code == 0).count();
    let most = REPLY_BYTES.div_ceil(RESULT_BYTES);
    assert!((most * 99 / 100..=most).contains(&described), "{described} were described");
    assert_eq!(results.len(), CAP / RESULT_BYTES);
    for refused in &results[described..] {
        assert_eq!((outcome(refused.error_code), refused.configs.len()), (Err(PolicyViolation), 0));
    }
    assert_still_serves(&mut client);
}

#[test]
fn loggers_are_refused_past_their_number_and_the_length_of_a_name() {
    let (_broker, mut client) = start(capped(setup(), CAP_BYTES));
    let loggers = Resource::loggers(1);
    let named = |number: usize, bytes: usize| format!("{:x<bytes$}", format!("openraft.m{number}"));
    let set = |client: &mut Client, names: &[String]| {
        alter(client, &setting_all(&loggers, names, "WARN"))
    };
    let before = client.settings(&loggers);
    // The root is one of the 256.
    let names = Vec::from_iter((0..256).map(|number| named(number, 200)));
    assert_eq!(set(&mut client, &names), [Err(InvalidConfig)]);
    assert_eq!(set(&mut client, &[named(0, 201)]), [Err(InvalidConfig)]);
    assert_eq!(client.settings(&loggers), before);
    assert_eq!(set(&mut client, &names[1..]), [Ok(())]);
    assert_still_serves(&mut client);
}
