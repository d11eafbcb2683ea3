//! What the APIs for settings share: whose settings a request means, and how they are changed.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use kafka_protocol::ResponseError;
use kafka_protocol::protocol::StrBytes;
use serde_json::{Value, json};
use skidway_cluster::acl::{Operation, ResourceType};
use skidway_cluster::{
    AlterSettings, Image, MAX_REQUEST_PARTITIONS, NodeId, Overrides, Owner, SettingsChange,
    TopicError, check_request_size, check_topic_name,
};
use skidway_config::{Change, Edit, Reach, SettingError, Source, printable, table};
use skidway_quorum::CommandError;

use super::audit::shortened;
use super::{Access, Call, text};
use crate::loggers::LoggerError;
use crate::node::Node;
use crate::runtime::yield_if_needed;

pub(super) const TOPIC: i8 = 2;
pub(super) const BROKER: i8 = 4;
pub(super) const BROKER_LOGGER: i8 = 8;
pub(super) const CLIENT_METRICS: i8 = 16;
pub(super) const GROUP: i8 = 32;

/// As many topics as one request may create.
const MAX_ALTERED: usize = MAX_REQUEST_PARTITIONS;

pub(super) enum Resource {
    Topic,
    Broker(Reach),
    Loggers,
}

#[derive(Clone, Debug)]
pub(super) struct Refusal {
    pub(super) code: i16,
    pub(super) message: StrBytes,
}

/// One resource of a request to alter: its type and name, and its change if that could be read.
pub(super) type Asked = ((i8, StrBytes), Result<Change, Refusal>);

/// A change that the controller has yet to make.
struct Pending {
    /// In the request.
    position: usize,
    owner: Owner,
    reach: Option<Reach>,
    change: Change,
}

impl Resource {
    pub(super) fn find(node: NodeId, kind: i8, name: &str) -> Result<Self, Refusal> {
        let is_this_node = name.parse() == Ok(node.0);
        match kind {
            TOPIC => Ok(Self::Topic),
            BROKER if name.is_empty() => Ok(Self::Broker(Reach::AllBrokers)),
            BROKER if is_this_node => Ok(Self::Broker(Reach::ThisBroker)),
            BROKER_LOGGER if is_this_node => Ok(Self::Loggers),
            BROKER | BROKER_LOGGER => {
                Err(format!("This is broker {node}, not '{}'.", printable(name)))
            }
            GROUP => Err("Groups have no settings of their own here. Use the broker's.".into()),
            CLIENT_METRICS => Err("Clients' metrics are not collected here.".into()),
            _ => Err(format!("No resource has the type {kind}.")),
        }
        .map_err(Refusal::invalid_request)
    }
}

/// Whether the client may describe, or alter, the settings of a resource.
pub(super) fn check_right(
    access: &Access<'_>,
    operation: Operation,
    kind: i8,
    name: &str,
) -> Result<(), Refusal> {
    let right = match kind {
        TOPIC => access.check_topic(operation, name),
        GROUP => access.check(operation, ResourceType::Group, name),
        BROKER | BROKER_LOGGER | CLIENT_METRICS => access.check_cluster(operation),
        _ => return Err(Refusal::invalid_request(format!("No resource has the type {kind}."))),
    };
    right.map_err(|error| match (operation, kind) {
        // Kafka gives these no message.
        (Operation::AlterConfigs, BROKER | BROKER_LOGGER) => Refusal::new(error, ""),
        _ => Refusal::denied(error),
    })
}

impl Refusal {
    /// For an error that [`Access`] gave.
    pub(super) fn denied(error: ResponseError) -> Self {
        Self { code: error.code(), message: "The ACLs do not allow this.".into() }
    }

    pub(super) fn new(error: ResponseError, message: impl ToString) -> Self {
        Self { code: error.code(), message: text(message) }
    }

    pub(super) fn invalid_request(message: impl ToString) -> Self {
        Self::new(ResponseError::InvalidRequest, message)
    }

    pub(super) fn null(name: &str) -> Self {
        Self::invalid_request(format!("The value of {} cannot be null.", printable(name)))
    }

    /// The error code and message of a result. An empty message is none.
    pub(super) fn fields(outcome: Result<(), Self>) -> (i16, Option<StrBytes>) {
        let fields = |it: Self| (it.code, Some(it.message).filter(|message| !message.is_empty()));
        outcome.map_or_else(fields, |()| (0, None))
    }
}

