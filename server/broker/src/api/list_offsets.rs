//! ListOffsets: where a partition starts and ends, and offsets by time.

use std::hash::RandomState;
use std::rc::Rc;
use std::time::{Duration, Instant};

use hashlink::LinkedHashMap;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::list_offsets_response::{
    ListOffsetsPartitionResponse, ListOffsetsTopicResponse,
};
use kafka_protocol::messages::{ListOffsetsRequest, ListOffsetsResponse};
use skidway_cluster::acl::Operation;
use skidway_protocol::encode_list_offsets_v0;
use skidway_storage::Found;
use skidway_storage::batch::NO_TIMESTAMP;

use super::fetch::READ_COMMITTED;
use super::scatter::{ask_replicas_together, by_topic};
use super::{Access, Call, Outcome};
use crate::core::{Replica, read_error};
use crate::view::TopicKey;

const EPOCHS_SINCE: i16 = 4;
const OFFSET_NOT_AVAILABLE_SINCE: i16 = 5;

/// On each core. A look-up by time may wait for the object store, twice over.
const LOOKUPS_AT_ONCE: usize = 16;

#[derive(Clone, Copy)]
enum Wanted {
    AtOrAfter(i64),
    Latest,
    Earliest,
    EarliestLocal,
    GreatestTimestamp,
    LatestTiered,
}

impl Wanted {
    fn parse(timestamp: i64, version: i16) -> Result<Self, ResponseError> {
        match (timestamp, version) {
            // In version 0 a time asks for the segments older than it, which is not served.
            (0.., 1..) => Ok(Self::AtOrAfter(timestamp)),
            (-1, _) => Ok(Self::Latest),
            (-2, _) => Ok(Self::Earliest),
            (-3, 7..) => Ok(Self::GreatestTimestamp),
            (-4, 8..) => Ok(Self::EarliestLocal),
            (-5, 9..) => Ok(Self::LatestTiered),
            _ => Err(ResponseError::UnsupportedVersion),
        }
    }
}

pub(super) async fn handle(
    call: Call<'_>,
    access: Access<'_>,
    request: ListOffsetsRequest,
) -> Outcome {
    let is_read_committed = request.isolation_level == READ_COMMITTED;
    let timeout = match request.timeout_ms {
        ms @ 1.. => Duration::from_millis(ms as u64),
        _ => call.core.node.settings.tiering.list_offsets_timeout,
    };
    let deadline = Instant::now() + timeout;
    let mut asked = LinkedHashMap::with_hasher(RandomState::new());
    for topic in request.topics {
        for partition in topic.partitions {
            let wanted = Wanted::parse(partition.timestamp, call.version);
            asked
                .entry((topic.name.clone(), partition.partition_index))
                .and_modify(|twice| *twice = Err(ResponseError::InvalidRequest))
                .or_insert(
                    wanted
                        .map(|wanted| (wanted, partition.current_leader_epoch, is_read_committed)),
                );
        }
    }
    let mut asked = Vec::from_iter(asked);
    asked.sort_by(|((one, _), _), ((other, _), _)| one.cmp(other));

    let view = call.core.view();
    let mut last_topic = None;
    let questions = asked.iter().map(|((name, index), question)| {
        last_topic.take_if(|(last, _)| *last != name);
        last_topic.get_or_insert_with(|| (name, access.check_topic(Operation::Describe, name))).1?;
        let question = (*question)?;
        let (core, id) = view.route(&TopicKey::Name(name.0.clone()), *index)?;
        Ok((core, (id, (question, deadline))))
    });
    let answers = ask_replicas_together(call.core, questions, LOOKUPS_AT_ONCE, find).await;

    let partitions = asked.into_iter().zip(answers).map(|(((name, index), _), answer)| {
        let response = ListOffsetsPartitionResponse::default().with_partition_index(index);
        let response = match answer {
            Ok(Some(found)) => response
                .with_offset(found.offset.0)
                .with_timestamp(found.timestamp)
                .with_leader_epoch(if call.version >= EPOCHS_SINCE { found.epoch.0 } else { -1 }),
            Ok(None) => response,
            Err(ResponseError::OffsetNotAvailable) if call.version < OFFSET_NOT_AVAILABLE_SINCE => {
                response.with_error_code(ResponseError::LeaderNotAvailable.code())
            }
            Err(error) => response.with_error_code(error.code()),
        };
        (name, response)
    });
    let topics = by_topic(partitions).map(|(name, partitions)| {
        ListOffsetsTopicResponse::default().with_name(name).with_partitions(partitions)
    });
    let response = ListOffsetsResponse::default().with_topics(topics.collect());
    match call.version {
        0 => Ok(encode_list_offsets_v0(call.correlation_id, &response)?.into()),
        _ => call.reply(&response),
    }
}

/// The deadline is for the object store.
async fn find(
    replica: Rc<Replica>,
    ((wanted, believed_epoch, is_read_committed), deadline): ((Wanted, i32, bool), Instant),
) -> Result<Option<Found>, ResponseError> {
    replica.check_epoch(believed_epoch)?;
    let term = replica.term()?;
    let (log, is_established) = (term.log(), term.is_established());
    let end = || if is_read_committed { log.last_stable_offset() } else { log.high_watermark() };
    let at = |offset, epoch| Ok(Some(Found { offset, timestamp: NO_TIMESTAMP, epoch }));
    let whole = replica.whole_log();
    let with_epoch = |offset| at(offset, whole.epoch_at(offset));
    let found = match wanted {
        Wanted::AtOrAfter(timestamp) => whole.first_at_or_after(timestamp, deadline).await,
        Wanted::Latest => at(end(), log.epoch()),
        Wanted::Earliest => with_epoch(whole.start_offset()),
        Wanted::EarliestLocal => with_epoch(whole.start_offset().max(log.start_offset())),
        Wanted::GreatestTimestamp => whole.latest_by_time(deadline).await,
        Wanted::LatestTiered => {
            whole.last_remote_offset().map_or(Ok(None), |(last, epoch)| at(last, epoch))
        }
    };
    let is_by_time = matches!(wanted, Wanted::AtOrAfter(_) | Wanted::GreatestTimestamp);
    match (wanted, found.map_err(read_error)?.filter(|it| !is_by_time || it.offset < end())) {
        // The last leader may have given a later answer, and the end must never be seen to fall.
        (Wanted::Latest | Wanted::GreatestTimestamp, _) | (Wanted::AtOrAfter(_), None)
            if !is_established =>
        {
            Err(ResponseError::OffsetNotAvailable)
        }
        (_, found) => Ok(found),
    }
}
