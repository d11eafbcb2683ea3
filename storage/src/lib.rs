//! Skidway's log on disk.
