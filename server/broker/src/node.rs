//! The little that all of a broker's threads share.

use std::ops::Range;
use std::sync::Arc;

use skidway_cluster::{Image, NodeId};
use skidway_config::{Change, LiveSettings, Reach, Settings};
use skidway_quorum::Quorum;
use skidway_replication::Throttles;
use skidway_security::quota::Meters;
use tokio::runtime::Handle;
use tokio::sync::{Mutex, mpsc, watch};

use crate::api::SessionLimits;
use crate::core::Mailbox;
use crate::loggers::Loggers;
use crate::metrics::History;
use crate::reconcile::Errand;
use crate::security::Security;
use crate::view::View;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    Recovering,
    Serving,
    Stopping,
}

pub(crate) struct Node {
    pub(crate) id: NodeId,
    /// As they were at the start. The [`View`] has those that clients may change.
    pub(crate) settings: Settings,
    pub(crate) loggers: Loggers,
    pub(crate) security: Arc<Security>,
    pub(crate) quorum: Quorum,
    /// By [`CoreId`](crate::core::CoreId).
    pub(crate) cores: Vec<Mailbox>,
    pub(crate) view: watch::Sender<View>,
    pub(crate) phase: watch::Sender<Phase>,
    /// What is left of the block that the quorum last gave this process.
    producer_ids: Mutex<Range<i64>>,
    pub(crate) sessions: SessionLimits,
    pub(crate) meters: Meters,
    pub(crate) history: History,
    pub(crate) throttles: Arc<Throttles>,
    /// `None` unless tiered storage is switched on.
    pub(crate) store: Option<skidway_tiering::Client>,
    pub(crate) tiering_throttles: Arc<skidway_tiering::Throttles>,
    pub(crate) main_thread: Handle,
    errands: mpsc::UnboundedSender<Errand>,
}

impl Node {
    /// It is made on the main thread, within its runtime.
    pub(crate) fn new(
        settings: Settings,
        loggers: Loggers,
        security: Arc<Security>,
        quorum: Quorum,
        cores: Vec<Mailbox>,
        store: Option<skidway_tiering::Client>,
        errands: mpsc::UnboundedSender<Errand>,
    ) -> Arc<Self> {
        Arc::new(Self {
            id: NodeId(settings.node_id),
            sessions: SessionLimits::new(settings.max_incremental_fetch_session_cache_slots),
            meters: Meters::new(settings.quotas.burst),
            history: History::new(settings.log_dirs.len()),
            settings,
            loggers,
            security,
            quorum,
            cores,
            view: watch::Sender::default(),
            phase: watch::Sender::new(Phase::Recovering),
            producer_ids: Mutex::default(),
            throttles: Arc::default(),
            store,
            tiering_throttles: Arc::default(),
            main_thread: Handle::current(),
            errands,
        })
    }

    /// It is dropped once the broker has stopped serving.
    pub(crate) fn send(&self, errand: Errand) {
        drop(self.errands.send(errand));
    }

    /// Ids come in blocks that the quorum has recorded, so none is given twice, whatever crashes.
    pub(crate) async fn producer_id(&self) -> Option<i64> {
        let mut block = self.producer_ids.lock().await;
        if block.is_empty() {
            *block = self.quorum.allocate_producer_ids().await.ok()?.reply;
        }
        block.next()
    }

    pub(crate) fn settings_in(&self, image: &Image) -> LiveSettings {
        self.settings.live(image.broker_settings(Some(self.id)), image.broker_settings(None))
    }

    /// They were valid when they were stored, but the node's file or its release may have changed.
    pub(crate) fn warn_of_invalid_settings(&self, image: &Image) {
        let settings = self.settings_in(image);
        for (reach, broker) in [(Reach::ThisBroker, Some(self.id)), (Reach::AllBrokers, None)] {
            let stored = image.broker_settings(broker);
            if let Err(error) = settings.change_broker(reach, stored, Change::default()) {
                tracing::warn!(?reach, %error, "change or delete a stored setting");
            }
        }
        for topic in image.topics().filter(|topic| !topic.settings.is_empty()) {
            if let Err(error) = settings.check_topic(&topic.settings) {
                tracing::warn!(topic = &*topic.name, %error, "change or delete a stored setting");
            }
        }
    }

    /// Waits until the cores have acted on this version of the metadata.
    pub(crate) async fn caught_up(&self, version: u64) {
        drop(self.view.subscribe().wait_for(|view| view.image.version() >= version).await);
    }
}
