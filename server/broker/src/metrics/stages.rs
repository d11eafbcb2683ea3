//! Where a request's time goes.

use std::ops::{Index, IndexMut};
use std::time::{Duration, Instant};

use kafka_protocol::messages::ApiKey;

use super::Subject;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    Queue,
    Hop,
    Write,
    Sync,
    Replicas,
    Read,
    /// For as long as the client asked, so it makes no request slow.
    Wait,
    Serve,
    Send,
}

pub(super) const STAGES: usize = Stage::Send as usize + 1;

/// The time in each.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Stages([Duration; STAGES]);

/// What a handler tells of its request.
#[derive(Default)]
pub(crate) struct Trace {
    /// Those that it has timed.
    pub(crate) stages: Stages,
    pub(crate) subject: Option<Subject>,
}

/// What its connection saw of a request.
pub(crate) struct Timeline {
    pub(crate) api: ApiKey,
    pub(crate) read: Instant,
    pub(crate) started: Instant,
    pub(crate) answered: Instant,
    pub(crate) sent: Instant,
}

impl Stage {
    /// Those that such a request can be in.
    pub(super) fn all_of(api: ApiKey) -> &'static [Self] {
        use Stage::*;
        match api {
            ApiKey::Produce => &[Queue, Hop, Write, Sync, Replicas, Send],
            ApiKey::Fetch => &[Queue, Read, Wait, Send],
            ApiKey::JoinGroup | ApiKey::SyncGroup => &[Queue, Wait, Send],
            _ => &[Queue, Serve, Send],
        }
    }

    /// The one for whatever time its handler does not account for.
    fn rest_of(api: ApiKey) -> Self {
        match api {
            ApiKey::Produce => Self::Queue,
            ApiKey::Fetch => Self::Read,
            ApiKey::JoinGroup | ApiKey::SyncGroup => Self::Wait,
            _ => Self::Serve,
        }
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Queue => "queue",
            Self::Hop => "hop",
            Self::Write => "write",
            Self::Sync => "sync",
            Self::Replicas => "replicas",
            Self::Read => "read",
            Self::Wait => "wait",
            Self::Serve => "serve",
            Self::Send => "send",
        }
    }
}

impl Stages {
    /// Charges `stage` for `wait`. One that is over at once costs no look at the clock.
    pub(crate) async fn time<T>(&mut self, stage: Stage, wait: impl Future<Output = T>) -> T {
        let (mut wait, mut began) = (std::pin::pin!(wait), None);
        let outcome = std::future::poll_fn(|cx| {
            let polled = wait.as_mut().poll(cx);
            if polled.is_pending() {
                began.get_or_insert_with(Instant::now);
            }
            polled
        });
        let outcome = outcome.await;
        self[stage] += began.map_or(Duration::ZERO, |began| began.elapsed());
        outcome
    }

    /// Adds to a handler's stages the rest of the request's time.
    pub(super) fn complete(&mut self, timeline: &Timeline) {
        let &Timeline { api, read, started, answered, sent } = timeline;
        let timed = self.0.iter().sum();
        self[Stage::rest_of(api)] += (answered - started).saturating_sub(timed);
        self[Stage::Queue] += started - read;
        self[Stage::Send] += sent - answered;
    }
}

impl Index<Stage> for Stages {
    type Output = Duration;

    fn index(&self, stage: Stage) -> &Duration {
        &self.0[stage as usize]
    }
}

impl IndexMut<Stage> for Stages {
    fn index_mut(&mut self, stage: Stage) -> &mut Duration {
        &mut self.0[stage as usize]
    }
}
