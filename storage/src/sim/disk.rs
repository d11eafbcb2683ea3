//! A [`Disk`] that does the worst that the fault model allows, and panics when its own rules for
//! callers are broken.

use std::cell::{Cell, RefCell, RefMut};
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use async_trait::async_trait;
use fastrand::Rng;

use super::SimRuntime;
use super::contents::{Change, Contents};
use super::tree::{Dir, Inode, Node, Tree};
use crate::disk::{Access, BLOCK_BYTES, Disk, File, Mode, into_block, whole_blocks};

pub struct SimDisk(Rc<Device>);

struct Device {
    runtime: Rc<SimRuntime>,
    random: RefCell<Rng>,
    tree: RefCell<Tree>,
    /// By file and position.
    in_flight: RefCell<BTreeMap<(Inode, usize), Vec<u8>>>,
    /// A directory, and how many more calls under it succeed.
    fault: RefCell<Option<(PathBuf, u64)>>,
    ignores_sync: Cell<fn(&Path) -> bool>,
    sync_delay: Cell<Duration>,
    capacity: Cell<Option<u64>>,
    open_files: Cell<usize>,
    bytes_read: Cell<usize>,
    synced_files: RefCell<BTreeSet<PathBuf>>,
}

struct SimFile {
    device: Rc<Device>,
    path: PathBuf,
    inode: Inode,
    access: Access,
    mode: Mode,
}

impl SimDisk {
    pub(super) fn new(runtime: Rc<SimRuntime>, random: Rng) -> Self {
        Self(Rc::new(Device {
            runtime,
            random: RefCell::new(random),
            tree: RefCell::new(Tree::new()),
            in_flight: RefCell::default(),
            fault: RefCell::default(),
            ignores_sync: Cell::new(|_| false),
            sync_delay: Cell::default(),
            capacity: Cell::default(),
            open_files: Cell::default(),
            bytes_read: Cell::default(),
            synced_files: RefCell::default(),
        }))
    }

    /// Lets `calls` more calls under `dir` succeed, and fails the next one. Those after it succeed
    /// again, a sync too, though what a failed sync covered stays lost.
    pub fn fail_after(&self, dir: &Path, calls: u64) {
        self.0.fault.replace(Some((dir.to_owned(), calls)));
    }

    /// Withdraws the fault, and tells whether it was still to come.
    pub fn cancel_fault(&self) -> bool {
        self.0.fault.take().is_some()
    }

    /// Makes syncs of the chosen files and directories do nothing, as if the code never asked.
    pub fn ignore_syncs(&self, chosen: fn(&Path) -> bool) {
        self.0.ignores_sync.set(chosen);
    }

    pub fn delay_syncs(&self, delay: Duration) {
        self.0.sync_delay.set(delay);
    }

    /// No file grows past this total. It may be less than they take already.
    pub fn set_capacity(&self, bytes: Option<u64>) {
        self.0.capacity.set(bytes);
    }

    pub fn used_bytes(&self) -> u64 {
        self.0.tree.borrow().used_bytes()
    }

    pub fn open_files(&self) -> usize {
        self.0.open_files.get()
    }

    pub fn bytes_read(&self) -> usize {
        self.0.bytes_read.get()
    }

    /// Each file that a sync was ever asked for.
    pub fn synced_files(&self) -> BTreeSet<PathBuf> {
        self.0.synced_files.borrow().clone()
    }

    /// What a reader of the file would see.
    pub fn contents(&self, path: &Path) -> Option<Vec<u8>> {
        let mut tree = self.0.tree.borrow_mut();
        let inode = tree.find(path).ok()?;
        Some(tree.file(inode).ok()?.visible().to_vec())
    }

    /// Changes or removes a file durably and at once, as rot or an operator might.
    pub fn tamper(&self, path: &Path, bytes: Option<Vec<u8>>) -> io::Result<()> {
        let mut tree = self.0.tree.borrow_mut();
        match (tree.find(path), bytes.map(Contents::holding)) {
            (Ok(inode), Some(contents)) => *tree.file(inode)? = contents,
            (Err(_), Some(contents)) => drop(tree.create(path, Node::File(contents))?),
            (_, None) => tree.rename(path, None)?,
        }
        let dir = tree.parent(path)?;
        dir.sync(dir.changes());
        Ok(())
    }

