//! Tells the cluster's store from an empty mount point, a directory that is not shared or a mistyped
//! prefix, each of which takes uploads and reads them back just as well.
//!
//! Before the first upload a leader puts a marker with a random id in the store, and the metadata
//! records the first id that it is given. The id is in the key, so rivals overwrite nothing.

use bytes::Bytes;
use skidway_cluster::{AdoptStore, Image, StoreId};

use crate::keys::Keys;
use crate::{Error, Tiering};

const VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Marker {
    pub key: String,
    /// Text, so that an operator can write it again.
    pub content: Bytes,
}

impl Marker {
    pub fn new(keys: Keys) -> Self {
        let content = format!("version={VERSION}\nstore.id={}\n", keys.store).into();
        Self { key: keys.marker(), content }
    }

    /// `None` until the cluster has adopted a store.
    pub fn of(image: &Image) -> Option<Self> {
        Keys::of(image).map(Self::new)
    }

    /// Why `found` is not the content that was expected.
    pub(crate) fn fault(found: &[u8]) -> String {
        let first_line = str::from_utf8(found).unwrap_or_default().lines().next();
        let version = first_line.and_then(|line| line.strip_prefix("version="));
        match version.and_then(|it| it.parse::<u32>().ok()).filter(|&it| it > VERSION) {
            Some(newer) => {
                format!("that marker has format version {newer}, which needs a newer Skidway")
            }
            None => "that marker is damaged".into(),
        }
    }
}

impl Tiering {
    /// Succeeds if the store answers, and is the cluster's.
    pub(crate) async fn check_store(&self) -> Result<(), Error> {
        let marker = Marker::of(&self.replicator.image()).ok_or(Error::NotAdopted)?;
        Ok(self.store()?.check(marker).await?)
    }

    /// Has the cluster adopt this broker's store, unless it has one.
    pub(crate) async fn offer_store(&self) -> Result<(), Error> {
        let adopted = || self.replicator.image().remote_logs().store();
        if adopted().is_none() {
            let id = match self.offered.get() {
                Some(id) => id,
                None => self.put_marker().await?,
            };
            self.offered.set(Some(id));
            self.host.adopt(AdoptStore(id)).await;
        }
        if let Some(adopted) = adopted()
            && let Some(refused) = self.offered.take().filter(|&id| id != adopted)
        {
            self.remove_marker(refused).await;
        }
        Ok(())
    }

    async fn put_marker(&self) -> Result<StoreId, Error> {
        let id = StoreId(self.runtime.random());
        let Marker { key, content } = Marker::new(self.keys_if_adopted(id));
        if let Err(error) = self.store()?.put(key, vec![content]).await {
            self.remove_marker(id).await;
            return Err(error.into());
        }
        Ok(id)
    }

    /// One that stays does no harm, since the metadata never has its id.
    async fn remove_marker(&self, id: StoreId) {
        if let Some(store) = &self.store {
            drop(store.remove(self.keys_if_adopted(id).root()).await);
        }
    }

    fn keys_if_adopted(&self, store: StoreId) -> Keys {
        let cluster = self.replicator.image().cluster_id();
        Keys { cluster: cluster.expect("a cluster with topics has formed"), store }
    }
}
