//! The crate through its public interface.

mod replies;
mod requests;
mod throttle;
