//! What the APIs of groups and transactions share: the way to a coordinator, and text for it to keep.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::hash::Hash;
use std::rc::Rc;

use futures_lite::FutureExt;
use futures_util::future::join_all;
use kafka_protocol::ResponseError::{
    self, CoordinatorNotAvailable, InvalidGroupId, NotCoordinator,
};
use kafka_protocol::messages::GroupId;
use kafka_protocol::protocol::{Encodable, HeaderVersion, StrBytes};
use skidway_cluster::TopicId;
use skidway_cluster::acl::{Operation, ResourceType};
use skidway_coordinator::{Answer, Coordinator, MemberRef, Now, Result, Text, Ticket};
use skidway_hosting::{Hosted, Machine, coordinating_partition};
use skidway_storage::PartitionId;

use super::scatter::scatter;
use super::{Access, Call, Outcome};
use crate::budget::Charge;
use crate::core::{Core, CoreId};
use crate::runtime::yield_if_needed;
use crate::view::{Route, View};

/// What the audit log says of a change that [`is_unsure`].
pub(super) const UNSURE: &str = "the group's coordinator did not confirm it";

/// Runs `work` on the group's coordinator. It is on its way when this returns.
fn send<
    T: Send + 'static,
    Work: AsyncFnOnce(Rc<Hosted<Coordinator>>, Text) -> Result<T> + Send + 'static,
>(
    call: Call<'_>,
    group: &str,
    work: Work,
) -> impl Future<Output = Result<T>> + use<T, Work> {
    let group = Text::from(group);
    let asked = route::<Coordinator>(&call.core.view(), &group).map(|(owner, id)| {
        call.core
            .mailbox(owner)
            .ask(async move |owner| work(owner.hosting.coordinator(id)?, group).await)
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
/// A question that is an error already is its own answer.
pub(super) async fn ask_each<'a, Question: Send + 'static, T: Send + 'static>(
    core: &Core,
    questions: impl IntoIterator<Item = Result<(&'a str, Question)>>,
    work: fn(&mut Coordinator, Now<'_>, &Text, Question) -> Result<T>,
) -> Vec<Result<T>> {
    let view = core.view();
    let questions = questions.into_iter().map(|question| {
        let (group, question) = question?;
        let (owner, id) = route::<Coordinator>(&view, group)?;
        Ok((owner, (id, (Text::from(group), question))))
    });
    ask_partitions(core, questions, move |it, now, (group, question)| {
        work(it, now, &group, question)
    })
    .await
}

/// Like [`ask_each`], by partition of the coordinators' topic.
pub(super) async fn ask_partitions<M: Machine, Question: Send + 'static, T: Send + 'static>(
    core: &Core,
    questions: impl IntoIterator<Item = Result<(CoreId, (PartitionId, Question))>>,
    work: impl Fn(&mut M, Now<'_>, Question) -> Result<T> + Copy + Send + 'static,
) -> Vec<Result<T>> {
    let send = |owner, questions: Vec<(PartitionId, Question)>| {
        core.mailbox(owner).ask(async move |owner| {
            let mut begun = Vec::with_capacity(questions.len());
            for (id, question) in questions {
                begun.push(
                    async {
                        owner
                            .hosting
                            .coordinator(id)?
                            .begin(|it, now| work(it, now, question))
                            .await
                    }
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

/// For [`ask_each`]: no more than its id for each group on which the client has this right.
pub(super) fn allowed<'a>(
    access: &'a Access<'_>,
    operation: Operation,
    groups: &'a [GroupId],
) -> impl Iterator<Item = Result<(&'a str, ())>> {
    groups.iter().map(move |group| {
        access.check(operation, ResourceType::Group, group).map(|()| (group.as_str(), ()))
    })
}

/// Whether each group's coordinator is sure that it has no successor.
pub(super) async fn confirm_each<'a>(
    core: &Core,
    groups: impl IntoIterator<Item = &'a str>,
) -> Vec<bool> {
    let view = core.view();
    let send = |owner, ids: Vec<PartitionId>| {
        core.mailbox(owner).ask(async move |owner| {
            let confirm = async |&id| (id, owner.hosting.is_surely_leader(id).await);
            let outcomes = join_all(BTreeSet::from_iter(&ids).into_iter().map(confirm)).await;
            let outcomes = BTreeMap::from_iter(outcomes);
            ids.iter().map(|id| Ok(outcomes[id])).collect()
        })
    };
    let routes = groups.into_iter().map(|group| route::<Coordinator>(&view, group));
    scatter(routes, send).await.into_iter().map(|it: Result<bool>| it == Ok(true)).collect()
}

/// Gathers a list from each of this broker's coordinators, and gives an error code too. A list that
/// silently lacked a damaged partition's would hide a group's lag, or pass a transaction for hanging.
pub(super) async fn ask_all<M: Machine, T: Send + 'static>(
    core: &Core,
    list: fn(&mut M, Now<'_>) -> Vec<T>,
) -> (impl Iterator<Item = T>, i16) {
    let view = core.view();
    let partitions = view.image.topic(M::TOPIC).into_iter().flat_map(|topic| {
        (0..topic.partitions.len() as i32).map(|index| {
            let owner = view.owner(topic.id, index).map_err(|_| NotCoordinator)?;
            Ok((owner, (PartitionId { topic: topic.id.0, index }, ())))
        })
    });
    let lists = ask_partitions(core, partitions, move |it, now, ()| Ok(list(it, now))).await;
    let is_partial = lists.iter().any(|list| matches!(list, Err(CoordinatorNotAvailable)));
    (
        lists.into_iter().flatten().flatten(),
        if is_partial { CoordinatorNotAvailable.code() } else { 0 },
    )
}

pub(super) fn route<M: Machine>(view: &View, id: &str) -> Result<Route> {
    let partition = coordinating_partition::<M>(&view.image, id).ok_or(NotCoordinator)?;
    let owner =
        view.owner(TopicId(partition.topic), partition.index).map_err(|_| NotCoordinator)?;
    Ok((owner, partition))
}

/// Whether a coordinator may have made a change all the same.
pub(super) fn is_unsure(error: &ResponseError) -> bool {
    matches!(error, NotCoordinator | CoordinatorNotAvailable)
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
