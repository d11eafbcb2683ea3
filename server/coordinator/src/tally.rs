//! How many members have each name.

use std::collections::BTreeMap;

use crate::Text;

#[derive(Debug, Default)]
pub(crate) struct Tally(BTreeMap<Text, usize>);

impl Tally {
    pub(crate) fn count(&self, name: &str) -> usize {
        self.0.get(name).copied().unwrap_or(0)
    }

    /// Those that some member has.
    pub(crate) fn names(&self) -> impl Iterator<Item = &Text> {
        self.0.keys()
    }

    pub(crate) fn add<'a>(&mut self, names: impl IntoIterator<Item = &'a Text>) {
        names.into_iter().for_each(|name| *self.0.entry(name.clone()).or_default() += 1);
    }

    pub(crate) fn remove<'a>(&mut self, names: impl IntoIterator<Item = &'a Text>) {
        for name in names {
            match self.0.get_mut(name) {
                Some(count @ 2..) => *count -= 1,
                _ => drop(self.0.remove(name)),
            }
        }
    }
}
