//! The real storage code on a simulated disk, checked against a model.
//!
//! `SKIDWAY_SEED` picks the first seed and `SKIDWAY_SEEDS` how many follow, for a longer search.

mod client;
mod compaction;
mod damage;
mod faults;
mod follower;
mod full;
mod impossible;
mod journal;
mod ledger;
mod lifecycle;
mod machine;
mod model;
mod random;
mod reads;
mod repair;
mod restart;
mod retention;
mod single;
mod timed;
mod transactions;
mod truncation;
mod watermark;
