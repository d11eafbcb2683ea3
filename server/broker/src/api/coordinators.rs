//! What the group APIs share: the way to a group's coordinator, and text for it to keep.

use std::collections::HashSet;
use std::hash::Hash;
use std::rc::Rc;

use futures_lite::FutureExt;
use kafka_protocol::ResponseError::{self, InvalidGroupId, NotCoordinator};
use kafka_protocol::protocol::{Encodable, HeaderVersion, StrBytes};
use skidway_coordinator::{
    Answer, Coordinator, MemberRef, Now, OFFSETS_TOPIC, Result, Text, Ticket, partition_for,
};
use skidway_storage::PartitionId;

use super::scatter::scatter;
use super::{Call, Outcome};
use crate::budget::Charge;
use crate::core::{Core, CoreId, Groups};
use crate::runtime::yield_if_needed;
use crate::view::{Route, View};

/// With no authorizer: read, delete, describe, and describe and alter its settings.
pub(super) const ALL_GROUP_OPERATIONS: i32 = 0b1101_0100_1000;

/// Runs `work` on the group's coordinator. It is on its way when this returns.
fn send<T: Send + 'static, Work: AsyncFnOnce(Rc<Groups>, Text) -> Result<T> + Send + 'static>(
    call: Call<'_>,
    group: &str,
    work: Work,
) -> impl Future<Output = Result<T>> + use<T, Work> {
    let group = Text::from(group);
    let asked = route(&call.core.view(), &group).map(|(owner, id)| {
        call.core.mailbox(owner).ask(async move |owner| work(owner.groups(id)?, group).await)
    });
    async { asked?.await.unwrap_or(Err(NotCoordinator)) }
}

/// For a member's request. Only groups without members may have an empty id.
pub(super) async fn ask_coordinator<T: Send + 'static>(
    call: Call<'_>,
    group: &str,
    work: impl FnOnce(&mut Coordinator, Now<'_>, &Text) -> Result<T> + Send + 'static,
) -> Result<T> {
    check_id(group)?;
    send(call, group, async |groups, id| groups.ask(|it, now| work(it, now, &id)).await?).await
}

/// For a request that is pipelined. Calls for one group are served in their order.
pub(super) fn ask_in_turn<T: Send + 'static, Work>(
    call: Call<'_>,
    group: &str,
    work: Work,
) -> impl Future<Output = Result<T>> + use<T, Work>
where
    Work: FnOnce(&mut Coordinator, Now<'_>, &Text) -> Result<T> + Send + 'static,
{
    send(call, group, async |groups, id| groups.ask_in_turn(|it, now| work(it, now, &id)).await?)
}

/// For a request that waits for the group's other members. If it cannot wait any longer, its
/// client is told to find the coordinator again, and then repeats it.
pub(super) async fn ask_parked(
    call: Call<'_>,
    group: &str,
    work: impl FnOnce(&mut Coordinator, Now<'_>, &Text, Ticket) + Send + 'static,
) -> Result<Answer> {
    check_id(group)?;
    let answer = send(call, group, async |groups, id| {
        groups.ask_parked(|it, now, ticket| work(it, now, &id, ticket)).await
    });
    let give_up = async {
        call.connection.stop_waiting(call.holds_memory).await;
        Err(NotCoordinator)
    };
    answer.or(give_up).await
}

/// Puts each question to its group's coordinator. Those for one core share a message, and a sync.
pub(super) async fn ask_each<'a, Question: Send + 'static, T: Send + 'static>(
    core: &Core,
    questions: impl IntoIterator<Item = (&'a str, Question)>,
    work: fn(&mut Coordinator, Now<'_>, &Text, Question) -> Result<T>,
) -> Vec<Result<T>> {
    let view = core.view();
    let questions = questions.into_iter().map(|(group, question)| {
        let (owner, id) = route(&view, group)?;
        Ok((owner, (id, (Text::from(group), question))))
    });
    ask_partitions(core, questions, move |it, now, (group, question)| {
        work(it, now, &group, question)
    })
    .await
}

/// Like [`ask_each`], by partition of the offsets topic.
pub(super) async fn ask_partitions<Question: Send + 'static, T: Send + 'static>(
    core: &Core,
    questions: impl IntoIterator<Item = Result<(CoreId, (PartitionId, Question))>>,
    work: impl Fn(&mut Coordinator, Now<'_>, Question) -> Result<T> + Copy + Send + 'static,
) -> Vec<Result<T>> {
    let send = |owner, questions: Vec<(PartitionId, Question)>| {
        core.mailbox(owner).ask(async move |owner| {
            let mut begun = Vec::with_capacity(questions.len());
            for (id, question) in questions {
                begun.push(
                    async { owner.groups(id)?.begin(|it, now| work(it, now, question)).await }
                        .await,
                );
                yield_if_needed().await;
            }
            let mut answers = Vec::with_capacity(begun.len());
            for answer in begun {
                answers.push(async { answer?.once_committed().await? }.await);
            }
            answers
        })
    };
    scatter(questions, send).await
}

fn route(view: &View, group: &str) -> Result<Route> {
    let topic = view.image.topic(OFFSETS_TOPIC).ok_or(NotCoordinator)?;
    let index = partition_for(group, topic.partitions.len());
    let owner = view.owner(topic.id, index).map_err(|_| NotCoordinator)?;
    Ok((owner, PartitionId { topic: topic.id.0, index }))
}

fn check_id(group: &str) -> Result<()> {
    if group.is_empty() { Err(InvalidGroupId) } else { Ok(()) }
}

/// For a reply that may be far larger than its request.
pub(super) async fn large_reply(
    call: Call<'_>,
    response: &(impl Encodable + HeaderVersion),
) -> Outcome {
    let mut memory = Charge::default();
    let bytes = response.compute_size(call.version).unwrap_or(0);
    call.connection.reply_memory.raise(&mut memory, bytes).await;
    Ok(crate::connection::Answer { memory, ..call.reply(response)? })
}

/// Keeps the first of each, so that a request cannot ask for a large answer many times over.
pub(super) fn drop_repeats<T, Key: Eq + Hash>(items: &mut Vec<T>, key: impl Fn(&T) -> Key) {
    let mut seen = HashSet::new();
    items.retain(|item| seen.insert(key(item)));
}

/// A copy, since the request's own would keep its whole frame in memory.
pub(super) fn kept(text: &StrBytes) -> Text {
    text.as_str().into()
}

pub(super) fn member(id: &StrBytes, instance_id: Option<&StrBytes>) -> MemberRef {
    MemberRef { id: kept(id), instance_id: instance_id.map(kept) }
}

/// As Kafka spells it.
pub(super) fn client_host(call: Call<'_>) -> Text {
    format!("/{}", call.connection.admission.peer.ip().to_canonical()).into()
}

pub(super) fn code<T>(outcome: &std::result::Result<T, ResponseError>) -> i16 {
    outcome.as_ref().err().map_or(0, ResponseError::code)
}
