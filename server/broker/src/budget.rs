//! Memory that a core's connections share. One that cannot get it stops reading its socket.
//!
//! Three things keep a full budget from stopping everything. One charge at a time may overdraw by
//! any amount, so some half-read frame can always finish. Each connection has a little of its own,
//! so that nobody holds up its tiny requests. And small ones have a reserve that large ones cannot take.

use std::cell::Cell;
use std::future::pending;
use std::rc::Rc;
use std::sync::Arc;

use futures_lite::FutureExt;
use tokio::sync::{Mutex, Notify, OwnedSemaphorePermit, Semaphore};

/// What a connection may hold, for one charge at a time, outside the budget.
pub(crate) const OWN_BYTES: usize = 4 << 10;

/// That one charge may grow to this from the reserve.
pub(crate) const SMALL_BYTES: usize = 32 << 10;

/// The reserve comes on top of the limit, and is this many times smaller.
const RESERVE_DIVISOR: usize = 5;

pub(crate) struct Budget {
    limit: usize,
    bytes: Arc<Semaphore>,
    reserve: Arc<Semaphore>,
    overdraft: Arc<Semaphore>,
    /// Charges that hold nothing yet queue here, so that at most one is ahead of those that need more
    /// to finish. Otherwise those would fill the budget, and wait for it behind all the rest.
    newcomers: Mutex<()>,
    waiters: Cell<usize>,
    waiter_arrived: Notify,
}

/// One connection's access to a budget.
pub(crate) struct Account {
    budget: Rc<Budget>,
    own: Arc<Semaphore>,
}

/// Gives its bytes back when dropped.
#[derive(Default)]
pub(crate) struct Charge {
    covered: usize,
    own: Option<OwnedSemaphorePermit>,
    reserve: Option<OwnedSemaphorePermit>,
    bytes: Option<OwnedSemaphorePermit>,
    overdraft: Option<OwnedSemaphorePermit>,
}

impl Budget {
    pub(crate) fn new(limit: u64) -> Rc<Self> {
        // The semaphore counts what one caller takes in 32 bits.
        let limit = limit.min(u32::MAX.into()) as usize;
        Rc::new(Self {
            limit,
            bytes: Arc::new(Semaphore::new(limit)),
            reserve: Arc::new(Semaphore::new(SMALL_BYTES.max(limit / RESERVE_DIVISOR))),
            overdraft: Arc::new(Semaphore::new(1)),
            newcomers: Mutex::default(),
            waiters: Cell::new(0),
            waiter_arrived: Notify::new(),
        })
    }

    pub(crate) fn account(self: &Rc<Self>) -> Account {
        Account { budget: self.clone(), own: Arc::new(Semaphore::new(1)) }
    }

    /// Waits until somebody is waiting for memory.
    pub(crate) async fn pressure(&self) {
        while self.waiters.get() == 0 {
            self.waiter_arrived.notified().await;
        }
    }

    /// Counts as a waiter from its first poll until it is dropped.
    async fn press<T>(&self) -> T {
        struct Waiter<'a>(&'a Cell<usize>);
        impl Drop for Waiter<'_> {
            fn drop(&mut self) {
                self.0.update(|waiters| waiters - 1);
            }
        }
        self.waiters.update(|waiters| waiters + 1);
        let _waiter = Waiter(&self.waiters);
        self.waiter_arrived.notify_waiters();
        pending().await
    }
}

impl Account {
    /// The most that one charge should ask for, if it has the choice.
    pub(crate) fn fair_share(&self) -> usize {
        self.budget.limit / 2
    }

    /// Whether `bytes` could be taken and leave half the budget free.
    pub(crate) fn has_plenty(&self, bytes: usize) -> bool {
        self.budget.bytes.available_permits() >= self.fair_share() + bytes
    }

    /// As much of `bytes` as is free now.
    pub(crate) fn spare(&self, bytes: usize) -> Charge {
        let covered = bytes.min(self.budget.bytes.available_permits());
        let permit = self.budget.bytes.clone().try_acquire_many_owned(covered as u32);
        Charge { covered, bytes: Some(permit.expect("that many are free")), ..Charge::default() }
    }

    /// The most that a charge could cover now with none of the budget.
    pub(crate) fn small_spare(&self) -> usize {
        SMALL_BYTES.min(OWN_BYTES + self.budget.reserve.available_permits())
    }

    /// Waits its turn until `charge` covers `total` bytes.
    pub(crate) async fn raise(&self, charge: &mut Charge, total: usize) {
        if total <= charge.covered {
            return;
        }
        let (budget, covered) = (&self.budget, charge.covered);
        let (is_large, has_own) = (charge.is_large(), charge.own.is_some());
        let small = async {
            if is_large || total > SMALL_BYTES {
                return pending().await;
            }
            let own = take(&self.own, usize::from(!has_own)).await;
            let reserve = take(&budget.reserve, total.saturating_sub(covered.max(OWN_BYTES))).await;
            Charge { covered: total.max(OWN_BYTES), own, reserve, ..Charge::default() }
        };
        let from_budget = async {
            if total > budget.limit {
                return pending().await;
            }
            let bytes = take(&budget.bytes, total - covered).await;
            Charge { covered: total, bytes, ..Charge::default() }
        };
        let overdrawn = async {
            let overdraft = take(&budget.overdraft, 1).await;
            Charge { covered: usize::MAX, overdraft, ..Charge::default() }
        };
        let large = async {
            let _turn = if is_large { None } else { Some(budget.newcomers.lock().await) };
            from_budget.or(overdrawn).await
        };
        charge.raise_by(small.or(large).or(budget.press()).await);
    }
}

