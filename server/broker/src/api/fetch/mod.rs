//! Fetch: records from many partitions, within the request's limits and the core's memory.
//!
//! A fetch that finds too little leaves a [`Watch`] on its logs, sleeps until appends fill it or
//! its time is up, and reads again. One that finds nothing while the object store is being read waits
//! for that too. So records that are at hand never wait for the store.

mod read;
mod session;

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_lite::FutureExt;
use futures_lite::future::poll_once;
use futures_util::FutureExt as _;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::fetch_response::{
    AbortedTransaction, EpochEndOffset, FetchableTopicResponse, LeaderIdAndEpoch, NodeEndpoint,
    PartitionData,
};
use kafka_protocol::messages::{BrokerId, FetchRequest, FetchResponse, ProducerId, TopicName};
use skidway_protocol::encode_fetch;
use skidway_storage::{Runtime, Watch};

use self::read::{Fetched, Read, Reader};
use self::session::Session;
pub(crate) use self::session::{SessionLimits, Sessions};
use super::leader_hints::{Leader, LeaderHints};
use super::scatter::by_topic;
use super::{Access, Call, Outcome};
use crate::budget::Charge;
use crate::connection::Answer;
use crate::metrics::{Stage, Trace, Traffic};
use crate::view::TopicKey;

const STORAGE_ERROR_SINCE: i16 = 6;
const FROM_FOLLOWERS_SINCE: i16 = 11;
const LEADER_HINTS_SINCE: i16 = 16;
pub(super) const READ_COMMITTED: i8 = 1;

pub(super) async fn handle(call: Call<'_>, access: Access<'_>, request: FetchRequest) -> Outcome {
    let limits = &call.core.node.sessions;
    let session = call.connection.sessions.borrow_mut().resume(&request, call.version, limits);
    let mut session = match session {
        Ok(session) => session,
        Err(error) => return call.reply(&FetchResponse::default().with_error_code(error.code())),
    };

    let mut trace = Trace::default();
    let min_bytes = usize::try_from(request.min_bytes).unwrap_or(0);
    let may_wait = min_bytes > 0 && request.max_wait_ms > 0;
    let watch = may_wait.then(|| Watch::new(min_bytes as u64));
    let (mut read, mut memory) =
        read_within_budget(call, &access, &request, &session, watch.as_ref()).await;
    let max_wait = Duration::from_millis(request.max_wait_ms.try_into().unwrap_or(0));
    if read.awaits_store() {
        drop((read, memory));
        let began = Instant::now();
        let deadline = began + max_wait.max(call.core.node.settings.tiering.fetch_max_wait);
        (read, memory) = await_store(call, &access, &request, &session, deadline).await;
        trace.stages[Stage::Wait] = began.elapsed();
    } else if let Some(watch) = watch.filter(|_| read.is_short_of(min_bytes)) {
        drop((read, memory));
        let (began, time_up) = (Instant::now(), call.core.executor.sleep(max_wait));
        watch.wait().or(time_up).or(call.connection.stop_waiting(call.holds_memory)).await;
        trace.stages[Stage::Wait] = began.elapsed();
        (read, memory) = read_within_budget(call, &access, &request, &session, None).await;
    }

    let mut partitions = session.report(read.partitions);
    // Kafka lists what it does not know, or denies, last.
    partitions.sort_by_key(|(_, _, outcome)| outcome.as_ref().is_err_and(is_out_of_reach));
    count(call, &partitions);
    let mut records = Vec::with_capacity(partitions.len());
    let mut hints = LeaderHints::new(call, LEADER_HINTS_SINCE);
    let partitions = partitions.into_iter().map(|(topic, index, outcome)| {
        let hint = outcome.as_ref().err().and_then(|&error| hints.hint(error, &topic, index));
        let leader = hint.map(|(id, epoch)| {
            LeaderIdAndEpoch::default().with_leader_id(id).with_leader_epoch(epoch)
        });
        let (partition, batches) =
            describe(call, outcome, request.isolation_level == READ_COMMITTED);
        records.push(batches);
        trace.consider(|| topic.clone(), index, partition.error_code);
        (
            topic,
            partition.with_partition_index(index).with_current_leader(leader.unwrap_or_default()),
        )
    });
    let topics = by_topic(partitions).map(|(key, partitions)| {
        let topic = FetchableTopicResponse::default().with_partitions(partitions);
        match key {
            TopicKey::Name(name) => topic.with_topic(TopicName(name)),
            TopicKey::Id(id) => topic.with_topic_id(id),
        }
    });
    let topics = topics.collect();
    // Kafka takes a broker to know where the others are.
    let leaders = hints.leaders().filter(|_| !is_from_replica(&request)).map(
        |Leader { id, host, port, rack }| {
            NodeEndpoint::default().with_node_id(id).with_host(host).with_port(port).with_rack(rack)
        },
    );
    let response = FetchResponse::default()
        .with_responses(topics)
        .with_node_endpoints(leaders.collect())
        .with_session_id(call.connection.sessions.borrow_mut().keep(session));
    let reply = encode_fetch(call.correlation_id, call.version, response, records)?;
    Ok(Answer { reply: Some(reply), memory, trace })
}

