//! What Kafka is given to store.

use anyhow::{Result, ensure};
use bytes::Bytes;
use kafka_protocol::messages::alter_client_quotas_request::{EntityData, EntryData, OpData};
use kafka_protocol::messages::delete_records_request::{
    DeleteRecordsPartition, DeleteRecordsTopic,
};
use kafka_protocol::messages::{AlterClientQuotasRequest, DeleteRecordsRequest, GroupId};
use kafka_protocol::protocol::Request;
use skidway_bench::{Broker, topic};
use skidway_client::configs::Edit;
use skidway_client::{Cluster, Connection, Topic, Transactor};
use skidway_security::acl::{Acl, Operation, PatternType, Permission, ResourceType};
use skidway_storage::batch::{Builder, Codec};

use super::view;
use crate::batches::now_ms;
use crate::group::Group;
use crate::rig::{PATIENCE, Rig, eventually, run};

pub(super) const GROUP: &str = "billing";
pub(super) const TRANSACTIONAL_GROUP: &str = "transfers";
pub(super) const USER: &str = "ann";
pub(super) const PASSWORD: &str = "open-sesame";

/// Longer than the test, so that an open transaction stays so.
const TIMEOUT_MS: i32 = 900_000;

const COMPACTING: [(&str, &str); 3] =
    [("cleanup.policy", "compact"), ("segment.ms", "1000"), ("min.cleanable.dirty.ratio", "0")];

pub(super) struct History {
    plain: Topic,
    ledger: Topic,
    transactor: Transactor,
    pub(super) last_producer_id: i64,
}

impl History {
    pub(super) fn write(rig: &Rig, kafka: &Broker) -> Result<Self> {
        let mut cluster = Cluster::connect(&[kafka.address().to_string()], PATIENCE)?;
        let connection = &mut Connection::connect(kafka.address())?;
        topic::create(connection, "gone", 1, &[("retention.ms", "1234567")])?;
        cluster.delete_topic("gone")?;
        administer(rig, kafka, &mut cluster)?;

        // Kafka applies changes in order, so once it leads this it has made those above.
        let plain = topic::create(connection, "plain", 3, &[("retention.ms", "123456789")])?;
        for (index, codec) in [0, 1].into_iter().flat_map(|it| Codec::ALL.map(|codec| (it, codec)))
        {
            topic::append(connection, &plain, index, three_records(Builder::new(codec)))?;
        }
        // One starts inside a batch, one is empty from 15 on, and one never had a record.
        delete_records(connection, &plain, [4, 15])?;
        Group::new(kafka.address(), GROUP).commit(&plain, &[7, 15, 0])?;

        let recompressed = topic::create(connection, "zstd", 1, &[("compression.type", "zstd")])?;
        let last_producer_id = cluster.new_producer_id()?.id;
        let idempotent = Builder::new(Codec::Gzip).producer(last_producer_id, 0, 0);
        topic::append(connection, &recompressed, 0, three_records(idempotent))?;
        compact(kafka, connection, last_producer_id)?;

        let ledger = topic::create(connection, "ledger", 1, &[])?;
        let mut transactor = Transactor::named("ledger");
        until_done(connection, 4, &transactor.find_coordinator(), |it| {
            it.coordinators[0].error_code
        })?;
        let given = until_done(connection, 5, &transactor.init(TIMEOUT_MS), |it| it.error_code)?;
        (transactor.producer_id, transactor.epoch) = (given.producer_id, given.producer_epoch);
        let last_producer_id = last_producer_id.max(given.producer_id.0);
        let mut history = Self { plain, ledger, transactor, last_producer_id };
        history.compact_transactions(kafka, connection)?;
        for (value, offset, commits) in [("kept", 5, true), ("aborted", 9, false)] {
            history.begin(connection, value)?;
            let group = GroupId(TRANSACTIONAL_GROUP.into());
            let commit = history.transactor.commit_offset(&group, &history.plain, 0, offset);
            until_done(connection, 5, &commit, |it| it.topics[0].partitions[0].error_code)?;
            history.end(connection, commits)?;
        }
        Ok(history)
    }

