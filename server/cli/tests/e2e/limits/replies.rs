//! What a server may answer a command, or a node that logs in.

use std::io::{self, Write};
use std::net::{SocketAddr, TcpListener};
use std::thread;

use super::{CAP_BYTES, cap, capped};
use crate::rig::secure::jaas;
use crate::rig::{Finished, KIB, MIB, assert_mentions, setup, skidway, wait_until};

/// A server that answers each connection with this size, and none of its bytes.
fn announcing(bytes: usize) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            thread::spawn(move || {
                socket.write_all(&(bytes as i32).to_be_bytes())?;
                io::copy(&mut socket, &mut io::sink())
            });
        }
    });
    address
}

#[test]
fn a_command_refuses_a_reply_by_its_size_past_512_mib() {
    let (server, mut command) = (announcing(512 * MIB + 1).to_string(), skidway());
    command.args(["topic", "list", "--api-timeout-ms", "3000", "--bootstrap-server", &server]);
    cap(&mut command, CAP_BYTES);
    let refused = Finished::running(&mut command);
    assert_mentions(&refused.everything_printed(), &["a response of 536870913 bytes"]);
    assert_eq!(refused.code, Some(1));
}

#[test]
fn a_node_refuses_an_answer_to_its_login_by_its_size_past_64_kib() {
    for bytes in [64 * KIB + 1, 2 * CAP_BYTES] {
        let setup = (setup().set("node.id", 2).set("process.roles", "broker"))
            .set("controller.quorum.voters", format!("1@{}", announcing(bytes)))
            .set("controller.listener.names", "CONTROLLER")
            .set("listener.security.protocol.map", "PLAINTEXT:PLAINTEXT,CONTROLLER:SASL_PLAINTEXT")
            .set("sasl.mechanism.controller.protocol", "PLAIN")
            .set("sasl.jaas.config", jaas("PLAIN", &["node"]));
        let node = capped(setup, CAP_BYTES).launch();
        wait_until("it is refused", || node.stderr().contains("no part of a login"));
    }
}
