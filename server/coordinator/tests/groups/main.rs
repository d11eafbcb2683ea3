//! Groups, offsets and transactions, on a coordinator whose log and clock are the test's.

mod classic {
    mod members;
    mod simulation;
}
mod consumer {
    mod client;
    mod limits;
    mod members;
    mod migration;
    mod process;
    mod simulation;
    mod topics;
}
mod desk;
mod limits;
mod offsets;
mod pending;
mod transaction_limits;
mod transactions;
