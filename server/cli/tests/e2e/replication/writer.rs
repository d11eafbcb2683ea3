//! An idempotent producer for each partition, which numbers its records and never gives up on one.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};
use std::thread::{self, JoinHandle};

use bytes::Bytes;
use skidway_client::request;
use skidway_storage::batch::{Builder, Codec};

use super::remote::{Remote, eventually};
use crate::rig::{batches, wait_until};

pub(super) struct Writers {
    is_done: Arc<AtomicBool>,
    /// How many records each has had acknowledged.
    threads: Vec<(Arc<AtomicI32>, JoinHandle<()>)>,
}

impl Writers {
    pub(super) fn start(remote: &Remote, partitions: i32) -> Self {
        let is_done = Arc::<AtomicBool>::default();
        let start = |partition| {
            let (remote, is_done, count) =
                (remote.clone(), is_done.clone(), Arc::<AtomicI32>::default());
            let id = eventually("there is a producer id", || {
                let response = remote.ask_any(&request::init_producer_id())?;
                (response.error_code == 0).then_some(response.producer_id.0)
            });
            let acknowledged = count.clone();
            let thread = thread::spawn(move || {
                for number in (0i32..).take_while(|_| !is_done.load(Ordering::Relaxed)) {
                    let batch = Builder::new(Codec::None).producer(id, 0, number);
                    let batch = batch.record(batches::now_ms(), None, Some(&number.to_be_bytes()));
                    assert_eq!(remote.produce(partition, &batch.build()), i64::from(number));
                    acknowledged.store(number + 1, Ordering::Relaxed);
                }
            });
            (count, thread)
        };
        Self { threads: (0..partitions).map(start).collect(), is_done }
    }

    /// Waits until each has had several more acknowledged.
    #[track_caller]
    pub(super) fn wait_for_progress(&self) {
        for (count, thread) in &self.threads {
            let goal = count.load(Ordering::Relaxed) + 5;
            wait_until("writes go on", || {
                thread.is_finished() || count.load(Ordering::Relaxed) >= goal
            });
            assert!(!thread.is_finished(), "a writer has failed");
        }
    }

    /// Gives how many records each partition must hold.
    pub(super) fn stop(mut self) -> Vec<i32> {
        self.is_done.store(true, Ordering::Relaxed);
        let join = |(count, thread): (Arc<AtomicI32>, JoinHandle<()>)| {
            thread.join().unwrap();
            count.load(Ordering::Relaxed)
        };
        self.threads.drain(..).map(join).collect()
    }
}

impl Drop for Writers {
    fn drop(&mut self) {
        self.is_done.store(true, Ordering::Relaxed);
    }
}

/// Asserts that each log has its writer's records once, and in order.
#[track_caller]
pub(super) fn assert_exact(logs: &[Vec<Bytes>], counts: &[i32]) {
    assert_eq!(logs.len(), counts.len());
    for (log, &count) in logs.iter().zip(counts) {
        let numbers = log.iter().flat_map(|batch| {
            batches::map_records(batch, |it| {
                i32::from_be_bytes(it.value.unwrap().try_into().unwrap())
            })
        });
        assert_eq!(Vec::from_iter(numbers), Vec::from_iter(0..count));
    }
}
