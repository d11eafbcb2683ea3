//! A frame is `SKWQ`, the protocol's version and the body's length, four bytes each, then JSON.
//!
//! Read as the length of a Kafka request, the first four bytes are far past any limit, so a client
//! or a node that calls the wrong kind of listener is turned away at once.

use std::io::{self, ErrorKind};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::Semaphore;
use tokio::time::timeout;

use crate::off_thread;

const MAGIC: [u8; 4] = *b"SKWQ";
const VERSION: u32 = 1;
const HEADER_BYTES: usize = 12;

/// A snapshot travels in one frame. That of the most partitions a cluster may have is a fifth of it.
pub(super) const MAX_BODY_BYTES: usize = 512 << 20;

/// Up to this size a body is decoded on the spot, and is charged to no budget.
const SMALL_BODY_BYTES: usize = 16 << 10;

/// How long a body may take to cross the network.
const TRANSFER_PATIENCE: Duration = Duration::from_secs(60);

pub(super) async fn encode<T>(message: T, is_small: bool) -> io::Result<Vec<u8>>
where
    T: Serialize + Send + 'static,
{
    let encode = move || {
        let mut frame = [MAGIC, VERSION.to_be_bytes(), [0; 4]].concat();
        serde_json::to_writer(&mut frame, &message)?;
        let length = check_length(frame.len() - HEADER_BYTES)?;
        frame[8..HEADER_BYTES].copy_from_slice(&length.to_be_bytes());
        Ok(frame)
    };
    if is_small { encode() } else { off_thread(encode).await }
}

pub(super) async fn write(stream: &mut (impl AsyncWrite + Unpin), frame: &[u8]) -> io::Result<()> {
    let write = async {
        stream.write_all(frame).await?;
        stream.flush().await
    };
    timeout(TRANSFER_PATIENCE, write).await?
}

/// Waits `patience` for a frame to begin. Memory is taken as its bytes arrive, and a large frame
/// first waits for room in the `budget`. Anything but a frame of ours is `InvalidData`.
pub(super) async fn read<T: DeserializeOwned + Send + 'static>(
    stream: &mut (impl AsyncRead + Unpin),
    patience: Duration,
    budget: Option<&Semaphore>,
) -> io::Result<T> {
    let mut header = [[0; 4]; 3];
    timeout(patience, stream.read_exact(header.as_flattened_mut())).await??;
    let [magic, version, length] = header;
    if magic != MAGIC {
        return Err(invalid(
            "it does not speak the protocol of a Skidway controller listener".into(),
        ));
    }
    let version = u32::from_be_bytes(version);
    if version != VERSION {
        return Err(invalid(format!(
            "it speaks version {version} of the quorum's protocol, and this node version {VERSION}"
        )));
    }
    let length = check_length(u32::from_be_bytes(length) as usize)?;
    let is_small = length as usize <= SMALL_BODY_BYTES;
    let _room = match budget {
        Some(budget) if !is_small => budget.acquire_many(length).await.ok(),
        _ => None,
    };

    let mut body = Vec::with_capacity(SMALL_BODY_BYTES.min(length as usize));
    timeout(TRANSFER_PATIENCE, stream.take(length.into()).read_to_end(&mut body)).await??;
    if body.len() < length as usize {
        return Err(ErrorKind::UnexpectedEof.into());
    }
    // serde's own message would quote the sender's text.
    let decode = move || {
        serde_json::from_slice(&body).map_err(|error| {
            invalid(format!("its message cannot be read at byte {}", error.column()))
        })
    };
    if is_small { decode() } else { off_thread(decode).await }
}

fn check_length(bytes: usize) -> io::Result<u32> {
    if bytes > MAX_BODY_BYTES {
        return Err(invalid(format!(
            "a frame of {bytes} bytes is past the limit of {MAX_BODY_BYTES}"
        )));
    }
    Ok(bytes as u32)
}

fn invalid(reason: String) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, reason)
}
