//! In classic groups and offsets.

differences! {}
