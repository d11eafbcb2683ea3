//! Calls on objects, in `object_store`'s terms.

use std::error::Error;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::{fs, io, iter};

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt};
use object_store::path::Path;
use object_store::{GetOptions, ObjectStore, ObjectStoreExt};
use skidway_config::{Secret, printable};
use tokio::task::spawn_blocking;

use super::listing::Lister;
use super::refusal::without_body;
use crate::Marker;

/// More than a part that ends with the largest batch, or an index of ten million aborts.
const MAX_OBJECT_BYTES: u64 = 512 << 20;

pub(super) struct Objects {
    pub(super) store: Box<dyn ObjectStore>,
    pub(super) lister: Lister,
    /// For the log.
    pub(super) name: String,
    /// Set if the store is this directory.
    pub(super) root: Option<PathBuf>,
    pub(super) secrets: Vec<Secret>,
    /// The key of the cluster's marker, from the first check of it on.
    pub(super) marker: OnceLock<String>,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    #[error("the object, or its bucket, does not exist")]
    Missing,
    #[error("it lacks the marker {0}")]
    Unmarked(String),
    #[error("{0}")]
    Other(String),
}

impl From<object_store::Error> for Failure {
    fn from(error: object_store::Error) -> Self {
        if matches!(error, object_store::Error::NotFound { .. }) {
            return Self::Missing;
        }
        // Only the last cause says that a connection was refused.
        let last = iter::successors(error.source(), |&cause| cause.source()).last();
        let (text, last) = (error.to_string(), last.map(ToString::to_string).unwrap_or_default());
        let text = if text.contains(&last) { text } else { format!("{last}: {text}") };
        Self::Other(without_body(text))
    }
}

impl Objects {
    pub(super) async fn check(&self, marker: &Marker) -> Result<(), Failure> {
        self.marker.get_or_init(|| marker.key.clone());
        match self.get(&marker.key, None).await {
            Ok(found) if found == marker.content => Ok(()),
            Ok(found) => Err(Failure::Other(Marker::fault(&found))),
            Err(Failure::Missing) => Err(Failure::Unmarked(marker.key.clone())),
            Err(failure) => Err(failure),
        }
    }

    pub(super) async fn put(&self, key: &str, bytes: Bytes) -> Result<(), Failure> {
        self.store.put(&Path::from(key), bytes.clone().into()).await?;
        match self.get(key, None).await? == bytes {
            true => self.check_mounted().await,
            false => Err(Failure::Other("it reads back as other bytes".into())),
        }
    }

    pub(super) async fn get(&self, key: &str, range: Option<Range<u64>>) -> Result<Bytes, Failure> {
        let options = GetOptions { range: range.map(Into::into), ..GetOptions::default() };
        let found = self.store.get_opts(&Path::from(key), options).await?;
        match found.meta.size {
            ..=MAX_OBJECT_BYTES => Ok(found.bytes().await?),
            size => Err(Failure::Other(format!("it has {size} bytes, which no upload makes"))),
        }
    }

    pub(super) async fn remove(&self, dir: &str) -> Result<(), Failure> {
        let dir = Path::from(dir);
        // `object_store` neither lists nor removes the temporary file that a crash leaves.
        if let Some(root) = &self.root {
            return on_disk(root.join(dir.as_ref()), |path| match fs::remove_dir_all(path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
                outcome => outcome,
            })
            .await;
        }
        let objects = self.store.list(Some(&dir)).map_ok(|object| object.location);
        let mut outcomes = self.store.delete_stream(objects.boxed());
        while let Some(outcome) = outcomes.next().await {
            match outcome.map_err(Failure::from) {
                Ok(_) | Err(Failure::Missing) => {}
                Err(failure) => return Err(failure),
            }
        }
        Ok(())
    }

    /// Neither a directory that is gone nor a bare mount point is an empty store. A mount may go and
    /// come back within one upload, so every call looks.
    pub(super) async fn check_mounted(&self) -> Result<(), Failure> {
        let Some(root) = &self.root else { return Ok(()) };
        let marker = self.marker.get().cloned();
        let look = move |root: &std::path::Path| {
            fs::read_dir(root)?;
            match marker {
                Some(key) if !fs::exists(root.join(&key))? => Ok(Err(Failure::Unmarked(key))),
                _ => Ok(Ok(())),
            }
        };
        on_disk(root.clone(), look).await?
    }

    /// An error may quote the keys, and anything else.
    pub(super) fn without_secrets(&self, text: String) -> String {
        printable(&hide(&self.secrets, text))
    }
}

pub(super) fn hide(secrets: &[Secret], text: String) -> String {
    let secrets = secrets.iter().filter(|secret| !secret.expose().is_empty());
    secrets.fold(text, |text, secret| text.replace(secret.expose(), &format!("{secret:?}")))
}

pub(super) async fn on_disk<T: Send + 'static>(
    path: PathBuf,
    call: impl FnOnce(&std::path::Path) -> io::Result<T> + Send + 'static,
) -> Result<T, Failure> {
    let called = spawn_blocking(move || call(&path).map_err(|cause| format!("{path:?}: {cause}")));
    called.await.unwrap_or_else(|error| Err(error.to_string())).map_err(Failure::Other)
}
