//! What KRaft's records add up to, as far as Skidway has a use for it. The layouts are Kafka 4.4's.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail, ensure};
use skidway_cluster::scram::Credential;
use skidway_cluster::{Overrides, TopicId};
use uuid::Uuid;

use super::fields::Fields;

pub(crate) const TOPIC_RESOURCE: i8 = 2;
pub(crate) const BROKER_RESOURCE: i8 = 4;

/// KRaft's own limit on a batch.
const MAX_RECORD_BYTES: usize = 8 << 20;

const FRAME_VERSION: u32 = 1;
const NO_LEADER_CHANGE: i32 = -2;

/// Each type of a quota's entity with its name, where none is the default.
pub(crate) type Entity = BTreeMap<String, Option<String>>;

#[derive(Clone, Default)]
pub(crate) struct Metadata {
    pub(crate) brokers: BTreeSet<i32>,
    pub(crate) topics: BTreeMap<TopicId, Topic>,
    /// The topics that the log since its snapshot has deleted.
    pub(crate) deleted: BTreeSet<TopicId>,
    /// By the type and name of their resource.
    pub(crate) settings: BTreeMap<(i8, String), Overrides>,
    pub(crate) next_producer_id: i64,
    pub(crate) acls: BTreeMap<Uuid, Acl>,
    /// By user and mechanism.
    pub(crate) credentials: BTreeMap<(String, i8), Credential>,
    pub(crate) quotas: BTreeMap<(Entity, String), f64>,
    /// Each one's owner, by its id.
    pub(crate) tokens: BTreeMap<String, String>,
}

#[derive(Clone)]
pub(crate) struct Topic {
    pub(crate) name: String,
    pub(crate) partitions: BTreeMap<i32, Partition>,
}

#[derive(Clone, Default)]
pub(crate) struct Partition {
    pub(crate) replicas: Vec<i32>,
    pub(crate) isr: Vec<i32>,
    /// Out of `isr`, and yet known to have all that is committed (KIP-966).
    pub(crate) eligible: Vec<i32>,
    pub(crate) leader: i32,
    pub(crate) leader_epoch: i32,
}

/// With the codes of the wire.
#[derive(Clone, Debug)]
pub(crate) struct Acl {
    pub(crate) resource_type: i8,
    pub(crate) name: String,
    pub(crate) pattern_type: i8,
    pub(crate) principal: String,
    pub(crate) host: String,
    pub(crate) operation: i8,
    pub(crate) permission: i8,
}

/// Replays records. Those of a metadata transaction count only once it has ended.
#[derive(Default)]
pub(super) struct Replay {
    now: Metadata,
    before_transaction: Option<Metadata>,
}

