//! From the log directories as the last process left them, to a broker that is registered.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use skidway_cluster::{Endpoint, Image, Overrides, RegisterBroker, TopicId};
use skidway_replication::{Ending, Run};
use skidway_storage::{Error as StorageError, Replayed};
use uuid::Uuid;

use super::Bound;
use super::cores::Cores;
use super::log_dirs::LogDirs;
use crate::Error;
use crate::reconcile::{Reconciler, boot_id, take_run};

/// After a signal to stop.
const TIME_TO_REGISTER: Duration = Duration::from_secs(5);

/// Replays the journals, opens every partition, and tells the controller which are whole.
pub(super) async fn recover(
    cores: &Cores,
    dirs: &mut LogDirs,
    listeners: &[Bound],
    stop: impl Future<Output = ()>,
) -> Result<(Reconciler, i64), Error> {
    let (node, mut listings, mut pasts) = (cores.node(), Vec::new(), Vec::new());
    for opened in open_dirs(cores, dirs).await? {
        pasts.push(opened.as_ref().and_then(|(run, dir)| Some((run.clone()?, dir.was_clean))));
        listings.push(opened.map(|(_, dir)| dir.partitions));
    }
    let were_clean = listings.iter().zip(&pasts).all(|(listing, past)| {
        listing.is_none() || past.as_ref().is_some_and(|&(_, was_clean)| was_clean)
    });
    let lacks_a_directory = dirs.has_absent() || listings.iter().any(Option::is_none);
    let mut reconciler = Reconciler::new(node.clone(), listings, lacks_a_directory);

    let (image, boot) = (node.quorum.image(), boot_id());
    let mut whole = reconciler.recover(image.clone()).await;
    whole.retain(|&(id, dir)| {
        let vouched = || {
            let ((run, was_clean), topic) = (pasts[dir].as_ref()?, TopicId(id.topic));
            let partition = &image.topic_by_id(topic)?.partitions[id.index as usize];
            let ending = Ending {
                broker_epoch: image.broker(node.id)?.epoch,
                boot: boot.as_deref(),
                was_clean: *was_clean,
                had_failed: partition.offline.contains(&node.id),
            };
            Some(run.vouches_for(topic, ending))
        };
        vouched().unwrap_or(false)
    });

    let defaults = node.settings_in(&Image::default()).topic(&Overrides::new());
    let registration = RegisterBroker {
        id: node.id,
        rack: node.settings.broker_rack.clone(),
        endpoints: listeners.iter().map(advertised).collect(),
        min_insync_replicas: defaults.min_insync_replicas,
        incarnation: Uuid::new_v4(),
        clean: were_clean,
        whole: by_topic(whole.iter().map(|(id, _)| (TopicId(id.topic), id.index))),
        offline: by_topic(reconciler.unusable().iter().copied()),
    };
    // A start that is given up here leaves no proof for the next.
    let stop = stop.then(|()| tokio::time::sleep(TIME_TO_REGISTER));
    let (image, broker_epoch) =
        super::quorum::register(&node.quorum, &node.settings, registration, stop).await?;
    reconciler.begin(image, broker_epoch).await?;
    if dirs.has_absent() && reconciler.unusable().is_empty() {
        dirs.forget_unlisted();
        dirs.mark(node.quorum.cluster_id(), node.id)?;
    }
    Ok((reconciler, broker_epoch))
}

/// By place in `log.dirs`. `None` is offline.
async fn open_dirs(
    cores: &Cores,
    dirs: &LogDirs,
) -> Result<Vec<Option<(Option<Run>, Replayed)>>, Error> {
    let opened = dirs.online().enumerate().map(async |(dir, root)| {
        let root = root?;
        let opened = async { Ok((take_run(root)?, cores.open_dir(dir).await?)) }.await;
        Some(opened.inspect_err(|cause: &StorageError| {
            tracing::error!(dir = ?root, %cause, "a log directory is offline");
        }))
    });
    let opened = join_all(opened).await;
    if opened.iter().flatten().all(Result::is_err) {
        let cause = opened.into_iter().flatten().find_map(Result::err);
        return Err(Error::AllOffline(cause.unwrap_or(StorageError::Closed)));
    }
    Ok(opened.into_iter().map(|dir| dir?.ok()).collect())
}

fn advertised(Bound { settings, address, .. }: &Bound) -> (String, Endpoint) {
    let port =
        if settings.advertised.port == 0 { address.port() } else { settings.advertised.port };
    (settings.name.clone(), Endpoint { host: settings.advertised.host.clone(), port })
}

fn by_topic(partitions: impl Iterator<Item = (TopicId, i32)>) -> Vec<(TopicId, Vec<i32>)> {
    let mut topics = BTreeMap::<_, Vec<_>>::new();
    partitions.for_each(|(topic, index)| topics.entry(topic).or_default().push(index));
    topics.into_iter().collect()
}
