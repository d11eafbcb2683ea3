//! Classic groups and offsets, on a coordinator whose log and clock are the test's.

mod desk;
mod limits;
mod members;
mod offsets;
mod simulation;
