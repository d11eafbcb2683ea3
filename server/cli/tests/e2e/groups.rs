//! Classic groups and their offsets, across crashes, damage and the passing of time.

use std::collections::VecDeque;
use std::thread;

use kafka_protocol::ResponseError::{
    CoordinatorNotAvailable, NotCoordinator, RebalanceInProgress, UnknownMemberId,
};
use kafka_protocol::messages::join_group_request::JoinGroupRequestProtocol;
use kafka_protocol::messages::offset_commit_request::{
    OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use kafka_protocol::messages::offset_fetch_request::OffsetFetchRequestGroup;
use kafka_protocol::messages::sync_group_request::SyncGroupRequestAssignment;
use kafka_protocol::messages::{
    DescribeGroupsRequest, FindCoordinatorRequest, GroupId, HeartbeatRequest, JoinGroupRequest,
    OffsetCommitRequest, OffsetCommitResponse, OffsetFetchRequest, SyncGroupRequest,
};
use kafka_protocol::protocol::StrBytes;
use skidway_client::Topic;
use skidway_coordinator::{OFFSETS_TOPIC, partition_for};
use skidway_harness::{Broker, Setup};

use crate::rig::{
    Client, MIB, Outcome, assert_mentions, files, http, newest, outcome, seeded, setup, wait_until,
};

const OFFSETS_PARTITIONS: usize = 4;

/// The last version at which a newcomer joins in one step.
pub(crate) const ONE_STEP_JOIN: i16 = 3;

pub(crate) fn group_setup() -> Setup {
    setup()
        .set("offsets.topic.num.partitions", OFFSETS_PARTITIONS)
        .set("group.initial.rebalance.delay.ms", 0)
        .set("group.min.session.timeout.ms", 1)
}

pub(crate) fn id(group: &str) -> GroupId {
    StrBytes::from_string(group.to_owned()).into()
}

/// With a topic of this many partitions, and the offsets topic.
pub(crate) fn start(setup: Setup, partitions: i32) -> (Broker, Client, Topic) {
    let (broker, mut client) = crate::rig::start(setup);
    let topic = client.create("events", partitions, &[]);
    let found =
        client.ask(&FindCoordinatorRequest::default().with_coordinator_keys(vec!["g".into()]));
    assert_eq!(found.coordinators[0].port, i32::from(broker.address().port()));
    (broker, client, topic)
}

pub(crate) fn commit(
    group: &str,
    topic: &Topic,
    partitions: i32,
    offset: i64,
) -> OffsetCommitRequest {
    let partition = |index| {
        OffsetCommitRequestPartition::default()
            .with_partition_index(index)
            .with_committed_offset(offset)
    };
    let topic = OffsetCommitRequestTopic::default()
        .with_name(topic.name.clone())
        .with_partitions((0..partitions).map(partition).collect());
    OffsetCommitRequest::default().with_group_id(id(group)).with_topics(vec![topic])
}

pub(crate) fn accepted(response: OffsetCommitResponse) -> Outcome<()> {
    response.topics[0].partitions.iter().try_for_each(|partition| outcome(partition.error_code))
}

pub(crate) fn committed(client: &mut Client, group: &str) -> Outcome<Vec<i64>> {
    let wanted = OffsetFetchRequestGroup::default().with_group_id(id(group)).with_topics(None);
    let found =
        client.ask(&OffsetFetchRequest::default().with_groups(vec![wanted])).groups.remove(0);
    let partitions = found.topics.iter().flat_map(|topic| &topic.partitions);
    outcome(found.error_code)
        .map(|()| partitions.map(|partition| partition.committed_offset).collect())
}

pub(crate) fn join(session_ms: i32) -> JoinGroupRequest {
    JoinGroupRequest::default()
        .with_group_id(id("g"))
        .with_session_timeout_ms(session_ms)
        .with_rebalance_timeout_ms(600_000)
        .with_protocol_type("sr".into())
        .with_protocols(vec![JoinGroupRequestProtocol::default().with_name("v0".into())])
}

/// Makes the first generation, of one member, and returns that member's heartbeat.
fn found_group(client: &mut Client, session_ms: i32, assignment_bytes: usize) -> HeartbeatRequest {
    let member = client.call(ONE_STEP_JOIN, &join(session_ms)).unwrap().member_id;
    let own = SyncGroupRequestAssignment::default()
        .with_member_id(member.clone())
        .with_assignment(vec![7; assignment_bytes].into());
    let sync = SyncGroupRequest::default()
        .with_group_id(id("g"))
        .with_generation_id(1)
        .with_protocol_type(Some("sr".into()))
        .with_protocol_name(Some("v0".into()))
        .with_member_id(member.clone());
    assert_eq!(client.ask(&sync.with_assignments(vec![own])).assignment.len(), assignment_bytes);
    HeartbeatRequest::default().with_group_id(id("g")).with_generation_id(1).with_member_id(member)
}

pub(crate) fn state(client: &mut Client) -> String {
    client.ask(&DescribeGroupsRequest::default().with_groups(vec![id("g")])).groups[0]
        .group_state
        .to_string()
}

/// Commits rising offsets, several in flight, until the connection breaks. Returns the last
/// offset that was acknowledged, and the last that was sent.
fn commit_until_cut(mut client: Client, group: &str, topic: &Topic, from: i64) -> (i64, i64) {
    let (mut acknowledged, mut sent, mut pending) = (from, from, VecDeque::new());
    loop {
        sent += 1;
        let Ok(request) =
            client.send(newest::<OffsetCommitRequest>(), &commit(group, topic, 3, sent))
        else {
            break;
        };
        pending.push_back(request);
        if pending.len() == 16 {
            let Ok(response) = client.receive(pending.pop_front().unwrap()) else { break };
            assert_eq!(accepted(response), Ok(()));
            acknowledged += 1;
        }
    }
    (acknowledged, sent)
}

#[test]
fn no_acknowledged_commit_is_lost_or_torn_by_kill_9() {
    let mut rng = seeded();
    for flush_ms in [0, 60_000] {
        let setup = group_setup()
            .set("log.flush.interval.ms", flush_ms)
            .set("offsets.topic.segment.bytes", MIB);
        let (mut broker, _, topic) = start(setup, 3);
        let groups = ["a", "b", "c", "d"];
        let mut offsets = [0; 4];
        for cores in [1, 3, 2] {
            let (mut watcher, goal) = (Client::of(&broker), offsets[0] + rng.i64(100..3000));
            let (setup, ranges) = thread::scope(|scope| {
                let writers = [0, 1, 2, 3].map(|index| {
                    let (client, topic) = (Client::of(&broker), &topic);
                    scope.spawn(move || {
                        commit_until_cut(client, groups[index], topic, offsets[index])
                    })
                });
                wait_until("all have committed, and one enough", || {
                    let latest = groups
                        .map(|group| committed(&mut watcher, group).unwrap().first().copied());
                    latest[0] >= Some(goal) && latest.iter().all(Option::is_some)
                });
                (broker.kill(), writers.map(|writer| writer.join().unwrap()))
            });
            broker = setup.cores(cores).start();
            for (index, (acknowledged, sent)) in ranges.into_iter().enumerate() {
                let kept = committed(&mut Client::of(&broker), groups[index]).unwrap();
                assert!(
                    (acknowledged..=sent).contains(&kept[0]),
                    "{kept:?} is not in {acknowledged}..={sent}"
                );
                assert_eq!(kept, [kept[0]; 3]);
                offsets[index] = kept[0];
            }
            assert!(offsets[0] >= goal, "an offset that was served is gone");
        }
    }
}

#[test]
fn pipelined_commits_keep_their_order_and_share_syncs() {
    const COUNT: i64 = 100;
    let (broker, mut client, topic) = start(group_setup(), 1);
    let syncs = http::count(&broker, "sync");
    let frames = (1..=COUNT)
        .map(|offset| skidway_client::wire::encode(0, 8, &commit("g", &topic, 1, offset)).unwrap());
    client.send_raw(&frames.collect::<Vec<_>>().concat()).unwrap();
    for _ in 0..COUNT {
        assert_eq!(
            accepted(client.answer(skidway_client::Pending::<OffsetCommitRequest>::new(0, 8))),
            Ok(())
        );
    }
    assert_eq!(committed(&mut client, "g"), Ok(vec![COUNT]));
    let syncs = http::count(&broker, "sync") - syncs;
    assert!((1..COUNT as usize).contains(&syncs), "{syncs} syncs");
}

#[test]
fn a_stable_group_survives_kill_9_even_if_its_record_is_larger_than_a_segment() {
    let (broker, mut client, _) = start(group_setup().set("offsets.topic.segment.bytes", MIB), 1);
    let heartbeat = found_group(&mut client, 600_000, 2 * MIB);
    let (_broker, mut client) = crate::rig::start(broker.kill().cores(3));
    assert_eq!(outcome(client.ask(&heartbeat).error_code), Ok(()));
    let described = client.ask(&DescribeGroupsRequest::default().with_groups(vec![id("g")]));
    assert_eq!(described.groups[0].members[0].member_assignment, vec![7; 2 * MIB]);
}

#[test]
fn a_member_that_died_with_the_broker_is_dropped_though_nobody_asks() {
    let (broker, mut client, _) = start(group_setup(), 1);
    let heartbeat = found_group(&mut client, 3000, 1);
    let offsets = Topic {
        name: StrBytes::from_static_str(OFFSETS_TOPIC).into(),
        id: client.describe(OFFSETS_TOPIC).topic_id,
    };
    let partition = partition_for("g", OFFSETS_PARTITIONS);
    let (_broker, mut client) = crate::rig::start(broker.kill());
    wait_until("the group is recorded as empty", || {
        let last = client.read_log(&offsets, partition).pop().unwrap();
        !last.windows(heartbeat.member_id.len()).any(|part| part == heartbeat.member_id.as_bytes())
    });
    assert_eq!(state(&mut client), "Empty");
    assert_eq!(outcome(client.ask(&heartbeat).error_code), Err(UnknownMemberId));
}

#[test]
fn a_waiting_join_does_not_hold_up_a_stop() {
    let (broker, mut client, _) = start(group_setup(), 1);
    let heartbeat = found_group(&mut client, 600_000, 1);
    let mut newcomer = Client::of(&broker);
    let waiting = newcomer.send(ONE_STEP_JOIN, &join(600_000)).unwrap();
    wait_until("the join waits", || {
        outcome(client.ask(&heartbeat).error_code) == Err(RebalanceInProgress)
    });
    broker.terminate();
    assert_eq!(outcome(newcomer.answer(waiting).error_code), Err(NotCoordinator));
}

#[test]
fn a_deleted_topic_takes_its_offsets_with_it() {
    let (broker, mut client, topic) =
        start(group_setup().set("offsets.retention.check.interval.ms", 20), 1);
    assert_eq!(accepted(client.ask(&commit("g", &topic, 1, 5))), Ok(()));
    client.delete(&topic);
    client.create("events", 1, &[]);
    assert_eq!(committed(&mut client, "g"), Ok(vec![]));
    wait_until("the group, which had nothing else, is gone", || state(&mut client) == "Dead");
    let (_broker, mut client) = crate::rig::start(broker.kill());
    assert_eq!(committed(&mut client, "g"), Ok(vec![]));
}

#[test]
fn an_offset_expires_and_stays_expired() {
    let (broker, mut client, topic) =
        start(group_setup().set("offsets.retention.check.interval.ms", 20), 1);
    assert_eq!(accepted(client.ask(&commit("kept", &topic, 1, 5))), Ok(()));
    assert_eq!(
        accepted(client.call(2, &commit("g", &topic, 1, 5).with_retention_time_ms(1)).unwrap()),
        Ok(())
    );
    wait_until("it expires", || committed(&mut client, "g") == Ok(vec![]));
    let (_broker, mut client) =
        crate::rig::start(broker.kill().set("offsets.retention.check.interval.ms", 600_000));
    assert_eq!(
        [committed(&mut client, "g"), committed(&mut client, "kept")],
        [Ok(vec![]), Ok(vec![5])]
    );
}

#[test]
fn damage_takes_one_partitions_groups_offline_and_never_gives_an_old_offset() {
    let (broker, mut client, topic) = start(group_setup(), 1);
    let partition = partition_for("a", OFFSETS_PARTITIONS);
    assert_ne!(partition, partition_for("b", OFFSETS_PARTITIONS));
    for (group, offset) in [("a", 1), ("a", 2), ("b", 3)] {
        assert_eq!(accepted(client.ask(&commit(group, &topic, 1, offset))), Ok(()));
    }
    let setup = broker.terminate();
    let segment = files::segments(&files::partition_dir(
        &setup.log_dir(),
        &Topic::named(OFFSETS_TOPIC),
        partition,
    ))
    .remove(0);
    files::flip_bit(&segment, segment.metadata().unwrap().len() as usize - 40);

    let (broker, mut client) = crate::rig::start(setup);
    assert_eq!(committed(&mut client, "a"), Err(CoordinatorNotAvailable));
    assert_eq!(committed(&mut client, "b"), Ok(vec![3]));
    let listed = client.ask(&kafka_protocol::messages::ListGroupsRequest::default());
    assert_eq!((listed.error_code, listed.groups.len()), (CoordinatorNotAvailable.code(), 1));
    assert_mentions(&broker.stderr(), &["a coordinator is offline", segment.to_str().unwrap()]);
}

#[test]
fn groups_start_afresh_once_the_offsets_topic_is_deleted() {
    let (_broker, mut client, topic) = start(group_setup(), 1);
    assert_eq!(accepted(client.ask(&commit("g", &topic, 1, 5))), Ok(()));
    client.delete(&Topic::named(OFFSETS_TOPIC));
    assert_eq!(committed(&mut client, "g"), Err(NotCoordinator));
    client.ask(&FindCoordinatorRequest::default().with_coordinator_keys(vec!["g".into()]));
    assert_eq!(committed(&mut client, "g"), Ok(vec![]));
    assert_eq!(accepted(client.ask(&commit("g", &topic, 1, 6))), Ok(()));
}

#[test]
fn what_a_start_must_read_follows_the_live_offsets_not_the_history() {
    const PARTITIONS: i32 = 200;
    const COMMITS: i64 = 1500;
    let (broker, mut client, topic) = start(group_setup(), PARTITIONS);
    for offset in 1..=COMMITS {
        assert_eq!(accepted(client.ask(&commit("g", &topic, PARTITIONS, offset))), Ok(()));
    }
    let offsets = Topic {
        name: StrBytes::from_static_str(OFFSETS_TOPIC).into(),
        id: client.describe(OFFSETS_TOPIC).topic_id,
    };
    let partition = partition_for("g", OFFSETS_PARTITIONS);
    wait_until("a tenth of the history is left", || {
        let (mut next, mut records) = (0, 0);
        while next < COMMITS * i64::from(PARTITIONS) {
            for batch in crate::rig::batches::fetched(&client.fetch(&offsets, partition, next)) {
                let header = crate::rig::batches::header(&batch);
                (next, records) =
                    (header.next_offset().0, records + i64::from(header.record_count));
            }
        }
        records < COMMITS * i64::from(PARTITIONS) / 10
    });
    let (_broker, mut client) = crate::rig::start(broker.kill());
    assert_eq!(committed(&mut client, "g"), Ok(vec![COMMITS; PARTITIONS as usize]));
}
