//! `/api/groups` and `/api/group`: the groups that this broker coordinates.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Extension;
use axum::extract::State;
use serde::Serialize;
use skidway_cluster::TopicId;
use skidway_coordinator::{Coordinator, MemberRef, OFFSETS_TOPIC, Text, partition_for};
use skidway_hosting::coordinating_partition;
use tokio::sync::Mutex;

use super::paging::Page;
use super::query::Query;
use super::reply::{Exact, Json, Missing};
use crate::metrics::survey::{self, GroupSurvey, Groups};
use crate::node::Node;

/// A survey is reused for this many times as long as it took, within these bounds.
const REUSE_FACTOR: u32 = 20;
const MIN_REUSE: Duration = Duration::from_millis(500);
const MAX_REUSE: Duration = Duration::from_secs(15);

/// Ordering by lag takes a look at every group, which all pages, searches and viewers share.
#[derive(Clone, Default)]
pub(super) struct LastSurvey(Arc<Mutex<Option<Arc<Groups>>>>);

#[derive(Serialize)]
pub(super) struct GroupList {
    /// The furthest behind first.
    groups: Page<GroupRow>,
    omitted_offsets: usize,
}

#[derive(Serialize)]
struct GroupRow {
    id: Text,
    state: &'static str,
    kind: &'static str,
    protocol_type: Text,
    members: usize,
    partitions: usize,
    /// Over the partitions for which it is known.
    lag: Exact<i64>,
    unknown_lags: usize,
}

#[derive(Serialize)]
pub(super) struct GroupDetail {
    group: GroupRow,
    members: Page<Member>,
    offsets: Page<OffsetRow>,
}

#[derive(Serialize)]
struct Member {
    id: Text,
    instance_id: Option<Text>,
    client_id: Text,
    host: Text,
}

#[derive(Serialize)]
struct OffsetRow {
    topic: Text,
    partition: i32,
    committed: Exact<i64>,
    high_watermark: Option<Exact<i64>>,
    lag: Option<Exact<i64>>,
}

impl LastSurvey {
    async fn get(self, node: &Node) -> Arc<Groups> {
        let mut last = self.0.lock().await;
        if let Some(groups) = &*last {
            return groups.clone();
        }
        let began = Instant::now();
        let groups = Arc::new(survey::groups(node).await);
        let (kept, reuse) = (self.0.clone(), began.elapsed() * REUSE_FACTOR);
        tokio::spawn(async move {
            tokio::time::sleep(reuse.clamp(MIN_REUSE, MAX_REUSE)).await;
            kept.lock().await.take();
        });
        last.insert(groups).clone()
    }
}

pub(super) async fn list(
    State(node): State<Arc<Node>>,
    Extension(last): Extension<LastSurvey>,
    query: Query,
) -> Json<GroupList> {
    let (all, matches) = (last.get(&node).await, query.search());
    let mut found = Vec::from_iter(all.groups.iter().filter(|group| matches(&group.listing.id)));
    found.sort_by_cached_key(|group| Reverse(lag(group)));
    let groups = Page::of(found, query.number("page")).map(row);
    Json(GroupList { groups, omitted_offsets: all.omitted_offsets })
}

pub(super) async fn show(
    State(node): State<Arc<Node>>,
    Extension(last): Extension<LastSurvey>,
    query: Query,
) -> Result<Json<GroupDetail>, Missing> {
    let (all, id, matches) = (last.get(&node).await, query.text("id"), query.search());
    let group = all.groups.iter().find(|group| *group.listing.id == *id);
    let group = group.ok_or_else(|| missing(&node, id))?;
    let offsets = Vec::from_iter(group.offsets.iter().filter(|offset| matches(&offset.topic)));
    let offsets = Page::of(offsets, query.number("page")).map(|offset| OffsetRow {
        topic: offset.topic.clone(),
        partition: offset.partition,
        committed: Exact(offset.committed),
        high_watermark: offset.high_watermark.map(Exact),
        lag: offset.lag().map(Exact),
    });
    let members = members(&node, group.listing.id.clone()).await.unwrap_or_default();
    let members = Page::of(members, query.number("members"));
    Ok(Json(GroupDetail { group: row(group), members, offsets }))
}

fn lag(group: &GroupSurvey) -> i64 {
    group.offsets.iter().filter_map(|offset| offset.lag()).fold(0, i64::saturating_add)
}

fn row(group: &GroupSurvey) -> GroupRow {
    GroupRow {
        id: group.listing.id.clone(),
        state: group.listing.state,
        kind: group.listing.kind,
        protocol_type: group.listing.protocol_type.clone(),
        members: group.members,
        partitions: group.offsets.len(),
        lag: Exact(lag(group)),
        unknown_lags: group.offsets.iter().filter(|offset| offset.lag().is_none()).count(),
    }
}

fn missing(node: &Node, id: &str) -> Missing {
    let image = node.view.borrow().image.clone();
    let coordinator = image.topic(OFFSETS_TOPIC).and_then(|topic| {
        topic.partitions.get(partition_for(id, topic.partitions.len()) as usize)?.leader
    });
    Missing(match coordinator.filter(|&broker| broker != node.id) {
        Some(broker) => {
            format!("A group of this name belongs to broker {broker}. See its console.")
        }
        None => "This broker has no such group.".into(),
    })
}

/// `None` if the group has gone, or moved, since the survey.
async fn members(node: &Node, group: Text) -> Option<Vec<Member>> {
    let view = node.view.borrow().clone();
    let id = coordinating_partition::<Coordinator>(&view.image, &group)?;
    let owner = view.owner(TopicId(id.topic), id.index).ok()?;
    let asked = node.cores[owner.0].ask(async move |core| {
        let coordinator = core.hosting.coordinator::<Coordinator>(id).ok()?;
        coordinator.peek(|it, _| (it.describe_classic(&group), it.describe_consumer(&group)))
    });
    let (classic, consumer) = asked.await.ok()??;
    let member = |MemberRef { id, instance_id }, client_id, host| Member {
        id,
        instance_id,
        client_id,
        host,
    };
    let classic = classic.into_iter().flat_map(|group| group.members);
    let classic = classic.map(|it| member(it.member, it.client_id, it.client_host));
    let consumer = consumer.into_iter().flat_map(|group| group.members);
    Some(
        classic.chain(consumer.map(|it| member(it.member, it.client_id, it.client_host))).collect(),
    )
}
