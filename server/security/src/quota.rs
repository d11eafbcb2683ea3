//! Holds each tenant to its rates. All of a broker's cores charge the same [`Meter`]s.
//!
//! The caller gives the time, and does the waiting.

mod meter;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::hash::{BuildHasher, Hash, RandomState};
use std::net::IpAddr;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use skidway_cluster::quota::{Allowance, Key, Quotas};

use self::meter::Bucket;
pub use self::meter::{Mark, Meter, Share};

/// Past this, a user's further client ids share one meter, so making them up takes no memory.
pub const MAX_METERS: usize = 50_000;

/// A sweep looks at every meter.
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);

const NANOSECONDS_PER_PERCENT: f64 = 1e7;

pub struct Meters {
    /// A tenant that has been quiet may use this long's worth of its quota at once.
    burst: Duration,
    /// Has a secret key, so no client can make its id collide with another's.
    hasher: RandomState,
    table: Mutex<Table>,
}

#[derive(Default)]
struct Table {
    buckets: HashMap<u64, Arc<Bucket>>,
    swept: Option<Instant>,
}

impl Meters {
    pub fn new(burst: Duration) -> Self {
        Self { burst, hasher: RandomState::new(), table: Mutex::default() }
    }

    /// It counts bytes or, for request time, nanoseconds.
    pub fn for_client(
        &self,
        quotas: &Quotas,
        key: Key,
        user: &str,
        client_id: &str,
        now: Instant,
    ) -> Option<Meter> {
        let Allowance { rate, user, client_id } = quotas.for_client(key, user, client_id)?;
        let unit = if key == Key::RequestPercentage { NANOSECONDS_PER_PERCENT } else { 1.0 };
        let rate = (rate.get() * unit) as u64;
        let crowd = client_id.map(|_| (key, user));
        Some(self.meter((key, user, client_id), crowd, rate, now))
    }

    /// It counts connections.
    pub fn for_address(&self, quotas: &Quotas, address: IpAddr, now: Instant) -> Option<Meter> {
        let rate = quotas.for_address(address)?.get() as u64;
        Some(self.meter(address.to_canonical(), Some(Key::ConnectionCreationRate), rate, now))
    }

    /// One that is the caller's alone.
    pub fn apart(&self, rate: u64, now: Instant) -> Meter {
        Meter::new(Bucket::new(now), rate, self.burst)
    }

    /// `crowd` is whom it shares with when the table is full.
    fn meter(&self, who: impl Hash, crowd: Option<impl Hash>, rate: u64, now: Instant) -> Meter {
        let mut table = self.table.lock().unwrap_or_else(PoisonError::into_inner);
        let mut id = self.hasher.hash_one((true, who));
        if !table.buckets.contains_key(&id) {
            table.sweep(now);
            if let Some(crowd) = crowd.filter(|_| table.buckets.len() >= MAX_METERS) {
                id = self.hasher.hash_one((false, crowd, rate));
            }
        }
        let bucket = table.buckets.entry(id).or_insert_with(|| Bucket::new(now));
        Meter::new(bucket.clone(), rate, self.burst)
    }
}

impl Table {
    /// A meter that nobody holds and that is owed nothing is the same as a new one.
    fn sweep(&mut self, now: Instant) {
        if self.swept.is_none_or(|swept| now >= swept + SWEEP_INTERVAL) {
            self.swept = Some(now);
            self.buckets.retain(|_, it| Arc::strong_count(it) > 1 || !it.is_settled(now));
        }
    }
}
