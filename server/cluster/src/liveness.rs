//! The active controller's view of who is alive. It lives in memory alone, so a heartbeat never
//! waits for a disk.

use std::collections::BTreeMap;

use crate::{Image, NodeId, SetStanding, Standing};

/// How long a broker is active before leadership returns to it. By then its logs are open, and
/// one that keeps crashing has crashed.
pub const SETTLING_MS: u64 = 3_000;

/// Made anew by each controller as it takes office. Times are from one monotonic clock.
#[derive(Clone, Debug)]
pub struct Liveness {
    session_ms: u64,
    /// The former controller and when it was last heard, until the first poll.
    former: Option<(NodeId, u64)>,
    sessions: BTreeMap<NodeId, Session>,
    now_ms: u64,
    polled_ms: u64,
    /// From then on, a broker that is new to this controller has registered with it.
    has_polled: bool,
}

#[derive(Clone, Copy, Debug)]
struct Session {
    epoch: i64,
    ends_ms: u64,
    /// False while the session is only presumed, from a change of controller.
    is_heard: bool,
    active_since_ms: Option<u64>,
}

impl Liveness {
    /// Every broker gets a whole session in which to find this controller, except the `former`
    /// one: its silence, since the time given, is what caused the election.
    pub fn new(now_ms: u64, session_ms: u64, former: Option<(NodeId, u64)>) -> Self {
        Self {
            session_ms,
            former,
            sessions: BTreeMap::new(),
            now_ms,
            polled_ms: now_ms,
            has_polled: false,
        }
    }

    pub fn heartbeat(&mut self, broker: NodeId, epoch: i64, now_ms: u64) {
        self.advance(now_ms);
        let ends_ms = self.now_ms + self.session_ms;
        let fresh = Session { epoch, ends_ms, is_heard: true, active_since_ms: None };
        let session = self.sessions.entry(broker).or_insert(fresh);
        if epoch == session.epoch {
            *session = Session { active_since_ms: session.active_since_ms, ..fresh };
        } else if epoch > session.epoch {
            *session = fresh;
        }
    }

    /// Poll by then at the latest. Time in which nothing is called counts against no broker.
    pub fn next_deadline(&self) -> u64 {
        let ends = self.sessions.values().map(|session| session.ends_ms);
        let routine = self.polled_ms + self.session_ms.div_ceil(4);
        ends.filter(|&ends_ms| ends_ms > self.polled_ms).fold(routine, u64::min)
    }

    /// The fencings and unfencings that are due. Each is given again until `image` has it.
    pub fn poll(&mut self, image: &Image, now_ms: u64) -> Vec<SetStanding> {
        self.advance(now_ms);
        let (now_ms, former) = (self.now_ms, self.former.take());
        self.polled_ms = now_ms;
        let has_registered = std::mem::replace(&mut self.has_polled, true);
        self.sessions.retain(|&id, it| image.broker(id).is_some() || it.ends_ms > now_ms);

        let mut due = Vec::new();
        for broker in image.brokers() {
            let since_ms = former.filter(|&(id, _)| id == broker.id).map_or(now_ms, |(_, ms)| ms);
            let presumed = Session {
                epoch: broker.epoch,
                ends_ms: since_ms + self.session_ms,
                is_heard: has_registered,
                active_since_ms: None,
            };
            let session = self.sessions.entry(broker.id).or_insert(presumed);
            let is_alive = |session: &Session| session.ends_ms > now_ms;
            if session.epoch < broker.epoch {
                *session = presumed;
            }
            let is_active = is_alive(session) && broker.standing == Standing::Active;
            session.active_since_ms = is_active.then(|| session.active_since_ms.unwrap_or(now_ms));

            let standing = match (broker.standing, is_alive(session)) {
                (Standing::Active | Standing::Stopping, false) => Standing::Fenced,
                (Standing::Fenced, true) if session.is_heard && !broker.is_leaving => {
                    Standing::Active
                }
                _ => continue,
            };
            due.push(SetStanding { broker: broker.id, broker_epoch: broker.epoch, standing });
        }
        // The living come first, so that they can take over from the dead.
        due.sort_by_key(|command| command.standing == Standing::Fenced);
        due
    }

    /// Those that had been active for [`SETTLING_MS`] at the last poll.
    pub fn settled(&self) -> Vec<NodeId> {
        let has_settled = |since_ms| since_ms + SETTLING_MS <= self.polled_ms;
        let sessions = self.sessions.iter();
        let settled = sessions.filter(|(_, it)| it.active_since_ms.is_some_and(has_settled));
        settled.map(|(&id, _)| id).collect()
    }

    /// Whether the process that is registered as `broker` still sends heartbeats. If so, another
    /// that asks for its id is a second copy, or a restart that need only wait out the session.
    pub fn is_taken(&self, image: &Image, broker: NodeId, now_ms: u64) -> bool {
        image.broker(broker).filter(|it| it.standing != Standing::Fenced).is_some_and(|broker| {
            let session = self.sessions.get(&broker.id).filter(|it| it.epoch == broker.epoch);
            session.map_or(self.has_polled, |it| it.is_heard && it.ends_ms > now_ms)
        })
    }

    /// A long gap between calls means that this process stood still, and could hear nobody.
    fn advance(&mut self, now_ms: u64) {
        let gap_ms = now_ms.saturating_sub(self.now_ms);
        if gap_ms > self.session_ms / 2 {
            let running = self.sessions.values_mut().filter(|it| it.ends_ms > self.now_ms);
            running.for_each(|session| session.ends_ms += gap_ms);
        }
        self.now_ms += gap_ms;
    }
}
