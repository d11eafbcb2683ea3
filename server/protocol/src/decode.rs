//! From a frame to a request: find its API, walk its shape, and only then let kafka-protocol read it.

use bytes::{Buf, Bytes};
use kafka_protocol::messages::{ApiKey, RequestHeader};
use kafka_protocol::protocol::{Decodable, VersionRange};

use crate::api::Api;
use crate::{Cause, Request, ShapeError, list_offsets_v0, shape};

/// The API key, its version and the correlation id, which start every header.
const FIXED_HEADER_BYTES: usize = 8;

/// A frame whose lengths add up. Nothing has been allocated for it yet.
pub struct Checked {
    frame: Bytes,
    api: &'static Api,
    version: i16,
    /// Times [`crate::ELEMENT_BYTES`], a bound on what decoding takes beside the frame.
    pub elements: usize,
}

/// Records and strings are slices of the frame, and each keeps all of it alive: copy what you keep.
#[derive(Debug)]
pub struct Decoded {
    pub api: ApiKey,
    pub header: RequestHeader,
    pub request: Request,
}

/// Kafka closes the connection on all of these but the first. No message quotes the client's text.
#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    /// The normal opening of a newer client: send [`crate::api_versions_fallback`] and carry on.
    #[error("ApiVersions v{version} is not served")]
    UnknownApiVersionsVersion { correlation_id: i32, version: i16 },
    #[error("a request of {0} bytes is too short for a header")]
    NoHeader(usize),
    #[error("API key {0} is not served")]
    UnknownApi(i16),
    #[error("{api:?} v{version} is not served, only v{} to v{}", served.min, served.max)]
    UnsupportedVersion { api: ApiKey, version: i16, served: VersionRange },
    #[error("malformed {api:?} v{version} request")]
    Shape { api: ApiKey, version: i16, source: ShapeError },
    /// The lengths add up, but a value is not allowed: a misplaced null, or text that is not UTF-8.
    #[error("malformed {api:?} v{version} request")]
    Value { api: ApiKey, version: i16, source: Cause },
}

/// Both steps at once, for a caller with no budget to keep.
pub fn decode(frame: Bytes) -> Result<Decoded, DecodeError> {
    check(frame)?.decode()
}

/// Takes a frame that has lost its size prefix. Bytes after the request's body are ignored.
pub fn check(mut frame: Bytes) -> Result<Checked, DecodeError> {
    let mut fixed = frame.get(..FIXED_HEADER_BYTES).ok_or(DecodeError::NoHeader(frame.len()))?;
    let (key, version, correlation_id) = (fixed.get_i16(), fixed.get_i16(), fixed.get_i32());

    let served = Api::with_key(key).ok_or(DecodeError::UnknownApi(key))?;
    let api = served.key;
    let in_range = (served.versions.min..=served.versions.max).contains(&version);
    if !in_range && !list_offsets_v0::is(api, version) {
        return Err(match api {
            ApiKey::ApiVersions => {
                DecodeError::UnknownApiVersionsVersion { correlation_id, version }
            }
            _ => DecodeError::UnsupportedVersion { api, version, served: served.versions },
        });
    }

    let header_version = api.request_header_version(version);
    let walked = shape::walk(&frame, header_version, version, &served.shape)
        .map_err(|source| DecodeError::Shape { api, version, source })?;
    frame.truncate(walked.bytes);
    Ok(Checked { frame, api: served, version, elements: walked.elements })
}

impl Checked {
    pub fn api(&self) -> ApiKey {
        self.api.key
    }

    pub fn decode(self) -> Result<Decoded, DecodeError> {
        let Self { mut frame, api: served, version, .. } = self;
        let api = served.key;
        let bad_value = |source| DecodeError::Value { api, version, source };
        let header = RequestHeader::decode(&mut frame, api.request_header_version(version))
            .map_err(|cause| bad_value(cause.into()))?;
        let request = if list_offsets_v0::is(api, version) {
            list_offsets_v0::decode(&mut frame).map_err(bad_value)?
        } else {
            (served.decode)(&mut frame, version).map_err(bad_value)?
        };
        debug_assert!(frame.is_empty(), "the shape of {api:?} v{version} differs from its decoder");
        Ok(Decoded { api, header, request })
    }
}
