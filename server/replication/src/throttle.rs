//! Limits on how fast replicas that are not in sync may catch up.

use std::sync::Mutex;
use std::time::{Duration, Instant};

/// However low the rate, a chunk is never owed for longer. So raising the rate has a prompt effect.
pub(crate) const MAX_DEBT: Duration = Duration::from_secs(30);

/// A broker's, which its cores share. Only throttled traffic takes the locks.
#[derive(Debug, Default)]
pub struct Throttles {
    pub(crate) sending: Throttle,
    pub(crate) receiving: Throttle,
    /// Between its own log directories.
    pub(crate) moving: Throttle,
}

#[derive(Debug, Default)]
pub struct Throttle(Mutex<Account>);

#[derive(Debug, Default)]
struct Account {
    bytes_per_second: Option<u64>,
    /// When the bytes so far are paid for.
    due: Option<Instant>,
}

impl Throttles {
    /// In bytes a second. `None` is no limit.
    pub fn set_rates(&self, sending: Option<u64>, receiving: Option<u64>, moving: Option<u64>) {
        self.sending.set_rate(sending);
        self.receiving.set_rate(receiving);
        self.moving.set_rate(moving);
    }
}

impl Throttle {
    /// Gives the time until which nothing more should be moved.
    pub fn charge(&self, bytes: usize, now: Instant) -> Instant {
        let mut account = self.0.lock().expect("nothing panics under the lock");
        let Some(rate) = account.bytes_per_second else { return now };
        let cost = Duration::from_secs_f64(bytes as f64 / rate.max(1) as f64);
        let paid = account.due.unwrap_or(now).max(now);
        *account.due.insert(paid + cost.min(MAX_DEBT))
    }

    /// `None` is no limit.
    pub fn set_rate(&self, bytes_per_second: Option<u64>) {
        let mut account = self.0.lock().expect("nothing panics under the lock");
        if account.bytes_per_second != bytes_per_second {
            *account = Account { bytes_per_second, due: None };
        }
    }
}