type Apply = fn(&mut Metadata, &mut Fields<'_>) -> Option<()>;

impl Replay {
    pub(super) fn finish(self) -> Metadata {
        self.before_transaction.unwrap_or(self.now)
    }

    pub(super) fn apply(&mut self, value: &[u8]) -> Result<()> {
        ensure!(value.len() <= MAX_RECORD_BYTES, "it is over {MAX_RECORD_BYTES} bytes long");
        let mut fields = Fields(value);
        let head = (|| Some((fields.varint()?, fields.varint()?, fields.varint()?)))();
        let (frame, kind, version) = head.context("it is too short")?;
        ensure!(frame == FRAME_VERSION, "it has frame version {frame}, not {FRAME_VERSION}");
        let apply: Apply = match (kind, version) {
            (0, _) => |it, fields| Some(_ = it.brokers.insert(fields.i32()?)),
            (1, _) => |it, fields| Some(_ = it.brokers.remove(&fields.i32()?)),
            (2, 0) => Metadata::add_topic,
            (3, 0) => |it, fields| it.add_partition(fields, false),
            (3, 1..=2) => |it, fields| it.add_partition(fields, true),
            (4, 0) => Metadata::set,
            (5, 0..=2) => Metadata::change_partition,
            (9, 0) => Metadata::remove_topic,
            (10, 0) => Metadata::add_token,
            (11, 0) => Metadata::add_credential,
            (14, 0) => Metadata::set_quota,
            (15, 0) => Metadata::allocate_producer_ids,
            (18, 0) => Metadata::add_acl,
            (19, 0) => |it, fields| Some(_ = it.acls.remove(&fields.uuid()?)),
            (22, 0) => |it, at| Some(_ = it.credentials.remove(&(at.text()?, at.i8()?))),
            (23..=25, 0) => return self.mark_transaction(kind),
            (26, 0) => |it, fields| Some(_ = it.tokens.remove(&fields.text()?)),
            (28, 0) => Metadata::clear_eligible,
            // The standing of Kafka's nodes, its feature levels and its way out of ZooKeeper.
            (7 | 8 | 12 | 17 | 20 | 21 | 27 | 29, _) => return Ok(()),
            _ => bail!("it has type {kind} and version {version}, which Kafka 4.4 does not have"),
        };
        apply(&mut self.now, &mut fields).with_context(|| {
            format!("it has type {kind}, and is malformed or names something that does not exist")
        })
    }

    /// 23 begins one, 24 ends it and 25 aborts it.
    fn mark_transaction(&mut self, kind: u32) -> Result<()> {
        match (kind, self.before_transaction.take()) {
            (23, None) => self.before_transaction = Some(self.now.clone()),
            (24, Some(_)) => {}
            (25, Some(before)) => self.now = before,
            _ => bail!("it begins a transaction inside another, or ends one that has not begun"),
        }
        Ok(())
    }
}

impl Metadata {
    fn add_topic(&mut self, fields: &mut Fields<'_>) -> Option<()> {
        let topic = Topic { name: fields.text()?, partitions: BTreeMap::new() };
        self.topics.insert(fields.topic_id()?, topic).is_none().then_some(())
    }

    fn remove_topic(&mut self, fields: &mut Fields<'_>) -> Option<()> {
        let id = fields.topic_id()?;
        let topic = self.topics.remove(&id)?;
        self.deleted.insert(id);
        self.settings.remove(&(TOPIC_RESOURCE, topic.name));
        Some(())
    }

    fn add_partition(&mut self, fields: &mut Fields<'_>, has_directories: bool) -> Option<()> {
        let (index, topic) = (fields.i32()?, fields.topic_id()?);
        let (replicas, isr) = (fields.brokers()?, fields.brokers()?);
        let (_removing, _adding) = (fields.brokers()?, fields.brokers()?);
        let (leader, leader_epoch, _partition_epoch) =
            (fields.i32()?, fields.i32()?, fields.i32()?);
        if has_directories {
            fields.array(Fields::uuid)?;
        }
        let mut partition = Partition { replicas, isr, eligible: Vec::new(), leader, leader_epoch };
        fields.tags(|tag, mut field| {
            if tag == 1 {
                partition.eligible = field.nullable(Fields::brokers)?.unwrap_or_default();
            }
            Some(())
        })?;
        self.topics.get_mut(&topic)?.partitions.insert(index, partition);
        Some(())
    }

    fn change_partition(&mut self, fields: &mut Fields<'_>) -> Option<()> {
        let (index, topic) = (fields.i32()?, fields.topic_id()?);
        let partition = self.topics.get_mut(&topic)?.partitions.get_mut(&index)?;
        fields.tags(|tag, mut field| {
            let brokers = match tag {
                0 => &mut partition.isr,
                2 => &mut partition.replicas,
                6 => &mut partition.eligible,
                // Naming a leader raises the epoch, even if it is the same one.
                1 => {
                    let leader = field.i32()?;
                    if leader != NO_LEADER_CHANGE {
                        partition.leader = leader;
                        partition.leader_epoch = partition.leader_epoch.checked_add(1)?;
                    }
                    return Some(());
                }
                _ => return Some(()),
            };
            if let Some(changed) = field.nullable(Fields::brokers)? {
                *brokers = changed;
            }
            Some(())
        })
    }

    /// No name stands for all topics.
    fn clear_eligible(&mut self, fields: &mut Fields<'_>) -> Option<()> {
        let name = fields.text()?;
        for topic in self.topics.values_mut().filter(|it| name.is_empty() || it.name == name) {
            topic.partitions.values_mut().for_each(|partition| partition.eligible.clear());
        }
        Some(())
    }

    fn set(&mut self, fields: &mut Fields<'_>) -> Option<()> {
        let settings = self.settings.entry((fields.i8()?, fields.text()?)).or_default();
        match (fields.text()?, fields.nullable_text()?) {
            (name, Some(value)) => settings.insert(name, value),
            (name, None) => settings.remove(&name),
        };
        Some(())
    }

    fn allocate_producer_ids(&mut self, fields: &mut Fields<'_>) -> Option<()> {
        let (_broker, _broker_epoch, next) = (fields.i32()?, fields.i64()?, fields.i64()?);
        self.next_producer_id = self.next_producer_id.max(next);
        Some(())
    }

    fn add_acl(&mut self, fields: &mut Fields<'_>) -> Option<()> {
        let id = fields.uuid()?;
        let acl = Acl {
            resource_type: fields.i8()?,
            name: fields.text()?,
            pattern_type: fields.i8()?,
            principal: fields.text()?,
            host: fields.text()?,
            operation: fields.i8()?,
            permission: fields.i8()?,
        };
        self.acls.insert(id, acl);
        Some(())
    }

    fn add_credential(&mut self, fields: &mut Fields<'_>) -> Option<()> {
        let key = (fields.text()?, fields.i8()?);
        let credential = Credential {
            salt: fields.bytes()?.to_vec(),
            stored_key: fields.bytes()?.to_vec(),
            server_key: fields.bytes()?.to_vec(),
            iterations: fields.i32()?.try_into().ok()?,
        };
        self.credentials.insert(key, credential);
        Some(())
    }

    fn set_quota(&mut self, fields: &mut Fields<'_>) -> Option<()> {
        let parts = fields.array(|part| {
            let named = (part.text()?, part.nullable_text()?);
            part.tags(|_, _| Some(())).map(|()| named)
        })?;
        let key = (Entity::from_iter(parts), fields.text()?);
        match (fields.f64()?, fields.i8()? != 0) {
            (value, false) => self.quotas.insert(key, value),
            (_, true) => self.quotas.remove(&key),
        };
        Some(())
    }

    fn add_token(&mut self, fields: &mut Fields<'_>) -> Option<()> {
        let (owner, _requester, _renewers) =
            (fields.text()?, fields.text()?, fields.array(Fields::text)?);
        let (_issued, _limit, _expiry) = (fields.i64()?, fields.i64()?, fields.i64()?);
        self.tokens.insert(fields.text()?, owner);
        Some(())
    }
}