    /// After a restart, so under a later leader epoch. It leaves a transaction open.
    pub(super) fn go_on(&mut self, kafka: &Broker) -> Result<()> {
        let connection = &mut Connection::connect(kafka.address())?;
        let batch = three_records(Builder::new(Codec::Lz4));
        let produce = skidway_client::request::produce(&self.plain, [(0, batch)]);
        until_done(connection, 9, &produce, |it| {
            it.responses[0].partition_responses[0].error_code
        })?;
        self.begin(connection, "also kept")?;
        self.end(connection, true)?;
        self.begin(connection, "undecided")?;
        // Only the metadata tells of this one.
        let mut cluster = Cluster::connect(&[kafka.address().to_string()], PATIENCE)?;
        self.last_producer_id = self.last_producer_id.max(cluster.new_producer_id()?.id);
        Ok(())
    }

    pub(super) fn commit_the_open_one(&mut self, broker: &Broker) -> Result<()> {
        self.end(&mut Connection::connect(broker.address())?, true)
    }

    /// Leaves aborted records and spent markers removed, and others that the cleaner has not seen.
    fn compact_transactions(&mut self, kafka: &Broker, connection: &mut Connection) -> Result<()> {
        let more =
            [("delete.retention.ms", "0"), ("preallocate", "true"), ("segment.bytes", "1048576")];
        let topic = topic::create(connection, "accounts", 1, &[&COMPACTING[..], &more].concat())?;
        // A marker goes in the pass after its records. Each round's last batch rolls the log.
        for (round, kept) in [(1, ["a1", "b1", "roll"]), (2, ["a2", "b2", "roll"])] {
            for (key, commits) in [("a", true), ("b", true), ("a", false)] {
                let value = if commits { format!("{key}{round}") } else { "aborted".into() };
                self.add(connection, &topic, Some(key), &value)?;
                self.end(connection, commits)?;
            }
            let time = now_ms() + round * 600_000;
            let roll = Builder::new(Codec::None).record(time, Some(b"z"), Some(b"roll"));
            topic::append(connection, &topic, 0, roll.build())?;
            let left = || view::read(kafka, "accounts", 0, "read_uncommitted");
            eventually("compaction", left, |left| {
                let values = left.lines().filter_map(|line| line.rsplit('\t').next());
                values.skip_while(|&value| value == "roll").eq(kept)
            })?;
        }
        self.add(connection, &topic, Some("b"), "aborted")?;
        self.end(connection, false)
    }

    fn begin(&self, connection: &mut Connection, value: &str) -> Result<()> {
        self.add(connection, &self.ledger, None, value)
    }

    /// The first record of a transaction.
    fn add(
        &self,
        connection: &mut Connection,
        topic: &Topic,
        key: Option<&str>,
        value: &str,
    ) -> Result<()> {
        let it = &self.transactor;
        let batch = Builder::new(Codec::Snappy).producer(it.producer_id.0, it.epoch, 0);
        let batch =
            batch.transactional().record(now_ms(), key.map(str::as_bytes), Some(value.as_bytes()));
        let produce = it.produce(topic, [(0, batch.build())]);
        until_done(connection, 13, &produce, |it| it.responses[0].partition_responses[0].error_code)
            .map(drop)
    }

    /// Waits for the markers too.
    fn end(&mut self, connection: &mut Connection, commits: bool) -> Result<()> {
        let it = &mut self.transactor;
        it.epoch = until_done(connection, 5, &it.end(commits), |it| it.error_code)?.producer_epoch;
        let state = || Ok(connection.call(0, &it.describe())?.transaction_states.remove(0));
        eventually("markers", state, |it| it.transaction_state.starts_with("Complete")).map(drop)
    }
}

