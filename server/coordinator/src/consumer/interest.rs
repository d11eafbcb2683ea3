//! The topics that a group's members subscribe to, as the cluster's topics come, grow and go.
//!
//! None of this is recorded but its fingerprint: the rest follows from the profiles and the image.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::Hasher;

use siphasher::sip::SipHasher13;
use skidway_cluster::{Image, TopicChange};

use super::member::{NAME_BYTES, Subscription};
use crate::Pattern;
use crate::Text;
use crate::assign::Topic;
use crate::tally::Tally;

/// Each is compiled again when a topic is created. A group's members mostly share one.
pub(super) const MAX_PATTERNS: usize = 64;

#[derive(Debug, Default)]
pub(super) struct Interest {
    names: Tally,
    patterns: Tally,
    /// How many subscriptions have one.
    viewers: usize,
    /// What each pattern matches in `image`. A new one has no entry until the next `follow`.
    matches: BTreeMap<Text, BTreeSet<Text>>,
    /// Empty while nothing is subscribed to, so that an idle group keeps no old image alive.
    image: Image,
    /// `None` from a change of subscriptions until the next `follow`.
    fingerprint: Option<i64>,
}

impl Interest {
    pub(super) fn add(&mut self, subscription: &Subscription) {
        self.names.add(subscription.names.iter());
        self.patterns.add(Some(&subscription.pattern).filter(|source| !source.is_empty()));
        self.viewers += usize::from(subscription.viewer.is_some());
        self.fingerprint = None;
    }

    pub(super) fn remove(&mut self, subscription: &Subscription) {
        self.names.remove(subscription.names.iter());
        self.patterns.remove([&subscription.pattern]);
        self.viewers -= usize::from(subscription.viewer.is_some());
        self.fingerprint = None;
    }

    pub(super) fn bytes(&self) -> usize {
        self.matches.values().map(|names| names.len() * NAME_BYTES).sum()
    }

    pub(super) fn has_pattern(&self, source: &str) -> bool {
        self.patterns.count(source) > 0
    }

    pub(super) fn pattern_count(&self) -> usize {
        self.matches.len()
    }

    pub(super) fn includes(&self, topic: &str) -> bool {
        self.names.count(topic) > 0 || self.matches.values().any(|names| names.contains(topic))
    }

    /// It changes when a subscribed topic is created, grown or deleted, and with the ACLs if they
    /// may hide one. It is 0 for no topics.
    pub(super) fn fingerprint(&self) -> i64 {
        self.fingerprint.expect("the caller has followed the image")
    }

    /// Those of one subscription that exist, and that its member may know of.
    pub(super) fn topics_of(&self, subscription: &Subscription) -> Vec<Topic> {
        let matched = self.matches.get(&subscription.pattern).into_iter().flatten();
        let viewer = subscription.viewer.as_ref();
        let matched = matched.filter(|name| viewer.is_none_or(|it| it.sees(&self.image, name)));
        self.existing(subscription.names.iter().chain(matched))
    }

    /// Catches up with the image and the subscriptions. That is free if neither has changed.
    pub(super) fn follow(&mut self, image: &Image) {
        if self.fingerprint.is_some() && image.version() == self.image.version() {
            return;
        }
        self.matches.retain(|source, _| self.patterns.count(source) > 0);
        self.update_matches(image);
        for source in self.patterns.names() {
            let all = || matching(source, image.topics().map(|topic| &topic.name)).collect();
            self.matches.entry(source.clone()).or_insert_with(all);
        }
        let is_idle = self.names.names().chain(self.patterns.names()).next().is_none();
        self.image = if is_idle { Image::default() } else { image.clone() };

        let topics = self.existing(self.names.names().chain(self.matches.values().flatten()));
        let mut hasher = SipHasher13::new();
        for (id, size) in &topics {
            hasher.write(id.as_bytes());
            hasher.write(&size.to_be_bytes());
        }
        if self.viewers > 0 {
            hasher.write_u64(image.acls().digest());
        }
        self.fingerprint = Some(if topics.is_empty() { 0 } else { hasher.finish() as i64 });
    }

    fn update_matches(&mut self, image: &Image) {
        if self.matches.is_empty() {
            return;
        }
        let mut added = Vec::new();
        for change in image.changes_since(&self.image) {
            match change {
                TopicChange::Removed(topic) => {
                    self.matches.values_mut().for_each(|names| _ = names.remove(&topic.name))
                }
                TopicChange::Added(topic) => added.push(&topic.name),
                TopicChange::Changed { .. } => {}
            }
        }
        for (source, names) in self.matches.iter_mut().filter(|_| !added.is_empty()) {
            names.extend(matching(source, added.iter().copied()));
        }
    }

    /// Each once, in order of id.
    fn existing<'a>(&self, names: impl Iterator<Item = &'a Text>) -> Vec<Topic> {
        let topics = names.filter_map(|name| self.image.topic(name));
        let topics = topics.map(|topic| (topic.id.0, topic.partitions.len() as i32));
        Vec::from_iter(BTreeSet::from_iter(topics))
    }
}

/// A stored pattern that this release cannot compile matches nothing.
fn matching<'a>(source: &str, names: impl Iterator<Item = &'a Text>) -> impl Iterator<Item = Text> {
    let pattern = Pattern::new(source).ok();
    names.filter(move |name| pattern.as_ref().is_some_and(|it| it.matches(name))).cloned()
}
