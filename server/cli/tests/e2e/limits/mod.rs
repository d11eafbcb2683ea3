//! Input far past each limit, sent to a broker whose memory the kernel caps. One that took what the
//! input asks for would fail to allocate, and abort.

mod acls;
mod batches;
mod fetch_sessions;
mod files;
mod groups;
mod nodes;
mod partitions;
mod producers;
mod quotas;
mod replies;
mod requests;
mod security;
mod settings;
mod tiering;
mod topics;
mod transactions;

use std::process::Command;

use rustix::process::Resource;
use skidway_harness::Setup;

use crate::rig::{Client, MIB, MIN_MEMORY_BYTES, limit};

const CAP_BYTES: usize = 160 * MIB;

/// Nearly the longest string that a request may have. With those, few items reach a limit in bytes.
const LONG_TEXT_BYTES: usize = 32_000;

/// The cap is on all private, writable memory: the heap and the threads' stacks.
pub(crate) fn cap(command: &mut Command, bytes: usize) {
    // Or the address space that the allocator sets aside would count as used.
    command.env("MIMALLOC_ARENA_EAGER_COMMIT", "0");
    limit(command, Resource::Core, 0);
    limit(command, Resource::Data, bytes as u64);
}

fn capped(setup: Setup, bytes: usize) -> Setup {
    let small = setup.cores(1).set("skidway.memory.bytes", MIN_MEMORY_BYTES);
    small.adjust(move |command| cap(command, bytes))
}

fn assert_still_serves(client: &mut Client) {
    let topic = client.create("afterwards", 1, &[]);
    client.assert_round_trip(&topic, 0);
}

/// A different one for each number.
fn long_text(number: usize) -> String {
    format!("{number:05}{}", "x".repeat(LONG_TEXT_BYTES - 5))
}