fn administer(rig: &Rig, kafka: &Broker, cluster: &mut Cluster) -> Result<()> {
    let acl = |name: &str| Acl {
        principal: format!("User:{USER}").into(),
        resource_type: ResourceType::Topic,
        pattern_type: PatternType::Prefixed,
        name: name.into(),
        host: "*".into(),
        operation: Operation::Read,
        permission: Permission::Allow,
    };
    cluster.create_acls(&[acl("pla"), acl("led")])?.into_iter().collect::<Result<(), _>>()?;
    let withdrawn =
        skidway_security::acl::Filter { name: Some("led".into()), ..Default::default() };
    ensure!(cluster.delete_acls(&withdrawn)?.len() == 1, "the ACL was not deleted");
    cluster.alter_broker_settings(1, &[Edit::Set("message.max.bytes", "2345678")])?;

    let (address, password) = (kafka.address().to_string(), format!("[password={PASSWORD}]"));
    let mut tool = rig.kafka.tool("ConfigCommand");
    tool.args(["--bootstrap-server", &address, "--alter"]);
    tool.args(["--user", USER, "--add-config", &format!("SCRAM-SHA-256={password}")]);
    run("ConfigCommand", &mut tool, "")?;
    set_quotas(&mut Connection::connect(kafka.address())?)
}

fn set_quotas(connection: &mut Connection) -> Result<()> {
    let rates = ["producer_byte_rate", "controller_mutation_rate"];
    let rates = rates.map(|key| OpData::default().with_key(key.into()).with_value(1e9));
    let user = EntityData::default().with_entity_type("user".into());
    let entry = EntryData::default().with_entity(vec![user.with_entity_name(Some(USER.into()))]);
    let request =
        AlterClientQuotasRequest::default().with_entries(vec![entry.with_ops(rates.into())]);
    until_done(connection, 1, &request, |it| it.entries[0].error_code).map(drop)
}

/// Leaves gaps, batches that are thinned or empty, and a tombstone with its delete horizon.
fn compact(kafka: &Broker, connection: &mut Connection, producer_id: i64) -> Result<()> {
    let topic = topic::create(connection, "compacted", 1, &COMPACTING)?;
    // A capital is a tombstone. The batches' times are far enough apart for each to roll the log.
    for (place, keys) in (0..).zip(["ab", "cd", "ae", "ab", "f", "ce", "F", "a", "z"]) {
        let mut batch = Builder::new(Codec::ALL[place as usize % 5]);
        if keys == "ae" {
            batch = batch.producer(producer_id, 0, 0);
        }
        for key in keys.bytes() {
            let value = format!("{place}");
            let value = Some(value.as_bytes()).filter(|_| key.is_ascii_lowercase());
            let time = now_ms() - 600_000 + place * 10_000;
            batch = batch.record(time, Some(&[key.to_ascii_lowercase()]), value);
        }
        topic::append(connection, &topic, 0, batch.build())?;
    }
    let left = || Ok(view::read(kafka, "compacted", 0, "read_uncommitted")?.lines().count());
    eventually("compaction", left, |&records| records == "abcdefz".len()).map(drop)
}

fn three_records(batch: Builder) -> Bytes {
    let add = |batch: Builder, number: u8| {
        let (key, header) = ([b'a' + number], (&b"trace"[..], Some(&b"t"[..])));
        batch.record_with_headers(now_ms(), Some(&key), Some(b"value"), [header])
    };
    (0..3).fold(batch, add).build()
}

fn delete_records(connection: &mut Connection, topic: &Topic, before: [i64; 2]) -> Result<()> {
    let partitions = (0..).zip(before).map(|(index, offset)| {
        DeleteRecordsPartition::default().with_partition_index(index).with_offset(offset)
    });
    let topic = DeleteRecordsTopic::default().with_name(topic.name.clone());
    let request = DeleteRecordsRequest::default()
        .with_topics(vec![topic.with_partitions(partitions.collect())])
        .with_timeout_ms(TIMEOUT_MS);
    let answers = connection.call(2, &request)?.topics.remove(0).partitions;
    ensure!(answers.iter().all(|it| it.error_code == 0), "DeleteRecords answered {answers:?}");
    Ok(())
}

/// Sends a request again for as long as its `error` is not 0, as while a coordinator loads.
fn until_done<R: Request<Response: std::fmt::Debug>>(
    connection: &mut Connection,
    version: i16,
    request: &R,
    error: impl Fn(&R::Response) -> i16,
) -> Result<R::Response> {
    eventually("success", || Ok(connection.call(version, request)?), |it| error(it) == 0)
}
