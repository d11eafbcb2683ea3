//! Commits, what members say and are assigned, and all that one coordinator holds.

use bytes::Bytes;
use kafka_protocol::ResponseError::{
    GroupMaxSizeReached, InvalidCommitOffsetSize, InvalidRegularExpression,
};
use kafka_protocol::messages::sync_group_request::SyncGroupRequestAssignment;
use kafka_protocol::messages::{
    ConsumerGroupHeartbeatRequest, JoinGroupResponse, ListGroupsRequest, SyncGroupRequest,
    TopicName,
};
use skidway_client::Topic;
use skidway_harness::Broker;

use super::{CAP_BYTES, LONG_TEXT_BYTES, assert_still_serves, capped, long_text};
use crate::consumer_groups::describe;
use crate::groups::{self, ONE_STEP_JOIN, accepted, commit, committed, group_setup, id, state};
use crate::rig::http::Page;
use crate::rig::{Client, KIB, MIB, Outcome, outcome, wait_until};

const GROUP_BYTES: usize = 16 * MIB;
const COORDINATOR_BYTES: usize = 128 * MIB;
const SESSION_MS: i32 = 600_000;

/// With one coordinator, and a topic of one partition.
fn start(cap_bytes: usize) -> (Broker, Client, Topic) {
    let setup = (group_setup().set("offsets.topic.num.partitions", 1))
        .set("group.consumer.session.timeout.ms", SESSION_MS);
    let (broker, mut client, topic) = groups::start(capped(setup, cap_bytes), 1);
    wait_until("the coordinator has loaded", || committed(&mut client, "g").is_ok());
    (broker, client, topic)
}

fn join(client: &mut Client, group: &str, metadata_bytes: usize) -> Outcome<JoinGroupResponse> {
    let mut request = groups::join(SESSION_MS).with_group_id(id(group));
    request.protocols[0].metadata = Bytes::from(vec![0; metadata_bytes]);
    let joined = client.call(ONE_STEP_JOIN, &request).unwrap();
    outcome(joined.error_code).map(|()| joined)
}

fn first_heartbeat(member: usize) -> ConsumerGroupHeartbeatRequest {
    ConsumerGroupHeartbeatRequest::default()
        .with_group_id(id("g"))
        .with_member_id(member.to_string().into())
        .with_rebalance_timeout_ms(SESSION_MS)
        .with_topic_partitions(Some(Vec::new()))
}

fn subscribe(client: &mut Client, member: usize, pattern: &str) -> Outcome<()> {
    let pattern = Some(pattern.to_owned().into());
    outcome(client.ask(&first_heartbeat(member).with_subscribed_topic_regex(pattern)).error_code)
}

fn group_count(client: &mut Client) -> usize {
    client.ask(&ListGroupsRequest::default()).groups.len()
}

#[test]
fn a_commit_is_refused_whole_past_8_mib_of_records() {
    let (_broker, mut client, topic) = start(CAP_BYTES);
    // Each offset's record repeats the group's id.
    let group = long_text(0);
    assert_eq!(accepted(client.ask(&commit(&group, &topic, 1, 1))), Ok(()));
    for bytes in [8 * MIB, 2 * CAP_BYTES] {
        let mut large = commit(&group, &topic, 1, 2);
        let offsets = &mut large.topics[0].partitions;
        *offsets = vec![offsets[0].clone(); bytes / LONG_TEXT_BYTES];
        let results = client.ask(&large).topics.remove(0).partitions;
        let outcomes = Vec::from_iter(results.iter().map(|it| outcome(it.error_code)));
        assert!(outcomes == vec![Err(InvalidCommitOffsetSize); bytes / LONG_TEXT_BYTES]);
    }
    assert_eq!(committed(&mut client, &group), Ok(vec![1]));
    assert_still_serves(&mut client);
}

