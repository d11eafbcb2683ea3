//! What quotas need of the wire: who sends a request before it is read, and the throttle time of a
//! reply after it is encoded.

use bytes::{Buf, Bytes};
use kafka_protocol::messages::{ApiKey, ApiVersionsResponse, ProduceResponse, ResponseHeader};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion};

use crate::api::Api;
use crate::{EncodeError, Reply, SIZE_PREFIX_BYTES, encode};

/// The start of a request's header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Preamble {
    pub api: ApiKey,
    pub version: i16,
    /// The client id follows.
    pub client_id_bytes: usize,
}

impl Preamble {
    pub const BYTES: usize = 10;

    /// `None` unless the frame begins as a request to a served API.
    pub fn parse(frame: &[u8]) -> Option<Self> {
        let mut bytes = frame.get(..Self::BYTES)?;
        let (api, version) = (Api::with_key(bytes.get_i16())?.key, bytes.get_i16());
        let (_correlation_id, length) = (bytes.get_i32(), bytes.get_i16());
        Some(Self { api, version, client_id_bytes: length.try_into().unwrap_or(0) })
    }
}

impl Reply {
    /// Sets `throttle_time_ms` in a reply to this API, if this version has it.
    pub fn throttled(self, api: ApiKey, version: i16, ms: i32) -> Result<Self, EncodeError> {
        use ApiKey::*;
        let (since, position) = match api {
            // These two have it after a list.
            Produce => {
                return self.rewrite(version, |it: ProduceResponse| it.with_throttle_time_ms(ms));
            }
            ApiVersions => {
                return self
                    .rewrite(version, |it: ApiVersionsResponse| it.with_throttle_time_ms(ms));
            }
            DescribeQuorum | WriteTxnMarkers | SaslHandshake | SaslAuthenticate => return Ok(self),
            OffsetDelete => (0, size_of::<i16>()),
            FindCoordinator | Heartbeat | LeaveGroup | SyncGroup | DescribeGroups | ListGroups => {
                (1, 0)
            }
            ListOffsets | JoinGroup => (2, 0),
            Metadata | OffsetCommit | OffsetFetch => (3, 0),
            _ => (0, 0),
        };
        if version < since {
            return Ok(self);
        }
        // A correlation id and, in a flexible version, an empty list of tags.
        let header_bytes = size_of::<i32>() + usize::from(api.response_header_version(version) > 0);
        Ok(self.overwrite(SIZE_PREFIX_BYTES + header_bytes + position, &ms.to_be_bytes()))
    }

    fn rewrite<R: Decodable + Encodable + HeaderVersion>(
        self,
        version: i16,
        change: impl FnOnce(R) -> R,
    ) -> Result<Self, EncodeError> {
        let mut frame = Bytes::from(self.into_chunks().concat()).slice(SIZE_PREFIX_BYTES..);
        let (header, response) = ResponseHeader::decode(&mut frame, R::header_version(version))
            .and_then(|header| Ok((header, R::decode(&mut frame, version)?)))
            .map_err(|cause| {
                let response = std::any::type_name::<R>();
                EncodeError::Response { response, version, source: cause.into() }
            })?;
        encode(header.correlation_id, version, &change(response))
    }
}
