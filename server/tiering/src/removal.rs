//! Removes the objects of deleted topics.
//!
//! The active brokers share the topics out. One may have no store, or the wrong one, so the others step
//! in, one after another, for as long as a topic stays. It does no harm if two take the same.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Instant;

use skidway_cluster::{ForgetRemoteTopic, Image, TopicId};

use crate::{Error, Settings, Tiering};

struct Removal {
    noticed: Instant,
    emptied: Option<Instant>,
}

impl Tiering {
    pub(crate) async fn run_removals(self: Rc<Self>) {
        let mut removals = BTreeMap::<TopicId, Removal>::new();
        loop {
            self.rest().await;
            let (image, noticed) = (self.replicator.image(), self.runtime.now());
            removals.retain(|&topic, _| image.remote_logs().awaits_removal(topic));
            for topic in image.remote_logs().removals() {
                let removal = removals.entry(topic).or_insert(Removal { noticed, emptied: None });
                if self.is_due(&image, topic, removal)
                    && let Err(error) = self.advance(topic, removal).await
                {
                    self.complain("remove a topic", &topic.to_string(), &error);
                }
                self.host.yield_if_needed().await;
            }
        }
    }

    fn is_due(&self, image: &Image, topic: TopicId, removal: &Removal) -> bool {
        let (Settings { interval, sweep_interval, .. }, now) = (self.settings, self.runtime.now());
        let turn = 2 * (sweep_interval + interval);
        match removal.emptied {
            Some(emptied) => now - emptied >= sweep_interval,
            None => self.place(image, topic).is_some_and(|it| now - removal.noticed >= turn * it),
        }
    }

    /// How many brokers have their turn at this topic before this one.
    fn place(&self, image: &Image, topic: TopicId) -> Option<u32> {
        let active =
            Vec::from_iter(image.brokers().map(|it| it.id).filter(|&id| image.is_active(id)));
        let own = active.iter().position(|&id| id == self.settings.node)?;
        let first = (topic.0.as_u128() % active.len() as u128) as usize;
        Some(((own + active.len() - first) % active.len()) as u32)
    }

    /// A topic is emptied twice, a sweep interval apart, since its leaders may have been uploading.
    async fn advance(&self, topic: TopicId, removal: &mut Removal) -> Result<(), Error> {
        self.check_store().await?;
        self.empty_topic(topic).await?;
        self.check_store().await?;
        match removal.emptied {
            None => removal.emptied = Some(self.runtime.now()),
            Some(_) => self.host.forget(ForgetRemoteTopic(topic)).await,
        }
        Ok(())
    }

    /// A segment at a time, so that each call is short.
    async fn empty_topic(&self, topic: TopicId) -> Result<(), Error> {
        let (store, dir) = (self.store()?, self.keys()?.topic(topic));
        for partition in store.list(dir.clone()).await? {
            for segment in store.list(format!("{dir}/{partition}")).await? {
                store.remove(format!("{dir}/{partition}/{segment}")).await?;
            }
        }
        Ok(store.remove(dir).await?)
    }
}