/// Taking nothing needs no place in the queue.
async fn take(semaphore: &Arc<Semaphore>, count: usize) -> Option<OwnedSemaphorePermit> {
    if count == 0 {
        return None;
    }
    let permit = semaphore.clone().acquire_many_owned(count as u32).await;
    Some(permit.expect("the semaphore is never closed"))
}

impl Charge {
    pub(crate) fn covered(&self) -> usize {
        self.covered
    }

    /// Whether it holds anything that another connection could use.
    pub(crate) fn is_shared(&self) -> bool {
        self.is_large() || self.reserve.is_some()
    }

    /// Whether it holds anything that a large charge could use.
    pub(crate) fn is_large(&self) -> bool {
        self.bytes.is_some() || self.overdraft.is_some()
    }

    fn raise_by(&mut self, more: Self) {
        let merge = |held: &mut Option<OwnedSemaphorePermit>, more| match (held, more) {
            (Some(held), Some(more)) => held.merge(more),
            (held @ None, more) => *held = more,
            (Some(_), None) => {}
        };
        self.covered = more.covered;
        merge(&mut self.own, more.own);
        merge(&mut self.reserve, more.reserve);
        merge(&mut self.bytes, more.bytes);
        merge(&mut self.overdraft, more.overdraft);
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use futures_util::FutureExt;

    use super::*;

    const MIB: usize = 1 << 20;

    fn try_charge(account: &Account, bytes: usize) -> Option<Charge> {
        let mut charge = Charge::default();
        account.raise(&mut charge, bytes).now_or_never().map(|()| charge)
    }

    #[test]
    fn a_full_budget_lets_one_charge_overdraw_and_small_ones_through() {
        let budget = Budget::new(MIB as u64);
        let account = budget.account();
        let _whole = try_charge(&account, MIB).unwrap();
        let overdrawn = try_charge(&account, 100 * MIB).unwrap();
        assert!(try_charge(&account, SMALL_BYTES + 1).is_none());

        let _small = try_charge(&account, 100).unwrap();
        assert!(try_charge(&account, 100).is_none());
        assert!(try_charge(&budget.account(), 100).is_some());
        drop(overdrawn);
        assert!(try_charge(&account, 100 * MIB).is_some());
    }

    #[test]
    fn any_number_of_connections_share_one_reserve_and_keep_their_own_bytes() {
        let budget = Budget::new(MIB as u64);
        let _large = [(); 2].map(|()| try_charge(&budget.account(), MIB).unwrap());
        let mut small: Vec<_> =
            (0..1000).filter_map(|_| try_charge(&budget.account(), SMALL_BYTES)).collect();
        assert_eq!(small.len(), MIB / RESERVE_DIVISOR / (SMALL_BYTES - OWN_BYTES));
        assert!(small.iter().all(|charge| charge.is_shared() && !charge.is_large()));

        let account = budget.account();
        let mut tiny = try_charge(&account, OWN_BYTES).unwrap();
        assert!(!tiny.is_shared());
        assert!(account.raise(&mut tiny, SMALL_BYTES).now_or_never().is_none());
        small.pop();
        assert!(account.raise(&mut tiny, SMALL_BYTES).now_or_never().is_some());
    }

    #[test]
    fn a_charge_that_needs_more_to_finish_passes_those_that_have_not_begun() {
        let budget = Budget::new(3 * MIB as u64);
        let account = budget.account();
        let [mut begun, first, second, _overdrawn] =
            [(); 4].map(|()| try_charge(&account, MIB).unwrap());
        let newcomer = || async { account.raise(&mut Charge::default(), MIB).await };
        let mut newcomers = [(); 5].map(|()| Box::pin(newcomer()));
        assert!(newcomers.iter_mut().all(|newcomer| newcomer.now_or_never().is_none()));

        let mut raise = pin!(account.raise(&mut begun, MIB + 1));
        assert!(raise.as_mut().now_or_never().is_none());
        drop((first, second));
        assert!(raise.now_or_never().is_some());
    }

    #[test]
    fn there_is_pressure_only_while_somebody_waits() {
        let budget = Budget::new(MIB as u64);
        let account = budget.account();
        let held = [try_charge(&account, MIB), try_charge(&account, MIB)];
        assert!(budget.pressure().now_or_never().is_none());

        let mut charge = Charge::default();
        let mut raise = pin!(account.raise(&mut charge, MIB));
        assert!(raise.as_mut().now_or_never().is_none());
        assert!(budget.pressure().now_or_never().is_some());
        drop(held);
        assert!(raise.now_or_never().is_some());
        assert!(budget.pressure().now_or_never().is_none());
    }
}
