//! The size prefix before every frame, checked before any byte of the frame is kept.

pub const SIZE_PREFIX_BYTES: usize = size_of::<i32>();

/// The connection cannot go on, since the next frame's start is unknown.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum FrameSizeError {
    #[error(
        "the client began a TLS handshake, but this listener is plaintext; \
         set security.protocol=PLAINTEXT on the client"
    )]
    Tls,
    #[error(
        "the client sent HTTP, but this listener speaks Kafka's protocol; \
         HTTP is served at skidway.http.listener"
    )]
    Http,
    #[error("the client announced a request of {0} bytes, so it does not speak Kafka's protocol")]
    Negative(i32),
    #[error("a request of {size} bytes exceeds socket.request.max.bytes, which is {max_bytes}")]
    TooLarge { size: usize, max_bytes: usize },
}

/// The number of bytes that follow `prefix`, if `socket.request.max.bytes` allows that many.
pub fn frame_size(
    prefix: [u8; SIZE_PREFIX_BYTES],
    max_bytes: usize,
) -> Result<usize, FrameSizeError> {
    let announced = i32::from_be_bytes(prefix);
    let size = usize::try_from(announced).map_err(|_| FrameSizeError::Negative(announced))?;
    if size <= max_bytes {
        return Ok(size);
    }
    Err(match &prefix {
        // A handshake record, then TLS's major version.
        [0x16, 0x03, ..] => FrameSizeError::Tls,
        b"GET " | b"HEAD" | b"POST" | b"PUT " | b"DELE" | b"OPTI" | b"PRI " => FrameSizeError::Http,
        _ => FrameSizeError::TooLarge { size, max_bytes },
    })
}
