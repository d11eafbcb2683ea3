//! What a socket goes through before it carries a frame, such as TLS and a login.

use std::fmt::Debug;
use std::io;

use async_trait::async_trait;
use skidway_cluster::Image;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

#[async_trait]
pub trait Transport: Debug + Send + Sync {
    /// Readies a socket that this node has opened to `address`.
    async fn call(&self, socket: TcpStream, address: &str) -> io::Result<Box<dyn Stream>>;

    /// Lets in a node, and nobody else, within a time limit of its own.
    async fn admit(&self, socket: TcpStream, image: &Image) -> io::Result<Box<dyn Stream>>;
}

/// Takes every caller for a node.
#[derive(Debug)]
pub(crate) struct Plaintext;

#[async_trait]
impl Transport for Plaintext {
    async fn call(&self, socket: TcpStream, _: &str) -> io::Result<Box<dyn Stream>> {
        Ok(Box::new(socket))
    }

    async fn admit(&self, socket: TcpStream, _: &Image) -> io::Result<Box<dyn Stream>> {
        Ok(Box::new(socket))
    }
}
