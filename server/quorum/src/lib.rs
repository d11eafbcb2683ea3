//! The replicated metadata log.
