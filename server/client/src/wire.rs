//! Requests to frames and frames to responses, with no I/O.
//!
//! A response's array counts are trusted, so the peer must be a broker that the caller trusts.

use std::marker::PhantomData;

use bytes::{BufMut, Bytes, BytesMut};
use kafka_protocol::messages::{RequestHeader, ResponseHeader};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, Request, StrBytes};

use crate::Error;

const CLIENT_ID: &str = "skidway";

/// Encodes a request as a whole frame, size prefix included.
pub fn encode<R: Request>(correlation_id: i32, version: i16, request: &R) -> Result<Bytes, Error> {
    let header = RequestHeader::default()
        .with_request_api_key(R::KEY)
        .with_request_api_version(version)
        .with_correlation_id(correlation_id)
        .with_client_id(Some(StrBytes::from_static_str(CLIENT_ID)));
    let header_version = R::header_version(version);
    let frame = || {
        let size = header.compute_size(header_version)? + request.compute_size(version)?;
        let mut frame = BytesMut::with_capacity(size_of::<i32>() + size);
        frame.put_i32(size.try_into()?);
        header.encode(&mut frame, header_version)?;
        request.encode(&mut frame, version)?;
        Ok(frame.freeze())
    };
    frame().map_err(|source| Error::Encode { api_key: R::KEY, version, source })
}

/// The response that a request of type `R` is owed. Produce with acks=0 is owed none: drop it.
#[derive(Debug)]
pub struct Pending<R> {
    correlation_id: i32,
    version: i16,
    request: PhantomData<fn() -> R>,
}

impl<R: Request> Pending<R> {
    pub fn new(correlation_id: i32, version: i16) -> Self {
        Self { correlation_id, version, request: PhantomData }
    }

    /// Decodes a frame that has lost its size prefix. Records are slices of it.
    pub fn decode(self, mut frame: Bytes) -> Result<R::Response, Error> {
        let Self { correlation_id, version, .. } = self;
        let failed = |source| Error::Decode { api_key: R::KEY, version, source };

        let header = ResponseHeader::decode(&mut frame, R::Response::header_version(version))
            .map_err(|cause| failed(cause.into()))?;
        if header.correlation_id != correlation_id {
            let received = header.correlation_id;
            return Err(Error::OutOfOrder { expected: correlation_id, received });
        }
        let response =
            R::Response::decode(&mut frame, version).map_err(|cause| failed(cause.into()))?;
        match frame.len() {
            0 => Ok(response),
            left => Err(failed(format!("{left} bytes follow the response").into())),
        }
    }
}
