//! In settings and descriptions of the cluster.

differences! {}
