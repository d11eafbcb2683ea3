//! One tenant's account: what it has been charged, against what time has paid for.
//!
//! Both are running totals, so a waiter keeps its place when the rate changes under it.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// Totals are in billionths, so that a nanosecond pays for a whole number of them.
const BILLION: u128 = 1_000_000_000;

/// Beyond any machine, and small enough that no total overflows.
const MAX_RATE: u64 = 1 << 50;

pub(super) struct Bucket {
    totals: Mutex<Totals>,
    seats: Arc<()>,
}

struct Totals {
    charged: u128,
    paid: u128,
    at: Instant,
    rate: u64,
}

/// A place in a meter's queue: all that had been charged by some moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mark(u128);

#[derive(Clone)]
pub struct Meter {
    bucket: Arc<Bucket>,
    /// Units each second.
    rate: u64,
    burst: Duration,
}

/// Counts its holder among those who use a meter.
pub struct Share {
    pub meter: Meter,
    _seat: Arc<()>,
}

impl Bucket {
    pub(super) fn new(now: Instant) -> Arc<Self> {
        let totals = Totals { charged: 0, paid: 0, at: now, rate: 0 };
        Arc::new(Self { totals: Mutex::new(totals), seats: Arc::default() })
    }

    pub(super) fn is_settled(&self, now: Instant) -> bool {
        let totals = self.totals_at(now);
        totals.charged == totals.paid
    }

    /// Another core may have brought a later time.
    fn totals_at(&self, now: Instant) -> MutexGuard<'_, Totals> {
        let mut totals = self.totals.lock().unwrap_or_else(PoisonError::into_inner);
        totals.paid += now.saturating_duration_since(totals.at).as_nanos() * totals.rate as u128;
        totals.charged = totals.charged.max(totals.paid);
        totals.at = totals.at.max(now);
        totals
    }
}

impl Meter {
    pub(super) fn new(bucket: Arc<Bucket>, rate: u64, burst: Duration) -> Self {
        Self { bucket, rate: rate.clamp(1, MAX_RATE), burst }
    }

    pub fn share(self) -> Share {
        Share { _seat: self.bucket.seats.clone(), meter: self }
    }

    pub fn sharers(&self) -> usize {
        (Arc::strong_count(&self.bucket.seats) - 1).max(1)
    }

    /// Whether a [`Mark`] of one means the same to the other.
    pub fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.bucket, &other.bucket)
    }

    /// Returns the marks before and after the charge.
    pub fn charge(&self, units: u64, now: Instant) -> (Mark, Mark) {
        let mut totals = self.totals_at(now);
        let before = totals.charged;
        totals.charged += u128::from(units) * BILLION;
        (Mark(before), Mark(totals.charged))
    }

    /// Charges only what needs no wait. Otherwise says how long that would be.
    pub fn try_charge(&self, units: u64, now: Instant) -> Result<(), Duration> {
        let mut totals = self.totals_at(now);
        let after = totals.charged + u128::from(units) * BILLION;
        match self.delay_at(&totals, Mark(after)) {
            Duration::ZERO => totals.charged = after,
            delay => return Err(delay),
        }
        Ok(())
    }

    /// For work that was charged ahead and never done. Nobody who is waiting goes sooner for it.
    pub fn refund(&self, units: u64, now: Instant) {
        let mut totals = self.totals_at(now);
        totals.charged =
            totals.charged.saturating_sub(u128::from(units) * BILLION).max(totals.paid);
    }

    pub fn mark(&self, now: Instant) -> Mark {
        Mark(self.totals_at(now).charged)
    }

    /// How long until all before `mark` is within the quota.
    pub fn delay(&self, mark: Mark, now: Instant) -> Duration {
        self.delay_at(&self.totals_at(now), mark)
    }

    /// What could be charged now, and be within the quota after `wait`.
    pub fn credit(&self, wait: Duration, now: Instant) -> u64 {
        let totals = self.totals_at(now);
        let covered = totals.paid + self.worth(self.burst + wait);
        let credit = covered.saturating_sub(totals.charged).min(self.worth(self.burst));
        u64::try_from(credit / BILLION).unwrap_or(u64::MAX)
    }

    fn delay_at(&self, totals: &Totals, mark: Mark) -> Duration {
        let excess = mark.0.saturating_sub(totals.paid + self.worth(self.burst));
        Duration::from_nanos(excess.div_ceil(self.rate.into()).try_into().unwrap_or(u64::MAX))
    }

    fn worth(&self, time: Duration) -> u128 {
        time.as_nanos() * u128::from(self.rate)
    }

    fn totals_at(&self, now: Instant) -> MutexGuard<'_, Totals> {
        let mut totals = self.bucket.totals_at(now);
        totals.rate = self.rate;
        totals
    }
}
