//! Incremental fetch sessions.

use anyhow::Result;
use kafka_protocol::messages::FetchRequest;
use kafka_protocol::messages::fetch_request::ForgottenTopic;
use skidway_client::{Topic, request};

use crate::batches::plain;
use crate::differential::probe::Probe;

scenarios!(fetch_session: by_name, by_id, misuse, failing_partitions, fairness);

/// The client's half of a session.
struct Session {
    version: i16,
    id: i32,
    epoch: i32,
}

impl Session {
    fn open(probe: &mut Probe, version: i16, request: FetchRequest) -> Result<Self> {
        let mut id = 0;
        probe.ask_about("opening", version, &request.with_session_epoch(0), |response| {
            id = response.session_id;
            response
        })?;
        Ok(Self { version, id, epoch: 0 })
    }

    fn next(&mut self, probe: &mut Probe, label: &str, request: FetchRequest) -> Result<()> {
        self.epoch += 1;
        self.at_epoch(probe, label, self.epoch, request)
    }

    /// Also notes whether the response names this session.
    fn at_epoch(
        &self,
        probe: &mut Probe,
        label: &str,
        epoch: i32,
        request: FetchRequest,
    ) -> Result<()> {
        let request = request.with_session_id(self.id).with_session_epoch(epoch);
        probe.ask_about(label, self.version, &request, |response| {
            let same = response.session_id == self.id;
            (response, same)
        })
    }
}

fn unchanged() -> FetchRequest {
    FetchRequest::default()
}

fn forgetting(topic: &Topic, partitions: &[i32]) -> FetchRequest {
    let forgotten = ForgottenTopic::default()
        .with_topic(topic.name.clone())
        .with_topic_id(topic.id)
        .with_partitions(partitions.into());
    unchanged().with_forgotten_topics_data(vec![forgotten])
}

fn by_name(probe: &mut Probe) -> Result<()> {
    lifetime(probe, 7)
}

fn by_id(probe: &mut Probe) -> Result<()> {
    lifetime(probe, 18)
}

fn lifetime(probe: &mut Probe, version: i16) -> Result<()> {
    let topic = probe.topic("t", 3, &[])?;
    let mut session = Session::open(probe, version, request::fetch(&topic, [(0, 0), (1, 0)]))?;
    session.next(probe, "nothing new", unchanged())?;
    probe.fill(&topic, 1, &[plain()])?;
    session.next(probe, "an append", unchanged())?;
    session.next(probe, "the offset stays", unchanged())?;
    session.next(probe, "the offset moves", request::fetch(&topic, [(1, 2)]))?;
    session.next(probe, "an empty partition joins", request::fetch(&topic, [(2, 0)]))?;
    probe.fill(&topic, 0, &[plain()])?;
    session.next(probe, "only the high watermark moves", request::fetch(&topic, [(0, 2)]))?;
    probe.fill(&topic, 0, &[plain()])?;
    session.next(probe, "forgetting one with records", forgetting(&topic, &[0, 9]))?;
    session.next(probe, "forgetting the rest", forgetting(&topic, &[1, 2]))?;
    session.next(probe, "after that", unchanged())
}

fn misuse(probe: &mut Probe) -> Result<()> {
    let topic = probe.topic("t", 1, &[])?;
    let full = || request::fetch(&topic, [(0, 0)]);
    let mut session = Session::open(probe, 18, full())?;
    session.at_epoch(probe, "an epoch ahead", 2, full())?;
    session.at_epoch(probe, "epoch -2", -2, full())?;
    session.next(probe, "the right epoch afterwards", unchanged())?;
    session.at_epoch(probe, "that epoch again", 1, unchanged())?;
    Session { version: 12, ..session }.at_epoch(probe, "names in a session of ids", 2, full())?;
    session.at_epoch(probe, "closing", -1, full())?;
    session.next(probe, "after closing", full())?;
    session.at_epoch(probe, "closing again", -1, full())?;

    let mut session = Session::open(probe, 18, full())?;
    session.at_epoch(probe, "replacing", 0, full())?;
    session.next(probe, "after replacing", unchanged())?;
    probe.ask("epoch 1 of no session", &full().with_session_epoch(1))?;
    probe.ask("opening with no partitions", &unchanged().with_session_epoch(0))
}

fn failing_partitions(probe: &mut Probe) -> Result<()> {
    let (topic, missing) = (probe.topic("t", 2, &[])?, probe.missing_topic("missing"));
    for version in [12, 18] {
        let mut request = request::fetch(&topic, [(0, 0), (1, 5)]);
        request.topics.extend(request::fetch(&missing, [(0, 0)]).topics);
        let mut session = Session::open(probe, version, request)?;
        session.next(probe, "errors repeat", unchanged())?;
        session.next(probe, "one is mended", request::fetch(&topic, [(1, 0)]))?;
        session.next(probe, "the other is forgotten", forgetting(&missing, &[0]))?;
    }
    Ok(())
}

fn fairness(probe: &mut Probe) -> Result<()> {
    let topic = probe.topic("t", 3, &[])?;
    let mut session = Session::open(probe, 18, request::fetch(&topic, [(0, 0), (1, 0), (2, 0)]))?;
    (0..3).try_for_each(|partition| probe.fill(&topic, partition, &[plain()]))?;
    for turn in 1..=4 {
        session.next(
            probe,
            &format!("turn {turn} with room for one batch"),
            unchanged().with_max_bytes(1),
        )?;
    }
    Ok(())
}
