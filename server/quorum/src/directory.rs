//! The metadata directory: locking it, creating it, and telling a new one from a damaged one.
//!
//! Creation makes a draft of the database, then the identity file, then renames the draft. Each
//! step is durable before the next, which leaves these cases:
//!
//! | Identity | Database | Draft | Meaning                          |
//! |----------|----------|-------|----------------------------------|
//! | no       | no       | any   | new, or interrupted: start again |
//! | yes      | no       | yes   | interrupted: rename the draft    |
//! | yes      | yes      | any   | in use                           |
//! | yes      | no       | no    | damaged                          |
//! | no       | yes      | any   | damaged                          |

use std::error::Error;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{self, Path, PathBuf};

use serde::{Deserialize, Serialize};
use skidway_cluster::NodeId;
use uuid::Uuid;

use crate::database::{Database, DatabaseError};
use crate::member::Member;
use crate::{Options, StartError};

/// What the quorum calls its directory. No partition's directory can have this name.
pub const DIRECTORY_NAME: &str = "skidway-metadata";

/// Covers the files here and everything in the database.
const FORMAT: u32 = 1;

const IDENTITY: &str = "identity.json";
const IDENTITY_DRAFT: &str = "identity.json.new";
const DATABASE: &str = "raft.redb";
const DATABASE_DRAFT: &str = "raft.redb.new";

/// All that every format's identity file has in common.
#[derive(Deserialize)]
struct Versioned {
    format: u32,
}

#[derive(Serialize, Deserialize)]
struct Identity {
    format: u32,
    node_id: NodeId,
    /// Random, to tell this directory from the node's earlier and later ones.
    #[serde(default)]
    tag: u32,
}

/// Locked against other processes until it is dropped.
pub(crate) struct Directory {
    pub(crate) path: PathBuf,
    pub(crate) member: Member,
    handle: File,
}

impl Directory {
    /// Opens the directory and its database, creating them unless a cluster is expected there
    /// and no other node could supply its metadata.
    pub(crate) fn open(options: &Options) -> Result<(Self, Database), StartError> {
        let path = options.dir.join(DIRECTORY_NAME);
        let check_may_be_new = || match options.cluster_id.filter(|_| options.seeds().is_empty()) {
            Some(expected) => Err(StartError::Missing { dir: path.clone(), expected }),
            None => Ok(()),
        };
        if !path.try_exists().map_err(at(&path))? {
            check_may_be_new()?;
            fs::create_dir_all(&path).map_err(at(&path))?;
        }
        let mut directory = Self::lock(path.clone())?;

        if !directory.has(IDENTITY)? {
            if directory.has(DATABASE)? {
                return Err(directory.damaged(format!("{IDENTITY} is missing")));
            }
            check_may_be_new()?;
            directory.draft(options.node_id)?;
        }
        directory.member = directory.check_identity(options.node_id)?;
        if !directory.has(DATABASE)? {
            if !directory.has(DATABASE_DRAFT)? {
                return Err(directory.damaged(format!("{DATABASE} is missing")));
            }
            directory.rename(DATABASE_DRAFT, DATABASE)?;
            directory.sync()?;
        }
        let database = Database::open(&path.join(DATABASE));
        let database = database.map_err(|error| directory.database_error(error))?;
        Ok((directory, database))
    }

    pub(crate) fn database_error(&self, error: DatabaseError) -> StartError {
        let path = self.path.join(DATABASE);
        match error {
            DatabaseError::Io(source) => StartError::Io { path, source },
            DatabaseError::Damaged(source) => StartError::Damaged { path, source },
        }
    }

    fn damaged(&self, cause: impl Into<Box<dyn Error + Send + Sync>>) -> StartError {
        StartError::Damaged { path: self.path.clone(), source: cause.into() }
    }

    fn lock(path: PathBuf) -> Result<Self, StartError> {
        let handle = File::open(&path).map_err(at(&path))?;
        match handle.try_lock() {
            Ok(()) => Ok(Self { path, member: Member::default(), handle }),
            Err(TryLockError::WouldBlock) => Err(StartError::InUse { dir: path }),
            Err(TryLockError::Error(source)) => Err(StartError::Io { path, source }),
        }
    }

    fn check_identity(&self, configured: NodeId) -> Result<Member, StartError> {
        let path = self.path.join(IDENTITY);
        let bytes = fs::read(&path).map_err(at(&path))?;
        let damaged = |error| StartError::Damaged { path: path.clone(), source: Box::new(error) };
        let dir = self.path.clone();

        let Versioned { format } = serde_json::from_slice(&bytes).map_err(damaged)?;
        if format != FORMAT {
            return Err(StartError::UnknownFormat { path, found: format, supported: FORMAT });
        }
        let Identity { node_id, tag, .. } = serde_json::from_slice(&bytes).map_err(damaged)?;
        if node_id != configured {
            return Err(StartError::WrongNode { dir, found: node_id, configured });
        }
        Ok(Member::new(node_id, tag))
    }

    /// Makes the draft of the database, then the identity file.
    fn draft(&self, node_id: NodeId) -> Result<(), StartError> {
        sync_ancestors(&self.path).map_err(at(&self.path))?;

        let path = self.path.join(DATABASE_DRAFT);
        Database::create(&path).map_err(at(&path))?;

        let path = self.path.join(IDENTITY_DRAFT);
        let identity = Identity { format: FORMAT, node_id, tag: Uuid::new_v4().as_fields().0 };
        let write = |mut file: File| {
            writeln!(file, "{}", serde_json::to_string(&identity)?)?;
            file.sync_all()
        };
        File::create(&path).and_then(write).map_err(at(&path))?;
        self.rename(IDENTITY_DRAFT, IDENTITY)
    }

    /// Syncs first, so that the rename cannot reach the disk ahead of an earlier step.
    fn rename(&self, from: &str, to: &str) -> Result<(), StartError> {
        self.sync()?;
        fs::rename(self.path.join(from), self.path.join(to)).map_err(at(&self.path))
    }

    fn sync(&self) -> Result<(), StartError> {
        self.handle.sync_all().map_err(at(&self.path))
    }

    fn has(&self, name: &str) -> Result<bool, StartError> {
        self.path.join(name).try_exists().map_err(at(&self.path))
    }
}

/// Any directory on the way to `path` may be new, made by this start or by one that was killed.
fn sync_ancestors(path: &Path) -> io::Result<()> {
    let path = path::absolute(path)?;
    let device = path.metadata()?.dev();
    for ancestor in path.ancestors().skip(1) {
        match File::open(ancestor) {
            Ok(directory) if directory.metadata()?.dev() == device => directory.sync_all()?,
            Err(error) if error.kind() != ErrorKind::PermissionDenied => return Err(error),
            // We made nothing on another file system, or in a directory that we cannot read.
            _ => break,
        }
    }
    Ok(())
}

fn at(path: &Path) -> impl FnOnce(io::Error) -> StartError {
    move |source| StartError::Io { path: path.to_owned(), source }
}
