//! Fills the cache from the store. Nothing here makes its caller wait for that, unless it asks to.

use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_lite::FutureExt;
use skidway_cluster::{RemoteLog, SegmentName};
use skidway_storage::{Offset, PartitionId, Watch};

use crate::cache::{Content, Key, Need};
use crate::index::{Block, Entry, Index};
use crate::{Error, Tiering};

/// Room in the cache also comes with time alone, which wakes nobody.
const LONGEST_NAP: Duration = Duration::from_millis(500);

/// With small segments, the count of calls matters more than their bytes.
const MAX_SEGMENTS_AHEAD: usize = 8;

/// One remote segment.
#[derive(Clone, Copy)]
pub(crate) struct Source<'a> {
    pub(crate) tiering: &'a Rc<Tiering>,
    pub(crate) partition: PartitionId,
    pub(crate) name: SegmentName,
}

/// `None` while it loads. The watch that was given is then woken when it is worth asking again.
pub(crate) type Polled<T> = Result<Option<Rc<T>>, Error>;

impl Source<'_> {
    pub(crate) fn index(self, watch: Option<&Arc<Watch>>) -> Polled<Index> {
        Ok(match self.poll(None, watch)? {
            Some(Content::Index(index)) => Some(index),
            _ => None,
        })
    }

    pub(crate) fn block(
        self,
        index: &Index,
        place: usize,
        watch: Option<&Arc<Watch>>,
    ) -> Polled<Block> {
        Ok(match self.poll(Some((place, index.blocks[place])), watch)? {
            Some(Content::Block(block)) => Some(block),
            _ => None,
        })
    }

    pub(crate) fn mark_spent(self, place: usize) {
        self.tiering.cache.borrow_mut().mark_spent(self.key(Some(place)));
    }

    fn key(self, block: Option<usize>) -> Key {
        Key { partition: self.partition, segment: self.name, block }
    }

    fn poll(
        self,
        block: Option<(usize, Entry)>,
        watch: Option<&Arc<Watch>>,
    ) -> Result<Option<Content>, Error> {
        let (tiering, key) = (self.tiering, self.key(block.map(|(place, _)| place)));
        let found = tiering.cache.borrow_mut().get(key, tiering.runtime.now());
        if found.is_none() {
            self.begin(block, Need::Now);
            tiering.cache.borrow_mut().wait_for(key, watch);
        }
        found.transpose()
    }

    /// False if it is not in the cache, and there is no room for it.
    fn begin(self, block: Option<(usize, Entry)>, need: Need) -> bool {
        let (tiering, key) = (self.tiering.clone(), self.key(block.map(|(place, _)| place)));
        let bytes = block.map_or(0, |(_, entry)| entry.bytes as usize);
        if !tiering.cache.borrow_mut().begin(key, bytes, need, tiering.runtime.now()) {
            return tiering.cache.borrow().contains(key);
        }
        self.tiering.spawn(async move {
            let Key { partition, segment, .. } = key;
            let outcome = match block {
                None => tiering.download_index(partition, segment).await.map(Content::Index),
                Some((_, entry)) => tiering.download_block(key, entry).await.map(Content::Block),
            };
            if let Err(error) = &outcome {
                tiering.complain_of_read(partition, error);
            }
            tiering.cache.borrow_mut().finish(key, outcome, tiering.runtime.now());
        });
        true
    }
}

impl Tiering {
    /// Polls until there is an answer.
    pub(crate) async fn wait<T>(
        &self,
        deadline: Instant,
        poll: impl Fn(Option<&Arc<Watch>>) -> Polled<T>,
    ) -> Result<Rc<T>, Error> {
        loop {
            let (watch, now) = (Watch::new(1), self.runtime.now());
            match poll(Some(&watch))? {
                Some(found) => return Ok(found),
                None if now >= deadline => return Err(Error::TimedOut),
                None => {
                    watch.wait().or(self.runtime.sleep_until(deadline.min(now + LONGEST_NAP))).await
                }
            }
        }
    }

    /// Begins to load what a reader needs next, who is at `from` and finds the rest locally at `until`.
    pub(crate) fn prefetch(
        self: &Rc<Self>,
        partition: PartitionId,
        remote: &RemoteLog,
        from: Offset,
        until: Offset,
    ) {
        let mut bytes_left = self.settings.prefetch_bytes;
        let segments = remote.segments_from(from.0).take_while(|it| it.name.start < until.0);
        for segment in segments.take(MAX_SEGMENTS_AHEAD) {
            let source = Source { tiering: self, partition, name: segment.name };
            if bytes_left == 0 || !source.begin(None, Need::Soon) {
                return;
            }
            let Some(Content::Index(index)) = self.cache.borrow().peek(source.key(None)) else {
                bytes_left = bytes_left.saturating_sub(segment.bytes as usize);
                continue;
            };
            for (place, &entry) in index.blocks.iter().enumerate().skip(index.place_of(from)) {
                if bytes_left == 0
                    || !source.begin(Some((place, entry)), Need::Soon)
                    || entry.end >= until
                {
                    return;
                }
                bytes_left = bytes_left.saturating_sub(entry.bytes as usize);
            }
        }
    }

    pub(crate) async fn download_index(
        &self,
        id: PartitionId,
        name: SegmentName,
    ) -> Result<Rc<Index>, Error> {
        let key = self.keys()?.index(id, name);
        let bytes = self.store()?.get(key.clone(), None).await?;
        Index::decode(&key, &bytes, name).map(Rc::new)
    }

    async fn download_block(&self, of: Key, entry: Entry) -> Result<Rc<Block>, Error> {
        let key = self.keys()?.part(of.partition, of.segment, entry.part);
        self.pause_until(self.throttles.fetch.charge(entry.bytes as usize, self.runtime.now()))
            .await;
        let bytes = self.store()?.get(key.clone(), Some(entry.range())).await?;
        Block::check(&key, bytes, entry).map(Rc::new)
    }
}
