//! An object store whose calls are slow, fail, and take effect after their callers have given up or died.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::rc::Rc;
use std::time::Instant;

use bytes::Bytes;
use skidway_replication::find_remote;
use skidway_tiering::keys::Keys;
use skidway_tiering::{Call, Marker, Store, StoreError};
use tokio::sync::oneshot;

use crate::world::{Subject, World};

#[derive(Default)]
pub(crate) struct Bucket {
    pub(crate) objects: RefCell<BTreeMap<String, Bytes>>,
    /// Every directory that was ever removed.
    pub(crate) removed: RefCell<BTreeSet<String>>,
    pub(crate) down_until: Cell<Option<Instant>>,
}

pub(crate) struct SimStore(pub(crate) Rc<World>);

impl Bucket {
    /// Each without `dir`.
    pub(crate) fn under(&self, dir: &str) -> Vec<(String, Bytes)> {
        let (objects, prefix) = (self.objects.borrow(), format!("{dir}/"));
        let inside = |(key, bytes): (&String, &Bytes)| {
            Some((key.strip_prefix(&prefix)?.to_owned(), bytes.clone()))
        };
        objects.range(prefix.clone()..).map_while(inside).collect()
    }

    pub(crate) fn dirs_in(&self, dir: &str) -> BTreeSet<String> {
        let first = |(key, _): (String, _)| Some(key.split_once('/')?.0.to_owned());
        self.under(dir).into_iter().filter_map(first).collect()
    }
}

impl World {
    /// In some runs, throughout the storm.
    fn refuses_listings(&self) -> bool {
        self.scenario.seed % 7 == 3 && !self.is_calm.get()
    }
}

impl SimStore {
    fn call<T: 'static>(
        &self,
        key: String,
        effect: impl FnOnce(&World, String) -> Result<T, StoreError> + 'static,
    ) -> Call<T> {
        let (world, (reply, answer)) = (self.0.clone(), oneshot::channel());
        let failure =
            StoreError::Failed { action: "use", key: key.clone(), cause: "a fault".into() };
        self.0.spawn(async move {
            let is_stormy = !world.is_calm.get();
            world.sleep(..if is_stormy && world.one_in(10) { 600 } else { 30 }).await;
            let is_down = world.bucket.down_until.get().is_some_and(|until| world.now() < until);
            let fails = is_down || (is_stormy && world.one_in(40));
            if !fails {
                drop(reply.send(effect(&world, key)));
            } else if world.one_in(2) {
                drop(reply);
                world.sleep(..1_000).await;
                drop(effect(&world, key));
            }
        });
        Box::pin(async { answer.await.unwrap_or(Err(failure)) })
    }
}

impl Store for SimStore {
    fn check(&self, Marker { key, content }: Marker) -> Call<()> {
        self.call(key, move |world, key| {
            let is_there = world.bucket.objects.borrow().get(&key) == Some(&content);
            assert!(is_there, "the metadata has a marker that the store lacks");
            Ok(())
        })
    }

    fn put(&self, key: String, pieces: Vec<Bytes>) -> Call<()> {
        self.call(key, move |world, key| {
            let earlier = world.bucket.objects.borrow_mut().insert(key, pieces.concat().into());
            assert!(earlier.is_none(), "an object is written twice");
            let remote = find_remote(&world.image(), Subject::Kept.id()).cloned();
            if world.refuses_listings() && remote.is_some_and(|it| it.segment_count() > 5) {
                world.note("uploads outlast listings");
            }
            Ok(())
        })
    }

    fn get(&self, key: String, range: Option<Range<u64>>) -> Call<Bytes> {
        self.call(key, |world, key| {
            let found = world.bucket.objects.borrow().get(&key).cloned();
            let mut bytes = found.ok_or(StoreError::Missing(key))?.to_vec();
            if let Some(range) = range {
                bytes = bytes[range.start as usize..range.end as usize].to_vec();
            }
            if !world.is_calm.get() && world.one_in(30) {
                let at = world.number(..bytes.len() as u64) as usize;
                bytes[at] ^= 1 << world.number(..8);
            }
            Ok(bytes.into())
        })
    }

    fn list(&self, dir: String) -> Call<Vec<String>> {
        self.call(dir, |world, key| match world.refuses_listings() {
            true => Err(StoreError::Failed { action: "list", key, cause: "a refusal".into() }),
            false => Ok(Vec::from_iter(world.bucket.dirs_in(&key))),
        })
    }

    fn remove(&self, dir: String) -> Call<()> {
        self.call(dir, |world, dir| {
            let prefix = format!("{dir}/");
            world.bucket.objects.borrow_mut().retain(|key, _| !key.starts_with(&prefix));
            let kept = Keys::of(&world.image()).map(|keys| keys.partition(Subject::Kept.id()));
            let is_kept = kept.is_some_and(|kept| dir.starts_with(&kept));
            world.note(if is_kept { "orphan removed" } else { "objects removed" });
            world.bucket.removed.borrow_mut().insert(dir);
            world.look_at_store();
            Ok(())
        })
    }
}
