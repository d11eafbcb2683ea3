//! Why a cluster did not do what was asked, and whether asking again may help.

use std::sync::Arc;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::ApiKey;
use kafka_protocol::protocol::StrBytes;

use crate::Error;

/// Its text may hold anything that a broker sent.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    #[error("cannot reach a broker at {address}")]
    Unreachable { address: String, source: Arc<Error> },
    #[error("the broker at {address} serves no version of {api:?} that this client speaks")]
    Unsupported { address: String, api: ApiKey },
    #[error("{} ({code})", message.as_deref().unwrap_or(meaning(*code)))]
    Refused { code: ResponseError, message: Option<String> },
    #[error("{0}; an earlier attempt went unanswered, and may have made the change")]
    InDoubt(Box<Failure>),
    #[error("the broker's answer left it out")]
    Unanswered,
    #[error("the group's leader sent an assignment that cannot be read")]
    UnreadableAssignment,
    #[error("interrupted")]
    Interrupted,
}

impl Failure {
    pub fn is(&self, wanted: ResponseError) -> bool {
        match self {
            Self::Refused { code, .. } => *code == wanted,
            Self::InDoubt(refusal) => refusal.is(wanted),
            _ => false,
        }
    }

    /// Whether the same request may succeed later, or at another broker.
    pub fn is_transient(&self) -> bool {
        use ResponseError::{CorruptMessage, UnknownTopicOrPartition};
        match self {
            Self::Unreachable { source, .. } => {
                matches!(**source, Error::Closed | Error::TimedOut | Error::Io(_))
            }
            // The protocol calls these two retriable, but waiting seldom mends them.
            Self::Refused { code: UnknownTopicOrPartition | CorruptMessage, .. } => false,
            Self::Refused { code, .. } => code.is_retriable(),
            _ => false,
        }
    }

    pub(super) fn at(address: &str, error: impl Into<Error>) -> Self {
        Self::Unreachable { address: address.to_owned(), source: Arc::new(error.into()) }
    }
}

impl From<ResponseError> for Failure {
    fn from(code: ResponseError) -> Self {
        Self::Refused { code, message: None }
    }
}

pub(crate) fn check(error_code: i16) -> Result<(), Failure> {
    check_with(error_code, &None)
}

pub(crate) fn check_with(error_code: i16, message: &Option<StrBytes>) -> Result<(), Failure> {
    let Some(code) = ResponseError::try_from_code(error_code) else { return Ok(()) };
    let message = message.as_ref().filter(|message| !message.is_empty());
    Err(Failure::Refused { code, message: message.map(|message| message.to_string()) })
}

/// The result in an answer to a request about one thing.
pub(crate) fn only<T>(results: Vec<T>) -> Result<T, Failure> {
    results.into_iter().next().ok_or(Failure::Unanswered)
}

/// For the answers that carry a code alone.
fn meaning(code: ResponseError) -> &'static str {
    use ResponseError::*;
    match code {
        UnknownTopicOrPartition => "there is no such topic or partition",
        InvalidTopicException => "no topic that a client may use has such a name",
        LeaderNotAvailable | NotLeaderOrFollower => "the partition has no leader",
        BrokerNotAvailable => "the broker is down",
        MessageTooLarge => "it is larger than the topic's max.message.bytes",
        GroupIdNotFound => "there is no such group",
        NonEmptyGroup => "the group still has members",
        InconsistentGroupProtocol => "the group's members do not all offer the range assignor",
        TopicAuthorizationFailed
        | GroupAuthorizationFailed
        | ClusterAuthorizationFailed
        | TransactionalIdAuthorizationFailed => "no ACL allows it",
        _ => "the broker refused",
    }
}
