//! Cluster metadata and the controller's decisions.
