//! What committed offsets cost a broker: to write (`commits`) and to load (`reload`).

pub mod commits;
mod groups;
pub mod reload;