fn count(call: Call<'_>, partitions: &[(TopicKey, i32, Result<Fetched, ResponseError>)]) {
    let view = call.core.view();
    for run in partitions.chunk_by(|one, next| one.0 == next.0) {
        let Ok(topic) = view.topic(&run[0].0) else { continue };
        let mut traffic = Traffic { fetches: run.len() as u64, ..Traffic::default() };
        for (_, _, outcome) in run {
            traffic.failed_fetches += u64::from(outcome.is_err());
            for batch in outcome.iter().flat_map(|fetched| &fetched.batches) {
                traffic.bytes_out += batch.len() as u64;
            }
        }
        call.core.instruments.borrow_mut().count(topic.id, traffic);
    }
}

fn is_from_replica(request: &FetchRequest) -> bool {
    request.replica_id.0 >= 0 || request.replica_state.replica_id.0 >= 0
}

/// When memory is short, a fetch returns less. It waits only if one batch is more than there is,
/// and holds nothing meanwhile.
async fn read_within_budget(
    call: Call<'_>,
    access: &Access<'_>,
    request: &FetchRequest,
    session: &Session,
    mut watch: Option<&Arc<Watch>>,
) -> (Read, Charge) {
    let account = &call.connection.reply_memory;
    let wanted = usize::try_from(request.max_bytes)
        .unwrap_or(0)
        .min(call.core.node.settings.fetch_max_bytes)
        .min(session.max_bytes())
        .min(account.fair_share());
    let reader = reader(call, request);
    let mut memory = Charge::default();
    loop {
        let spare = account.spare(wanted);
        let max_bytes =
            wanted.min(spare.covered().max(memory.covered()).max(account.small_spare()));
        let read = Read::gather(call.core, access, session, &reader, max_bytes, watch.take()).await;
        drop(spare);
        let bytes = read.bytes;
        if poll_once(account.raise(&mut memory, bytes)).await.is_some() {
            return (read, memory);
        }
        drop(read);
        account.raise(&mut memory, bytes).await;
    }
}

/// Reads until there is something to say. That may take several loads: an index, then a block.
async fn await_store(
    call: Call<'_>,
    access: &Access<'_>,
    request: &FetchRequest,
    session: &Session,
    deadline: Instant,
) -> (Read, Charge) {
    let mut may_wait = true;
    loop {
        let watch = Watch::new(1);
        let (read, memory) = read_within_budget(call, access, request, session, Some(&watch)).await;
        if !may_wait || !read.awaits_store() {
            return (read, memory);
        }
        drop((read, memory));
        let time_up = call.core.executor.sleep_until(deadline);
        let given_up = time_up.or(call.connection.stop_waiting(call.holds_memory)).map(|()| false);
        may_wait = given_up.or(watch.wait().map(|()| true)).await && Instant::now() < deadline;
    }
}

fn is_out_of_reach(error: &ResponseError) -> bool {
    use ResponseError::{TopicAuthorizationFailed, UnknownTopicId, UnknownTopicOrPartition};
    matches!(error, UnknownTopicOrPartition | UnknownTopicId | TopicAuthorizationFailed)
}

fn reader(call: Call<'_>, request: &FetchRequest) -> Reader {
    let (settings, rack) = (&call.core.node.settings, &request.rack_id);
    let is_far = !rack.is_empty() && settings.broker_rack.as_deref() != Some(rack);
    Reader {
        is_replica: is_from_replica(request),
        is_read_committed: request.isolation_level == READ_COMMITTED,
        may_use_followers: call.version >= FROM_FOLLOWERS_SINCE,
        nearer_rack: (settings.replication.selects_by_rack && is_far).then(|| rack.clone()),
    }
}

fn describe(
    call: Call<'_>,
    outcome: Result<Fetched, ResponseError>,
    is_read_committed: bool,
) -> (PartitionData, Vec<Bytes>) {
    match outcome {
        Ok(fetched) => {
            let diverging = fetched.diverges_at.map(|(epoch, end)| {
                EpochEndOffset::default().with_epoch(epoch.0).with_end_offset(end.0)
            });
            let aborted = fetched.aborted.iter().map(|it| {
                AbortedTransaction::default()
                    .with_producer_id(ProducerId(it.producer_id))
                    .with_first_offset(it.first_offset.0)
            });
            let partition = PartitionData::default()
                .with_high_watermark(fetched.end.0)
                .with_last_stable_offset(fetched.stable.0)
                .with_log_start_offset(fetched.start.0)
                .with_aborted_transactions(
                    (is_read_committed && diverging.is_none()).then(|| aborted.collect()),
                )
                .with_preferred_read_replica(BrokerId(fetched.nearer.map_or(-1, |id| id.0)))
                .with_diverging_epoch(diverging.unwrap_or_default());
            (partition, fetched.batches)
        }
        Err(error) => {
            let partition = PartitionData::default()
                .with_error_code(call.known_error(error, STORAGE_ERROR_SINCE).code())
                .with_high_watermark(-1)
                .with_aborted_transactions(is_out_of_reach(&error).then(Vec::new));
            (partition, Vec::new())
        }
    }
}
