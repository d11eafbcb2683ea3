//! Skidway's settings, declared in one table.
