//! The values of a consumer group: two for the group, and three for each member.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use uuid::Uuid;

use super::{Read, Reader, Unreadable, Writer, key};
use crate::assign::by_topic;
use crate::consumer::{Claims, ClassicProfile, Holding, Profile, Progress, Subscription};
use crate::{Entry, Partitions, Protocol, Text, Viewer};

const EPOCH: i16 = 3;
const PROFILE: i16 = 5;
const ASSIGNMENT_EPOCH: i16 = 6;
const TARGET: i16 = 7;
const HOLDING: i16 = 8;

/// Each of these values has one version, and no structure in them has a second tagged field
/// of Kafka's.
const VERSION: i16 = 0;
const TAG: u32 = 0;
/// Skidway's own, in a profile. Other readers skip it.
const VIEWER_TAG: u32 = 10_000;

/// `None` is a deletion. Text is a member's id.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum ConsumerRecord {
    /// With the fingerprint of the subscribed topics.
    Epoch(Option<(i32, i64)>),
    /// With the wall time of the assignment.
    AssignmentEpoch(Option<(i32, i64)>),
    Profile(Text, Option<Profile>),
    Target(Text, Option<Partitions>),
    Holding(Text, Option<Holding>),
}

impl ConsumerRecord {
    pub(super) fn encode(&self, group: &str) -> Entry {
        let (kind, member, value) = match self {
            Self::Epoch(epoch) => (EPOCH, None, value(epoch, write_epoch)),
            Self::AssignmentEpoch(epoch) => (ASSIGNMENT_EPOCH, None, value(epoch, write_epoch)),
            Self::Profile(id, profile) => (PROFILE, Some(id), value(profile, write_profile)),
            Self::Target(id, target) => (TARGET, Some(id), value(target, write_target)),
            Self::Holding(id, holding) => (HOLDING, Some(id), value(holding, write_holding)),
        };
        let mut key = key(kind, group);
        if let Some(id) = member {
            key.text(id);
        }
        Entry { key: key.finish(), value, topic_id: None }
    }

    /// `key` is past the group's id. `None` is a type that is not one of these.
    pub(super) fn decode(kind: i16, mut key: Reader, value: Option<&[u8]>) -> Read<Option<Self>> {
        Ok(Some(match kind {
            EPOCH => Self::Epoch(read(value, read_epoch)?),
            ASSIGNMENT_EPOCH => Self::AssignmentEpoch(read(value, read_epoch)?),
            PROFILE => Self::Profile(key.text()?, read(value, read_profile)?),
            TARGET => Self::Target(key.text()?, read(value, read_target)?),
            HOLDING => Self::Holding(key.text()?, read(value, read_holding)?),
            _ => return Ok(None),
        }))
    }
}

fn value<T>(value: &Option<T>, write: fn(&mut Writer, &T)) -> Option<Vec<u8>> {
    let (value, mut out) = (value.as_ref()?, Writer::versioned(VERSION, true));
    write(&mut out, value);
    Some(out.finish())
}

fn read<T>(bytes: Option<&[u8]>, read: fn(&mut Reader) -> Read<T>) -> Read<Option<T>> {
    bytes.map(|bytes| read(&mut Reader::value(bytes, VERSION, VERSION)?.1)).transpose()
}

fn write_epoch(out: &mut Writer, &(epoch, extra): &(i32, i64)) {
    out.i32(epoch).end_with(TAG, Some(extra).filter(|&extra| extra != 0), Writer::i64);
}

fn read_epoch(value: &mut Reader) -> Read<(i32, i64)> {
    Ok((value.i32()?, value.end_with(TAG, Reader::i64)?.unwrap_or(0)))
}

fn write_profile(out: &mut Writer, profile: &Profile) {
    out.nullable_text(profile.instance_id.as_deref())
        .nullable_text(profile.rack_id.as_deref())
        .text(&profile.client_id)
        .text(&profile.client_host)
        .array(profile.subscription.names.iter(), |out, name| out.text(name))
        .text(&profile.subscription.pattern)
        .i32(profile.rebalance_timeout_ms)
        .nullable_text(profile.assignor.as_deref())
        .end_with_all([
            // Kafka takes a missing field for an empty classic profile, so null is spelled out.
            (TAG, Some(Writer::field(profile.classic.as_deref(), write_classic))),
            (
                VIEWER_TAG,
                profile.subscription.viewer.as_ref().map(|it| Writer::field(it, write_viewer)),
            ),
        ]);
}

