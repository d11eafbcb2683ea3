//! DescribeAcls: the answer of a broker with no authorizer, by which tools learn that it has none.

use kafka_protocol::ResponseError;
use kafka_protocol::messages::{DescribeAclsRequest, DescribeAclsResponse};

use super::{Call, Outcome, text};

pub(super) async fn handle(call: Call<'_>, _: DescribeAclsRequest) -> Outcome {
    let response = DescribeAclsResponse::default()
        .with_error_code(ResponseError::SecurityDisabled.code())
        .with_error_message(Some(text("This broker has no authorizer.")));
    call.reply(&response)
}
