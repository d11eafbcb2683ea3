//! Several nodes in one process, on real sockets and files.

mod brokers;
mod chaos;
mod failover;
mod forming;
mod nodes;
mod relay;
#[allow(dead_code, reason = "the other test programs use the rest")]
#[path = "../node/mod.rs"]
mod single;
mod voters;
mod wire;
