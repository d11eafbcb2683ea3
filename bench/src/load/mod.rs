//! Offers a workload to any broker that speaks Kafka's protocol, and checks what comes back.
//!
//! One thread drives all producers, and each consumer has its own. The caller's thread conducts:
//! it opens and closes the window and reports progress, so none of that is in a record's way.

mod audit;
mod cleanup;
mod clock;
mod conduct;
mod consumer;
mod dialer;
mod link;
mod meter;
mod producer;
mod producers;
mod record;
mod search;
mod topic;
mod window;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use skidway_client::{ClientSecurity, Topic};

use self::clock::Clock;
pub use self::conduct::Session;
use self::dialer::Dialer;
use self::meter::Meter;
use self::record::Sizes;
use self::topic::RunTopic;
pub(crate) use self::topic::TOPIC_PREFIX;
pub use self::window::KEPT_UP;
use crate::results::Outcome;
use crate::workload::{Acks, Rate, Workload};

/// A broker or cluster, and how much may be asked of it.
#[derive(Clone, Debug)]
pub struct Target {
    /// Each is `host:port`.
    pub bootstrap: Vec<String>,
    pub security: Arc<ClientSecurity>,
    /// The most that one run leaves on the brokers, over all replicas.
    pub budget_bytes: u64,
    /// A broker that is silent for this long has stalled.
    pub timeout: Duration,
}

/// Whoever watches a run, and the broker under it. It is told of the phases in this order.
pub trait Observer {
    /// A line for a person, a few times a second throughout.
    fn progress(&mut self, line: &str);

    fn backlog_written(&mut self) -> Result<()> {
        Ok(())
    }

    /// Asked throughout the warm-up, which goes on past its time until this is true.
    fn is_warm(&mut self) -> Result<bool> {
        Ok(true)
    }

    fn window_opens(&mut self) -> Result<()> {
        Ok(())
    }

    fn window_closed(&mut self) -> Result<()> {
        Ok(())
    }

    /// Every one of the topic's `records` has been read back, and no client is at work.
    fn verified(&mut self, _topic: &Topic, _records: u64) -> Result<()> {
        Ok(())
    }

    fn topic_deleted(&mut self) -> Result<()> {
        Ok(())
    }
}

/// By key, the partition and the sequence of its last record.
type Latest = HashMap<u32, (i32, u64)>;

/// What the threads of one run share.
struct Run<'a> {
    workload: &'a Workload,
    sizes: Sizes,
    topic: RunTopic,
    budget_bytes: u64,
    timeout: Duration,
    clock: Clock,
    acks: Meter,
    deliveries: Meter,
    /// How late the producers' thread came to each record.
    own_delay: Meter,
    /// The time that it has had nothing to do.
    waited: AtomicU64,
    /// Of batches.
    sent_bytes: AtomicU64,
    /// Read or found removed, over all groups.
    passed_offsets: AtomicU64,
    /// By producer, then partition, once all are acknowledged.
    sent: OnceLock<Vec<Vec<u64>>>,
    /// What compaction must keep. It is set before `sent`.
    latest: OnceLock<Latest>,
    has_failed: AtomicBool,
}

impl Target {
    /// For a broker that keeps a deleted topic's files for a while, as Kafka does.
    pub(crate) fn divide_budget(&mut self, workload: &Workload, rounds: u32) {
        let runs = match &workload.rate {
            Rate::Max => 1,
            Rate::Fixed(rates) => rates.len(),
            Rate::Search { .. } => 1 + search::STEPS,
        };
        self.budget_bytes /= runs as u64 * u64::from(rounds);
    }

    /// Runs each of the workload's rates. An outcome comes with whether it is only a step of a search.
    pub fn run(
        &self,
        workload: &Workload,
        observer: &mut dyn Observer,
    ) -> Result<Vec<(Outcome, bool)>> {
        let Workload { warm_up, duration, .. } = *workload;
        let mut run = |rate| self.hold(workload, rate, observer, |it| it.window(warm_up, duration));
        match &workload.rate {
            Rate::Max => Ok(vec![(run(None)?, false)]),
            Rate::Fixed(rates) => rates.iter().map(|&rate| Ok((run(Some(rate))?, false))).collect(),
            Rate::Search { p99 } => {
                let mut tried = vec![run(None)?];
                let most = tried[0].produced.records as f64 / tried[0].elapsed.as_secs_f64();
                let found = search::highest_passing(most, |rate| {
                    let outcome = tried.push_mut(run(Some(rate))?);
                    let reached = Duration::from_micros(outcome.ack.total.value_at_quantile(0.99));
                    Ok(outcome.kept_up && !outcome.ack.total.is_empty() && reached <= *p99)
                })?;
                let lowest = tried.iter().filter_map(|outcome| outcome.rate).min().unwrap_or(0);
                let found = found.with_context(|| {
                    format!("p99 is over {p99:?} even at {lowest} records a second")
                })?;
                let result = tried.iter().rposition(|outcome| outcome.rate == Some(found));
                Ok(tried
                    .into_iter()
                    .zip(0..)
                    .map(|(tried, n)| (tried, Some(n) != result))
                    .collect())
            }
        }
    }

    /// Keeps one topic and its clients for as many windows as `script` opens, and then checks it.
    pub fn hold<T>(
        &self,
        workload: &Workload,
        rate: Option<u64>,
        observer: &mut dyn Observer,
        script: impl FnOnce(&mut Session<'_, '_>) -> Result<T>,
    ) -> Result<T> {
        let budget_bytes = self.budget_bytes / workload.replicas.max(1) as u64;
        ensure!(
            workload.backlog_bytes <= budget_bytes / 2,
            "the backlog takes more than half of what the disk budget leaves for records; \
             raise --disk-budget"
        );
        ensure!(
            !workload.tls || self.security.protocol.has_tls(),
            "the workload needs TLS; give a --command-config with security.protocol=SSL or SASL_SSL"
        );
        observer.progress("creating the topic");
        let dialer = Dialer { security: self.security.clone(), timeout: self.timeout };
        let run = Run {
            workload,
            sizes: Sizes::of(workload),
            topic: RunTopic::create(&self.bootstrap, workload, dialer)?,
            budget_bytes,
            timeout: self.timeout,
            clock: Clock::start(),
            acks: Meter::new(),
            deliveries: Meter::new(),
            own_delay: Meter::new(),
            waited: AtomicU64::new(0),
            sent_bytes: AtomicU64::new(0),
            passed_offsets: AtomicU64::new(0),
            sent: OnceLock::new(),
            latest: OnceLock::new(),
            has_failed: AtomicBool::new(false),
        };
        let found = conduct::conduct(&run, rate, observer, script)?;
        let records = run.sent.get().into_iter().flatten().flatten().sum();
        observer.verified(&run.topic.topic, records)?;
        drop(run);
        observer.topic_deleted()?;
        Ok(found)
    }
}

impl Run<'_> {
    fn meters(&self) -> [&Meter; 3] {
        [&self.acks, &self.deliveries, &self.own_delay]
    }

    /// The rest of the budget is for the records that are waiting, and the last requests.
    fn is_full(&self) -> bool {
        self.has_used(90)
    }

    fn has_used(&self, percent: u64) -> bool {
        self.sent_bytes.load(Ordering::Relaxed) >= self.budget_bytes / 100 * percent
    }

    fn expects_answers(&self) -> bool {
        self.workload.acks != Acks::None
    }
}
