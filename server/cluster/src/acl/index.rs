//! All the ACLs, kept so that a decision looks only at those for its resource and principal.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::iter;
use std::sync::Arc;

use imbl::OrdMap;

use super::{Acl, AclChange, PatternType, ResourceType, WILDCARD};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Acls {
    /// By [`place`], and then by the pattern's name.
    by_pattern: [Shelf; 2 * ResourceType::EVERY.len()],
    by_principal: Shelf,
    count: usize,
    bytes: usize,
    digest: u64,
}

/// Each list is sorted, and none is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Shelf(OrdMap<Arc<str>, Arc<Vec<Arc<Acl>>>>);

impl Acls {
    pub fn count(&self) -> usize {
        self.count
    }

    /// The length of all their text.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Tells this set of ACLs from others, whatever the order in which they came.
    pub fn digest(&self) -> u64 {
        self.digest
    }

    /// Those of one pattern come together.
    pub fn iter(&self) -> impl Iterator<Item = &Arc<Acl>> {
        self.by_pattern.iter().flat_map(|shelf| shelf.0.values()).flat_map(|list| list.iter())
    }

    pub fn contains(&self, acl: &Acl) -> bool {
        self.of_principal(&acl.principal).binary_search_by(|other| (**other).cmp(acl)).is_ok()
    }

    pub(super) fn of_principal(&self, principal: &str) -> &[Arc<Acl>] {
        self.by_principal.get(principal)
    }

    pub(super) fn of_pattern(
        &self,
        kind: ResourceType,
        pattern: PatternType,
        name: &str,
    ) -> &[Arc<Acl>] {
        self.by_pattern[place(kind, pattern)].get(name)
    }

    /// The ACLs of each pattern that covers a resource. No list is empty.
    pub(super) fn governing(
        &self,
        kind: ResourceType,
        name: &str,
    ) -> impl Iterator<Item = &[Arc<Acl>]> {
        let own = self.of_pattern(kind, PatternType::Literal, name);
        let own = Some(own).filter(|own| !own.is_empty() && name != WILDCARD);
        own.into_iter().chain(self.governing_all_from(kind, name))
    }

    /// The same for the patterns that cover every name with this prefix.
    pub(super) fn governing_all_from(
        &self,
        kind: ResourceType,
        prefix: &str,
    ) -> impl Iterator<Item = &[Arc<Acl>]> {
        let wildcard = self.of_pattern(kind, PatternType::Literal, WILDCARD);
        let prefixed = self.by_pattern[place(kind, PatternType::Prefixed)].prefixes_of(prefix);
        Some(wildcard).filter(|list| !list.is_empty()).into_iter().chain(prefixed)
    }

    pub(crate) fn apply(&mut self, change: &AclChange) {
        let (AclChange::Added(acl) | AclChange::Removed(acl)) = change;
        let is_added = matches!(change, AclChange::Added(_));
        if self.contains(acl) == is_added {
            return;
        }
        self.by_pattern[place(acl.resource_type, acl.pattern_type)].toggle(&acl.name, acl);
        self.by_principal.toggle(&acl.principal, acl);
        (self.count, self.bytes) = match is_added {
            true => (self.count + 1, self.bytes + acl.bytes()),
            false => (self.count - 1, self.bytes - acl.bytes()),
        };
        let mut hasher = DefaultHasher::new();
        acl.hash(&mut hasher);
        self.digest ^= hasher.finish();
    }

    pub(crate) fn changes(&self) -> impl Iterator<Item = AclChange> {
        self.iter().cloned().map(AclChange::Added)
    }
}

fn place(kind: ResourceType, pattern: PatternType) -> usize {
    2 * (kind as usize - ResourceType::Topic as usize)
        + usize::from(pattern == PatternType::Prefixed)
}

impl Shelf {
    fn get(&self, key: &str) -> &[Arc<Acl>] {
        self.0.get(key).map_or(&[], |list| list)
    }

    /// Takes it out if it is there, and puts it in if not.
    fn toggle(&mut self, key: &Arc<str>, acl: &Arc<Acl>) {
        let list = Arc::make_mut(self.0.entry(key.clone()).or_default());
        match list.binary_search(acl) {
            Ok(index) => drop(list.remove(index)),
            Err(index) => list.insert(index, acl.clone()),
        }
        if list.is_empty() {
            self.0.remove(key);
        }
    }

    /// Longest first. The nearest key at or below a name is a prefix of it, or else shows how much
    /// of the name any prefix can still have.
    fn prefixes_of<'a>(&'a self, mut name: &str) -> impl Iterator<Item = &'a [Arc<Acl>]> {
        iter::from_fn(move || {
            while !name.is_empty() {
                let (key, list) = self.0.get_prev(name)?;
                let shared = key.bytes().zip(name.bytes()).take_while(|(a, b)| a == b).count();
                let is_prefix = shared == key.len();
                name = &name[..name.floor_char_boundary(shared.saturating_sub(is_prefix.into()))];
                if is_prefix {
                    return Some(list.as_slice());
                }
            }
            None
        })
    }
}
