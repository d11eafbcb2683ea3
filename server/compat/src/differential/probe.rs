//! A scenario's connection to one broker, which notes the answers to compare.

use std::mem;
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::ops::RangeInclusive;
use std::time::Duration;

use anyhow::{Context as _, Result};
use bytes::Bytes;
use kafka_protocol::messages::offset_fetch_request::OffsetFetchRequestGroup;
use kafka_protocol::messages::{
    ApiVersionsRequest, FindCoordinatorRequest, GroupId, OffsetFetchRequest, ProducerId,
};
use kafka_protocol::protocol::{Message, Request, StrBytes};
use rustix::net::{self, AddressFamily, SocketType};
use skidway_bench::{topic, wait};
use skidway_client::{Connection, Error, Pending, Topic, request};
use uuid::Uuid;

use super::scenarios::Scenario;
use super::show::{Context, Show};
use super::transcript::{Step, Transcript};

pub(crate) const PATIENCE: Duration = Duration::from_secs(60);
const CLOSED: &str = "closed";
/// The default `offsets.topic.num.partitions`.
pub(crate) const COORDINATORS: u8 = 50;

/// Every version of a request that Skidway serves.
pub(crate) fn versions<R: Message>() -> RangeInclusive<i16> {
    R::VERSIONS.min..=R::VERSIONS.max
}

/// A request that waits on a connection of its own, so that others can overtake it.
pub(crate) struct Parked<R> {
    connection: Connection,
    pending: Pending<R>,
}

impl<R: Request> Parked<R> {
    pub(crate) fn wait(mut self) -> Result<R::Response> {
        Ok(self.connection.receive(self.pending)?)
    }
}

pub(crate) struct Probe {
    address: SocketAddr,
    /// The address that its connections come from.
    source: Ipv4Addr,
    connection: Connection,
    context: Context,
    transcript: Transcript,
    has_coordinators: bool,
}

impl Probe {
    pub(crate) fn run(scenario: &Scenario, address: SocketAddr) -> Result<Transcript> {
        let prefix = format!("{}.", scenario.name.replace("::", "."));
        let mut probe = Self {
            address,
            source: Ipv4Addr::LOCALHOST,
            connection: Connection::connect(address)?,
            context: Context { port: address.port(), prefix, ..Context::default() },
            transcript: Transcript::default(),
            has_coordinators: false,
        };
        (scenario.steps)(&mut probe).with_context(|| match probe.transcript.steps.last() {
            Some(step) => format!("after the step \"{}\"", step.label),
            None => "before the first step".to_owned(),
        })?;
        Ok(probe.transcript)
    }

    /// A name that no other scenario uses.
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

    /// The id of a group that no other scenario uses, and whose coordinator is ready.
    pub(crate) fn group(&mut self, name: &str) -> Result<GroupId> {
        self.await_coordinators()?;
        Ok(GroupId(self.name(name).into()))
    }

    /// Has `__consumer_offsets` created, and waits until every partition of it is loaded.
    pub(crate) fn await_coordinators(&mut self) -> Result<()> {
        if self.has_coordinators {
            return Ok(());
        }
        // A one-letter id hashes to its code, so these fall on every partition.
        let ids: Vec<StrBytes> =
            (b'A'..b'A' + COORDINATORS).map(|code| char::from(code).to_string().into()).collect();
        let group =
            |id: &StrBytes| OffsetFetchRequestGroup::default().with_group_id(id.clone().into());
        let fetch = OffsetFetchRequest::default().with_groups(ids.iter().map(group).collect());
        let find = FindCoordinatorRequest::default().with_coordinator_keys(ids);
        self.until("coordinators", &find, |found| {
            found.coordinators.iter().all(|one| one.error_code == 0)
        })?;
        self.until("groups to load", &fetch, |fetched| {
            fetched.groups.iter().all(|one| one.error_code == 0)
        })?;
        self.has_coordinators = true;
        Ok(())
    }

    /// From now on, a string that the broker made up, such as a member's id, shows as `<alias>`.
    pub(crate) fn alias(&mut self, made_up: &str, alias: &str) {
        self.context.aliases.insert(made_up.to_owned(), alias.to_owned());
    }

    /// Stores batches that the scenario takes for granted.
    pub(crate) fn fill(&mut self, topic: &Topic, partition: i32, batches: &[Bytes]) -> Result<()> {
        let append = |batch| topic::append(&mut self.connection, topic, partition, batch);
        batches.iter().cloned().try_for_each(append)
    }