    pub(super) fn lose_process(&self) {
        for ((inode, at), bytes) in self.0.in_flight.take() {
            self.0.land_in_part(inode, Change::Write { at, bytes });
        }
        self.0.tree.borrow_mut().lose_process();
    }

    pub(super) fn lose_power(&self) {
        self.0.tree.borrow_mut().lose_power(&mut self.0.random.borrow_mut());
    }
}

impl Device {
    /// Takes a while, now and then a long one, so that calls overtake each other.
    async fn call(&self, path: &Path) -> io::Result<()> {
        let longest = if self.one_in(30) { 20_000 } else { 400 };
        let micros = self.random.borrow_mut().u64(1..longest);
        self.runtime.sleep(Duration::from_micros(micros)).await;

        let mut fault = self.fault.borrow_mut();
        match fault.as_mut().filter(|(dir, _)| path.starts_with(dir)) {
            Some((_, 0)) => {
                *fault = None;
                return Err(io::Error::other("simulated fault"));
            }
            Some((_, calls)) => *calls -= 1,
            None => {}
        }
        Ok(())
    }

    fn available(&self) -> u64 {
        let left = |capacity: u64| capacity.saturating_sub(self.tree.borrow().used_bytes());
        self.capacity.get().map_or(u64::MAX, left)
    }

    fn check_space(&self, inode: Inode, len: usize) -> io::Result<()> {
        let held = whole_blocks(self.contents(inode).visible().len() as u64);
        let fits = whole_blocks(len as u64).saturating_sub(held) <= self.available();
        if fits { Ok(()) } else { Err(ErrorKind::StorageFull.into()) }
    }

    fn one_in(&self, cases: u32) -> bool {
        self.random.borrow_mut().u32(..cases) == 0
    }

    /// Usually all of `len`; else a shorter, whole number of `unit`s.
    fn maybe_short(&self, len: usize, unit: usize) -> usize {
        if len > unit && self.one_in(10) {
            self.random.borrow_mut().usize(1..len.div_ceil(unit)) * unit
        } else {
            len
        }
    }

    fn contents(&self, inode: Inode) -> RefMut<'_, Contents> {
        RefMut::map(self.tree.borrow_mut(), |tree| tree.file(inode).expect("it was opened"))
    }

    fn land_in_part(&self, inode: Inode, change: Change) {
        for part in change.tear(0.7, &mut self.random.borrow_mut()) {
            self.contents(inode).change(part);
        }
    }
}

#[async_trait(?Send)]
impl Disk for SimDisk {
    async fn open(&self, path: &Path, access: Access, mode: Mode) -> io::Result<Box<dyn File>> {
        self.0.call(path).await?;
        let mut tree = self.0.tree.borrow_mut();
        let inode = match tree.find(path) {
            Err(_) if mode == Mode::Create => tree.create(path, Node::File(Contents::default()))?,
            found => found?,
        };
        tree.file(inode)?;
        self.0.open_files.update(|count| count + 1);
        Ok(Box::new(SimFile { device: self.0.clone(), path: path.to_owned(), inode, access, mode }))
    }

    async fn list(&self, dir: &Path) -> io::Result<Vec<String>> {
        self.0.call(dir).await?;
        let mut tree = self.0.tree.borrow_mut();
        let inode = tree.find(dir)?;
        let mut names = tree.dir(inode)?.names();
        self.0.random.borrow_mut().shuffle(&mut names);
        Ok(names)
    }

    async fn create_dir(&self, dir: &Path) -> io::Result<()> {
        self.0.call(dir).await?;
        self.0.tree.borrow_mut().create(dir, Node::Dir(Dir::default())).map(drop)
    }

    async fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        let inode = self.0.tree.borrow_mut().find(dir)?;
        let covered = self.0.tree.borrow_mut().dir(inode)?.changes();
        self.0.call(dir).await?;
        if !self.0.ignores_sync.get()(dir) {
            self.0.tree.borrow_mut().dir(inode)?.sync(covered);
        }
        Ok(())
    }

    async fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        assert_eq!(from.parent(), to.parent(), "a rename across directories");
        self.0.call(from).await?;
        self.0.tree.borrow_mut().rename(from, Some(to))
    }

    async fn remove_file(&self, path: &Path) -> io::Result<()> {
        self.0.call(path).await?;
        self.0.tree.borrow_mut().rename(path, None)
    }

    async fn remove_dir(&self, dir: &Path) -> io::Result<()> {
        for name in self.list(dir).await? {
            self.remove_file(&dir.join(name)).await?;
        }
        self.remove_file(dir).await
    }

    async fn available(&self, dir: &Path) -> io::Result<u64> {
        self.0.call(dir).await?;
        Ok(self.0.available())
    }
}

