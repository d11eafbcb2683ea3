//! Changing the settings of topics and brokers.
//!
//! What a setting means is for the caller to know, so it works out the new settings, and says from
//! which. If those are no longer in force it tries again: two changes never undo each other.

use serde::{Deserialize, Serialize};

use super::draft::Draft;
use super::remote_logs::emptying;
use crate::policy::{MIN_INSYNC_REPLICAS, is_tiered};
use crate::record::settings_bytes;
use crate::{Command, Decision, Image, NodeId, Overrides, Partition, Record, TopicError};

/// The names and values of one topic's or broker's settings, together.
pub const MAX_SETTINGS_BYTES: usize = 128 * 1024;

/// The same over all that one request changes. It bounds an entry of the metadata log.
pub const MAX_REQUEST_SETTINGS_BYTES: usize = 16 << 20;

/// Whose settings.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Owner {
    Topic(String),
    /// `None` is all brokers.
    Broker(Option<NodeId>),
}

/// Replies with one result for each change, in order. One's failure does not stop the others.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AlterSettings {
    pub changes: Vec<SettingsChange>,
    /// Reply as usual, but change nothing.
    pub validate_only: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SettingsChange {
    pub owner: Owner,
    /// Unless these are all the owner's settings, the result is [`TopicError::Outdated`].
    pub from: Overrides,
    pub to: Overrides,
}

impl Command for AlterSettings {
    type Reply = Vec<Result<(), TopicError>>;

    fn decide(self, image: &Image) -> Decision<Self::Reply> {
        let (mut draft, mut bytes, mut new_minimums) = (Draft::new(image), 0, Vec::new());
        let alter = |change: SettingsChange| {
            check_request_size(bytes)?;
            bytes += change.bytes();
            let SettingsChange { owner, from, to: settings } = change;
            if *owner.settings(draft.image())? != from {
                return Err(TopicError::Outdated);
            }
            check_size(&settings)?;
            if settings.get(MIN_INSYNC_REPLICAS) != from.get(MIN_INSYNC_REPLICAS) {
                new_minimums.push(owner.clone());
            }
            if settings != from {
                let record = match owner {
                    Owner::Broker(broker) => Record::BrokerSettingsChanged { broker, settings },
                    Owner::Topic(name) => {
                        let topic = image.topic(&name).expect("it has settings").id;
                        if is_tiered(&from) && !is_tiered(&settings) {
                            emptying(image, topic).for_each(|record| draft.record(record));
                        }
                        Record::TopicSettingsChanged { topic, settings }
                    }
                };
                draft.record(record);
            }
            Ok(())
        };
        let reply = self.changes.into_iter().map(alter).collect();
        if self.validate_only {
            return Decision { records: Vec::new(), reply };
        }
        apply_minimums(image, &mut draft, &new_minimums);
        draft.decide(reply)
    }
}

/// A lower minimum can end the claims of replicas that are out of sync, or a reassignment.
fn apply_minimums(image: &Image, draft: &mut Draft, owners: &[Owner]) {
    let is_short = |partition: &Partition| partition.isr.len() < partition.replicas.len();
    for owner in owners {
        let Owner::Topic(name) = owner else { return draft.revise_all(is_short, |_| {}) };
        draft.revise_topic(image.topic(name).expect("it has settings"), is_short, |_| {});
    }
}

impl SettingsChange {
    /// What it counts toward [`MAX_REQUEST_SETTINGS_BYTES`].
    pub fn bytes(&self) -> usize {
        settings_bytes(&self.from) + settings_bytes(&self.to)
    }
}

impl Owner {
    pub fn settings<'a>(&self, image: &'a Image) -> Result<&'a Overrides, TopicError> {
        match *self {
            Self::Topic(ref name) => {
                Ok(&image.topic(name).ok_or(TopicError::UnknownTopicOrPartition)?.settings)
            }
            Self::Broker(Some(id)) if image.broker(id).is_none() => {
                Err(TopicError::InvalidRequest("No broker has this id.".into()))
            }
            Self::Broker(broker) => Ok(image.broker_settings(broker)),
        }
    }
}

/// Whether a request whose changes so far have these [bytes](SettingsChange::bytes) may go on.
pub fn check_request_size(bytes: usize) -> Result<(), TopicError> {
    match bytes {
        ..=MAX_REQUEST_SETTINGS_BYTES => Ok(()),
        _ => Err(TopicError::PolicyViolation(format!(
            "One request may change at most {MAX_REQUEST_SETTINGS_BYTES} bytes of settings."
        ))),
    }
}

pub(super) fn check_size(settings: &Overrides) -> Result<(), TopicError> {
    match settings_bytes(settings) {
        ..=MAX_SETTINGS_BYTES => Ok(()),
        bytes => Err(TopicError::InvalidConfig(format!(
            "The settings may take up to {MAX_SETTINGS_BYTES} bytes, not {bytes}."
        ))),
    }
}
