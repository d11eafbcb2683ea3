//! A bounded cache of open files, which knows what each has left to sync.
//!
//! A file is synced before it is evicted, since a later descriptor might never hear of an error in
//! its write-back. So a file that is not here has nothing to sync, unless it [waived](Lease::waive_sync) that.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::ops::{Bound, Deref};
use std::path::Path;
use std::rc::Rc;

use hashlink::LinkedHashMap;
use tokio::sync::{Mutex, Semaphore, SemaphorePermit};

use crate::disk::{Access, Disk, File, Mode};
use crate::health::Health;
use crate::{Error, Result};

pub(super) struct Descriptors {
    disk: Rc<dyn Disk>,
    health: Rc<Health>,
    /// Least recently used first. A path is kept as bytes, which are far quicker to hash and compare.
    open: RefCell<LinkedHashMap<Rc<OsStr>, Rc<Descriptor>>>,
    /// The same paths, in which those of one directory lie together.
    paths: RefCell<BTreeSet<Rc<OsStr>>>,
    /// How many stay open. Each lease may be opening one more, as may each sync of a directory.
    kept: usize,
    leases: Semaphore,
    /// A sync keeps its file open as a lease does. Together they never hold more than are kept.
    syncs: Semaphore,
    directories: Semaphore,
}

struct Descriptor {
    file: Box<dyn File>,
    /// Counts completed changes, of which the first `synced` are durable.
    changes: Cell<u64>,
    synced: Cell<u64>,
    /// Set until the directory entry of a file that we made is durable.
    is_new: Cell<bool>,
    /// The kernel reports an error to one sync only, so they take turns.
    syncing: Mutex<()>,
}

/// Keeps a file open.
pub(super) struct Lease<'a> {
    descriptor: Rc<Descriptor>,
    _permit: SemaphorePermit<'a>,
}

impl Lease<'_> {
    /// Call it once a change has completed.
    pub(super) fn changed(&self) {
        self.descriptor.changes.update(|changes| changes + 1);
    }

    /// In place of [`Self::changed`], for a file that is never worth a sync.
    pub(super) fn waive_sync(&self) {
        self.descriptor.synced.set(u64::MAX);
    }
}

impl Deref for Lease<'_> {
    type Target = dyn File;

    fn deref(&self) -> &Self::Target {
        &*self.descriptor.file
    }
}

impl Descriptors {
    pub(super) fn new(disk: Rc<dyn Disk>, health: Rc<Health>, limit: usize) -> Self {
        let leases = (limit / 8).max(2);
        let kept = limit.saturating_sub(2 * leases).max(1);
        let [leases, syncs, directories] = [leases; 3].map(Semaphore::new);
        Self {
            disk,
            health,
            open: RefCell::default(),
            paths: RefCell::default(),
            kept,
            leases,
            syncs,
            directories,
        }
    }