    /// Waits until Metadata finds the topic, or no longer does: Kafka's lags its controller.
    pub(crate) fn await_topic(&mut self, name: &str, exists: bool) -> Result<()> {
        let request = request::metadata(&[name]).with_allow_auto_topic_creation(false);
        let what = format!("Metadata to catch up with {name}");
        self.until(&what, &request, |response| (response.topics[0].error_code == 0) == exists)?;
        Ok(())
    }

    /// Kafka refuses the first requests for an id, while it gets a block of them.
    pub(crate) fn producer_id(&mut self) -> Result<ProducerId> {
        let request = request::init_producer_id();
        Ok(self.until("a producer id", &request, |response| response.error_code == 0)?.producer_id)
    }

    /// Repeats a request, unnoted, until its answer is `ready`. `what` completes "waiting for".
    pub(crate) fn until<R: Request>(
        &mut self,
        what: &str,
        request: &R,
        ready: impl Fn(&R::Response) -> bool,
    ) -> Result<R::Response> {
        wait::until(what, PATIENCE, || Ok(Some(self.unnoted(request)?).filter(&ready)))
    }

    /// Asks at the newest version, and keeps the answer out of the comparison.
    pub(crate) fn unnoted<R: Request>(&mut self, request: &R) -> Result<R::Response> {
        self.unnoted_at(R::VERSIONS.max, request)
    }

    pub(crate) fn unnoted_at<R: Request>(
        &mut self,
        version: i16,
        request: &R,
    ) -> Result<R::Response> {
        Ok(self.connection.call(version, request)?)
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
        self.transcript.asked.insert((R::KEY, version));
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
        self.transcript.asked.insert((R::KEY, version));
        self.note_answer(label, version, answer)
    }

    pub(crate) fn park<R: Request>(&self, version: i16, request: &R) -> Result<Parked<R>> {
        let mut connection = self.connect()?;
        let pending = connection.send(version, request)?;
        Ok(Parked { connection, pending })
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
        if let [_, _, _, _, a, b, c, d, ..] = *bytes {
            self.transcript.asked.insert((i16::from_be_bytes([a, b]), i16::from_be_bytes([c, d])));
        }
        self.note_answer(label, version, answer.and_then(read))
    }

    /// Notes whether the broker still answers on this connection.
    pub(crate) fn ask_if_open(&mut self, label: &str) -> Result<()> {
        self.ask_about(label, 0, &ApiVersionsRequest::default(), |_| true)
    }

    /// A second connection to the same broker.
    pub(crate) fn connect(&self) -> Result<Connection> {
        if self.source == Ipv4Addr::LOCALHOST {
            return Ok(Connection::connect(self.address)?);
        }
        let socket = net::socket_with(
            AddressFamily::INET,
            SocketType::STREAM,
            net::SocketFlags::CLOEXEC,
            None,
        )?;
        net::bind(&socket, &SocketAddr::from((self.source, 0)))?;
        net::connect(&socket, &self.address)?;
        Ok(Connection::over(TcpStream::from(socket))?)
    }

    /// Goes on over a new connection, from this loopback address.
    pub(crate) fn come_from(&mut self, source: Ipv4Addr) -> Result<()> {
        self.source = source;
        self.connection = self.connect()?;
        Ok(())
    }

    /// The same for some steps, after which it takes up its open connection again.
    pub(crate) fn meanwhile_from(
        &mut self,
        source: Ipv4Addr,
        steps: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let (source, other) = (mem::replace(&mut self.source, source), self.connect()?);
        let connection = mem::replace(&mut self.connection, other);
        steps(self)?;
        (self.source, self.connection) = (source, connection);
        Ok(())
    }

    pub(crate) fn last_answer(&self) -> &str {
        self.transcript.steps.last().map_or("", |step| &step.answer)
    }

    pub(crate) fn note(&mut self, label: &str, version: i16, value: &impl Show) {
        self.push(label, version, value.show(&self.context));
    }

    /// Notes a response to an `R` that was parked, or that the scenario had to read first.
    pub(crate) fn note_response<R: Request<Response: Show>>(
        &mut self,
        label: &str,
        version: i16,
        response: &R::Response,
    ) {
        self.transcript.asked.insert((R::KEY, version));
        self.note(label, version, response);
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
        self.transcript.steps.push(Step { label: label.to_owned(), version, answer });
    }
}
