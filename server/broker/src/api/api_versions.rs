//! ApiVersions: what this broker serves.

use kafka_protocol::ResponseError;
use kafka_protocol::messages::{ApiVersionsRequest, ApiVersionsResponse};
use skidway_protocol::advertised_apis;

use super::{Call, Outcome};

pub(super) async fn handle(call: Call<'_>, request: ApiVersionsRequest) -> Outcome {
    let software = [&request.client_software_name, &request.client_software_version];
    let response = if call.version < 3 || software.into_iter().all(|label| is_label(label)) {
        ApiVersionsResponse::default().with_api_keys(advertised_apis())
    } else {
        ApiVersionsResponse::default().with_error_code(ResponseError::InvalidRequest.code())
    };
    call.reply(&response)
}

/// Letters and digits, with dots and dashes only between them (KIP-511).
fn is_label(label: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric();
    label.starts_with(is_plain)
        && label.ends_with(is_plain)
        && label.chars().all(|c| is_plain(c) || matches!(c, '.' | '-'))
}
