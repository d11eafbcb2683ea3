//! A broker's last words to the controller, which let clients move before they lose it.

use std::time::Duration;

use skidway_cluster::{SetStanding, Standing};

use crate::node::Node;

/// Without a controller, nothing can be handed over, and waiting longer helps nobody.
const PATIENCE: Duration = Duration::from_secs(5);

/// Gives away every leadership that another replica can take, while still serving.
pub(super) async fn hand_over(node: &Node, broker_epoch: i64) {
    match set_standing(node, broker_epoch, Standing::Stopping).await {
        Some(version) => node.caught_up(version).await,
        None => tracing::warn!("stopping without a handover, since no controller has answered"),
    }
}

/// Saves the cluster the wait for a heartbeat that will not come.
pub(super) async fn sign_off(node: &Node, broker_epoch: i64) {
    if node.quorum.image().broker(node.id).is_some_and(|it| it.standing == Standing::Stopping) {
        set_standing(node, broker_epoch, Standing::Fenced).await;
    }
}

/// Gives the version of an image that shows it. A lone broker has nobody to tell.
async fn set_standing(node: &Node, broker_epoch: i64, standing: Standing) -> Option<u64> {
    let image = node.quorum.image();
    if image.brokers().len() == 1 {
        return Some(0);
    }
    let submit = node.quorum.submit(SetStanding { broker: node.id, broker_epoch, standing });
    Some(tokio::time::timeout(PATIENCE, submit).await.ok()?.ok()?.image.version())
}
