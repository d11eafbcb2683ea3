//! Users' SCRAM credentials.

use std::fmt;
use std::ops::RangeInclusive;

use imbl::OrdMap;
use serde::{Deserialize, Serialize};

use crate::{Command, Decision, Image, Record};

/// In the cluster, and so in one request. A user has one for each hash.
pub const MAX_CREDENTIALS: usize = 20_000;
pub const MAX_USER_BYTES: usize = 1024;
pub const MAX_SALT_BYTES: usize = 256;
pub const ITERATIONS: RangeInclusive<u32> = 4096..=16_384;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Hash {
    Sha256,
    Sha512,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Credential {
    pub salt: Vec<u8>,
    pub iterations: u32,
    pub stored_key: Vec<u8>,
    pub server_key: Vec<u8>,
}

/// The keys would let a reader guess at the password, or pose as a broker.
impl fmt::Debug for Credential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credential").field("iterations", &self.iterations).finish_non_exhaustive()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Credentials(OrdMap<(String, Hash), Credential>);

/// `None` removes the credential.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CredentialChange {
    pub user: String,
    pub hash: Hash,
    pub credential: Option<Credential>,
}

impl Credentials {
    pub fn get(&self, user: &str, hash: Hash) -> Option<&Credential> {
        self.0.get(&(user.to_owned(), hash))
    }

    /// In the order of their users.
    pub fn iter(&self) -> impl Iterator<Item = (&str, Hash, &Credential)> {
        self.0.iter().map(|((user, hash), credential)| (&**user, *hash, credential))
    }

    pub(crate) fn apply(&mut self, change: &CredentialChange) {
        let key = (change.user.clone(), change.hash);
        match &change.credential {
            Some(credential) => self.0.insert(key, credential.clone()),
            None => self.0.remove(&key),
        };
    }

    pub(crate) fn changes(&self) -> impl Iterator<Item = CredentialChange> {
        self.0.iter().map(|((user, hash), credential)| CredentialChange {
            user: user.clone(),
            hash: *hash,
            credential: Some(credential.clone()),
        })
    }

    pub(crate) fn count(&self) -> usize {
        self.0.len()
    }
}

/// Displays as the message for the client.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
pub enum CredentialError {
    #[error("A user's name has from 1 to {MAX_USER_BYTES} bytes.")]
    Name,
    #[error("The mechanisms are SCRAM-SHA-256 and SCRAM-SHA-512.")]
    Mechanism,
    #[error("The iterations must be from {} to {}.", ITERATIONS.start(), ITERATIONS.end())]
    Iterations,
    #[error("A salt has at most {MAX_SALT_BYTES} bytes.")]
    Salt,
    #[error("The request names this user more than once.")]
    NamedTwice,
    #[error("The user has no such credential.")]
    NotFound,
    #[error("The cluster may have at most {MAX_CREDENTIALS} credentials.")]
    TooMany,
}

impl CredentialError {
    /// Kafka's number for the error.
    pub fn code(self) -> i16 {
        match self {
            Self::Mechanism => 33,
            Self::TooMany => 44,
            Self::NotFound => 91,
            Self::NamedTwice => 92,
            Self::Name | Self::Iterations | Self::Salt => 93,
        }
    }
}

impl CredentialChange {
    /// What can be told without the metadata.
    pub fn check(&self) -> Result<(), CredentialError> {
        match &self.credential {
            _ if !(1..=MAX_USER_BYTES).contains(&self.user.len()) => Err(CredentialError::Name),
            Some(it) if !ITERATIONS.contains(&it.iterations) => Err(CredentialError::Iterations),
            Some(it) if it.salt.len() > MAX_SALT_BYTES => Err(CredentialError::Salt),
            _ => Ok(()),
        }
    }
}

/// Replies with one result for each change, in order. One's failure does not stop the others.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AlterCredentials(pub Vec<CredentialChange>);

impl Command for AlterCredentials {
    type Reply = Vec<Result<(), CredentialError>>;

    fn decide(self, image: &Image) -> Decision<Self::Reply> {
        let (mut credentials, mut records) = (image.credentials().clone(), Vec::new());
        let alter = |change: CredentialChange| {
            change.check()?;
            match (credentials.get(&change.user, change.hash), &change.credential) {
                (None, None) => return Err(CredentialError::NotFound),
                (None, Some(_)) if credentials.count() >= MAX_CREDENTIALS => {
                    return Err(CredentialError::TooMany);
                }
                _ => credentials.apply(&change),
            }
            records.push(Record::CredentialChanged(change));
            Ok(())
        };
        let reply = self.0.into_iter().map(alter).collect();
        Decision { records, reply }
    }
}
