//! Callers of the controller listener that are not nodes of this release.

use std::io::{Read, Write};
use std::net::TcpStream;

use crate::nodes::*;
use crate::single::allocate;

fn frame(version: u32, length: u32, body: &[u8]) -> Vec<u8> {
    [b"SKWQ", &version.to_be_bytes()[..], &length.to_be_bytes(), body].concat()
}

#[test]
fn what_is_not_a_frame_of_this_version_is_turned_away_and_harms_nothing() {
    let mut nodes = Nodes::listing(&[1]);
    nodes.start(&[1]);
    let api_versions = [0, 0, 0, 8, 0, 18, 0, 0, 0, 0, 0, 1].to_vec();
    let refusal = br#"{"Err":"Unreadable"}"#;

    for bytes in [
        api_versions,
        frame(2, 0, b""),
        frame(1, u32::MAX, b""),
        frame(1, 2, b"{}"),
        frame(1, 100_000, &[b'['; 100_000]),
    ] {
        let mut stream = TcpStream::connect(nodes.address(1)).unwrap();
        stream.set_read_timeout(Some(QUICK.command)).unwrap();
        stream.write_all(&bytes).unwrap();
        let mut answer = Vec::new();
        stream.read_to_end(&mut answer).unwrap();
        assert_eq!(answer, frame(1, refusal.len() as u32, refusal));
    }
    allocate(&nodes[1]).unwrap();
}

#[test]
fn a_large_frame_that_never_arrives_holds_up_no_small_one() {
    let mut nodes = Nodes::listing(&[1]);
    nodes.start(&[1]);
    let mut stalled = TcpStream::connect(nodes.address(1)).unwrap();
    stalled.write_all(&frame(1, 512 << 20, b"{")).unwrap();

    nodes.start(&[2]);
    allocate(&nodes[2]).unwrap();
}