impl From<TopicError> for Refusal {
    fn from(error: TopicError) -> Self {
        Self { code: error.code(), message: text(error) }
    }
}

/// Clients retry this code, and do not take it to mean that nothing was done.
impl From<CommandError> for Refusal {
    fn from(error: CommandError) -> Self {
        Self::new(ResponseError::RequestTimedOut, error)
    }
}

pub(super) fn source_code(source: Source) -> i8 {
    match source {
        Source::Topic => 1,
        Source::ThisBroker => 2,
        Source::AllBrokers => 3,
        Source::Start => 4,
        Source::Default => 5,
    }
}

/// Gives an outcome for each resource, in order, once the changes are durable and in force.
pub(super) async fn alter(
    call: Call<'_>,
    access: &Access<'_>,
    asked: Vec<Asked>,
    validate_only: bool,
) -> Vec<((i8, StrBytes), Result<(), Refusal>)> {
    let node = &call.core.node;
    if asked.len() > MAX_ALTERED {
        let message = format!("One request may alter at most {MAX_ALTERED} resources.");
        let refusal = Refusal::new(ResponseError::PolicyViolation, message);
        return asked.into_iter().map(|(key, _)| (key, Err(refusal.clone()))).collect();
    }
    let mut mentions = HashMap::<_, usize>::new();
    asked.iter().for_each(|(key, _)| *mentions.entry(key.clone()).or_default() += 1);

    let (mut outcomes, mut pending) = (Vec::new(), Vec::new());
    for (key, change) in asked {
        let mut submit = |owner, reach, change| {
            pending.push(Pending { position: outcomes.len(), owner, reach, change });
            Ok(())
        };
        let right = check_right(access, Operation::AlterConfigs, key.0, &key.1);
        let checked = right.and_then(|()| check(node.id, &key, mentions[&key], change));
        let outcome = checked.and_then(|(resource, change)| match resource {
            Resource::Topic => submit(Owner::Topic(key.1.to_string()), None, change),
            Resource::Broker(reach) => {
                let broker = (reach == Reach::ThisBroker).then_some(node.id);
                submit(Owner::Broker(broker), Some(reach), change)
            }
            Resource::Loggers => {
                let details = details(false, change.edits.iter(), |_| true);
                change_loggers(node, change, validate_only)?;
                if !validate_only {
                    call.audit_change(&format!("BrokerLogger:{}", node.id), details, None);
                }
                Ok(())
            }
        });
        outcomes.push((key, outcome));
        yield_if_needed().await;
    }
    for (position, outcome) in commit(call, pending, validate_only).await {
        outcomes[position].1 = outcome;
    }
    outcomes
}

/// Works each change out from the settings in force, and again if another request got in first.
async fn commit(
    call: Call<'_>,
    mut pending: Vec<Pending>,
    validate_only: bool,
) -> Vec<(usize, Result<(), Refusal>)> {
    let node = &*call.core.node;
    let (mut outcomes, mut image) = (Vec::new(), node.quorum.image());
    loop {
        let (mut submitted, mut changes, mut bytes) = (Vec::new(), Vec::new(), 0);
        for asked in pending.drain(..) {
            match check_request_size(bytes).and_then(|()| asked.work_out(node, &image)) {
                Ok(change) => {
                    bytes += change.bytes();
                    changes.push(change);
                    submitted.push(asked);
                }
                Err(error) => outcomes.push((asked.position, Err(error.into()))),
            }
            yield_if_needed().await;
        }
        if changes.is_empty() {
            return outcomes;
        }
        let committed = match node.quorum.submit(AlterSettings { changes, validate_only }).await {
            Ok(committed) => committed,
            Err(error) => {
                for asked in submitted.iter().filter(|_| !validate_only) {
                    asked.audit(call, Some(&error.to_string()));
                }
                let unknown = Refusal::from(error);
                outcomes.extend(submitted.iter().map(|it| (it.position, Err(unknown.clone()))));
                return outcomes;
            }
        };
        image = committed.image;
        node.caught_up(image.version()).await;
        for (asked, outcome) in submitted.into_iter().zip(committed.reply) {
            if outcome.is_ok() && !validate_only {
                asked.audit(call, None);
            }
            match outcome {
                Err(TopicError::Outdated) => pending.push(asked),
                outcome => outcomes.push((asked.position, outcome.map_err(Refusal::from))),
            }
        }
    }
}

