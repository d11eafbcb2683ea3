//! DescribeUserScramCredentials: there is no SASL, so no user has any.

use std::collections::BTreeSet;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::describe_user_scram_credentials_response::DescribeUserScramCredentialsResult;
use kafka_protocol::messages::{
    DescribeUserScramCredentialsRequest, DescribeUserScramCredentialsResponse,
};

use super::{Call, Outcome};

pub(super) async fn handle(
    call: Call<'_>,
    request: DescribeUserScramCredentialsRequest,
) -> Outcome {
    let users = BTreeSet::from_iter(request.users.into_iter().flatten().map(|user| user.name));
    let results = users.into_iter().map(|user| {
        DescribeUserScramCredentialsResult::default()
            .with_user(user)
            .with_error_code(ResponseError::ResourceNotFound.code())
            .with_error_message(Some("No user has credentials.".into()))
    });
    call.reply(&DescribeUserScramCredentialsResponse::default().with_results(results.collect()))
}
