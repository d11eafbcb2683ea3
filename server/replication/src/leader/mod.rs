//! The leader's side: a [`Term`] for each partition, and a feed for each follower's connection.

mod feed;
mod lane;
mod ledger;
mod outflow;
mod term;

pub use self::term::{CommitError, Term};
