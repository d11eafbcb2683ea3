//! DeleteTopics, and what is left of a deleted topic.

use anyhow::Result;
use kafka_protocol::messages::DeleteTopicsRequest;
use kafka_protocol::messages::delete_topics_request::DeleteTopicState;
use skidway_client::{Topic, request};

use crate::batches::{plain, sequenced};
use crate::differential::probe::{Probe, versions};

scenarios!(delete_topics: every_version, addressing, recreation);

fn every_version(probe: &mut Probe) -> Result<()> {
    for version in versions::<DeleteTopicsRequest>() {
        let topic = probe.topic(&format!("v{version}"), 1, &[])?;
        let request = request::delete_topic(version, &topic.name);
        probe.ask_at("a topic", [version], &request)?;
        probe.ask_at("the same again", [version], &request)?;
    }
    Ok(())
}

fn addressing(probe: &mut Probe) -> Result<()> {
    let (topic, missing) = (probe.topic("t", 1, &[])?, probe.missing_topic("missing"));
    let id = |topic: &Topic| DeleteTopicState::default().with_topic_id(topic.id).with_name(None);
    let name = |topic: &Topic| DeleteTopicState::default().with_name(Some(topic.name.clone()));
    let request = DeleteTopicsRequest::default().with_timeout_ms(30_000);
    probe.ask_at(
        "a name twice",
        [5],
        &request.clone().with_topic_names(vec![topic.name.clone(); 2]),
    )?;
    let cases = [
        ("no topics", vec![]),
        ("an unknown id", vec![id(&missing)]),
        ("an invalid name", vec![name(&Topic::named("a/b"))]),
        ("an empty name", vec![name(&Topic::named(""))]),
        ("neither name nor id", vec![DeleteTopicState::default().with_name(None)]),
        ("both name and id", vec![name(&topic).with_topic_id(topic.id)]),
        ("a name twice", vec![name(&topic), name(&topic)]),
        ("an id twice", vec![id(&topic), id(&topic)]),
        ("by name and by id", vec![name(&topic), id(&topic)]),
        ("an id, beside a missing name", vec![id(&topic), name(&missing)]),
    ];
    cases
        .into_iter()
        .try_for_each(|(label, topics)| probe.ask(label, &request.clone().with_topics(topics)))
}

fn recreation(probe: &mut Probe) -> Result<()> {
    let old = probe.topic("t", 2, &[])?;
    probe.fill(&old, 0, &[sequenced(1, 0, 0), sequenced(1, 0, 2)])?;
    probe.ask("deleting", &request::delete_topic(6, &old.name))?;
    probe.await_topic(&old.name, false)?;
    probe.ask_at("producing to it", [12, 13], &request::produce(&old, [(0, plain())]))?;
    probe.ask_at("fetching from it", [12, 13], &request::fetch(&old, [(0, 0)]))?;

    let new = probe.topic("t", 1, &[])?;
    probe.note("the id is new", 7, &(new.id != old.id));
    probe.ask("producing to the old id", &request::produce(&old, [(0, plain())]))?;
    probe.ask("fetching from the old id", &request::fetch(&old, [(0, 0)]))?;
    probe.ask("the producer starts afresh", &request::produce(&new, [(0, sequenced(1, 0, 0))]))?;
    probe.ask("so does the log", &request::fetch(&new, [(0, 0)]))
}
