//! Changing the settings of topics and brokers.
//!
//! What a setting means is for the caller to know, so it gives each change as a function. That runs
//! here, on the image that its result will follow: two changes made at once never undo each other.

use crate::record::settings_bytes;
use crate::{Command, Decision, Image, NodeId, Overrides, Record, TopicError};

/// The names and values of one topic's or broker's settings, together.
pub const MAX_SETTINGS_BYTES: usize = 128 * 1024;

/// The same over all that one request changes. It bounds an entry of the metadata log.
pub const MAX_REQUEST_SETTINGS_BYTES: usize = 16 << 20;

/// Whose settings.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Owner {
    Topic(String),
    /// `None` is all brokers.
    Broker(Option<NodeId>),
}

/// Replies with one result for each change, in order. One's failure does not stop the others.
pub struct AlterSettings<Change> {
    /// Each makes the owner's next settings from the image and its present ones.
    pub changes: Vec<(Owner, Change)>,
    /// Reply as usual, but change nothing.
    pub validate_only: bool,
}

impl<Change> Command for AlterSettings<Change>
where
    Change: FnOnce(&Image, &Overrides) -> Result<Overrides, TopicError>,
{
    type Reply = Vec<Result<(), TopicError>>;

    fn decide(self, image: &Image) -> Decision<Self::Reply> {
        let (mut draft, mut records, mut bytes) = (image.clone(), Vec::new(), 0);
        let alter = |(owner, change): (Owner, Change)| {
            if bytes > MAX_REQUEST_SETTINGS_BYTES {
                return Err(TopicError::PolicyViolation(format!(
                    "One request may change at most {MAX_REQUEST_SETTINGS_BYTES} bytes of settings."
                )));
            }
            let current = settings_of(&owner, &draft)?;
            bytes += settings_bytes(current);
            let settings = change(&draft, current)?;
            bytes += settings_bytes(&settings);
            check_size(&settings)?;
            if settings != *current {
                let record = match owner {
                    Owner::Broker(broker) => Record::BrokerSettingsChanged { broker, settings },
                    Owner::Topic(name) => {
                        let topic = draft.topic(&name).expect("it has settings").id;
                        Record::TopicSettingsChanged { topic, settings }
                    }
                };
                draft.apply(&record).expect("the owner exists");
                records.push(record);
            }
            Ok(())
        };
        let reply = self.changes.into_iter().map(alter).collect();
        Decision { records: if self.validate_only { Vec::new() } else { records }, reply }
    }
}

fn settings_of<'a>(owner: &Owner, image: &'a Image) -> Result<&'a Overrides, TopicError> {
    match *owner {
        Owner::Topic(ref name) => {
            Ok(&image.topic(name).ok_or(TopicError::UnknownTopicOrPartition)?.settings)
        }
        Owner::Broker(Some(id)) if image.broker(id).is_none() => {
            Err(TopicError::InvalidRequest("No broker has this id."))
        }
        Owner::Broker(broker) => Ok(image.broker_settings(broker)),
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
