//! AlterUserScramCredentials. Only the keys derived from a salted password leave this file.

use std::collections::BTreeMap;

use kafka_protocol::messages::alter_user_scram_credentials_request::ScramCredentialUpsertion;
use kafka_protocol::messages::alter_user_scram_credentials_response::AlterUserScramCredentialsResult;
use kafka_protocol::messages::{
    AlterUserScramCredentialsRequest, AlterUserScramCredentialsResponse,
};
use kafka_protocol::protocol::StrBytes;
use serde_json::json;
use skidway_cluster::AlterCredentials;
use skidway_cluster::scram::{CredentialChange, CredentialError, Hash, MAX_CREDENTIALS};
use skidway_security::scram::credential;

use super::configs::Refusal;
use super::{Call, Outcome, text};
use crate::runtime::yield_if_needed;

/// Each with Kafka's number for it.
pub(super) const MECHANISMS: [(i8, Hash); 2] = [(1, Hash::Sha256), (2, Hash::Sha512)];

impl From<CredentialError> for Refusal {
    fn from(error: CredentialError) -> Self {
        Self { code: error.code(), message: text(error) }
    }
}

pub(super) async fn handle(call: Call<'_>, request: AlterUserScramCredentialsRequest) -> Outcome {
    let is_too_long = request.deletions.len() + request.upsertions.len() > MAX_CREDENTIALS;
    let deletions = request.deletions.iter().map(|it| (&it.name, it.mechanism, None));
    let upsertions = request.upsertions.iter().map(|it| (&it.name, it.mechanism, Some(it)));
    let mut asked = BTreeMap::<&StrBytes, Result<CredentialChange, CredentialError>>::new();
    for (user, mechanism, upsertion) in deletions.chain(upsertions) {
        let change = match asked.get(user) {
            _ if is_too_long => Err(CredentialError::TooMany),
            Some(Err(_)) => continue,
            Some(Ok(_)) => Err(CredentialError::NamedTwice),
            None => parse(user, mechanism, upsertion),
        };
        asked.insert(user, change);
        yield_if_needed().await;
    }

    let mut outcomes = submit(call, asked.values().flatten().cloned().collect()).await.into_iter();
    let results = asked.into_iter().map(|(user, change)| {
        let outcome = change.map_err(Refusal::from);
        let (code, message) =
            Refusal::fields(outcome.and_then(|_| outcomes.next().expect("one for each change")));
        AlterUserScramCredentialsResult::default()
            .with_user(user.clone())
            .with_error_code(code)
            .with_error_message(message)
    });
    call.reply(&AlterUserScramCredentialsResponse::default().with_results(results.collect()))
}

fn parse(
    user: &str,
    mechanism: i8,
    upsertion: Option<&ScramCredentialUpsertion>,
) -> Result<CredentialChange, CredentialError> {
    let known = MECHANISMS.into_iter().find(|(number, _)| *number == mechanism);
    let (_, hash) = known.ok_or(match user {
        "" => CredentialError::Name,
        _ => CredentialError::Mechanism,
    })?;
    let credential = upsertion.map(|it| {
        credential(hash, &it.salt, &it.salted_password, it.iterations.try_into().unwrap_or(0))
    });
    let change = CredentialChange { user: user.to_owned(), hash, credential };
    change.check().map(|()| change)
}

async fn submit(call: Call<'_>, changes: Vec<CredentialChange>) -> Vec<Result<(), Refusal>> {
    if changes.is_empty() {
        return Vec::new();
    }
    let audit = |change: &CredentialChange, error: Option<&str>| {
        let details = match &change.credential {
            Some(it) => json!({ "hash": change.hash, "iterations": it.iterations }),
            None => json!({ "hash": change.hash, "deleted": true }),
        };
        call.audit_change(&change.user, details, error);
    };
    let node = &call.core.node;
    match node.quorum.submit(AlterCredentials(changes.clone())).await {
        Ok(committed) => {
            let made = changes.iter().zip(&committed.reply).filter(|(_, it)| it.is_ok());
            made.for_each(|(change, _)| audit(change, None));
            node.caught_up(committed.image.version()).await;
            committed.reply.into_iter().map(|outcome| Ok(outcome?)).collect()
        }
        Err(error) => {
            let refusal = Refusal::from(error);
            changes.iter().for_each(|change| audit(change, Some(&refusal.message)));
            vec![Err(refusal); changes.len()]
        }
    }
}
