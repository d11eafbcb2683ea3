//! The transaction coordinator as a [`Machine`], and how a request waits for it.

use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use skidway_coordinator::{
    Entry, Error, Halt, Now, Output, Result, TRANSACTIONS_TOPIC, TransactionLoader, Transactions,
    Unreadable,
};

use crate::{Hosted, Hosting, Machine, Roster};

/// How long a request waits for the last transaction's markers, before its client is told to retry.
const PATIENCE: Duration = Duration::from_secs(2);

impl Machine for Transactions {
    const TOPIC: &str = TRANSACTIONS_TOPIC;

    type Loader = TransactionLoader;

    fn roster(hosting: &Hosting) -> &Roster<Self> {
        &hosting.transactions
    }

    fn replay(
        loader: &mut TransactionLoader,
        _: Option<i64>,
        entry: Entry<&[u8]>,
    ) -> std::result::Result<(), Unreadable> {
        loader.replay(entry)
    }

    fn finish(loader: TransactionLoader, hosting: &Hosting, now: Now<'_>) -> Self {
        loader.finish(hosting.settings.transactions.clone(), now)
    }

    fn tick(&mut self, now: Now<'_>) {
        self.tick(now);
    }

    fn next_deadline(&self) -> i64 {
        self.next_deadline()
    }

    fn take_output(&mut self, hosted: &Rc<Hosted<Self>>) -> Output {
        let (output, decisions) = self.take_output();
        decisions.into_iter().for_each(|it| hosted.hosting.spawn(hosted.clone().carry_out(it)));
        output
    }
}

impl Hosted<Transactions> {
    /// Like [`Self::ask`], repeating `request` until nothing halts it.
    pub async fn request<T>(
        self: &Rc<Self>,
        request: impl Fn(&mut Transactions, Now<'_>) -> std::result::Result<T, Halt>,
    ) -> Result<T> {
        let (hosting, mut supplied) = (&self.hosting, None);
        let deadline = hosting.runtime.now() + PATIENCE;
        loop {
            self.term.log().room().await;
            let freed = pin!(self.freed.notified());
            let held = self.begin(|transactions, now| {
                supplied.take().into_iter().for_each(|id| transactions.supply(id));
                request(transactions, now)
            });
            let held = held.await?;
            match held.outcome() {
                Err(Halt::NeedsProducerId) => {
                    let id = hosting.host.producer_id().await;
                    supplied = Some(id.ok_or(Error::CoordinatorLoadInProgress)?);
                }
                Err(Halt::Busy) if hosting.runtime.now() < deadline => {
                    hosting.within(deadline - hosting.runtime.now(), freed).await;
                }
                _ => {
                    return held.once_committed().await?.map_err(|halt| match halt {
                        Halt::Refused(error) => error,
                        _ => Error::ConcurrentTransactions,
                    });
                }
            }
        }
    }
}
