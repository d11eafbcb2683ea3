//! DeleteTopics: answered once the partitions' directories are gone.

use std::collections::BTreeSet;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::delete_topics_response::DeletableTopicResult;
use kafka_protocol::messages::{DeleteTopicsRequest, DeleteTopicsResponse, TopicName};
use serde_json::json;
use skidway_cluster::acl::{Operation, ResourceType};
use skidway_cluster::{DeleteTopics, Image, TopicError, TopicId, TopicRef};
use uuid::Uuid;

use super::configs::Refusal;
use super::{Access, Call, Outcome, text};

const DISABLED_ERROR_SINCE: i16 = 3;

/// A topic as a request or a reply gives it. A nil id is none.
type Named = (Option<TopicName>, Uuid);

pub(super) async fn handle(
    call: Call<'_>,
    access: Access<'_>,
    request: DeleteTopicsRequest,
) -> Outcome {
    let by_name = request.topic_names.into_iter().map(|name| (Some(name), Uuid::nil()));
    let asked = by_name.chain(request.topics.into_iter().map(|topic| (topic.name, topic.topic_id)));
    let mut results = delete(call, &access, asked.collect()).await;
    let mut listed = BTreeSet::new();
    results.retain(|result| listed.insert((result.name.clone(), result.topic_id)));
    call.reply(&DeleteTopicsResponse::default().with_responses(results))
}

async fn delete(
    call: Call<'_>,
    access: &Access<'_>,
    asked: Vec<Named>,
) -> Vec<DeletableTopicResult> {
    let node = &call.core.node;
    let fail_all = |topics: Vec<Named>, error: ResponseError, message: &str| -> Vec<_> {
        topics.into_iter().map(|topic| failed(topic, error.code(), message)).collect()
    };
    if !node.settings.delete_topic_enable {
        let error = match call.version {
            DISABLED_ERROR_SINCE.. => ResponseError::TopicDeletionDisabled,
            _ => ResponseError::InvalidRequest,
        };
        return fail_all(asked, error, "This broker has delete.topic.enable=false.");
    }
    let (both, mut asked): (Vec<_>, Vec<_>) =
        asked.into_iter().partition(|(name, id)| name.is_some() && !id.is_nil());
    let mut results =
        fail_all(both, ResponseError::InvalidRequest, "Give a name or an id, not both.");
    let view = call.core.view();
    if !access.has_on_cluster(Operation::Delete) {
        asked.retain(|topic| {
            check(access, &view.image, topic).map_err(|denial| results.push(denial)).is_ok()
        });
    }

    if asked.is_empty() {
        return results;
    }
    let topics: Vec<_> = asked.iter().map(reference).collect();
    let ids: BTreeSet<_> = asked.iter().map(|&(_, id)| id).collect();
    let names: BTreeSet<_> =
        asked.iter().filter_map(|(name, _)| Some(name.as_ref()?.to_string())).collect();
    match node.quorum.delete_topics(DeleteTopics { topics: topics.clone() }).await {
        Ok(committed) => {
            node.caught_up(committed.image.version()).await;
            for ((given, reference), outcome) in asked.into_iter().zip(topics).zip(committed.reply)
            {
                let survivor = match reference {
                    TopicRef::Name(name) => committed.image.topic(&name),
                    TopicRef::Id(id) => committed.image.topic_by_id(id),
                };
                // A topic given once by name and once by id is listed once, with both.
                let twice = survivor
                    .filter(|topic| ids.contains(&topic.id.0) && names.contains(&*topic.name));
                results.push(match (outcome, twice) {
                    (Ok(topic), _) => {
                        call.audit_topic(&topic.name, json!({ "id": topic.id.to_string() }));
                        result(in_full(&topic)).with_error_message(None)
                    }
                    (Err(error), Some(topic)) => refused(in_full(topic), &error),
                    (Err(error), None) => refused(given, &error),
                });
            }
        }
        Err(error) => {
            let by_id = ids.iter().filter_map(|&id| view.image.topic_by_id(TopicId(id)));
            call.audit_doubt(names.iter().map(|it| &**it).chain(by_id.map(|it| &*it.name)), &error);
            results.extend(fail_all(asked, ResponseError::RequestTimedOut, &error.to_string()))
        }
    }
    results
}

/// A client learns a topic's name, or that it is missing, only if it may describe it. Nothing that
/// this broker does not know goes on unchecked, since the controller may know it.
fn check(access: &Access<'_>, image: &Image, topic: &Named) -> Result<(), DeletableTopicResult> {
    let denied = |topic, error| {
        let Refusal { code, message } = Refusal::denied(error);
        failed(topic, code, &message)
    };
    let is_visible = |name| access.has(Operation::Describe, ResourceType::Topic, name);
    let unknown =
        |error: ResponseError| failed(topic.clone(), error.code(), "There is no such topic.");
    match topic {
        (None, id) if id.is_nil() => Ok(()),
        (None, id) => {
            let found = image.topic_by_id(TopicId(*id));
            let found = found.ok_or_else(|| unknown(ResponseError::UnknownTopicId))?;
            access.check_topic(Operation::Delete, &found.name).map_err(|error| {
                denied(if is_visible(&found.name) { in_full(found) } else { topic.clone() }, error)
            })
        }
        (Some(name), _) => {
            let right = access.check_topic(Operation::Delete, name);
            if right.is_err() && is_visible(name) && image.topic(name).is_none() {
                return Err(unknown(ResponseError::UnknownTopicOrPartition));
            }
            let right = right.and_then(|()| access.check_topic(Operation::Describe, name));
            right.map_err(|error| denied(topic.clone(), error))
        }
    }
}

fn reference((name, id): &Named) -> TopicRef {
    name.as_ref().map_or(TopicRef::Id(TopicId(*id)), |name| TopicRef::Name(name.to_string()))
}

fn in_full(topic: &skidway_cluster::Topic) -> Named {
    (Some(TopicName(text(&topic.name))), topic.id.0)
}

fn result((name, id): Named) -> DeletableTopicResult {
    DeletableTopicResult::default().with_name(name).with_topic_id(id)
}

fn refused(topic: Named, error: &TopicError) -> DeletableTopicResult {
    failed(topic, error.code(), &error.to_string())
}

fn failed(topic: Named, code: i16, message: &str) -> DeletableTopicResult {
    result(topic).with_error_code(code).with_error_message(Some(text(message)))
}
