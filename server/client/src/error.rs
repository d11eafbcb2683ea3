//! What can go wrong between a request and its response. A broker's error code is a response.

use std::io;

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// After any error but [`Error::Encode`], the connection's place in the stream is unknown,
/// unless a receive timed out before the response's first byte.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the broker closed the connection")]
    Closed,
    #[error("the broker answered in TLS, so `security.protocol` must be SSL or SASL_SSL")]
    UnexpectedTls,
    #[error("the broker did not answer in time")]
    TimedOut,
    #[error("the connection failed")]
    Io(#[source] io::Error),
    #[error("TLS failed: {0}")]
    Tls(String),
    #[error("the login failed: {0}")]
    Login(String),
    #[error("cannot encode version {version} of the request with API key {api_key}")]
    Encode { api_key: i16, version: i16, source: Cause },
    #[error("cannot decode version {version} of the response with API key {api_key}")]
    Decode { api_key: i16, version: i16, source: Cause },
    #[error("expected the response to request {expected}, but got the one to {received}")]
    OutOfOrder { expected: i32, received: i32 },
    #[error("the broker announced a response of {0} bytes")]
    ResponseSize(i32),
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        use io::ErrorKind::*;
        match error.kind() {
            UnexpectedEof | ConnectionReset | ConnectionAborted | BrokenPipe => Self::Closed,
            WouldBlock | TimedOut => Self::TimedOut,
            _ if error.get_ref().is_some_and(|cause| cause.is::<rustls::Error>()) => {
                Self::Tls(skidway_security::tls::explain(&error))
            }
            _ => Self::Io(error),
        }
    }
}
