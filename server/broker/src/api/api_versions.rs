//! ApiVersions: what this broker serves.

use kafka_protocol::ResponseError;
use kafka_protocol::messages::api_versions_response::{FinalizedFeatureKey, SupportedFeatureKey};
use kafka_protocol::messages::{ApiVersionsRequest, ApiVersionsResponse};
use skidway_protocol::advertised_apis;

use super::{Call, Outcome};

/// Each is at one level, for good. Tools read a version of Kafka from `metadata.version`, and 25 is
/// that of 4.0, the first with the consumer protocol that `group.version` 1 stands for.
const FEATURES: [(&str, i16); 3] =
    [("group.version", 1), ("metadata.version", 25), ("transaction.version", 2)];

pub(super) async fn handle(call: Call<'_>, request: ApiVersionsRequest) -> Outcome {
    let software = [&request.client_software_name, &request.client_software_version];
    let response = if call.version < 3 || software.into_iter().all(|label| is_label(label)) {
        with_features().with_api_keys(advertised_apis())
    } else {
        ApiVersionsResponse::default().with_error_code(ResponseError::InvalidRequest.code())
    };
    call.reply(&response)
}

/// Versions before 3 leave them out.
fn with_features() -> ApiVersionsResponse {
    let supported = FEATURES.map(|(name, level)| {
        SupportedFeatureKey::default()
            .with_name(name.into())
            .with_min_version(level)
            .with_max_version(level)
    });
    let finalized = FEATURES.map(|(name, level)| {
        FinalizedFeatureKey::default()
            .with_name(name.into())
            .with_min_version_level(level)
            .with_max_version_level(level)
    });
    ApiVersionsResponse::default()
        .with_supported_features(supported.into())
        .with_finalized_features(finalized.into())
        .with_finalized_features_epoch(0)
}

/// Letters and digits, with dots and dashes only between them (KIP-511).
fn is_label(label: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric();
    label.starts_with(is_plain)
        && label.ends_with(is_plain)
        && label.chars().all(|c| is_plain(c) || matches!(c, '.' | '-'))
}
