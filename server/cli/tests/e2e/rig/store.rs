//! A directory or a mock of a bucket as the object store.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::PathBuf;
use std::{fs, thread};

use rustix::fs::{CWD, RenameFlags, renameat_with};
use skidway_harness::Setup;
use tempfile::TempDir;
use walkdir::WalkDir;

use super::scratch_dir;

pub(crate) const TIERED: (&str, &str) = ("remote.storage.enable", "true");

/// For ListOffsets.
pub(crate) const EARLIEST_LOCAL: i64 = -4;
pub(crate) const LATEST_TIERED: i64 = -5;

/// A bucket at a server on loopback. There are always keys, so that nothing asks a metadata service.
pub(crate) fn with_bucket(setup: Setup, url: &str, endpoint: &str, keys: [&str; 2]) -> Setup {
    setup
        .set("remote.log.storage.system.enable", true)
        .set("skidway.tiering.url", url)
        .set("skidway.tiering.endpoint", endpoint)
        .set("skidway.tiering.access.key", keys[0])
        .set("skidway.tiering.secret.key", keys[1])
}

/// A server on loopback that gives a status and a body for each request's head. Gives its endpoint.
pub(crate) fn serve(answer: impl Fn(&str) -> (&'static str, String) + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            let lines = BufReader::new(&socket).lines().map_while(Result::ok);
            let head = String::from_iter(lines.take_while(|line| !line.is_empty()));
            let (status, body) = answer(&head);
            let headers = format!("content-length: {}\r\nconnection: close", body.len());
            drop(write!(socket, "HTTP/1.1 {status}\r\n{headers}\r\n\r\n{body}"));
        }
    });
    endpoint
}

pub(crate) struct Store(TempDir);

impl Store {
    pub(crate) fn new() -> Self {
        let store = Self(scratch_dir());
        fs::create_dir(store.root()).unwrap();
        fs::write(store.stand_in(), "").unwrap();
        store
    }

    pub(crate) fn root(&self) -> PathBuf {
        self.0.path().join("store")
    }

    /// The broker uses this store, and is quick to.
    pub(crate) fn equip(&self, setup: Setup) -> Setup {
        setup
            .set("remote.log.storage.system.enable", true)
            .set("skidway.tiering.url", format!("file://{}", self.root().display()))
            .set("remote.log.manager.task.interval.ms", 20)
            .set("skidway.tiering.sweep.interval.ms", 500)
    }

    /// Begins an outage, or ends it. The directory changes places with a file, so every call fails.
    pub(crate) fn toggle_outage(&self) {
        renameat_with(CWD, self.root(), CWD, self.stand_in(), RenameFlags::EXCHANGE).unwrap();
    }

    /// As if it were unmounted, or mounted again. The directory changes places with an empty one.
    pub(crate) fn toggle_mount(&self) {
        let mount_point = self.0.path().join("mount-point");
        fs::create_dir_all(&mount_point).unwrap();
        renameat_with(CWD, self.root(), CWD, mount_point, RenameFlags::EXCHANGE).unwrap();
    }

    /// Copies everything, as an operator does who moves to another store.
    pub(crate) fn copy_to(&self, other: &Self) {
        for file in self.files() {
            let copy = other.root().join(file.strip_prefix(self.root()).unwrap());
            fs::create_dir_all(copy.parent().unwrap()).unwrap();
            fs::copy(file, copy).unwrap();
        }
    }

    /// The objects of segments whose names end so, in order.
    pub(crate) fn objects(&self, ending: &str) -> Vec<PathBuf> {
        let files = self.files().filter(|path| !path.ends_with("marker"));
        files.filter(|path| path.to_string_lossy().ends_with(ending)).collect()
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = PathBuf> {
        let entries =
            WalkDir::new(self.root()).min_depth(1).sort_by_file_name().into_iter().flatten();
        entries.filter(|it| it.file_type().is_file()).map(|it| it.into_path())
    }

    fn stand_in(&self) -> PathBuf {
        self.0.path().join("stand-in")
    }
}
