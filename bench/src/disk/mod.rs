//! The drive with no broker on it: how fast it can go, and ageing it first.

/// Bytes a second, with O_DIRECT, each the best of a few sizes and depths.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ceiling {
    /// Writes to new, preallocated space, with one sync at the end.
    pub write: f64,
    /// The same, counting only bytes that a group sync has covered.
    pub synced_write: f64,
    pub read: f64,
    /// Reads while synced writes go on at [`Self::beside_write`].
    pub spare_read: f64,
    pub beside_write: f64,
}
