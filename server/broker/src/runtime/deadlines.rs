//! All of a core's sleeps, behind one timer.
//!
//! glommio scans all its timers on each turn, and a timer holds more memory each time that it is
//! polled. Here a sleep costs one entry from its first poll until it ends or is dropped.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use futures_lite::future;
use tokio::sync::Notify;

/// A deadline, and a number that tells equal ones apart.
type Key = (Instant, u64);

#[derive(Default)]
pub(super) struct Deadlines {
    sleepers: RefCell<BTreeMap<Key, Waker>>,
    sleeps_made: Cell<u64>,
    /// Every sleeper that was due by this time has been woken.
    woken_through: Cell<Option<Instant>>,
    timer_set_for: Cell<Option<Instant>>,
    needed_sooner: Notify,
}

pub(super) struct Sleep {
    deadlines: Rc<Deadlines>,
    key: Key,
    listed_for: Option<Waker>,
}

impl Deadlines {
    pub(super) fn sleep_until(self: &Rc<Self>, deadline: Instant) -> Sleep {
        self.sleeps_made.update(|count| count + 1);
        Sleep { deadlines: self.clone(), key: (deadline, self.sleeps_made.get()), listed_for: None }
    }

    /// Wakes each sleeper when it is due, for ever.
    pub(super) async fn drive(&self, timer: impl AsyncFn(Duration)) {
        loop {
            let now = Instant::now();
            let later = self.sleepers.borrow_mut().split_off(&(now, u64::MAX));
            let next = later.first_key_value().map(|(&(deadline, _), _)| deadline);
            self.sleepers.replace(later).into_values().for_each(Waker::wake);
            self.woken_through.set(Some(now));
            self.timer_set_for.set(next);
            match next {
                Some(next) => future::or(self.needed_sooner.notified(), timer(next - now)).await,
                None => self.needed_sooner.notified().await,
            }
        }
    }
}

impl Future for Sleep {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let (deadline, _) = self.key;
        // A connection's task polls its timeouts at each of its wake-ups, so this must cost little.
        if self.deadlines.woken_through.get() < Some(deadline)
            && self.listed_for.as_ref().is_some_and(|waker| waker.will_wake(cx.waker()))
        {
            return Poll::Pending;
        }
        if deadline <= Instant::now() {
            return Poll::Ready(());
        }
        self.listed_for = Some(cx.waker().clone());
        let deadlines = &self.deadlines;
        deadlines.sleepers.borrow_mut().insert(self.key, cx.waker().clone());
        if deadlines.timer_set_for.get().is_none_or(|set_for| deadline < set_for) {
            deadlines.timer_set_for.set(Some(deadline));
            deadlines.needed_sooner.notify_one();
        }
        Poll::Pending
    }
}

impl Drop for Sleep {
    fn drop(&mut self) {
        if self.listed_for.is_some() {
            self.deadlines.sleepers.borrow_mut().remove(&self.key);
        }
    }
}
