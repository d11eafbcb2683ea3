//! In groups that use the consumer protocol.

differences! {}
