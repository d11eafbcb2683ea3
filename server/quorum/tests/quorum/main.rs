//! The quorum on real files, through its public interface.

mod commands;
mod damage;
mod files;
mod format;
#[path = "../node/mod.rs"]
mod node;
mod refusals;
mod restart;
