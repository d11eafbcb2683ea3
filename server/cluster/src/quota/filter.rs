//! Picks the entities that a client asks to have described.

use super::entity::{CLIENT_ID, IP, USER};
use super::{Entity, Name, QuotaError};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Match<'a> {
    Exactly(&'a str),
    Default,
    /// Any name, or the default.
    Any,
}

#[derive(Debug)]
pub struct Filter {
    /// The types that an entity must have, and the name for each if it matters.
    wanted: Vec<(&'static str, Option<Name>)>,
    /// Whether it must have no other type.
    is_strict: bool,
}

impl Filter {
    pub fn new(is_strict: bool) -> Self {
        Self { wanted: Vec::new(), is_strict }
    }

    pub fn require(&mut self, kind: &str, name: Match<'_>) -> Result<(), QuotaError> {
        let kind = match [USER, CLIENT_ID, IP].into_iter().find(|known| *known == kind) {
            Some(kind) => kind,
            None if kind.is_empty() => return QuotaError::invalid("An entity type is empty."),
            None => return Err(QuotaError::UnknownFilterType),
        };
        for &(other, _) in &self.wanted {
            if other == kind {
                return QuotaError::invalid(format!("The filter has {kind} twice."));
            } else if other == IP || kind == IP {
                return QuotaError::invalid("An ip cannot go with a user or a client-id.");
            }
        }
        let name = match name {
            Match::Exactly(name) => Some(match name.parse() {
                Ok(address) if kind == IP => Name::of_address(address),
                _ => Name::Given(name.into()),
            }),
            Match::Default => Some(Name::Default),
            Match::Any => None,
        };
        self.wanted.push((kind, name));
        Ok(())
    }

    pub fn admits(&self, entity: &Entity) -> bool {
        let has = |(kind, wanted): &(&str, Option<Name>)| {
            let mut parts = entity.parts();
            parts.any(|(it, name)| it == *kind && wanted.as_ref().is_none_or(|it| it == name))
        };
        self.wanted.iter().all(has)
            && (!self.is_strict || entity.parts().count() == self.wanted.len())
    }
}