    /// Hold one at a time. Only one task may ask to create any one file.
    pub(super) async fn lease(&self, path: &Path, access: Access, mode: Mode) -> Result<Lease<'_>> {
        let _permit = self.leases.acquire().await.expect("the semaphore is never closed");
        let cached = self.open.borrow_mut().to_back(path.as_os_str()).cloned();
        let descriptor = match cached {
            Some(descriptor) => descriptor,
            None => self.open(path, access, mode).await?,
        };
        Ok(Lease { descriptor, _permit })
    }

    /// Makes durable the changes to `path` that have completed, and its name if it is new.
    pub(super) async fn sync(&self, path: &Path) -> Result<()> {
        let _permit = self.syncs.acquire().await;
        let descriptor = self.open.borrow().get(path.as_os_str()).cloned();
        match descriptor {
            Some(descriptor) => self.sync_descriptor(path, &descriptor).await,
            None => self.health.check(),
        }
    }

    pub(super) async fn sync_dir(&self, dir: &Path) -> Result<()> {
        let _permit = self.directories.acquire().await;
        self.disk.sync_dir(dir).await.map_err(Error::io("sync", dir))
    }

    /// Closes, unsynced, the file or all files in the directory that is about to lose this name.
    /// Some may have lost theirs already, to an operator.
    pub(super) async fn forget(&self, name: &Path) {
        let doomed: Vec<_> = {
            let (paths, dir) = (self.paths.borrow(), name.join(""));
            let from_dir =
                paths.range::<OsStr, _>((Bound::Included(dir.as_os_str()), Bound::Unbounded));
            let within = from_dir.take_while(|path| Path::new(path).starts_with(name));
            within.chain(paths.get(name.as_os_str())).cloned().collect()
        };
        for descriptor in doomed.iter().filter_map(|path| self.close(path)) {
            let _turn = descriptor.syncing.lock().await;
            descriptor.synced.set(u64::MAX);
        }
    }

    fn close(&self, path: &OsStr) -> Option<Rc<Descriptor>> {
        self.paths.borrow_mut().remove(path);
        self.open.borrow_mut().remove(path)
    }

    async fn open(&self, path: &Path, access: Access, mode: Mode) -> Result<Rc<Descriptor>> {
        self.make_room().await?;
        let open = async |mode| self.disk.open(path, access, mode).await;
        let existing = if mode == Mode::Create { Mode::ReadWrite } else { mode };
        let (file, is_new) = match open(existing).await.map_err(Error::io("open", path)) {
            Err(error) if error.is_not_found() && mode == Mode::Create => {
                (open(Mode::Create).await.map_err(Error::io("create", path))?, true)
            }
            file => (file?, false),
        };
        let (path, mut open) = (Rc::<OsStr>::from(path.as_os_str()), self.open.borrow_mut());
        self.paths.borrow_mut().insert(path.clone());
        // A reader may have opened it meanwhile.
        let descriptor = open.entry(path).or_insert_with(|| {
            let (changes, synced, is_new, syncing) = Default::default();
            Rc::new(Descriptor { file, changes, synced, is_new, syncing })
        });
        if is_new {
            descriptor.is_new.set(true);
            descriptor.changes.update(|changes| changes + 1);
        }
        Ok(descriptor.clone())
    }

    async fn make_room(&self) -> Result<()> {
        while let Some((path, descriptor)) = self.surplus() {
            self.sync_descriptor(Path::new(&path), &descriptor).await?;
            // One count is the cache's and one is ours.
            let is_cached =
                self.open.borrow().get(&path).is_some_and(|file| Rc::ptr_eq(file, &descriptor));
            if is_cached
                && Rc::strong_count(&descriptor) == 2
                && descriptor.synced >= descriptor.changes
            {
                self.close(&path);
            }
        }
        Ok(())
    }

    /// The idle file to close next, if the cache is full.
    fn surplus(&self) -> Option<(Rc<OsStr>, Rc<Descriptor>)> {
        let open = self.open.borrow();
        if open.len() < self.kept {
            return None;
        }
        let (path, descriptor) = open.iter().find(|(_, file)| Rc::strong_count(file) == 1)?;
        Some((path.clone(), descriptor.clone()))
    }

    async fn sync_descriptor(&self, path: &Path, descriptor: &Descriptor) -> Result<()> {
        let needed = descriptor.changes.get();
        if descriptor.synced.get() >= needed {
            return self.health.check();
        }
        let _turn = descriptor.syncing.lock().await;
        let sync = async {
            if descriptor.synced.get() < needed {
                let covered = descriptor.changes.get();
                descriptor.file.sync().await.map_err(Error::io("sync", path))?;
                if descriptor.is_new.take() {
                    let dir = path.parent().expect("a file is in a directory");
                    self.sync_dir(dir).await?;
                }
                descriptor.synced.set(covered);
            }
            Ok(())
        };
        self.health.guard(sync).await
    }
}
