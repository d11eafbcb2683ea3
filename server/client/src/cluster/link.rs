//! A connection to one broker, and the versions that both sides speak.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::{Duration, Instant};

use kafka_protocol::messages::api_versions_response::ApiVersion;
use kafka_protocol::messages::*;
use kafka_protocol::protocol::Request;

use super::{Failure, Stop, check};
use crate::{ClientSecurity, Connection, Error, Pending};

/// A request that this client builds in one shape, which suits each of these versions.
pub(crate) trait Spoken: Request {
    const API: ApiKey;
    const SPOKEN: RangeInclusive<i16>;
}

macro_rules! spoken {
    ($($api:ident($request:ident) => $versions:expr,)*) => {$(
        impl Spoken for $request {
            const API: ApiKey = ApiKey::$api;
            const SPOKEN: RangeInclusive<i16> = $versions;
        }
    )*};
}

spoken! {
    AlterPartitionReassignments(AlterPartitionReassignmentsRequest) => 1..=1,
    ConsumerGroupDescribe(ConsumerGroupDescribeRequest) => 0..=1,
    CreatePartitions(CreatePartitionsRequest) => 0..=3,
    CreateTopics(CreateTopicsRequest) => 4..=7,
    DeleteGroups(DeleteGroupsRequest) => 0..=2,
    DeleteTopics(DeleteTopicsRequest) => 1..=5,
    DescribeCluster(DescribeClusterRequest) => 2..=2,
    DescribeConfigs(DescribeConfigsRequest) => 1..=4,
    DescribeGroups(DescribeGroupsRequest) => 0..=5,
    DescribeLogDirs(DescribeLogDirsRequest) => 1..=4,
    DescribeQuorum(DescribeQuorumRequest) => 1..=2,
    ElectLeaders(ElectLeadersRequest) => 1..=2,
    Fetch(FetchRequest) => 4..=12,
    FindCoordinator(FindCoordinatorRequest) => 0..=3,
    Heartbeat(HeartbeatRequest) => 0..=4,
    IncrementalAlterConfigs(IncrementalAlterConfigsRequest) => 0..=1,
    InitProducerId(InitProducerIdRequest) => 0..=4,
    JoinGroup(JoinGroupRequest) => 1..=7,
    LeaveGroup(LeaveGroupRequest) => 0..=2,
    ListGroups(ListGroupsRequest) => 0..=5,
    ListOffsets(ListOffsetsRequest) => 2..=7,
    ListPartitionReassignments(ListPartitionReassignmentsRequest) => 0..=0,
    Metadata(MetadataRequest) => 4..=12,
    OffsetCommit(OffsetCommitRequest) => 2..=8,
    OffsetFetch(OffsetFetchRequest) => 2..=7,
    Produce(ProduceRequest) => 3..=12,
    SyncGroup(SyncGroupRequest) => 0..=4,
}

/// Of no further use once a send or a receive has failed.
#[derive(Debug)]
pub(super) struct Link {
    address: String,
    connection: Connection,
    served: Vec<ApiVersion>,
    timeout: Duration,
}

impl Link {
    /// `timeout` bounds each later send and receive too.
    pub(super) fn open(
        address: &str,
        security: &Arc<ClientSecurity>,
        timeout: Duration,
        stop: &Stop,
    ) -> Result<Self, Failure> {
        let failed = |error| Failure::at(address, error);
        let mut connection = Connection::open(address, security, timeout).map_err(failed)?;
        let pending = connection.send(0, &ApiVersionsRequest::default()).map_err(failed)?;

        let mut link = Self { address: address.to_owned(), connection, served: vec![], timeout };
        let response = link.receive(pending, Duration::ZERO, stop)?;
        check(response.error_code)?;
        link.served = response.api_keys;
        Ok(link)
    }

    pub(super) fn send<R: Spoken>(&mut self, request: &R) -> Result<Pending<R>, Failure> {
        let unsupported = || Failure::Unsupported { address: self.address.clone(), api: R::API };
        let version = self.newest_shared::<R>().ok_or_else(unsupported)?;
        let sent =
            self.connection.renew_session().and_then(|()| self.connection.send(version, request));
        sent.map_err(|error| Failure::at(&self.address, error))
    }

    /// `hold` is how long the broker may rightly keep the request before it answers.
    pub(super) fn receive<R: Request>(
        &mut self,
        pending: Pending<R>,
        hold: Duration,
        stop: &Stop,
    ) -> Result<R::Response, Failure> {
        let failed = |error| Failure::at(&self.address, error);
        let started = Instant::now();
        while !self.connection.has_input(Stop::CHECK_INTERVAL).map_err(failed)? {
            stop.check()?;
            if started.elapsed() > hold + self.timeout {
                return Err(failed(Error::TimedOut));
            }
        }
        self.connection.receive(pending).map_err(failed)
    }

    fn newest_shared<R: Spoken>(&self) -> Option<i16> {
        let served = self.served.iter().find(|api| api.api_key == R::KEY)?;
        R::SPOKEN.rev().find(|version| (served.min_version..=served.max_version).contains(version))
    }
}
