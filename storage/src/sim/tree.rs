//! The directories of a simulated disk, whose entries are no more durable than a file's bytes.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::Path;

use fastrand::Rng;

use super::contents::Contents;
use crate::disk::whole_blocks;

pub(super) type Inode = usize;

const ROOT: Inode = 0;

#[derive(Debug)]
pub(super) enum Node {
    File(Contents),
    Dir(Dir),
}

#[derive(Debug, Default)]
pub(super) struct Dir {
    visible: BTreeMap<String, Inode>,
    durable: BTreeMap<String, Inode>,
    /// Every change ever made, of which the first `synced` are in `durable`.
    history: Vec<Move>,
    synced: usize,
}

/// Creates, renames or removes an entry, atomically.
#[derive(Debug)]
struct Move {
    inode: Inode,
    from: Option<String>,
    to: Option<String>,
}

impl Move {
    fn apply(&self, entries: &mut BTreeMap<String, Inode>) {
        entries.retain(|name, inode| (Some(name), *inode) != (self.from.as_ref(), self.inode));
        entries.extend(self.to.clone().map(|name| (name, self.inode)));
    }
}

impl Dir {
    pub(super) fn names(&self) -> Vec<String> {
        self.visible.keys().cloned().collect()
    }

    pub(super) fn changes(&self) -> usize {
        self.history.len()
    }

    pub(super) fn sync(&mut self, changes: usize) {
        for change in self.history.get(self.synced..changes).unwrap_or_default() {
            change.apply(&mut self.durable);
        }
        self.synced = self.synced.max(changes);
    }

    fn change(&mut self, change: Move) {
        change.apply(&mut self.visible);
        self.history.push(change);
    }

    fn lose_power(&mut self, random: &mut Rng) {
        for change in self.history.drain(..).skip(self.synced).filter(|_| random.bool()) {
            change.apply(&mut self.durable);
        }
        self.synced = 0;
        self.visible.clone_from(&self.durable);
    }
}

#[derive(Debug)]
pub(super) struct Tree {
    nodes: Vec<Node>,
}

impl Tree {
    pub(super) fn new() -> Self {
        Self { nodes: vec![Node::Dir(Dir::default())] }
    }

    pub(super) fn find(&mut self, path: &Path) -> io::Result<Inode> {
        path.iter().filter(|&name| name != "/").try_fold(ROOT, |dir, name| {
            let entry = self.dir(dir)?.visible.get(&*name.to_string_lossy());
            entry.copied().ok_or_else(|| ErrorKind::NotFound.into())
        })
    }

    pub(super) fn dir(&mut self, inode: Inode) -> io::Result<&mut Dir> {
        match &mut self.nodes[inode] {
            Node::Dir(dir) => Ok(dir),
            Node::File(_) => Err(ErrorKind::NotADirectory.into()),
        }
    }

    pub(super) fn file(&mut self, inode: Inode) -> io::Result<&mut Contents> {
        match &mut self.nodes[inode] {
            Node::File(contents) => Ok(contents),
            Node::Dir(_) => Err(ErrorKind::IsADirectory.into()),
        }
    }

    pub(super) fn parent(&mut self, path: &Path) -> io::Result<&mut Dir> {
        let inode = self.find(path.parent().ok_or(ErrorKind::InvalidInput)?)?;
        self.dir(inode)
    }

    pub(super) fn create(&mut self, path: &Path, node: Node) -> io::Result<Inode> {
        if self.find(path).is_ok() {
            return Err(ErrorKind::AlreadyExists.into());
        }
        let inode = self.nodes.len();
        self.parent(path)?.change(Move { inode, from: None, to: name(path) });
        self.nodes.push(node);
        Ok(inode)
    }

    /// With no destination, removes the entry.
    pub(super) fn rename(&mut self, from: &Path, to: Option<&Path>) -> io::Result<()> {
        let inode = self.find(from)?;
        if let Some(replaced) = to.and_then(|to| self.find(to).ok()) {
            self.file(replaced)?;
        }
        self.parent(from)?.change(Move { inode, from: name(from), to: to.and_then(name) });
        Ok(())
    }

    /// The whole blocks of all files that have a name.
    pub(super) fn used_bytes(&self) -> u64 {
        self.bytes_under(ROOT)
    }

    fn bytes_under(&self, inode: Inode) -> u64 {
        match &self.nodes[inode] {
            Node::File(contents) => whole_blocks(contents.visible().len() as u64),
            Node::Dir(dir) => dir.visible.values().map(|&entry| self.bytes_under(entry)).sum(),
        }
    }

    pub(super) fn lose_process(&mut self) {
        for node in &mut self.nodes {
            if let Node::File(contents) = node {
                contents.reread();
            }
        }
    }

    pub(super) fn lose_power(&mut self, random: &mut Rng) {
        for node in &mut self.nodes {
            match node {
                Node::File(contents) => {
                    contents.fail_to_sync(contents.changes(), random);
                    contents.reread();
                }
                Node::Dir(dir) => dir.lose_power(random),
            }
        }
    }
}

fn name(path: &Path) -> Option<String> {
    Some(path.file_name()?.to_string_lossy().into_owned())
}