/// The value of a setting that is not `plain` is left out.
fn details<'a>(
    replaces_all: bool,
    edits: impl Iterator<Item = &'a (String, Edit)>,
    is_plain: impl Fn(&str) -> bool,
) -> Value {
    let edits = edits.map(|(name, edit)| {
        let (verb, value) = match edit {
            Edit::Set(value) => ("set", Some(value)),
            Edit::Delete => ("delete", None),
            Edit::Append(value) => ("append", Some(value)),
            Edit::Subtract(value) => ("subtract", Some(value)),
        };
        let value = value.filter(|_| is_plain(name)).map(|value| shortened(value));
        json!({ "setting": shortened(name), "edit": verb, "value": value })
    });
    json!({ "replaces_all": replaces_all, "edits": Vec::from_iter(edits) })
}

impl Pending {
    fn audit(&self, call: Call<'_>, error: Option<&str>) {
        let view = call.core.view();
        let is_plain = |name: &str| {
            // No topic has a secret. A broker's name that is not described may be one.
            let described = || view.settings.describe_broker(|other| other == name);
            self.reach.is_none() || described().first().is_some_and(|entry| !entry.is_secret())
        };
        let resource = match &self.owner {
            Owner::Topic(name) => format!("Topic:{name}"),
            Owner::Broker(Some(id)) => format!("Broker:{id}"),
            Owner::Broker(None) => "Broker:*".to_owned(),
        };
        // Any name may be deleted, so made-up ones could crowd out the edits that count.
        static NAMES: LazyLock<HashSet<&str>> = LazyLock::new(|| {
            table().flat_map(|it| it.topic_name().into_iter().chain([it.name])).collect()
        });
        let edits = self.change.edits.iter().filter(|(name, _)| NAMES.contains(name.as_str()));
        call.audit_change(&resource, details(self.change.replaces_all, edits, is_plain), error);
    }

    fn work_out(&self, node: &Node, image: &Image) -> Result<SettingsChange, TopicError> {
        let from = self.owner.settings(image)?.clone();
        let to = next_settings(node, image, self.reach, &from, self.change.clone())?;
        Ok(SettingsChange { owner: self.owner.clone(), from, to })
    }
}

fn check(
    node: NodeId,
    (kind, name): &(i8, StrBytes),
    mentions: usize,
    change: Result<Change, Refusal>,
) -> Result<(Resource, Change), Refusal> {
    if mentions > 1 {
        return Err(Refusal::invalid_request("The request names this resource more than once."));
    }
    let change = change?;
    let mut named = HashSet::new();
    if let Some((setting, _)) = change.edits.iter().find(|(setting, _)| !named.insert(setting)) {
        let message = format!("The request names {} more than once.", printable(setting));
        return Err(Refusal::invalid_request(message));
    }
    match (*kind, name.as_str()) {
        (TOPIC, "") => {
            return Err(Refusal::invalid_request("Set topics' defaults on the brokers."));
        }
        (TOPIC, name) => check_topic_name(name)?,
        _ => {}
    }
    Ok((Resource::find(node, *kind, name)?, change))
}

/// A topic has no `reach`.
fn next_settings(
    node: &Node,
    image: &Image,
    reach: Option<Reach>,
    current: &Overrides,
    change: Change,
) -> Result<Overrides, TopicError> {
    let settings = node.settings_in(image);
    let next = match reach {
        None => settings.change_topic(current, change),
        Some(reach) => settings.change_broker(reach, current, change),
    };
    next.map_err(|error| match (reach, &error) {
        (None, _) | (_, SettingError::NotAList { .. }) => {
            TopicError::InvalidConfig(error.to_string())
        }
        _ => TopicError::InvalidBrokerConfig(error.to_string()),
    })
}

fn change_loggers(node: &Node, change: Change, validate_only: bool) -> Result<(), Refusal> {
    if change.replaces_all {
        return Err(Refusal::invalid_request("Only IncrementalAlterConfigs changes log levels."));
    }
    let levels = change.edits.into_iter().map(|(logger, edit)| match edit {
        Edit::Set(level) => Ok((logger, Some(level))),
        Edit::Delete => Ok((logger, None)),
        Edit::Append(_) | Edit::Subtract(_) => {
            Err(Refusal::invalid_request("A log level can only be set or deleted."))
        }
    });
    let levels: Vec<_> = levels.collect::<Result<_, _>>()?;
    node.loggers.change(levels, validate_only).map_err(|error| match error {
        LoggerError::RootUnset => Refusal::invalid_request(error),
        _ => Refusal::new(ResponseError::InvalidConfig, error),
    })
}