fn write_classic(out: &mut Writer, classic: Option<&ClassicProfile>) {
    out.i8(classic.is_some().into());
    if let Some(classic) = classic {
        out.i32(classic.session_timeout_ms)
            .array(&classic.protocols, |out, own| out.text(&own.name).bytes(&own.metadata).end())
            .end();
    }
}

fn write_viewer(out: &mut Writer, viewer: &Viewer) {
    out.text(&viewer.principal)
        .text(&viewer.address.to_string())
        .i8(viewer.is_allowed_without_acls.into());
}

fn read_profile(value: &mut Reader) -> Read<Profile> {
    let mut profile = Profile {
        instance_id: value.nullable_text()?,
        rack_id: value.nullable_text()?,
        client_id: value.text()?,
        client_host: value.text()?,
        subscription: Subscription {
            names: Arc::new(value.array::<_, BTreeSet<_>>(Reader::text)?),
            pattern: value.nullable_text()?.unwrap_or_default(),
            viewer: None,
        },
        rebalance_timeout_ms: value.i32()?,
        assignor: value.nullable_text()?,
        classic: None,
    };
    value.end(|tag, field| {
        match tag {
            TAG => profile.classic = read_classic(field)?.map(Arc::new),
            VIEWER_TAG => profile.subscription.viewer = Some(read_viewer(field)?),
            _ => {}
        }
        Ok(())
    })?;
    Ok(profile)
}

fn read_viewer(value: &mut Reader) -> Read<Viewer> {
    Ok(Viewer {
        principal: value.text()?,
        address: value.str()?.parse().map_err(|_| Unreadable::Address)?,
        is_allowed_without_acls: value.i8()? != 0,
    })
}

fn read_classic(value: &mut Reader) -> Read<Option<ClassicProfile>> {
    if value.i8()? <= 0 {
        return Ok(None);
    }
    let session_timeout_ms = value.i32()?;
    let protocols = value.array(|value| {
        let protocol = Protocol { name: value.text()?, metadata: value.bytes()? };
        value.end(|_, _| Ok(())).map(|()| protocol)
    })?;
    Ok(Some(ClassicProfile { session_timeout_ms, protocols }))
}

fn write_target(out: &mut Writer, target: &Partitions) {
    out.array(by_topic(target), |out, (topic, indexes)| {
        out.uuid(topic).array(indexes, Writer::i32).end()
    })
    .end();
}

fn read_target(value: &mut Reader) -> Read<Partitions> {
    let target = read_claims(value, 0)?.into_keys().collect();
    value.end(|_, _| Ok(())).map(|()| target)
}

fn write_holding(out: &mut Writer, holding: &Holding) {
    out.i32(holding.epoch).i32(holding.previous_epoch).i8(holding.progress as i8);
    for claims in [&holding.assigned, &holding.revoking] {
        out.array(by_topic(claims.keys()), |out, (topic, indexes)| {
            let epochs = indexes.iter().map(|&index| claims[&(topic, index)]);
            out.uuid(topic).array(indexes.iter().copied(), Writer::i32);
            out.end_with(TAG, Some(epochs), |out, epochs| out.array(epochs, Writer::i32))
        });
    }
    out.end();
}

fn read_holding(value: &mut Reader) -> Read<Holding> {
    let (epoch, previous_epoch) = (value.i32()?, value.i32()?);
    let progress = match value.i8()? {
        0 => Progress::Stable,
        1 => Progress::Revoking,
        // In this state, a member's next heartbeat works out where it stands.
        _ => Progress::Waiting,
    };
    let assigned = read_claims(value, epoch.max(0))?;
    let revoking = read_claims(value, epoch.max(0))?;
    value.end(|_, _| Ok(()))?;
    Ok(Holding { epoch, previous_epoch, progress, assigned, revoking })
}

/// Older releases of Kafka do not say since when a member has had a partition.
fn read_claims(value: &mut Reader, usual_epoch: i32) -> Read<Claims> {
    let mut claims = BTreeMap::new();
    value.array::<_, ()>(|value| {
        let (topic, indexes): (Uuid, Vec<_>) = (value.uuid()?, value.array(Reader::i32)?);
        let epochs: Option<Vec<_>> = value.end_with(TAG, |field| field.array(Reader::i32))?;
        let epochs = epochs.into_iter().flatten().chain(std::iter::repeat(usual_epoch));
        claims.extend(indexes.into_iter().map(|index| (topic, index)).zip(epochs));
        Ok(())
    })?;
    Ok(claims)
}
