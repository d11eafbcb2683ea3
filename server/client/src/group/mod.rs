//! Consumer groups: looking at them from outside, their offsets, and being a member.

mod admin;
mod assignor;
mod member;
mod offsets;
mod payload;

pub use admin::{GroupInfo, Listing, MemberInfo};
pub use member::{Member, Standing};

/// The protocol type of the groups whose members' payloads [`payload`] can read.
const CONSUMER: &str = "consumer";
