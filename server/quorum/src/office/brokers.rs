//! Fences silent brokers, unfences those that return, and does the controller's routine upkeep.

use std::convert::Infallible;
use std::time::Duration;

use skidway_cluster::{Image, Maintain, SetStanding, Standing};
use tokio::time::sleep;

use super::{Office, lock};
use crate::commands::AnyCommand;
use crate::node::{Node, Seat};

const MAINTAIN_EVERY: Duration = Duration::from_secs(1);

pub(super) async fn run(node: &Node, seat: &Seat, office: &Office) -> Infallible {
    let (clock, mut history) = (&node.peers.clock, seat.history.clone());
    let (mut epochs, mut maintained) = (node.broker_epoch.clone(), clock.now());
    loop {
        let image = history.borrow_and_update().image.clone();
        if let Some(epoch) = *epochs.borrow_and_update() {
            office.note_heartbeat(&node.peers, node.id, epoch);
        }
        let mut due = lock(&office.liveness).poll(&image, clock.now_ms());
        // With nobody to take over, a long recovery would only cost its partitions their epochs.
        let is_sole = is_sole_broker(node, &image);
        due.retain(|&SetStanding { standing, .. }| !(is_sole && standing == Standing::Fenced));
        // A controller that hears no majority is more likely cut off than the only one alive.
        if node.claimed_term().is_none() {
            due.clear();
        }
        for SetStanding { broker, standing, .. } in &due {
            match standing {
                Standing::Fenced => tracing::warn!(%broker, "fencing a broker that is silent"),
                _ => tracing::info!(%broker, "unfencing a broker that is heard again"),
            }
        }

        let mut commands = Vec::from_iter(due.into_iter().map(AnyCommand::from));
        let is_idle = node.is_alone && is_sole;
        if is_idle || clock.now() - maintained >= MAINTAIN_EVERY {
            maintained = clock.now();
            let settled = lock(&office.liveness).settled();
            commands.push(Maintain { settled, ..node.maintain.clone() }.into());
        }
        submit(office, commands).await;

        let wait_ms = lock(&office.liveness).next_deadline().saturating_sub(clock.now_ms());
        let wait = Duration::from_millis(wait_ms).min(node.peers.timing.heartbeat);
        sleep(if is_idle { MAINTAIN_EVERY } else { wait }).await;
        if is_idle {
            tokio::select! {
                Ok(()) = history.changed() => {}
                Ok(()) = epochs.changed() => {}
                else => return std::future::pending().await,
            }
        }
    }
}

fn is_sole_broker(node: &Node, image: &Image) -> bool {
    image.brokers().all(|broker| broker.id == node.id)
}

/// Queues them together, so that they share an entry. What fails is due again at the next poll.
async fn submit(office: &Office, commands: Vec<AnyCommand>) {
    let mut outcomes = Vec::new();
    for command in commands {
        outcomes.extend(office.enqueue(command).await);
    }
    for outcome in outcomes {
        drop(outcome.await);
    }
}
