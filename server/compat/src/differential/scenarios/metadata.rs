//! Metadata, and the topics that it creates.

use anyhow::Result;
use kafka_protocol::messages::MetadataRequest;
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use skidway_client::{Topic, request};

use crate::differential::probe::{Probe, versions};

scenarios!(metadata: listing, unknown_names, topic_ids, auto_creation, authorized_operations);

fn without_creating(names: &[&str]) -> MetadataRequest {
    request::metadata(names).with_allow_auto_topic_creation(false)
}

/// Notes the topics alone, since the rest of the response never varies.
fn topics(
    probe: &mut Probe,
    label: &str,
    versions: impl IntoIterator<Item = i16>,
    request: &MetadataRequest,
) -> Result<()> {
    versions.into_iter().try_for_each(|version| {
        probe.ask_about(label, version, request, |response| {
            response.with_brokers(Vec::new()).with_cluster_id(None).with_controller_id((-1).into())
        })
    })
}

fn listing(probe: &mut Probe) -> Result<()> {
    let topic = probe.topic("t", 2, &[])?;
    probe.ask_all("one topic", &request::metadata(&[&topic.name]))?;
    let other = probe.topic("u", 1, &[])?;
    topics(probe, "a name twice", [1, 13], &request::metadata(&[&other.name, &other.name]))?;

    let null = MetadataRequest::default().with_topics(None);
    for (label, request, first) in [("an empty list", request::metadata(&[]), 0), ("null", null, 1)]
    {
        for version in first..=*versions::<MetadataRequest>().end() {
            probe.ask_about(
                &format!("{label} lists the topic"),
                version,
                &request,
                |response| {
                    response.topics.iter().any(|listed| listed.name.as_ref() == Some(&topic.name))
                },
            )?;
        }
    }
    Ok(())
}

fn unknown_names(probe: &mut Probe) -> Result<()> {
    let missing = probe.name("missing");
    topics(probe, "a missing topic", 4..=13, &without_creating(&[&missing]))?;
    let long = "x".repeat(250);
    for (label, name) in [
        ("empty", ""),
        ("a dot", "."),
        ("two dots", ".."),
        ("a slash", "a/b"),
        ("250 letters", &long),
    ] {
        topics(probe, &format!("{label}, not creating"), [13], &without_creating(&[name]))?;
        topics(probe, &format!("{label}, creating"), [0, 13], &request::metadata(&[name]))?;
    }
    Ok(())
}

fn topic_ids(probe: &mut Probe) -> Result<()> {
    let (topic, other) = (probe.topic("t", 1, &[])?, probe.topic("u", 1, &[])?);
    let missing = probe.missing_topic("missing");
    let id =
        |topic: &Topic| MetadataRequestTopic::default().with_topic_id(topic.id).with_name(None);
    let name = |topic: &Topic| MetadataRequestTopic::default().with_name(Some(topic.name.clone()));
    let cases = [
        ("an id", vec![id(&topic)]),
        ("an id twice", vec![id(&topic), id(&topic)]),
        ("an unknown id", vec![id(&missing)]),
        ("an id with another topic's name", vec![name(&other).with_topic_id(topic.id)]),
        ("an id, then a name", vec![id(&topic), name(&other)]),
    ];
    for (label, asked) in cases {
        topics(probe, label, 10..=13, &without_creating(&[]).with_topics(Some(asked)))?;
    }
    Ok(())
}

fn auto_creation(probe: &mut Probe) -> Result<()> {
    for version in [0, 1, 4, 13] {
        let name = probe.name(&format!("v{version}"));
        topics(probe, "the first reply", [version], &request::metadata(&[&name]))?;
        probe.await_topic(&name, true)?;
        topics(probe, "a later reply", [version], &request::metadata(&[&name]))?;
    }
    probe.topic("a.b", 1, &[])?;
    let colliding = probe.name("a_b");
    topics(probe, "a colliding name", [13], &request::metadata(&[&colliding]))
}

fn authorized_operations(probe: &mut Probe) -> Result<()> {
    let (topic, missing) = (probe.topic("t", 1, &[])?, probe.name("missing"));
    let of_topics = without_creating(&[&topic.name, &missing, "a/b"])
        .with_include_topic_authorized_operations(true);
    topics(probe, "of topics", 8..=13, &of_topics)?;
    let of_cluster = without_creating(&[]).with_include_cluster_authorized_operations(true);
    probe.ask_at("of the cluster", 8..=10, &of_cluster)
}
