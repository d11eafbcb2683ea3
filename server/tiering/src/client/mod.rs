//! The real [`Store`]. Its calls run on one tokio thread, which gives way to the cores.

mod connect;
mod health;
mod listing;
mod objects;
mod refusal;

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{io, thread};

use bytes::Bytes;
use rustix::process::setpriority_process;
use rustix::thread::gettid;
use skidway_config::StoreSettings;
use tokio::runtime::{Builder, Handle};

pub use self::health::{Counts, Health, Operation};
use self::listing::Cursor;
use self::objects::{Failure, Objects};
use crate::{Call, Marker, Store, StoreError};

const NICENESS: i32 = 10;

/// For a directory's files, and for looking up names.
const HELPER_THREADS: usize = 16;

/// Ends a listing that would go on for ever. The most segments that a cluster may have take 500.
const MAX_PAGES: usize = 10_000;

/// Listed to see whether the store answers, until it has a marker. Nothing is ever there.
const PROBE_DIR: &str = "probe";

/// Cheap to clone. Its thread lasts as long as the process.
#[derive(Clone)]
pub struct Client {
    objects: Arc<Objects>,
    health: Arc<Health>,
    thread: Handle,
    timeout: Duration,
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("cannot use the object store: {0}; check the skidway.tiering settings")]
    Settings(String),
    #[error("cannot start the object store's thread: {0}")]
    Thread(#[from] io::Error),
}

impl Client {
    /// It succeeds whether or not the store answers. No call, nor any page of a listing, takes longer
    /// than `timeout`.
    pub fn start(settings: &StoreSettings, timeout: Duration) -> Result<Self, StartError> {
        let objects = Arc::new(connect::connect(settings, timeout)?);
        let mut builder = Builder::new_current_thread();
        builder.enable_all().max_blocking_threads(HELPER_THREADS).thread_name("tiering-io");
        let runtime = builder.build()?;
        let thread = runtime.handle().clone();
        thread::Builder::new().name("tiering".into()).spawn(move || {
            if let Err(error) = setpriority_process(Some(gettid()), NICENESS) {
                tracing::warn!(%error, "the object store's thread may hold up a core");
            }
            runtime.block_on(std::future::pending::<()>());
        })?;
        Ok(Self { objects, health: Arc::default(), thread, timeout })
    }

    pub fn health(&self) -> &Health {
        &self.health
    }

    /// Asks the store something small every `interval`, so that its health shows with no traffic too.
    /// Once the cluster has a `marker`, a store without it is down.
    pub fn keep_probing(
        &self,
        interval: Duration,
        marker: impl Fn() -> Option<Marker> + Send + 'static,
    ) {
        let client = self.clone();
        self.thread.spawn(async move {
            let (objects, mut was_up) = (&client.objects, None);
            loop {
                let (began, marker) = (Instant::now(), marker());
                let outcome = match marker {
                    Some(marker) => client.check_marker(&marker).await,
                    None => client.list_pages(PROBE_DIR).await.map(drop),
                };
                client.health.note_probe(outcome.is_ok(), began.elapsed());
                match (was_up.replace(outcome.is_ok()) == Some(outcome.is_ok()), outcome) {
                    (true, _) => {}
                    (_, Ok(_)) => tracing::info!(store = objects.name, "the object store answers"),
                    (_, Err(error)) => {
                        tracing::error!(store = objects.name, "the object store is down: {error}")
                    }
                }
                tokio::time::sleep(interval).await;
            }
        });
    }

    async fn check_marker(&self, marker: &Marker) -> Result<(), StoreError> {
        self.run(Operation::Get, &marker.key, self.objects.check(marker)).await
    }

    async fn list_pages(&self, dir: &str) -> Result<Vec<String>, StoreError> {
        let (mut names, mut cursor) = (Vec::new(), Cursor::default());
        for _ in 0..MAX_PAGES {
            let page =
                self.run(Operation::List, dir, self.objects.lister.page(dir, cursor)).await?;
            names.extend(page.names);
            let Some(next) = page.next else {
                names.sort_unstable();
                names.dedup();
                return Ok(names);
            };
            cursor = next;
        }
        let cause = format!("it has not ended after {MAX_PAGES} pages");
        Err(StoreError::Failed { action: Operation::List.name(), key: dir.to_owned(), cause })
    }

    async fn run<T>(
        &self,
        operation: Operation,
        key: &str,
        work: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, StoreError> {
        let (began, timeout) = (Instant::now(), self.timeout);
        let work = async {
            self.objects.check_mounted().await?;
            work.await
        };
        let late = |_| Err(Failure::Other(format!("no answer within {timeout:?}")));
        let outcome = tokio::time::timeout(timeout, work).await.unwrap_or_else(late);
        self.health.note_call(operation, outcome.is_ok(), began.elapsed());
        outcome.map_err(|failure| match failure {
            Failure::Missing if operation == Operation::Get => StoreError::Missing(key.to_owned()),
            Failure::Unmarked(key) => StoreError::Unmarked(key),
            failure => {
                let cause = self.objects.without_secrets(failure.to_string());
                StoreError::Failed { action: operation.name(), key: key.to_owned(), cause }
            }
        })
    }

    fn call<T: Send + 'static, Work>(&self, work: impl FnOnce(Self) -> Work) -> Call<T>
    where
        Work: Future<Output = Result<T, StoreError>> + Send + 'static,
    {
        let task = self.thread.spawn(work(self.clone()));
        Box::pin(async {
            task.await.expect("the store's thread never ends, and nothing cancels a call")
        })
    }
}

impl Store for Client {
    fn check(&self, marker: Marker) -> Call<()> {
        self.call(|it| async move { it.check_marker(&marker).await })
    }

    fn put(&self, key: String, pieces: Vec<Bytes>) -> Call<()> {
        self.call(|it| async move {
            let bytes = Bytes::from(pieces.concat());
            drop(pieces);
            it.run(Operation::Put, &key, it.objects.put(&key, bytes.clone())).await?;
            it.health.note_bytes(Operation::Put, bytes.len());
            Ok(())
        })
    }

    fn get(&self, key: String, range: Option<Range<u64>>) -> Call<Bytes> {
        self.call(|it| async move {
            let bytes = it.run(Operation::Get, &key, it.objects.get(&key, range)).await?;
            it.health.note_bytes(Operation::Get, bytes.len());
            Ok(bytes)
        })
    }

    fn list(&self, dir: String) -> Call<Vec<String>> {
        self.call(|it| async move { it.list_pages(&dir).await })
    }

    fn remove(&self, dir: String) -> Call<()> {
        self.call(
            |it| async move { it.run(Operation::Remove, &dir, it.objects.remove(&dir)).await },
        )
    }
}
