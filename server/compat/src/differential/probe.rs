//! A scenario's connection to one broker, which notes the answers to compare.

use std::net::SocketAddr;
use std::ops::RangeInclusive;
use std::time::Duration;

use anyhow::{Context as _, Result};
use bytes::Bytes;
use kafka_protocol::messages::{ApiVersionsRequest, ProducerId};
use kafka_protocol::protocol::{Message, Request};
use skidway_bench::{topic, wait};
use skidway_client::{Connection, Error, Pending, Topic, request};
use uuid::Uuid;

use super::scenarios::Scenario;
use super::show::{Context, Show};
use super::transcript::{Step, Transcript};

const PATIENCE: Duration = Duration::from_secs(60);
const CLOSED: &str = "closed";

/// Every version of a request that Skidway serves.
pub(crate) fn versions<R: Message>() -> RangeInclusive<i16> {
    R::VERSIONS.min..=R::VERSIONS.max
}

pub(crate) struct Probe {
    address: SocketAddr,
    connection: Connection,
    context: Context,
    transcript: Transcript,
}

impl Probe {
    pub(crate) fn run(scenario: &Scenario, address: SocketAddr) -> Result<Transcript> {
        let prefix = format!("{}.", scenario.name.replace("::", "."));
        let mut probe = Self {
            address,
            connection: Connection::connect(address)?,
            context: Context { port: address.port(), prefix, topics: Default::default() },
            transcript: Transcript::default(),
        };
        (scenario.steps)(&mut probe).with_context(|| match probe.transcript.0.last() {
            Some(step) => format!("after the step \"{}\"", step.label),
            None => "before the first step".to_owned(),
        })?;
        Ok(probe.transcript)
    }

    /// A topic name that no other scenario uses.
    pub(crate) fn name(&self, name: &str) -> String {
        format!("{}{name}", self.context.prefix)
    }

    pub(crate) fn topic(
        &mut self,
        name: &str,
        partitions: i32,
        settings: &[(&str, &str)],
    ) -> Result<Topic> {
        let name = self.name(name);
        let topic = topic::create(&mut self.connection, &name, partitions, settings)?;
        self.context.topics.insert(topic.id, topic.name.clone());
        Ok(topic)
    }

    /// A name and an id that the broker has never seen.
    pub(crate) fn missing_topic(&mut self, name: &str) -> Topic {
        let topic = Topic { id: Uuid::new_v4(), ..Topic::named(&self.name(name)) };
        self.context.topics.insert(topic.id, topic.name.clone());
        topic
    }

    /// Stores batches that the scenario takes for granted.
    pub(crate) fn fill(&mut self, topic: &Topic, partition: i32, batches: &[Bytes]) -> Result<()> {
        let append = |batch| topic::append(&mut self.connection, topic, partition, batch);
        batches.iter().cloned().try_for_each(append)
    }

    /// Waits until Metadata finds the topic, or no longer does: Kafka's lags its controller.
    pub(crate) fn await_topic(&mut self, name: &str, exists: bool) -> Result<()> {
        let request = request::metadata(&[name]).with_allow_auto_topic_creation(false);
        wait::until(&format!("Metadata to catch up with {name}"), PATIENCE, || {
            let found = self.unnoted(&request)?.topics[0].error_code == 0;
            Ok((found == exists).then_some(()))
        })
    }

    /// Kafka refuses the first requests for an id, while it gets a block of them.
    pub(crate) fn producer_id(&mut self) -> Result<ProducerId> {
        wait::until("a producer id", PATIENCE, || {
            let response = self.unnoted(&request::init_producer_id())?;
            Ok((response.error_code == 0).then_some(response.producer_id))
        })
    }

    /// Asks at the newest version, and keeps the answer out of the comparison.
    pub(crate) fn unnoted<R: Request>(&mut self, request: &R) -> Result<R::Response> {
        Ok(self.connection.call(R::VERSIONS.max, request)?)
    }

    /// Asks at the newest version.
    pub(crate) fn ask<R: Request<Response: Show>>(
        &mut self,
        label: &str,
        request: &R,
    ) -> Result<()> {
        self.ask_at(label, [R::VERSIONS.max], request)
    }

    /// Asks at every version.
    pub(crate) fn ask_all<R: Request<Response: Show>>(
        &mut self,
        label: &str,
        request: &R,
    ) -> Result<()> {
        self.ask_at(label, versions::<R>(), request)
    }

    pub(crate) fn ask_at<R: Request<Response: Show>>(
        &mut self,
        label: &str,
        versions: impl IntoIterator<Item = i16>,
        request: &R,
    ) -> Result<()> {
        for version in versions {
            self.ask_about(label, version, request, |response| response)?;
        }
        Ok(())
    }

    /// Notes only the part of the response that `part` picks.
    pub(crate) fn ask_about<R: Request, T: Show>(
        &mut self,
        label: &str,
        version: i16,
        request: &R,
        part: impl FnOnce(R::Response) -> T,
    ) -> Result<()> {
        let answer = self.connection.call(version, request);
        self.note_answer(label, version, answer.map(part))
    }

    /// Sends a request whose response, if it is owed one, is for [`Self::receive`].
    pub(crate) fn send<R: Request>(&mut self, version: i16, request: &R) -> Result<Pending<R>> {
        Ok(self.connection.send(version, request)?)
    }

    pub(crate) fn receive<R: Request<Response: Show>>(
        &mut self,
        label: &str,
        version: i16,
        pending: Pending<R>,
    ) -> Result<()> {
        let answer = self.connection.receive(pending);
        self.note_answer(label, version, answer)
    }

    /// Sends bytes as they are, and notes what `read` makes of the frame that answers them.
    pub(crate) fn ask_raw<T: Show>(
        &mut self,
        label: &str,
        version: i16,
        bytes: &[u8],
        read: impl FnOnce(Bytes) -> Result<T, Error>,
    ) -> Result<()> {
        let answer = self.connection.send_raw(bytes).and_then(|()| self.connection.receive_raw());
        self.note_answer(label, version, answer.and_then(read))
    }

    /// Notes whether the broker still answers on this connection.
    pub(crate) fn ask_if_open(&mut self, label: &str) -> Result<()> {
        self.ask_about(label, 0, &ApiVersionsRequest::default(), |_| true)
    }

    /// A second connection to the same broker.
    pub(crate) fn connect(&self) -> Result<Connection> {
        Ok(Connection::connect(self.address)?)
    }

    pub(crate) fn note(&mut self, label: &str, version: i16, value: &impl Show) {
        self.push(label, version, value.show(&self.context));
    }

    fn note_answer(
        &mut self,
        label: &str,
        version: i16,
        answer: Result<impl Show, Error>,
    ) -> Result<()> {
        match answer {
            Ok(value) => self.note(label, version, &value),
            Err(Error::Closed) => {
                self.push(label, version, CLOSED.to_owned());
                self.connection = self.connect()?;
            }
            Err(error) => {
                return Err(error).context(format!("in the step \"{label}\" (v{version})"));
            }
        }
        Ok(())
    }

    fn push(&mut self, label: &str, version: i16, answer: String) {
        self.transcript.0.push(Step { label: label.to_owned(), version, answer });
    }
}
