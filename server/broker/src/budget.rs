//! Memory that a core's connections share. One that cannot get it stops reading its socket.
//!
//! Two exemptions keep a full budget from stopping everything. One charge at a time may overdraw
//! by any amount, so some half-read frame can always finish. And each connection has a small
//! allowance of its own, so that others' large requests never hold up its small ones.

use std::cell::Cell;
use std::future::pending;
use std::rc::Rc;
use std::sync::Arc;

use futures_lite::FutureExt;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};

/// What a connection may hold, for one charge at a time, outside the budget.
pub(crate) const ALLOWANCE_BYTES: usize = 32 << 10;

pub(crate) struct Budget {
    limit: usize,
    bytes: Arc<Semaphore>,
    overdraft: Arc<Semaphore>,
    waiters: Cell<usize>,
    waiter_arrived: Notify,
}

/// One connection's access to a budget.
pub(crate) struct Account {
    budget: Rc<Budget>,
    allowance: Arc<Semaphore>,
}

/// Gives its bytes back when dropped.
#[derive(Default)]
pub(crate) struct Charge {
    covered: usize,
    permits: Vec<OwnedSemaphorePermit>,
}

impl Budget {
    pub(crate) fn new(limit: u64) -> Rc<Self> {
        // The semaphore counts what one caller takes in 32 bits.
        let limit = limit.min(u32::MAX.into()) as usize;
        Rc::new(Self {
            limit,
            bytes: Arc::new(Semaphore::new(limit)),
            overdraft: Arc::new(Semaphore::new(1)),
            waiters: Cell::new(0),
            waiter_arrived: Notify::new(),
        })
    }

    pub(crate) fn account(self: &Rc<Self>) -> Account {
        Account { budget: self.clone(), allowance: Arc::new(Semaphore::new(1)) }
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
        Charge { covered, permits: vec![permit.expect("that many are free")] }
    }

    /// Waits, first come first served, until `charge` covers `total` bytes.
    pub(crate) async fn raise(&self, charge: &mut Charge, total: usize) {
        if total <= charge.covered {
            return;
        }
        let take = async |semaphore: &Arc<Semaphore>, count: usize, is_enough: bool, covered| {
            if !is_enough {
                return pending().await;
            }
            let permit = semaphore.clone().acquire_many_owned(count as u32).await;
            (permit.expect("the semaphore is never closed"), covered)
        };
        let (budget, more) = (&self.budget, total - charge.covered);
        let (permit, covered) = take(&self.allowance, 1, total <= ALLOWANCE_BYTES, ALLOWANCE_BYTES)
            .or(take(&budget.bytes, more, total <= budget.limit, total))
            .or(take(&budget.overdraft, 1, true, usize::MAX))
            .or(budget.press())
            .await;
        charge.permits.push(permit);
        charge.covered = covered;
    }
}

impl Charge {
    pub(crate) fn covered(&self) -> usize {
        self.covered
    }

    /// Whether it holds anything that another connection could use.
    pub(crate) fn is_shared(&self) -> bool {
        self.covered > 0 && self.covered != ALLOWANCE_BYTES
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
        assert!(try_charge(&account, ALLOWANCE_BYTES + 1).is_none());

        let _small = try_charge(&account, 100).unwrap();
        assert!(try_charge(&account, 100).is_none());
        assert!(try_charge(&budget.account(), 100).is_some());
        drop(overdrawn);
        assert!(try_charge(&account, 100 * MIB).is_some());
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
