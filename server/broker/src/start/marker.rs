//! The file by which a log directory says whose it is, and which other directories its node has.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use serde::{Deserialize, Serialize};
use skidway_cluster::{ClusterId, NodeId};
use uuid::Uuid;

use crate::Error;
use crate::durable::{self, AnyFormat};

const FORMAT: u32 = 1;
const NAME: &str = "directory.json";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Marker {
    format: u32,
    pub(super) cluster_id: ClusterId,
    pub(super) node_id: NodeId,
    pub(super) id: Uuid,
    /// Where each of the node's directories was last seen. This tells a missing disk from a new one.
    pub(super) directories: BTreeMap<Uuid, String>,
}

impl Marker {
    pub(super) fn new(cluster_id: ClusterId, node_id: NodeId) -> Self {
        Self {
            format: FORMAT,
            cluster_id,
            node_id,
            id: Uuid::new_v4(),
            directories: BTreeMap::new(),
        }
    }

    pub(super) fn with_directories(self, directories: BTreeMap<Uuid, String>) -> Self {
        Self { directories, ..self }
    }

    pub(super) fn read(dir: &Path) -> Result<Option<Self>, Error> {
        let path = dir.join(NAME);
        let bytes = match fs::read(&path) {
            Ok(bytes) => bytes,
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
            Err(cause) => return Err(Error::Directory { path, cause }),
        };
        let damaged = |cause: serde_json::Error| Error::DamagedMarker {
            path: path.clone(),
            cause: cause.to_string(),
        };
        match serde_json::from_slice::<AnyFormat>(&bytes).map_err(damaged)?.format {
            ..=FORMAT => serde_json::from_slice(&bytes).map(Some).map_err(damaged),
            version => Err(Error::NewerFormat { path, version }),
        }
    }

    /// Atomic and durable.
    pub(super) fn write(&self, dir: &Path) -> Result<(), Error> {
        durable::write_json(dir, NAME, self)
            .map_err(|cause| Error::Directory { path: dir.join(NAME), cause })
    }
}
