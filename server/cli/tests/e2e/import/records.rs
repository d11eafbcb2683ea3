//! The values of records in Kafka's metadata log and in its coordinators' topics.

use skidway_client::Topic;

pub(super) const BEGIN: u8 = 23;
pub(super) const END: u8 = 24;
pub(super) const ABORT: u8 = 25;

pub(super) const TOPIC: u8 = 2;
pub(super) const BROKER: u8 = 4;
pub(super) const GROUP: u8 = 32;

/// With no tagged field, in version 0.
pub(super) fn of_type(kind: u8, fields: &[&[u8]]) -> Vec<u8> {
    [&[1, kind, 0], &fields.concat()[..], &[0]].concat()
}

/// Short enough for its length to take one byte.
fn compact(count: usize, items: &[u8]) -> Vec<u8> {
    [&[u8::try_from(count + 1).ok().filter(|&it| it < 128).unwrap()], items].concat()
}

fn text(text: &str) -> Vec<u8> {
    compact(text.len(), text.as_bytes())
}

fn brokers(ids: &[i32]) -> Vec<u8> {
    compact(ids.len(), &Vec::from_iter(ids.iter().flat_map(|id| id.to_be_bytes())))
}

pub(super) fn broker(id: i32) -> Vec<u8> {
    of_type(0, &[&id.to_be_bytes()])
}

pub(super) fn topic(topic: &Topic) -> Vec<u8> {
    of_type(2, &[&text(&topic.name), topic.id.as_bytes()])
}

pub(super) fn removal(topic: &Topic) -> Vec<u8> {
    of_type(9, &[topic.id.as_bytes()])
}

/// The first of `isr` leads, in epoch 0.
pub(super) fn partition(topic: &Topic, index: i32, replicas: &[i32], isr: &[i32]) -> Vec<u8> {
    let sets = [replicas, isr, &[], &[]].map(brokers).concat();
    of_type(3, &[&index.to_be_bytes(), topic.id.as_bytes(), &sets, &isr[0].to_be_bytes(), &[0; 8]])
}

/// Raises the leader epoch. With nobody in `isr`, there is no leader.
pub(super) fn election(topic: &Topic, index: i32, isr: &[i32], eligible: &[i32]) -> Vec<u8> {
    let leader = isr.first().unwrap_or(&-1).to_be_bytes().into();
    let mut record = of_type(5, &[&index.to_be_bytes(), topic.id.as_bytes()]);
    (record[2], *record.last_mut().unwrap()) = (2, 3);
    for (tag, field) in [(0, brokers(isr)), (1, leader), (6, brokers(eligible))] {
        record.extend([tag, field.len() as u8].into_iter().chain(field));
    }
    record
}

pub(super) fn setting(kind: u8, owner: &str, name: &str, value: &str) -> Vec<u8> {
    of_type(4, &[&[kind], &text(owner), &text(name), &text(value)])
}

pub(super) fn producer_ids(next: i64) -> Vec<u8> {
    of_type(15, &[&[0; 12], &next.to_be_bytes()])
}

/// It denies this operation on the topic `events`.
pub(super) fn denial(principal: &str, operation: u8) -> Vec<u8> {
    let (id, literal, deny) = ([operation; 16], 3, 2);
    let who = [text(principal), text("*")].concat();
    of_type(18, &[&id, &[TOPIC], &text("events"), &[literal], &who, &[operation, deny]])
}

pub(super) fn delegation_token(owner: &str) -> Vec<u8> {
    of_type(10, &[&text(owner), &text(owner), &brokers(&[]), &[0; 24], &text("token-id")])
}

fn old_text(text: &str) -> Vec<u8> {
    [&(text.len() as i16).to_be_bytes(), text.as_bytes()].concat()
}

/// For a group, or with type 0 for a transactional id.
pub(super) fn key(kind: i16, id: &str) -> Vec<u8> {
    [&kind.to_be_bytes()[..], &old_text(id)].concat()
}

/// Of a transaction in partition 0 of `events`, in one of Kafka's states.
pub(super) fn transaction(producer: i64, state: u8, now_ms: i64) -> Vec<u8> {
    let (one, timeout_ms) = (1i32.to_be_bytes(), 600_000i32.to_be_bytes());
    let head = [&[0; 2], &producer.to_be_bytes()[..], &[0; 2], &timeout_ms, &[state]].concat();
    let partitions = [&one, &old_text("events")[..], &one, &[0; 4]].concat();
    [head, partitions, now_ms.to_be_bytes().repeat(2)].concat()
}

/// The key and value of an offset in partition 0, with no topic id, as older releases wrote it.
pub(super) fn committed(
    group: &str,
    topic: &str,
    offset: i64,
    now_ms: i64,
) -> (Vec<u8>, Option<Vec<u8>>) {
    let value =
        [&[0, 3], &offset.to_be_bytes()[..], &[0xff; 4], &old_text(""), &now_ms.to_be_bytes()];
    ([key(1, group), old_text(topic), vec![0; 4]].concat(), Some(value.concat()))
}