impl SimFile {
    async fn resize(&self, change: Change) -> io::Result<()> {
        assert_ne!(self.mode, Mode::ReadOnly, "{:?} is read-only", self.path);
        self.device.call(&self.path).await?;
        if let Change::Grow(len) = change {
            self.device.check_space(self.inode, len)?;
        }
        self.device.contents(self.inode).change(change);
        Ok(())
    }

    fn check_write(&self, at: usize, len: usize) {
        let path = &self.path;
        assert_ne!(self.mode, Mode::ReadOnly, "{path:?} is read-only");
        let aligned = into_block(at as u64) == 0 && into_block(len as u64) == 0;
        assert!(aligned || self.access == Access::Buffered, "an unaligned write to {path:?}");
        let in_flight = self.device.in_flight.borrow();
        let mut earlier = in_flight.range((self.inode, 0)..(self.inode, at + len));
        let overlap = earlier.any(|((_, start), bytes)| start + bytes.len() > at);
        assert!(!overlap, "two writes in flight to byte {at} of {path:?}");
    }
}

#[async_trait(?Send)]
impl File for SimFile {
    async fn read(&self, at: u64, len: usize, out: &mut Vec<u8>) -> io::Result<usize> {
        self.device.call(&self.path).await?;
        let contents = self.device.contents(self.inode);
        let rest = contents.visible().get(at as usize..).unwrap_or_default();
        let len = self.device.maybe_short(len.min(rest.len()), 1);
        out.extend_from_slice(&rest[..len]);
        self.device.bytes_read.update(|total| total + len);
        Ok(len)
    }

    async fn write(&self, at: u64, pieces: &[&[u8]]) -> io::Result<usize> {
        let (at, mut bytes) = (at as usize, pieces.concat());
        self.check_write(at, bytes.len());
        let unit = if self.access == Access::Direct { BLOCK_BYTES } else { 1 };
        let len = self.device.maybe_short(bytes.len(), unit);
        bytes.truncate(len);

        self.device.in_flight.borrow_mut().insert((self.inode, at), bytes);
        let outcome = self.device.call(&self.path).await;
        let bytes = self.device.in_flight.borrow_mut().remove(&(self.inode, at));
        let change = Change::Write { at, bytes: bytes.ok_or(ErrorKind::Interrupted)? };
        if outcome.is_ok() {
            self.device.check_space(self.inode, at + len)?;
        }
        match outcome {
            Ok(()) => self.device.contents(self.inode).change(change),
            Err(_) => self.device.land_in_part(self.inode, change),
        }
        outcome.map(|()| len)
    }

    async fn sync(&self) -> io::Result<()> {
        self.device.synced_files.borrow_mut().insert(self.path.clone());
        let covered = self.device.contents(self.inode).changes();
        if !self.device.sync_delay.get().is_zero() {
            self.device.runtime.sleep(self.device.sync_delay.get()).await;
        }
        let outcome = self.device.call(&self.path).await;
        let mut contents = self.device.contents(self.inode);
        match outcome {
            Ok(()) if self.device.ignores_sync.get()(&self.path) => {}
            Ok(()) => contents.sync(covered),
            Err(_) => contents.fail_to_sync(covered, &mut self.device.random.borrow_mut()),
        }
        outcome
    }

    async fn allocate(&self, len: u64) -> io::Result<()> {
        self.resize(Change::Grow(len as usize)).await
    }

    async fn truncate(&self, len: u64) -> io::Result<()> {
        self.resize(Change::Truncate(len as usize)).await
    }

    async fn size(&self) -> io::Result<u64> {
        self.device.call(&self.path).await?;
        Ok(self.device.contents(self.inode).visible().len() as u64)
    }

    async fn is_unwritten_from(&self, at: u64) -> io::Result<bool> {
        assert_eq!(into_block(at), 0, "an unaligned look at {:?}", self.path);
        self.device.call(&self.path).await?;
        let contents = self.device.contents(self.inode);
        Ok(contents.visible().iter().skip(at as usize).all(|&byte| byte == 0))
    }
}

impl Drop for SimFile {
    fn drop(&mut self) {
        self.device.open_files.update(|count| count - 1);
    }
}
