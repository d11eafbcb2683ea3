//! DescribeUserScramCredentials: each user's mechanisms and iterations, and nothing of its keys.

use std::collections::BTreeMap;

use kafka_protocol::messages::describe_user_scram_credentials_response::{
    CredentialInfo, DescribeUserScramCredentialsResult,
};
use kafka_protocol::messages::{
    DescribeUserScramCredentialsRequest, DescribeUserScramCredentialsResponse,
};
use skidway_cluster::scram::{CredentialError, Credentials};

use super::alter_user_scram_credentials::MECHANISMS;
use super::{Call, Outcome, text};
use crate::connection::Answer;

/// About what a result takes beside its user's name, as structs and then encoded.
const RESULT_BYTES: usize = 384;

pub(super) async fn handle(
    call: Call<'_>,
    request: DescribeUserScramCredentialsRequest,
) -> Outcome {
    let image = call.core.view().image.clone();
    let credentials = image.credentials();
    let mut mentions = BTreeMap::<&str, usize>::new();
    for user in request.users.iter().flatten() {
        *mentions.entry(&user.name).or_default() += 1;
    }
    if mentions.is_empty() {
        mentions.extend(credentials.iter().map(|(user, ..)| (user, 1)));
    }
    let memory = call.reserve(mentions.keys().map(|it| RESULT_BYTES + 2 * it.len()).sum()).await;
    let results = mentions.into_iter().map(|(user, mentions)| {
        let result = DescribeUserScramCredentialsResult::default().with_user(text(user));
        let error = match (mentions, describe(credentials, user)) {
            (2.., _) => CredentialError::NamedTwice,
            (_, found) if found.is_empty() => CredentialError::NotFound,
            (_, found) => return result.with_credential_infos(found),
        };
        result.with_error_code(error.code()).with_error_message(Some(text(error)))
    });
    let response = DescribeUserScramCredentialsResponse::default().with_results(results.collect());
    Ok(Answer { memory, ..call.reply(&response)? })
}

fn describe(credentials: &Credentials, user: &str) -> Vec<CredentialInfo> {
    let found = MECHANISMS.into_iter().filter_map(|(mechanism, hash)| {
        let iterations = credentials.get(user, hash)?.iterations.cast_signed();
        Some(CredentialInfo::default().with_mechanism(mechanism).with_iterations(iterations))
    });
    found.collect()
}