#[test]
fn a_groups_metadata_and_its_assignments_are_each_refused_past_16_mib() {
    // A request is read whole, and copied, before its coordinator sees it.
    let (_broker, mut client, _) = start(CAP_BYTES + 4 * GROUP_BYTES);
    let leader = join(&mut client, "g", GROUP_BYTES / 2).unwrap().member_id;
    assert_eq!(join(&mut client, "g", GROUP_BYTES / 2).err(), Some(GroupMaxSizeReached));

    let assignment = SyncGroupRequestAssignment::default()
        .with_member_id(leader.clone())
        .with_assignment(vec![0; GROUP_BYTES + 1].into());
    let sync = SyncGroupRequest::default()
        .with_group_id(id("g"))
        .with_generation_id(1)
        .with_member_id(leader)
        .with_protocol_type(Some("sr".into()))
        .with_protocol_name(Some("v0".into()))
        .with_assignments(vec![assignment]);
    assert_eq!(outcome(client.ask(&sync).error_code), Err(GroupMaxSizeReached));

    // A newcomer would have begun another rebalance, and an assignment would have ended this one.
    assert_eq!(state(&mut client), "CompletingRebalance");
    assert_still_serves(&mut client);
}

#[test]
fn a_subscription_is_refused_past_16_mib_of_names() {
    let (_broker, mut client, _) = start(CAP_BYTES);
    let names = (0..=GROUP_BYTES / LONG_TEXT_BYTES).map(|it| TopicName(long_text(it).into()));
    let heartbeat = first_heartbeat(0).with_subscribed_topic_names(Some(names.collect()));
    assert_eq!(outcome(client.ask(&heartbeat).error_code), Err(GroupMaxSizeReached));
    assert_eq!(group_count(&mut client), 0);
    assert_still_serves(&mut client);
}

#[test]
fn a_subscription_that_would_compile_to_gigabytes_is_refused() {
    let (_broker, mut client, _) = start(CAP_BYTES);
    assert_eq!(subscribe(&mut client, 0, "((a{2}){2}){2}"), Ok(()));
    let before = describe(&mut client);
    assert_eq!(subscribe(&mut client, 0, "((a{1000}){1000}){1000}"), Err(InvalidRegularExpression));
    assert_eq!(describe(&mut client), before);
    assert_still_serves(&mut client);
}

#[test]
fn a_group_with_64_regular_expressions_takes_only_members_that_share_one() {
    let (_broker, mut client, _) = start(CAP_BYTES);
    for member in 0..64 {
        assert_eq!(subscribe(&mut client, member, &member.to_string()), Ok(()));
    }
    assert_eq!(subscribe(&mut client, 64, "64"), Err(GroupMaxSizeReached));
    assert_eq!(describe(&mut client).members.len(), 64);
    assert_eq!(subscribe(&mut client, 64, "0"), Ok(()));
    assert_still_serves(&mut client);
}

#[test]
fn a_coordinator_with_128_mib_takes_no_new_member_or_offset_but_lets_offsets_move() {
    const LARGE_BYTES: usize = GROUP_BYTES - 4 * KIB;
    const CAP: usize = CAP_BYTES + COORDINATOR_BYTES;
    let (_broker, mut client, topic) = start(CAP);
    assert_eq!(accepted(client.ask(&commit("early", &topic, 1, 1))), Ok(()));
    let fitting = COORDINATOR_BYTES / GROUP_BYTES;
    for group in 0..CAP / GROUP_BYTES {
        let refusal = join(&mut client, &group.to_string(), LARGE_BYTES).err();
        assert_eq!(refusal, (group >= fitting).then_some(GroupMaxSizeReached), "group {group}");
    }

    // Less room is left than this group's id takes.
    let late = long_text(0);
    assert_eq!(accepted(client.ask(&commit(&late, &topic, 1, 1))), Err(InvalidCommitOffsetSize));
    assert_eq!(committed(&mut client, &late), Ok(vec![]));
    assert_eq!(group_count(&mut client), 1 + fitting);

    assert_eq!(accepted(client.ask(&commit("early", &topic, 1, 2))), Ok(()));
    assert_eq!(committed(&mut client, "early"), Ok(vec![2]));
    assert_still_serves(&mut client);
}

#[test]
#[ignore = "a long run"]
fn a_scrape_counts_the_offsets_that_it_leaves_out_past_200_000() {
    let (broker, mut client, _) = start(CAP_BYTES + 256 * MIB);
    let wide = client.create("wide", 100, &[]);
    for group in 0..2100 {
        accepted(client.ask(&commit(&group.to_string(), &wide, 100, 0))).unwrap();
    }
    let page = Page::of(&broker);
    let listed = page.matching("current_offset{").len();
    assert!((195_000..=201_000).contains(&listed), "{listed}");
    assert_eq!(listed + page.value("skidway_omitted_group_offsets") as usize, 210_000);
    assert_still_serves(&mut client);
}
