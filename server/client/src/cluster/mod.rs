//! Any number of brokers, addressed as one.
//!
//! Public operations retry transient failures until the cluster's timeout, unless they say
//! otherwise. Each such failure forgets where leaders and coordinators were, so that the next
//! attempt looks again.

pub mod acls;
mod admin;
mod failure;
mod leaders;
mod link;
mod members;
mod metadata;
mod moves;
mod patience;
mod records;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use kafka_protocol::ResponseError;
use kafka_protocol::messages::FindCoordinatorRequest;

pub use self::admin::{NewTopic, Setting};
pub use self::failure::Failure;
pub(crate) use self::failure::{check, check_with, only};
pub(crate) use self::leaders::by_topic;
pub use self::leaders::{Answers, Offsets, TopicPartition};
use self::link::Link;
pub(crate) use self::link::Spoken;
pub use self::members::{Member, Members, Quorum, Voter};
pub use self::metadata::{PartitionInfo, TopicInfo};
pub use self::moves::Reassignment;
pub use self::patience::{Backoff, Stop};
pub use self::records::{Fetched, Isolation, ProducerId};
use crate::request::text;
use crate::{ClientSecurity, Pending};

/// Kafka's `request.timeout.ms`. A silent broker must leave time to try another.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug)]
pub struct Cluster {
    bootstrap: Vec<String>,
    security: Arc<ClientSecurity>,
    timeout: Duration,
    stop: Stop,
    /// By address. None has a response outstanding between operations.
    links: HashMap<String, Link>,
    /// Which of the known addresses gets the requests that any broker can answer.
    turn: usize,
    brokers: BTreeMap<i32, String>,
    controller: i32,
    topics: HashMap<String, (Instant, Arc<TopicInfo>)>,
    coordinators: HashMap<String, String>,
}

impl Cluster {
    /// To PLAINTEXT listeners.
    pub fn connect(bootstrap: &[String], timeout: Duration) -> Result<Self, Failure> {
        Self::open(bootstrap, Arc::default(), timeout)
    }

    /// Fails at once if no `host:port` answers: a wrong address is likelier than an outage.
    pub fn open(
        bootstrap: &[String],
        security: Arc<ClientSecurity>,
        timeout: Duration,
    ) -> Result<Self, Failure> {
        let mut cluster = Self {
            bootstrap: bootstrap.to_vec(),
            security,
            timeout,
            stop: Stop::default(),
            links: HashMap::new(),
            turn: 0,
            brokers: BTreeMap::new(),
            controller: -1,
            topics: HashMap::new(),
            coordinators: HashMap::new(),
        };
        cluster.learn_brokers()?;
        Ok(cluster)
    }

    pub fn stop_on(&mut self, stop: Stop) {
        self.stop = stop;
    }

    /// For a caller with retries of its own. The cluster's timeout starts now.
    pub fn backoff(&self) -> Backoff {
        Backoff::new(self.timeout, self.stop.clone())
    }

    pub(crate) fn retrying<T>(
        &mut self,
        mut attempt: impl FnMut(&mut Self) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let mut backoff = self.backoff();
        loop {
            match attempt(self) {
                Err(failure) if failure.is_transient() => backoff.pause(failure)?,
                settled => return settled,
            }
            self.topics.clear();
            self.coordinators.clear();
        }
    }

    /// Like [`Self::retrying`], for a change that is refused once it has been made.
    pub(crate) fn changing(
        &mut self,
        mut attempt: impl FnMut(&mut Self) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let mut is_in_doubt = false;
        self.retrying(|cluster| match attempt(cluster) {
            Err(refusal @ Failure::Refused { .. }) if is_in_doubt && !refusal.is_transient() => {
                Err(Failure::InDoubt(Box::new(refusal)))
            }
            outcome => outcome.inspect_err(|failure| {
                is_in_doubt |= matches!(failure, Failure::Unreachable { .. })
                    || failure.is(ResponseError::RequestTimedOut);
            }),
        })
    }

    /// Tries each known broker once, starting with the last that answered.
    fn ask_any<R: Spoken>(&mut self, request: &R) -> Result<R::Response, Failure> {
        let learned = self.brokers.values().filter(|address| !self.bootstrap.contains(address));
        let addresses: Vec<_> = self.bootstrap.iter().chain(learned).cloned().collect();
        let mut last_failure = ResponseError::BrokerNotAvailable.into();
        for _ in &addresses {
            match self.ask(&addresses[self.turn % addresses.len()], request, Duration::ZERO) {
                Err(failure @ Failure::Unreachable { .. }) => last_failure = failure,
                answered => return answered,
            }
            self.turn += 1;
        }
        Err(last_failure)
    }

    fn ask_controller<R: Spoken>(&mut self, request: &R) -> Result<R::Response, Failure> {
        self.learn_brokers()?;
        let address = self.brokers.get(&self.controller).ok_or(ResponseError::NotController)?;
        self.ask(&address.clone(), request, Duration::ZERO)
    }

    fn ask_broker<R: Spoken>(&mut self, id: i32, request: &R) -> Result<R::Response, Failure> {
        let address = self.learn_brokers()?.remove(&id);
        self.ask(&address.ok_or(ResponseError::BrokerNotAvailable)?, request, Duration::ZERO)
    }

    /// `hold` is how long the coordinator may rightly keep the request before it answers.
    pub(crate) fn ask_coordinator<R: Spoken>(
        &mut self,
        group: &str,
        request: &R,
        hold: Duration,
    ) -> Result<R::Response, Failure> {
        if !self.coordinators.contains_key(group) {
            let found = self.ask_any(&FindCoordinatorRequest::default().with_key(text(group)))?;
            check_with(found.error_code, &found.error_message)?;
            self.coordinators.insert(group.to_owned(), address(&found.host, found.port));
        }
        self.ask(&self.coordinators[group].clone(), request, hold)
    }

    pub(crate) fn ask<R: Spoken>(
        &mut self,
        address: &str,
        request: &R,
        hold: Duration,
    ) -> Result<R::Response, Failure> {
        let sent = self.send(address, request)?;
        self.receive(address, sent, hold)
    }

    /// The link is on loan until its response is read, so one that fails is never used again.
    fn send<R: Spoken>(&mut self, address: &str, request: &R) -> Result<Sent<R>, Failure> {
        let mut link = match self.links.remove(address) {
            Some(link) => link,
            None => Link::open(address, &self.security, self.request_timeout(), &self.stop)?,
        };
        Ok(Sent { pending: link.send(request)?, link })
    }

    fn receive<R: Spoken>(
        &mut self,
        address: &str,
        Sent { mut link, pending }: Sent<R>,
        hold: Duration,
    ) -> Result<R::Response, Failure> {
        let response = link.receive(pending, hold, &self.stop)?;
        self.links.insert(address.to_owned(), link);
        Ok(response)
    }

    fn request_timeout(&self) -> Duration {
        self.timeout.min(REQUEST_TIMEOUT)
    }

    /// For the requests that tell a broker how long it may take.
    fn request_timeout_ms(&self) -> i32 {
        self.request_timeout().as_millis() as i32
    }
}

struct Sent<R> {
    link: Link,
    pending: Pending<R>,
}

fn address(host: &str, port: i32) -> String {
    let is_bare_ipv6 = host.contains(':') && !host.starts_with('[');
    if is_bare_ipv6 { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}
