//! `__consumer_offsets` as a topic, and the bytes of its records.

use anyhow::{Context as _, Result};
use kafka_protocol::messages::GroupId;
use skidway_bench::wait;
use skidway_client::{Topic, request};
use skidway_storage::batch;

use super::group_admin::{delete, delete_offsets};
use super::member::{JOIN, LEAVE, Member, State, offset_at, offsets_in, settle};
use super::text;
use crate::batches::plain;
use crate::differential::probe::{COORDINATORS, PATIENCE, Probe};
use crate::differential::show::Raw;

scenarios!(offsets_topic: as_a_topic, group_records, offset_records, placement);

const NAME: &str = "__consumer_offsets";
/// The last version of Fetch that names its topics.
const BY_NAME: i16 = 12;

fn as_a_topic(probe: &mut Probe) -> Result<()> {
    probe.await_coordinators()?;
    let metadata = request::metadata(&[NAME]).with_include_topic_authorized_operations(true);
    let id = probe.unnoted(&metadata)?.topics[0].topic_id;
    probe.ask_about("its metadata", 13, &metadata, |response| response.topics)?;
    let topic = Topic { id, ..Topic::named(NAME) };
    probe.ask_all("producing", &request::produce(&topic, [(0, plain())]))?;
    probe.ask("producing to no partition", &request::produce(&topic, [(999, plain())]))?;
    probe.ask("creating it", &request::create_topic(NAME, 1, &[]))
}

/// Follows one group's records, in a partition that other groups may share.
pub(super) struct Tail {
    group: GroupId,
    partition: i32,
    next: i64,
}

impl Tail {
    /// The partition is the one that Kafka documents, by Java's hash of the id.
    pub(super) fn of(probe: &mut Probe, group: &GroupId) -> Result<Self> {
        let hash = group
            .encode_utf16()
            .fold(0_i32, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into()));
        let partition = hash.checked_abs().unwrap_or(0) % i32::from(COORDINATORS);
        let mut tail = Self { group: group.clone(), partition, next: 0 };
        tail.next = tail.end(probe)?;
        Ok(tail)
    }

    fn end(&self, probe: &mut Probe) -> Result<i64> {
        let request = request::list_offsets(&Topic::named(NAME), self.partition, request::LATEST);
        Ok(probe.unnoted(&request)?.topics[0].partitions[0].offset)
    }

    /// Notes the records written since the last time.
    pub(super) fn note(&mut self, probe: &mut Probe, label: &str) -> Result<()> {
        let records = self.read(probe)?;
        probe.note(label, BY_NAME, &records);
        Ok(())
    }

    pub(super) fn read(&mut self, probe: &mut Probe) -> Result<Vec<Raw>> {
        settle(probe, &self.group)?;
        let id = [&(self.group.len() as u16).to_be_bytes(), self.group.as_bytes()].concat();
        let (end, mut records) = (self.end(probe)?, Vec::new());
        while self.next < end {
            let request = request::fetch(&Topic::named(NAME), [(self.partition, self.next)]);
            let mut response = probe.unnoted_at(BY_NAME, &request)?;
            let bytes = response.responses[0].partitions[0].records.take();
            for batch in batch::batches(&bytes.context("no records")?).map_while(Result::ok) {
                self.next = batch.header().next_offset().0;
                batch.for_each_record(|record| {
                    // A key is two bytes for its type, then the group's id.
                    if record.key.is_some_and(|key| key[2..].starts_with(&id)) {
                        records.push(Raw::of(record));
                    }
                })?;
            }
        }
        Ok(records)
    }
}

/// Kafka lists a record's members in the order of a hash table, so these groups have one.
fn group_records(probe: &mut Probe) -> Result<()> {
    let mut a = Member::first(probe, "g")?;
    let mut tail = Tail::of(probe, &a.group)?;
    a.invite(probe)?;
    tail.note(probe, "an id is handed out")?;
    a.join(probe, "a join", JOIN)?;
    tail.note(probe, "joined")?;
    probe.unnoted(&a.sync(&[&a]))?;
    tail.note(probe, "synced")?;
    probe.unnoted(&a.heartbeat())?;
    probe.unnoted(&a.sync(&[&a]))?;
    tail.note(probe, "a heartbeat and another sync")?;
    probe.unnoted(&a.leave(LEAVE))?;
    tail.note(probe, "left")?;
    probe.unnoted(&delete(&[&a.group]))?;
    tail.note(probe, "deleted")?;

    let a =
        Member::first(probe, "static")?.with_instance("i").of_type("connect").speaking(&["x", "y"]);
    let mut tail = Tail::of(probe, &a.group)?;
    let a = a.alone(probe, State::Stable)?;
    tail.note(probe, "a static member")?;
    Member { session_ms: 1_000_000, ..a.restarted("a2") }.join(probe, "a takeover", JOIN)?;
    tail.note(probe, "taken over")?;

    let mut a = Member { rebalance_ms: 1, ..Member::first(probe, "old")? };
    let mut tail = Tail::of(probe, &a.group)?;
    a.join(probe, "a join without a rebalance timeout", 0)?;
    probe.unnoted(&a.sync(&[]))?;
    tail.note(probe, "which is then the session's")
}

fn offset_records(probe: &mut Probe) -> Result<()> {
    let topic = probe.topic("t", 2, &[])?;
    let a = Member::first(probe, "g")?;
    let mut tail = Tail::of(probe, &a.group)?;
    let offset =
        offset_at(1, 5).with_committed_leader_epoch(3).with_committed_metadata(Some(text("m")));
    let commit = a.commit(vec![offsets_in(&topic, [offset])]);

    probe.unnoted(&commit)?;
    tail.note(probe, "a commit")?;
    probe.unnoted_at(4, &commit.clone().with_retention_time_ms(60_000))?;
    tail.note(probe, "a commit with its own retention")?;
    probe.unnoted(&delete_offsets(&a.group, &[(&topic, &[0, 1])]))?;
    tail.note(probe, "an offset is deleted")?;

    probe.unnoted(&commit)?;
    tail.read(probe)?;
    probe.unnoted(&delete(&[&a.group]))?;
    tail.note(probe, "the group is deleted")?;

    probe.unnoted(&commit)?;
    tail.read(probe)?;
    probe.unnoted(&request::delete_topic(6, &topic.name))?;
    let some = || Ok(Some(tail.read(probe)?).filter(|records| !records.is_empty()));
    let records = wait::until("the topic's offsets to be deleted", PATIENCE, some)?;
    probe.note("the topic is deleted", BY_NAME, &records);
    Ok(())
}

/// The last two ids hash to a negative number, and to the one that has no absolute value.
fn placement(probe: &mut Probe) -> Result<()> {
    probe.await_coordinators()?;
    for id in ["é☃🦀", "placement-negative", "polygenelubricants"] {
        let mut a = Member::of(&text(id), "a");
        let mut tail = Tail::of(probe, &a.group)?;
        a.invite(probe)?;
        tail.note(probe, id)?;
    }
    Ok(())
}
