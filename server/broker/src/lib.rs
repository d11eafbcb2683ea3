//! Skidway's thread-per-core broker.
