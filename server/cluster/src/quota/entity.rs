//! Whom a quota is for.

use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::QuotaError;

/// The longest user or client id that a quota can name.
pub const MAX_NAME_BYTES: usize = 1024;

pub(super) const USER: &str = "user";
pub(super) const CLIENT_ID: &str = "client-id";
pub(super) const IP: &str = "ip";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Name {
    /// Each name that has no quota of its own.
    Default,
    Given(Arc<str>),
}

impl Name {
    /// In the one spelling that is stored.
    pub(super) fn of_address(address: IpAddr) -> Self {
        Self::Given(address.to_canonical().to_string().into())
    }

    pub fn given(&self) -> Option<&str> {
        if let Self::Given(name) = self { Some(name) } else { None }
    }
}

/// A user, a client id, both, or an address.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Entity {
    pub(super) user: Option<Name>,
    pub(super) client_id: Option<Name>,
    pub(super) ip: Option<Name>,
}

impl Entity {
    /// From types and names, where no name means the default. As in Kafka, a type's last mention counts.
    pub fn parse<'a>(
        parts: impl IntoIterator<Item = (&'a str, Option<&'a str>)>,
    ) -> Result<Self, QuotaError> {
        let mut entity = Self::default();
        for (kind, name) in parts {
            let part = match kind {
                USER => &mut entity.user,
                CLIENT_ID => &mut entity.client_id,
                IP => &mut entity.ip,
                _ => return QuotaError::invalid(QuotaError::UnknownFilterType.to_string()),
            };
            *part = Some(match name {
                None => Name::Default,
                Some(name) if kind == IP => match name.parse() {
                    Ok(address) => Name::of_address(address),
                    Err(_) => return QuotaError::invalid("An ip is an address, not a host name."),
                },
                Some(name) if (1..=MAX_NAME_BYTES).contains(&name.len()) => {
                    Name::Given(name.into())
                }
                Some(_) => {
                    return QuotaError::invalid(format!(
                        "A {kind} has from 1 to {MAX_NAME_BYTES} bytes."
                    ));
                }
            });
        }
        match (entity.parts().count(), &entity.ip) {
            (0, _) => QuotaError::invalid("An entity needs a user, a client-id or an ip."),
            (2.., Some(_)) => QuotaError::invalid("An ip cannot go with a user or a client-id."),
            _ => Ok(entity),
        }
    }

    /// Each type that it has, as Kafka spells it, with its name.
    pub fn parts(&self) -> impl Iterator<Item = (&'static str, &Name)> {
        let parts = [(USER, &self.user), (CLIENT_ID, &self.client_id), (IP, &self.ip)];
        parts.into_iter().filter_map(|(kind, name)| Some((kind, name.as_ref()?)))
    }
}

/// As in `user="alice" client-id=default`. Names are escaped.
impl fmt::Display for Entity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = self.parts().map(|(kind, name)| match name {
            Name::Default => format!("{kind}=default"),
            Name::Given(name) => format!("{kind}={name:?}"),
        });
        f.write_str(&Vec::from_iter(parts).join(" "))
    }
}
