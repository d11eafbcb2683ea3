//! Takes an order to whoever is the controller, again if need be, and says truly what came of it.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use skidway_cluster::Image;
use tokio::sync::{Semaphore, watch};
use tokio::time::{Instant, sleep, sleep_until};

use crate::network::{CallError, Order, Outcome, Refusal, Request, Response};
use crate::node::Node;
use crate::peers::Controller;
use crate::{CommandError, Failure, office};

const RETRY_PAUSE: Duration = Duration::from_millis(25);

/// Each takes a connection to the controller.
const MAX_FORWARDED: usize = 16;

/// A restarted broker waits out one session of its former self. One that is still refused after
/// this many has a twin.
const SESSIONS_TO_WAIT: u32 = 4;

pub(crate) type Answer = Result<(Outcome, Arc<Image>), CommandError>;

#[derive(Clone, Copy)]
pub(crate) enum Patience {
    Limited,
    Endless,
}

pub(crate) struct Client {
    node: Arc<Node>,
    forwarded: Semaphore,
    /// Once set, no order is tried again.
    pub(crate) has_stopped: watch::Sender<bool>,
}

impl Client {
    pub(crate) fn new(node: Arc<Node>) -> Self {
        let has_stopped = watch::Sender::new(false);
        Self { node, forwarded: Semaphore::new(MAX_FORWARDED), has_stopped }
    }

    /// Returns once this node's image shows the outcome.
    pub(crate) async fn order(&self, order: Order, patience: Patience) -> Answer {
        let deadline = Instant::now() + self.node.peers.timing.command;
        let expiry = async {
            match patience {
                Patience::Limited if !self.node.is_alone => sleep_until(deadline).await,
                _ => pending().await,
            }
        };
        let (mut stops, mut may_be_done) = (self.has_stopped.subscribe(), false);
        let error = tokio::select! {
            biased;
            answer = self.persist(order, &mut may_be_done) => match answer {
                Ok(answer) => return Ok(answer),
                Err(error) => error,
            },
            _ = stops.wait_for(|&has_stopped| has_stopped) => CommandError::Stopped,
            () = expiry => CommandError::NoController,
        };
        if may_be_done && error.is_definite() {
            return Err(CommandError::OutcomeUnknown(Failure::new(error)));
        }
        Err(error)
    }

    /// Keeps `may_be_done` true for wherever it is dropped.
    async fn persist(&self, order: Order, may_be_done: &mut bool) -> Answer {
        let (mut controllers, mut taken_since) = (self.node.controller.subscribe(), None);
        loop {
            let known = controllers.wait_for(Option::is_some).await.ok().and_then(|it| it.clone());
            let controller = known.ok_or(CommandError::Stopped)?;
            let slot = match controller.address {
                Some(_) => self.forwarded.acquire().await.ok(),
                None => None,
            };
            let was_in_doubt = std::mem::replace(may_be_done, true);
            let attempt = self.attempt(&controller, order.clone()).await;
            drop(slot);
            match attempt {
                Ok(outcome) => return self.once_visible(outcome).await,
                Err(
                    error @ (CallError::NoAnswer(_) | CallError::Refused(Refusal::Interrupted)),
                ) => {
                    if !order.is_repeatable() {
                        return Err(CommandError::OutcomeUnknown(Failure::new(error)));
                    }
                }
                Err(error) => {
                    *may_be_done = was_in_doubt;
                    self.check_final(error, &mut taken_since)?;
                }
            }
            sleep(RETRY_PAUSE).await;
        }
    }

    fn check_final(
        &self,
        error: CallError,
        taken_since: &mut Option<Duration>,
    ) -> Result<(), CommandError> {
        let peers = &self.node.peers;
        match error {
            CallError::TooLarge => Err(CommandError::TooLarge),
            CallError::Refused(Refusal::NodeIdInUse(id)) => {
                let now = peers.clock.now();
                let waited = now - *taken_since.get_or_insert(now);
                let has_twin = waited > peers.timing.session * SESSIONS_TO_WAIT;
                if has_twin { Err(CommandError::NodeIdInUse(id)) } else { Ok(()) }
            }
            _ => Ok(()),
        }
    }

    async fn attempt(&self, controller: &Controller, order: Order) -> Result<Outcome, CallError> {
        let Some(address) = &controller.address else {
            return office::answer(&self.node, order).await.map_err(CallError::Refused);
        };
        let patience = self.node.peers.timing.command * 2;
        tokio::select! {
            biased;
            response = self.node.network.call(address, Request::Order(order), patience) => {
                let Response::Order(outcome) = response? else {
                    return Err(CallError::NoAnswer(std::io::ErrorKind::InvalidData.into()));
                };
                Ok(outcome)
            }
            () = self.node.until_replaced(controller) => Err(CallError::Refused(Refusal::Interrupted)),
        }
    }

    async fn once_visible(&self, outcome: Outcome) -> Answer {
        let version = if let Outcome::Committed { version, .. } = outcome { version } else { 0 };
        let mut images = self.node.images.subscribe();
        let image = images.wait_for(|image| image.version() >= version).await;
        Ok((outcome, image.map_err(|_| CommandError::Stopped)?.clone()))
    }
}
