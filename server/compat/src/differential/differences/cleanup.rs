//! In the deletion of records.

differences! {}
